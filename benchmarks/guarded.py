"""PyTorch workloads for script_verdicts.py. A call repeats its work `TURNS` times."""

from collections.abc import Callable

import torch
from torch.nn import functional

Call = Callable[[], object]

TURNS = 25


def repeated(work: Call) -> Call:
    def call() -> None:
        for _ in range(TURNS):
            work()

    return call


def randoms(n: int, dtype: torch.dtype) -> torch.Tensor:
    torch.manual_seed(1)
    return torch.randn(n, n, device="cuda", dtype=dtype)


def add(n: int) -> Call:
    a, b = randoms(n, torch.float32), randoms(n, torch.float32) * 3
    return repeated(lambda: a + b)


def softmax(n: int) -> Call:
    a = randoms(n, torch.float32)
    return repeated(lambda: a.softmax(dim=-1))


def layer_norm(n: int) -> Call:
    a = randoms(n, torch.float32)
    return repeated(lambda: functional.layer_norm(a, [n]))


def transpose(n: int) -> Call:
    a = randoms(n, torch.float32)
    return repeated(lambda: a.T.contiguous())


def gemm(n: int) -> Call:
    """Return products in bf16, which run at the power limit."""
    a = randoms(n, torch.bfloat16)
    return repeated(lambda: a @ a)
