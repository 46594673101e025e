"""What a kernel asks of a framework at one size, in terms that name no framework."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Precision

# Several times the last cache of an H100 or H200. It is in no hash, so another value would give
# `input_sets: auto` another meaning than it has in stored samples.
COLD_BYTES = 256 * 2**20

Arguments = tuple[str | np.generic, ...]  # a string names an array
Place = Literal["device", "pinned", "pageable"]


@dataclass(frozen=True)
class Array:
    elements: int
    dtype: np.dtype[Any]
    place: Place = "device"

    @property
    def size_bytes(self) -> int:
        return self.elements * self.dtype.itemsize


@dataclass(frozen=True)
class Launch:
    entry: str
    grid: tuple[int, ...]  # in blocks
    block: tuple[int, ...]  # in threads
    arguments: Arguments
    later: tuple[Arguments, ...] = ()  # of further steps; a scalar that changes is 64 bits wide
    dynamic_shared_bytes: int = 0

    @property
    def steps(self) -> tuple[Arguments, ...]:
        """Together they count as one launch."""
        return (self.arguments, *self.later)

    @property
    def threads(self) -> tuple[int, ...]:
        """The grid, in threads."""
        return tuple(blocks * side for blocks, side in zip(self.grid, self.block, strict=True))


@dataclass(frozen=True)
class Copy:
    source: str
    target: str


@dataclass(frozen=True)
class Product:
    """c = alpha a b + beta c for square row-major matrices, by the framework's BLAS."""

    size: int
    alpha: float
    beta: float
    precision: Precision


@dataclass(frozen=True)
class Problem:
    """Every array starts out holding the `input` axis's values, unless `initial` has others."""

    arrays: Mapping[str, Array]
    operation: Launch | Copy | Product
    strided: tuple[str, ...]  # the arrays that each input set has a copy of
    shared_bytes: int = 0
    initial: Callable[[int], Mapping[str, NDArray[Any]]] | None = None  # from the seed

    @property
    def launch(self) -> Launch:
        assert isinstance(self.operation, Launch)
        return self.operation

    @property
    def steps(self) -> int:
        return len(self.operation.steps) if isinstance(self.operation, Launch) else 1

    def sets(self, input_sets: str) -> int:
        return -(-COLD_BYTES // self._set_bytes) if input_sets == "auto" else int(input_sets)

    def device_bytes(self, input_sets: str) -> int:
        own = sum(array.size_bytes for array in self.arrays.values() if array.place == "device")
        return own + (self.sets(input_sets) - 1) * self._set_bytes

    @property
    def _set_bytes(self) -> int:
        return sum(self.arrays[name].size_bytes for name in self.strided)


def blocks_for(threads: tuple[int, ...], block: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-count // side) for count, side in zip(threads, block, strict=True))
