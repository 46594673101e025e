"""A configuration's achieved rates beside the device's peaks, as columns of summary.csv."""

import math
from typing import Any

from wattsweep.analysis.performance import peaks
from wattsweep.devices import Chip
from wattsweep.kernels.base import Work

MEMORY, CACHE, LINK = "memory", "cache", "link"
"""The values of `data_path`: what a kernel's data moves through."""


def rates(
    work: Work,
    held_bytes: float,
    precision: str,
    chip: Chip | None,
    time_s: float,
    energy_j: float,
) -> dict[str, Any]:
    """Return the rates of a launch that does `work` in `time_s` for `energy_j`. Unknowns are NaN.

    `held_bytes` is the size of the kernel's data. If that fits the cache, the memory's peak does
    not apply, and `bandwidth_share` is NaN.
    """
    chip = chip or Chip(architecture="", units=0, clock_mhz=0)
    precision = work.precision or precision
    peak_gflop_per_s = peaks.gflop_per_s(chip, precision, on_matrix_units=work.on_matrix_units)
    is_cached = held_bytes <= peaks.last_cache_bytes(chip)
    path = LINK if work.crosses_link else CACHE if is_cached else MEMORY
    link_gb_per_s = chip.link_gb_per_s or math.nan
    peak_gb_per_s = link_gb_per_s if path == LINK else peaks.memory_gb_per_s(chip)
    gflop_per_s, gb_per_s = work.flops / time_s / 1e9, work.moved_bytes / time_s / 1e9
    return {
        "flops_per_launch": work.flops,
        "bytes_per_launch": work.moved_bytes,
        "data_path": path,
        "gflop_per_s": gflop_per_s,
        "gb_per_s": gb_per_s,
        "gflop_per_j": work.flops / energy_j / 1e9,
        "peak_gflop_per_s": peak_gflop_per_s,
        "peak_gb_per_s": peak_gb_per_s,
        "compute_share": gflop_per_s / peak_gflop_per_s,
        "bandwidth_share": math.nan if path == CACHE else gb_per_s / peak_gb_per_s,
    }
