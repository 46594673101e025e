"""Refuses, by name and before any measurement, what the device cannot run."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from wattsweep.axes import Configuration
from wattsweep.devices import Device, Limits
from wattsweep.errors import WattsweepError
from wattsweep.kernels import KERNELS
from wattsweep.kernels.inputs import FileInputs, inputs_for
from wattsweep.study.plan import Run

_MOST_NAMED = 4
_MOST_SETS = 2**15


def refuse_infeasible(runs: list[Run], views: Mapping[str, Device]) -> None:
    """`views` holds the device as each framework sees it."""
    refused: dict[str, dict[str, None]] = {}
    for configuration, size in dict.fromkeys((run.configuration, run.size) for run in runs):
        device = views[configuration.framework]
        for obstacle in _obstacles(configuration, size, device.limits):
            refused.setdefault(f"{device.name}: {obstacle}", {})[configuration.key] = None
    lines = []
    for obstacle, keys in refused.items():
        names = sorted(keys)
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        lines.append(f"{obstacle} Refused: {', '.join(names[:_MOST_NAMED])}{more}.")
    if lines:
        raise WattsweepError("\n".join(lines))


def _obstacles(configuration: Configuration, size: int, limits: Limits) -> Iterator[str]:
    problem = KERNELS[configuration.kernel].problem(configuration, size)
    launch, block_size = problem.launch, configuration.block_size
    if isinstance(inputs := inputs_for(configuration.input, seed=0), FileInputs):
        patterns = [inputs.pattern(buffer) for buffer in problem.buffer_elements]
        largest = max(max(float(values.max()), -float(values.min())) for values in patterns)
        if largest > float(np.finfo(problem.dtype).max):
            yield f"{configuration.input} overflows {configuration.precision}; scale its values."
    if configuration.precision == "f64" and not limits.fp64:
        yield "there is no fp64 support; use `precision: f32`."
    if math.prod(launch.block) > limits.block_threads or _exceeds(launch.block, limits.block_shape):
        yield (
            f"block_size {block_size} exceeds the limit of {limits.block_threads} threads, and "
            f"{limits.block_shape[0]}x{limits.block_shape[1]} by dimension; lower it."
        )
    elif problem.shared_bytes > limits.shared_bytes:
        yield (
            f"block_size {block_size} needs {problem.shared_bytes} bytes of shared memory and "
            f"{limits.shared_bytes} exist; lower it."
        )
    buffer_bytes = [count * problem.dtype.itemsize for count in problem.buffer_elements.values()]
    sets = problem.sets(configuration.input_sets)
    needed_bytes = sum(buffer_bytes) + (sets - 1) * problem.set_bytes
    if sets > _MOST_SETS:
        yield (
            f"size {size} would have {sets} input sets, and {_MOST_SETS} is the most; raise the "
            "size, or give input_sets a lower number."
        )
    elif needed_bytes > limits.memory_bytes:
        yield (
            f"size {size}{f' with {sets} input sets' * (sets > 1)} needs {_gib(needed_bytes)} of "
            f"memory and {_gib(limits.memory_bytes)} exist; lower it."
        )
    elif max(buffer_bytes) > limits.buffer_bytes:
        yield (
            f"size {size} needs {_gib(max(buffer_bytes))} of memory in one buffer and "
            f"{configuration.framework} allows {_gib(limits.buffer_bytes)}; lower it."
        )
    elif limits.grid_shape and _exceeds(launch.grid, limits.grid_shape):
        yield f"size {size} needs too many blocks of block_size {block_size}; use larger ones."


def _exceeds(shape: tuple[int, ...], most: tuple[int, ...]) -> bool:
    return any(side > limit for side, limit in zip(shape, most, strict=False))


def _gib(count_bytes: int) -> str:
    return f"{count_bytes / 2**30:,.1f} GiB"
