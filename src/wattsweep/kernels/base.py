"""What a kernel tells a framework, in terms that name no framework.

Sources are written once, with macros that each framework defines: KERNEL, GLOBAL, SHARED,
BARRIER, GROUP_X, GROUP_Y, LOCAL_X, LOCAL_Y, LOCAL_SIZE_X and the type u64.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Configuration, Precision
from wattsweep.devices import DeviceKind

DTYPES: dict[Precision, np.dtype[Any]] = {"f32": np.dtype("float32"), "f64": np.dtype("float64")}

Read = Callable[[str, int, int], NDArray[Any]]
"""Copies from the device: (buffer name, first element, number of elements)."""

COLD_BYTES = 256 * 2**20  # several times the last cache of an H100 or H200


class Inputs(Protocol):
    @property
    def errors_cancel(self) -> bool:
        """Whether signs and mantissas are random, so that a sum's rounding errors stay small."""

    def values_at(
        self, buffer: str, indices: NDArray[Any], dtype: np.dtype[Any]
    ) -> NDArray[np.float64]:
        """What the buffer starts out with at `indices`, exactly, widened to float64."""


@dataclass(frozen=True)
class Launch:
    entry: str
    grid: tuple[int, ...]  # in blocks
    block: tuple[int, ...]  # in threads
    arguments: tuple[str | np.generic, ...]  # a string names a buffer

    @property
    def threads(self) -> tuple[int, ...]:
        """The grid, in threads."""
        return tuple(blocks * side for blocks, side in zip(self.grid, self.block, strict=True))


@dataclass(frozen=True)
class Problem:
    """A kernel at one size. Every buffer starts out holding the `input` axis's values."""

    dtype: np.dtype[Any]
    buffer_elements: Mapping[str, int]
    inputs: tuple[str, ...]  # the buffers that are only read: an input set has a copy of each
    launch: Launch
    shared_bytes: int

    @property
    def set_bytes(self) -> int:
        return sum(self.buffer_elements[name] for name in self.inputs) * self.dtype.itemsize

    def sets(self, input_sets: str) -> int:
        return -(-COLD_BYTES // self.set_bytes) if input_sets == "auto" else int(input_sets)


@dataclass(frozen=True)
class Check:
    """An output against its reference."""

    elements: int
    worst_error: float  # in tolerances: up to 1 passes, and NaN does not


class Kernel(ABC):
    name: str
    default_sizes: Mapping[DeviceKind, tuple[int, ...]]

    @abstractmethod
    def definition(self) -> dict[str, object]:
        """All that decides what is computed. Changing it measures the kernel anew."""

    @abstractmethod
    def block_shape(self, block_size: str) -> tuple[int, ...]:
        """Threads per block along each dimension. Raises ValueError with the remedy."""

    @abstractmethod
    def source(self, configuration: Configuration, size: int) -> str: ...

    @abstractmethod
    def problem(self, configuration: Configuration, size: int) -> Problem: ...

    @abstractmethod
    def check(
        self,
        configuration: Configuration,
        size: int,
        inputs: Inputs,
        seed: int,
        launches: int,
        read: Read,
    ) -> Check:
        """Compare the output after `launches` launches with a reference made on the host."""


@cache
def source_text(name: str) -> str:
    return (resources.files(__package__) / "sources" / f"{name}.c").read_text(encoding="utf-8")


def type_definitions(precision: Precision) -> str:
    name = {"f32": "float", "f64": "double"}[precision]
    bits = np.finfo(DTYPES[precision]).nmant + 1
    return f"typedef {name} real;\n#define MANTISSA_BITS {bits}\n"
