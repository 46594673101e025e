"""A few numbers that stand for a variant's outputs, so that variants can be compared later."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Configuration
from wattsweep.kernels import floats
from wattsweep.kernels.inputs import splitmix64
from wattsweep.kernels.own.compiled import CompiledKernel
from wattsweep.kernels.problems import Problem
from wattsweep.measurement.kernel_runs.workload import Workload
from wattsweep.samples.paths import definition_of
from wattsweep.samples.record import Fingerprint

_CHUNKS = 128
_NORM_WEIGHT = 4  # this multiple of a chunk's norm keeps its signed sum away from zero


def fingerprints(
    kernel: CompiledKernel, configuration: Configuration, size: int, workload: Workload
) -> dict[str, Fingerprint]:
    """Return the fingerprint of each output after one launch from fresh values."""
    inputs = inputs_hash(kernel, configuration, size, workload.problem)
    return {
        name: Fingerprint(
            dtype=values.dtype.name, elements=values.size, inputs=inputs, values=condensed(values)
        )
        for name, values in workload.results(kernel.outputs).items()
    }


def inputs_hash(
    kernel: CompiledKernel, configuration: Configuration, size: int, problem: Problem
) -> str:
    """Return a hash that is the same for variants that start from the same values."""
    arrays = problem.arrays
    lengths = {name: one.elements for name, one in arrays.items() if name not in kernel.outputs}
    return definition_of([kernel.setup(configuration, size), lengths])


def condensed(values: NDArray[Any]) -> list[float]:
    """Return a checksum of integers, or a number for each chunk of an array of floats.

    That number is the chunk's sum with random signs, plus a multiple of its norm. Every element
    and its place count, and relative errors of the elements give it a relative error of their size.
    Infinity and NaN count as zero.
    """
    if not floats.is_float(values.dtype):
        return [zlib.crc32(values.tobytes())]
    chunks = np.array_split(values, min(_CHUNKS, values.size))
    signs = 1 - 2.0 * (splitmix64(np.uint64(0), np.arange(chunks[0].size)) >> np.uint64(63))
    numbers = []
    for chunk in chunks:
        wide = chunk.astype(np.float64)
        wide[~np.isfinite(wide)] = 0
        # einsum avoids the host's BLAS, whose threads would keep spinning into the next run.
        norm = np.sqrt(np.einsum("i,i", wide, wide))
        numbers.append(np.einsum("i,i", wide, signs[: wide.size]) + _NORM_WEIGHT * norm)
    return list(map(float, np.nan_to_num(numbers)))
