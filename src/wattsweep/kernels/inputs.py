"""The values of the `input` axis: random numbers, zeros, or a user's file.

The host can compute any element without reading it back. So every framework gets the same bits, and
checking an output moves no input between host and device.
"""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import NONE
from wattsweep.kernels import floats
from wattsweep.kernels.base import source_text, type_definitions
from wattsweep.kernels.input_files import InputFile, read_input_file
from wattsweep.kernels.problems import Launch
from wattsweep.parsers import RANDOM, ZEROS

_FILL_BLOCK = 64  # threads per block of the kernel that writes random values
_FILL_MOST_BLOCKS = 16384


def inputs_for(value: str, seed: int) -> "RandomInputs | HostInputs":
    """Return the inputs for a value of the `input` axis: `random`, `zeros`, `none` or a path."""
    if value == RANDOM:
        return RandomInputs(seed)
    return Zeros() if value in (ZEROS, NONE) else FileInputs(read_input_file(value))


@dataclass(frozen=True)
class RandomInputs:
    """Random values that the device generates, uniform in [-1, 1) for floats.

    A value depends only on the seed, the buffer's name and its index.
    """

    seed: int
    errors_cancel = True

    def definition(self) -> object:
        """Return what stands for these inputs in a sample's hash."""
        return source_text("fill_random")

    def fill_launch(self, buffer: str, elements: int) -> Launch:
        """Return the launch of `fill_source` that fills a buffer."""
        blocks = min(-(-elements // _FILL_BLOCK), _FILL_MOST_BLOCKS)
        threads = np.uint64(blocks * _FILL_BLOCK)
        arguments = (buffer, np.uint64(elements), self._key(buffer), threads)
        return Launch(
            entry="fill_random", grid=(blocks,), block=(_FILL_BLOCK,), arguments=arguments
        )

    def values_at(
        self, buffer: str, indices: NDArray[Any], dtype: np.dtype[Any]
    ) -> NDArray[np.float64]:
        """Return the values that `fill_launch` writes at `indices`, widened to float64."""
        words = splitmix64(self._key(buffer), indices)
        if not floats.is_float(dtype):
            return np.asarray(words.astype(dtype), np.float64)
        bits = int(floats.limits_of(dtype).nmant) + 1
        words >>= np.uint64(64 - bits)
        return words.astype(np.float64) / 2.0 ** (bits - 1) - 1

    def _key(self, buffer: str) -> np.uint64:
        digest = hashlib.sha256(f"{self.seed}/{buffer}".encode()).digest()
        return np.uint64(int.from_bytes(digest[:8], "little"))


class HostInputs(ABC):
    """Values that are copied to the device from the host."""

    errors_cancel = False

    @abstractmethod
    def definition(self) -> object:
        """Return what stands for these inputs in a sample's hash."""

    @abstractmethod
    def pattern(self, buffer: str) -> NDArray[Any]:
        """Return the values that are repeated to fill a buffer."""

    def values_at(
        self, buffer: str, indices: NDArray[Any], dtype: np.dtype[Any]
    ) -> NDArray[np.float64]:
        pattern = self.pattern(buffer)
        return np.asarray(pattern[indices % len(pattern)].astype(dtype), np.float64)


class Zeros(HostInputs):
    """Zero in every element."""

    def definition(self) -> object:
        return ZEROS

    def pattern(self, buffer: str) -> NDArray[Any]:
        return np.zeros(1)


@dataclass(frozen=True)
class FileInputs(HostInputs):
    """Values from a user's .npy or .npz file."""

    file: InputFile

    def definition(self) -> object:
        return self.file.digest

    def pattern(self, buffer: str) -> NDArray[Any]:
        return self.file.values(buffer)

    def overflow(self, buffer: str, dtype: np.dtype[Any]) -> str | None:
        """Return the end of an error message if `dtype` cannot hold the values, or else None."""
        values, is_real = self.pattern(buffer), floats.is_float(dtype)
        least, greatest = floats.range_of(dtype)
        is_inside = least <= values.min().item() <= values.max().item() <= greatest
        if is_inside and (is_real or values.dtype.kind != "f" or not (values % 1).any()):
            return None
        kind = floats.NARROW.get(dtype.name, f"f{8 * dtype.itemsize}") if is_real else dtype
        return f"overflows {kind}; scale its values, or round them."


def fill_source(dtype: np.dtype[Any]) -> str:
    """Return the source of the kernel that fills a buffer of this type with random values."""
    if floats.is_bf16(dtype):
        return source_text("fill_bf16")
    if dtype.kind == "f" and dtype != np.float16:
        return type_definitions(dtype) + source_text("fill_random")
    words = type_definitions(np.dtype(f"u{dtype.itemsize}"))
    return f"{words}#define IS_HALF {int(dtype.kind == 'f')}\n{source_text('fill_words')}"


def splitmix64(key: np.uint64, indices: NDArray[Any]) -> NDArray[np.uint64]:
    """Return the outputs at `indices` of the SplitMix64 generator that is seeded with `key`."""
    z = key + (indices.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
