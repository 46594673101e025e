"""Three PyTorch programs for profiles.py, which know nothing of wattsweep.

Each takes a fixed number of deterministic steps in the NVTX range `steady`, and prints the seconds
of those steps and a digest of its result.
"""

import argparse
import hashlib
import os
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Step = Callable[[], torch.Tensor]
"""Takes a step, and returns a tensor that depends on all steps so far."""

_WARM_STEPS = 3
_VOCABULARY, _WIDTH, _HEADS, _LAYERS = 32_000, 2048, 16, 6


def transformer() -> Step:
    """Return a training step of a small Llama in bf16."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=_VOCABULARY,
        hidden_size=_WIDTH,
        intermediate_size=5504,
        num_hidden_layers=_LAYERS,
        num_attention_heads=_HEADS,
        use_cache=False,
    )
    model = LlamaForCausalLM(config).to(torch.bfloat16)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    tokens = torch.randint(_VOCABULARY, (4, 1024))

    def step() -> torch.Tensor:
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return model.model.layers[0].mlp.up_proj.weight

    return step


def resnet() -> Step:
    """Return the inference of ResNet-18 on a batch in f16."""
    from torchvision.models import resnet18

    model = resnet18().half().eval().requires_grad_(False)
    images, scores = torch.randn(512, 3, 224, 224, dtype=torch.half), torch.zeros(512, 1000)
    return lambda: scores.add_(model(images))


def decode() -> Step:
    """Return the greedy decoding of one token for each of 32 sequences, as a CUDA graph."""
    batch, context = 32, 2048
    torch.set_default_dtype(torch.bfloat16)
    torch.set_grad_enabled(False)
    embedding, head = nn.Embedding(_VOCABULARY, _WIDTH), nn.Linear(_WIDTH, _VOCABULARY)
    layers = [_DecoderLayer(batch, context) for _ in range(_LAYERS)]
    tokens, slot = torch.randint(_VOCABULARY, (batch,)), torch.zeros(1, dtype=torch.long)
    digest = torch.zeros_like(tokens)

    def next_tokens() -> None:
        hidden = embedding(tokens)
        for layer in layers:
            hidden = layer(hidden, slot)
        tokens.copy_(head(functional.rms_norm(hidden, [_WIDTH])).argmax(dim=-1))
        slot.add_(1).remainder_(context)
        digest.mul_(31).add_(tokens)

    # The libraries must have set themselves up before a capture.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        next_tokens()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        next_tokens()

    def step(_keeps_the_weights: object = next_tokens) -> torch.Tensor:
        graph.replay()
        return digest

    return step


class _DecoderLayer:
    """Attention over a ring of cached keys and values, and a feed-forward network."""

    def __init__(self, batch: int, context: int) -> None:
        self._cache = torch.randn(2, batch, _HEADS, context, _WIDTH // _HEADS)
        self._project, self._merge = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self._up, self._down = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)

    def __call__(self, hidden: torch.Tensor, slot: torch.Tensor) -> torch.Tensor:
        projected = self._project(functional.rms_norm(hidden, [_WIDTH]))
        heads = projected.view(len(hidden), 3, _HEADS, 1, -1).transpose(0, 1)
        self._cache.index_copy_(3, slot, heads[1:])
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):  # cuDNN's results vary from run to run
            attended = functional.scaled_dot_product_attention(heads[0], *self._cache)
        hidden = hidden + self._merge(attended.flatten(1))
        return hidden + self._down(functional.silu(self._up(functional.rms_norm(hidden, [_WIDTH]))))


PROGRAMS = {"transformer": (transformer, 80), "resnet": (resnet, 250), "decode": (decode, 2000)}
"""Each program, and its number of steps."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=PROGRAMS)
    make_step, steps = PROGRAMS[name := parser.parse_args().program]
    if name == "transformer":  # its gradients are otherwise summed in an order that varies
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False
    torch.manual_seed(1)
    with torch.device("cuda"):
        step = make_step()
    for _ in range(_WARM_STEPS):
        step()
    torch.cuda.synchronize()
    start_s = time.monotonic()
    with torch.cuda.nvtx.range("steady"):
        for _ in range(steps):
            result = step()
        torch.cuda.synchronize()
    taken_s = time.monotonic() - start_s
    values = result.detach().cpu().view(torch.uint8).numpy()
    print(taken_s, hashlib.sha256(values).hexdigest())


if __name__ == "__main__":
    main()
