"""A run's results, and a sample file as a row of runs.csv."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from wattsweep.analysis import conditions, flags
from wattsweep.analysis.energy import run_power
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.methods import ESTIMATED
from wattsweep.samples import channels
from wattsweep.samples.record import Marks, Sample, SensorInfo, Series

ENERGY, TIME, POWER = METRICS = ("energy_per_launch_j", "time_per_launch_s", "mean_power_w")
ABOVE_IDLE = "energy_above_idle_j"

_LAUNCH_BOUND_BELOW = 2  # empty launches


def run_row(sample: Sample, method: str) -> dict[str, Any]:
    marks, readings = sample.marks, sample.readings
    power = run_power(readings, marks, method, sample.calibration)
    idle_power_w = sample.idle_power_w or math.nan
    span = (marks.start_s, marks.end_s)
    doubts = [*power.flags, *run_flags(readings, marks, sample.sensor)]
    return {
        **asdict(sample.configuration),
        "size": sample.size,
        "repeat": sample.repeat,
        "role": sample.role,
        "sitting": sample.sitting,
        "device": sample.device.name,
        "device_uuid": sample.sensor.device_uuid,
        "launches": marks.launches,
        "duration_s": marks.end_s - marks.start_s,
        TIME: marks.launch_s,
        ENERGY: power.mean_w * marks.launch_s,
        POWER: power.mean_w,
        "peak_power_w": power.peak_w,
        "idle_power_w": idle_power_w,
        ABOVE_IDLE: (power.mean_w - idle_power_w) * marks.launch_s,
        "counter_ratio": power.counter_ratio,
        "temperature_c": conditions.median(readings, channels.TEMPERATURE, *span),
        "observed_clock_mhz": conditions.median(readings, channels.CLOCK, *span),
        "source": ESTIMATED if sample.sensor.estimated else power.source,
        "flags": flags.join([*doubts, *Flag.PYTHON_LOOP.when(sample.interpreted)]),
    }


def run_flags(readings: Mapping[str, Series], marks: Marks, sensor: SensorInfo) -> Iterator[Flag]:
    """Those that do not come from the power readings."""
    yield from conditions.sensor_flags(sensor)
    yield from conditions.clock_events(readings, marks.start_s, marks.end_s)
    yield from conditions.company(readings, marks.load_start_s, marks.end_s)
    if not marks.settled:
        yield Flag.NOT_SETTLED
    if marks.launch_s < _LAUNCH_BOUND_BELOW * (marks.empty_launch_s or 0):
        yield Flag.LAUNCH_BOUND
