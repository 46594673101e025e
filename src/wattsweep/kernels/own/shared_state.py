"""What one variant of a Python workload could leave behind for the next in the same process."""

import gc
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

_Switch = tuple[Callable[[], Any], Callable[[Any], object]]  # its getter and its setter

_BACKEND_SWITCHES = {
    "cudnn": ("enabled", "benchmark", "deterministic", "allow_tf32"),
    "cuda.matmul": (
        "allow_fp16_reduced_precision_reduction",
        "allow_bf16_reduced_precision_reduction",
        "allow_fp16_accumulation",
    ),
}
_ATTENTION_BACKENDS = ("flash", "mem_efficient", "math", "cudnn")


class ProcessState:
    """PyTorch's global switches and some environment variables, as they are at its creation.

    The variables are those that the user's `texts` name. Any other belongs to a library, which
    would not set it a second time.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._names = {word for text in texts for word in re.findall(r"\w+", text)}
        self._environment = self._variables()
        self._switches = [(switch, _value_of(switch)) for switch in _torch_switches()]

    def restore(self) -> None:
        """Go back to that state.

        What `torch.compile` has compiled is dropped too. It would otherwise count each variant as
        a recompilation, and after eight of them silently run uncompiled.
        """
        for name in self._variables():
            del os.environ[name]
        os.environ.update(self._environment)
        for switch, value in self._switches:
            if value is not None and _value_of(switch) != value:
                switch[1](value)
        if dynamo := sys.modules.get("torch._dynamo"):
            dynamo.reset()
        gc.collect()  # frees the tensors that only reference cycles hold

    def lasting(self) -> tuple[object, ...]:
        """Return the settings that libraries remember, so that restoring them undoes nothing.

        A library may read a variable only once, and cuDNN keeps the algorithm that it first chose.
        """
        cudnn = sys.modules.get("torch.backends.cudnn")
        return self._variables(), cudnn and cudnn.benchmark

    def _variables(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name in self._names}


def _value_of(switch: _Switch) -> Any:
    """Return a switch's value, or None if this release of PyTorch does not give it."""
    with suppress(AttributeError, RuntimeError):
        return switch[0]()
    return None


def _torch_switches() -> list[_Switch]:
    """Return PyTorch's switches that change which kernels run, if it has been imported."""
    if (torch := sys.modules.get("torch")) is None:
        return []

    def find(path: str) -> Any:
        found = torch
        for name in path.split("."):
            found = getattr(found, name)
        return found

    def call(path: str, *arguments: Any) -> Any:
        return find(path)(*arguments)

    def assign(path: str, value: Any) -> None:
        owner, _, name = path.rpartition(".")
        setattr(find(owner), name, value)

    functions = {
        "get_float32_matmul_precision": "set_float32_matmul_precision",
        "get_default_dtype": "set_default_dtype",
        "get_default_device": "set_default_device",
        "is_grad_enabled": "set_grad_enabled",
        "are_deterministic_algorithms_enabled": "use_deterministic_algorithms",
        **{
            f"backends.cuda.{name}_sdp_enabled": f"backends.cuda.enable_{name}_sdp"
            for name in _ATTENTION_BACKENDS
        },
    }
    attributes = [
        f"backends.{owner}.{name}" for owner, names in _BACKEND_SWITCHES.items() for name in names
    ]
    # From PyTorch 2.9 on, these two have the last word on TF32, so they are restored last.
    attributes += ["backends.cuda.matmul.fp32_precision", "backends.cudnn.conv.fp32_precision"]
    return [
        *((partial(call, get), partial(call, put)) for get, put in functions.items()),
        *((partial(find, path), partial(assign, path)) for path in attributes),
    ]
