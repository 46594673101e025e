"""Square matrix multiplication, C = alpha A B + beta C."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Configuration
from wattsweep.kernels.base import (
    DTYPES,
    Check,
    Inputs,
    Kernel,
    Launch,
    Problem,
    Read,
    source_text,
    type_definitions,
)

ALPHA = 1.5
BETA = 0.5  # below 1, so C converges however often the kernel is launched

_INT_MAX = 2**31 - 1
_CHECKED_WHOLE_UP_TO = 256
_CHECKED_LINES = 48
_TOLERANCE_EPSILONS = 8


class Gemm(Kernel):
    def __init__(self, name: str, *, tiled: bool) -> None:
        self.name = name
        self.tiled = tiled
        self.default_sizes = {"gpu": (64, 128, 256, 512, 1024, 2048), "cpu": (64, 128, 256)}

    def definition(self) -> dict[str, object]:
        return {"source": source_text(self.name), "alpha": ALPHA, "beta": BETA}

    def block_shape(self, block_size: str) -> tuple[int, ...]:
        shape = tuple(int(side) for side in block_size.split("x"))
        threads = math.prod(shape)
        side = math.isqrt(threads)
        if len(shape) == 1 and side * side == threads:
            return (side, side)
        if len(shape) == 2 and (not self.tiled or shape[0] == shape[1]):
            return shape
        remedy = f"{side**2}" if side**2 == threads else f"{side**2} or {(side + 1) ** 2}"
        if not self.tiled:
            remedy += ", or a shape such as 32x4"
        raise ValueError(
            f"{self.name} cannot make a square tile of block_size {block_size}; use {remedy}."
        )

    def source(self, configuration: Configuration, size: int) -> str:
        block_x, block_y = self.block_shape(configuration.block_size)
        # Wide indices slow the naive kernel down, so they are used only where they must be.
        index_type = "int" if size * size <= _INT_MAX else "u64"
        return (
            f"{type_definitions(configuration.precision)}typedef {index_type} index_t;\n"
            f"#define BLOCK_X {block_x}\n#define BLOCK_Y {block_y}\n{source_text(self.name)}"
        )

    def problem(self, configuration: Configuration, size: int) -> Problem:
        dtype = DTYPES[configuration.precision]
        block = self.block_shape(configuration.block_size)
        grid = tuple(-(-size // side) for side in block)
        # A side beyond int32 is refused for its memory, and must get that far.
        side = np.int32(min(size, _INT_MAX))
        arguments = ("a", "b", "c", dtype.type(ALPHA), dtype.type(BETA), side)
        return Problem(
            dtype=dtype,
            buffer_elements=dict.fromkeys("abc", size * size),
            inputs=("a", "b"),
            launch=Launch(self.name, grid, block, arguments),
            shared_bytes=2 * math.prod(block) * dtype.itemsize if self.tiled else 0,
        )

    def check(
        self,
        configuration: Configuration,
        size: int,
        inputs: Inputs,
        seed: int,
        launches: int,
        read: Read,
    ) -> Check:
        dtype = DTYPES[configuration.precision]
        generator = np.random.default_rng([seed, size])
        rows, columns = _lines_to_check(size, generator), _lines_to_check(size, generator)
        expected, magnitude = reference(rows, columns, size, inputs, launches, dtype)
        if len(rows) == size:
            found = read("c", 0, size * size).reshape(size, size)
        else:
            found = np.stack([read("c", int(row) * size, size)[columns] for row in rows])
        # Where they do not cancel, each term of a sum can add its own rounding error.
        roundings = _TOLERANCE_EPSILONS + (0 if inputs.errors_cancel else size)
        limits = np.finfo(dtype)
        tolerance = roundings * (float(limits.eps) * magnitude + float(limits.tiny))
        return Check(found.size, float(np.max(np.abs(found - expected) / tolerance)))


def reference(
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    size: int,
    inputs: Inputs,
    launches: int,
    dtype: np.dtype[Any],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """C at `rows` x `columns` after `launches` launches, and the summed magnitude of its terms."""
    inner = np.arange(size, dtype=np.int64)
    a = inputs.values_at("a", rows[:, None] * size + inner, dtype)
    b_transposed = inputs.values_at("b", inner * size + columns[:, None], dtype)
    c = inputs.values_at("c", rows[:, None] * size + columns, dtype)
    kept = BETA**launches
    gain = ALPHA * (1 - kept) / (1 - BETA)
    # einsum, since BLAS would leave threads spinning into the next run.
    product = np.einsum("ik,jk->ij", a, b_transposed)
    magnitude = np.einsum("ik,jk->ij", np.abs(a), np.abs(b_transposed))
    return gain * product + kept * c, gain * magnitude + kept * np.abs(c)


def _lines_to_check(size: int, generator: np.random.Generator) -> NDArray[np.int64]:
    """Every row or column of a small matrix; of a large one, both edges and a random few."""
    if size <= _CHECKED_WHOLE_UP_TO:
        return np.arange(size, dtype=np.int64)
    between = 1 + generator.choice(size - 2, _CHECKED_LINES - 2, replace=False)
    return np.concatenate([[0], np.sort(between), [size - 1]]).astype(np.int64)
