"""Square matrix multiplication, C = alpha A B + beta C."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import NONE, Configuration, block_sides
from wattsweep.framework_traits import traits_of
from wattsweep.kernels import floats
from wattsweep.kernels.base import DTYPES, DeviceKernel, Work, source_prelude, source_text
from wattsweep.kernels.checks import Check, Inputs, Subject
from wattsweep.kernels.problems import Array, Launch, Problem, Product, blocks_for

ALPHA = 1.5
BETA = 0.5  # below 1, so C converges however often the kernel is launched

Matrix = NDArray[np.float64]

_INT_MAX = 2**31 - 1
_FULLY_CHECKED_UP_TO = 256  # the largest side at which every element is checked
_CHECKED_LINES = 48  # how many rows and columns of a larger matrix are checked
_TOLERANCE_EPSILONS = 8  # the tolerance of a sum whose rounding errors cancel


class _Multiplication(DeviceKernel):
    """The work and the check that all GEMM kernels share."""

    def __init__(self, name: str) -> None:
        super().__init__(name, gpu_sizes=(64, 128, 256, 512, 1024, 2048), cpu_sizes=(64, 128, 256))

    def work(self, configuration: Configuration, size: int) -> Work:
        moved_bytes = 4 * size**2 * DTYPES[configuration.precision].itemsize
        return Work(flops=2 * size**3, moved_bytes=moved_bytes, on_matrix_units=self.needs_blas)

    def check(self, configuration: Configuration, size: int, subject: Subject) -> Check:
        dtype, inputs, read = DTYPES[configuration.precision], subject.inputs, subject.read
        generator = np.random.default_rng([subject.seed, size])
        rows, columns = _lines_to_check(size, generator), _lines_to_check(size, generator)
        expected, magnitude = reference(rows, columns, size, inputs, subject.launches, dtype)
        if len(rows) == size:
            actual = read("c", 0, size * size).reshape(size, size)
        else:
            actual = np.stack([read("c", int(row) * size, size)[columns] for row in rows])
        tolerance = self._tolerance(configuration, size, inputs, magnitude)
        return Check.of(actual, expected, tolerance)

    def _tolerance(
        self, configuration: Configuration, size: int, inputs: Inputs, magnitude: Matrix
    ) -> Matrix:
        return _rounding(DTYPES[configuration.precision], size, inputs, magnitude)


def _rounding(dtype: np.dtype[Any], terms: int, inputs: Inputs, magnitude: Matrix) -> Matrix:
    """Return the tolerance of a sum. Unless errors cancel, each term can add a rounding error."""
    roundings = _TOLERANCE_EPSILONS + (0 if inputs.errors_cancel else terms)
    limits = floats.limits_of(dtype)
    return roundings * (float(limits.eps) * magnitude + float(limits.tiny))


class LibraryGemm(_Multiplication):
    """GEMM by the framework's BLAS library."""

    precisions = ("f64", "f32", "tf32", "f16", "bf16")
    dimensions = 3  # so that no block size is refused
    needs_blas = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.default_sizes["gpu"] = (512, 1024, 2048, 4096, 8192)

    @property
    def fixed(self) -> dict[str, str]:
        return {"sync": "none", "block_size": NONE}

    def definition(self) -> dict[str, object]:
        return {"alpha": ALPHA, "beta": BETA, "words": source_text("fill_words")}

    def problem(self, configuration: Configuration, size: int) -> Problem:
        matrix = Array(size * size, DTYPES[configuration.precision])
        product = Product(size=size, alpha=ALPHA, beta=BETA, precision=configuration.precision)
        return Problem(arrays=dict.fromkeys("abc", matrix), operation=product, strided=("a", "b"))

    def _tolerance(
        self, configuration: Configuration, size: int, inputs: Inputs, magnitude: Matrix
    ) -> Matrix:
        """Allow for rounding to 16 bits or to tf32, and summing in f32. CLBlast sums in f16."""
        sums_in_f32 = traits_of(configuration.framework).blas_sums_f16_in_f32
        if configuration.precision in ("f64", "f32") or not sums_in_f32:
            return super()._tolerance(configuration, size, inputs, magnitude)
        # A sum of random terms, and of their errors, grows with the root of their number.
        typical = magnitude / math.sqrt(size) if inputs.errors_cancel else magnitude
        narrow = DTYPES["bf16" if configuration.precision == "bf16" else "f16"]
        input_rounding = _rounding(narrow, 0, inputs, 2 * typical)
        return input_rounding + _rounding(np.dtype("float32"), size, inputs, magnitude)


class Gemm(_Multiplication):
    """GEMM with one thread per element of C. A `tiled` one keeps tiles in shared memory."""

    def __init__(self, name: str, *, tiled: bool) -> None:
        super().__init__(name)
        self.tiled = tiled

    def definition(self) -> dict[str, object]:
        return {"source": source_text(self.name), "alpha": ALPHA, "beta": BETA}

    def block_shape(self, block_size: str) -> tuple[int, ...]:
        shape = block_sides(block_size)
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
        block = self.block_shape(configuration.block_size)
        # Wide indices slow the naive kernel down, so they are used only where they must be.
        index_type = "int" if size * size <= _INT_MAX else "u64"
        head = f"{source_prelude(configuration, block)}typedef {index_type} index_t;\n"
        return head + source_text(self.name)

    def problem(self, configuration: Configuration, size: int) -> Problem:
        dtype = DTYPES[configuration.precision]
        block = self.block_shape(configuration.block_size)
        grid = blocks_for((size, size), block)
        # A side beyond int32 must not overflow here, so that it can be refused for its memory.
        side = np.int32(min(size, _INT_MAX))
        arguments = ("a", "b", "c", dtype.type(ALPHA), dtype.type(BETA), side)
        return Problem(
            arrays=dict.fromkeys("abc", Array(size * size, dtype)),
            operation=Launch(entry=self.name, grid=grid, block=block, arguments=arguments),
            strided=("a", "b"),
            shared_bytes=2 * math.prod(block) * dtype.itemsize if self.tiled else 0,
        )


def reference(
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    size: int,
    inputs: Inputs,
    launches: int,
    dtype: np.dtype[Any],
) -> tuple[Matrix, Matrix]:
    """Return C at `rows` x `columns` after `launches`, and the summed magnitude of its terms."""
    inner = np.arange(size, dtype=np.int64)
    a = inputs.values_at("a", rows[:, None] * size + inner, dtype)
    b_transposed = inputs.values_at("b", inner * size + columns[:, None], dtype)
    c = inputs.values_at("c", rows[:, None] * size + columns, dtype)
    kept = BETA**launches
    gain = ALPHA * (1 - kept) / (1 - BETA)
    # einsum avoids the host's BLAS, whose threads would keep spinning into the next run.
    product = np.einsum("ik,jk->ij", a, b_transposed)
    magnitude = np.einsum("ik,jk->ij", np.abs(a), np.abs(b_transposed))
    return gain * product + kept * c, gain * magnitude + kept * np.abs(c)


def _lines_to_check(size: int, generator: np.random.Generator) -> NDArray[np.int64]:
    """Return all row or column indices of a small matrix, or both edges and a random few."""
    if size <= _FULLY_CHECKED_UP_TO:
        return np.arange(size, dtype=np.int64)
    between = 1 + generator.choice(size - 2, _CHECKED_LINES - 2, replace=False)
    return np.concatenate([[0], np.sort(between), [size - 1]]).astype(np.int64)
