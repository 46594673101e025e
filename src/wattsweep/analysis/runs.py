"""A sample file as a row of runs.csv."""

import math
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from wattsweep.analysis import flags
from wattsweep.analysis.energy import Array, in_force, run_power
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.methods import ESTIMATED
from wattsweep.samples import channels
from wattsweep.samples.record import Sample

ENERGY, TIME, POWER = METRICS = ("energy_per_launch_j", "time_per_launch_s", "mean_power_w")

_LAUNCH_BOUND_BELOW = 2  # empty launches
_CLOCK_EVENT_MASKS = {Flag.POWER_CAPPED: 0x4 | 0x80, Flag.THERMALLY_THROTTLED: 0x20 | 0x40}


def run_row(sample: Sample, method: str) -> dict[str, object]:
    marks = sample.marks
    power = run_power(sample.readings, marks, method)
    duration_s = marks.end_s - marks.start_s
    time_per_launch_s = duration_s / marks.launches
    return {
        **asdict(sample.configuration),
        "size": sample.size,
        "repeat": sample.repeat,
        "sitting": sample.sitting,
        "device": sample.device.name,
        "device_uuid": sample.sensor.device_uuid,
        "launches": marks.launches,
        "duration_s": duration_s,
        TIME: time_per_launch_s,
        ENERGY: power.mean_w * time_per_launch_s,
        POWER: power.mean_w,
        "peak_power_w": power.peak_w,
        "temperature_c": _median(_during_run(sample, channels.TEMPERATURE)),
        "observed_clock_mhz": _median(_during_run(sample, channels.CLOCK)),
        "source": ESTIMATED if sample.sensor.estimated else power.source,
        "flags": flags.join([*power.flags, *_conditions(sample, time_per_launch_s)]),
    }


def _conditions(sample: Sample, time_per_launch_s: float) -> Iterator[Flag]:
    if sample.sensor.estimated:
        yield Flag.ESTIMATED
    if time_per_launch_s < _LAUNCH_BOUND_BELOW * (sample.marks.empty_launch_s or 0):
        yield Flag.LAUNCH_BOUND
    reasons = _during_run(sample, channels.CLOCK_EVENT_REASONS).astype(np.int64)
    yield from (flag for flag, mask in _CLOCK_EVENT_MASKS.items() if np.any(reasons & mask))


def _during_run(sample: Sample, channel: str) -> Array:
    if channel not in sample.readings:
        return np.empty(0)
    return in_force(sample.readings[channel], sample.marks.start_s, sample.marks.end_s)


def _median(values: Array) -> float:
    return float(np.median(values)) if len(values) else math.nan
