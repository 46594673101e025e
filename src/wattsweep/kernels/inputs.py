"""Seeded random inputs that the device generates and the host can recompute one by one.

A value depends on the seed, the buffer's name and its index alone. So every framework gets the
same bits, and neither filling nor checking a matrix moves it between host and device.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.kernels.base import Launch, source_text

_FILL_BLOCK = 64
_FILL_MOST_BLOCKS = 16384


def fill_source() -> str:
    return source_text("fill_random")


def fill_launch(buffer: str, elements: int, seed: int) -> Launch:
    blocks = min(-(-elements // _FILL_BLOCK), _FILL_MOST_BLOCKS)
    threads = np.uint64(blocks * _FILL_BLOCK)
    arguments = (buffer, np.uint64(elements), _key(buffer, seed), threads)
    return Launch("fill_random", (blocks,), (_FILL_BLOCK,), arguments)


def values_at(
    buffer: str, indices: NDArray[Any], seed: int, dtype: np.dtype[Any]
) -> NDArray[np.float64]:
    """What the device's fill leaves at `indices`, exactly, widened to float64."""
    bits = np.finfo(dtype).nmant + 1
    words = splitmix64(_key(buffer, seed), indices) >> np.uint64(64 - bits)
    return words.astype(np.float64) / 2.0 ** (bits - 1) - 1


def splitmix64(key: np.uint64, indices: NDArray[Any]) -> NDArray[np.uint64]:
    z = key + (indices.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def _key(buffer: str, seed: int) -> np.uint64:
    digest = hashlib.sha256(f"{seed}/{buffer}".encode()).digest()
    return np.uint64(int.from_bytes(digest[:8], "little"))
