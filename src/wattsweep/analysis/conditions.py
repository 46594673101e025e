"""What the card went through during a span, from the readings that are not power."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from wattsweep.analysis.flags import Flag
from wattsweep.analysis.traces import in_force
from wattsweep.analysis.updates import Array
from wattsweep.samples import channels
from wattsweep.samples.record import SensorInfo, Series

_CLOCK_EVENT_MASKS = {Flag.POWER_CAPPED: 0x4 | 0x80, Flag.THERMALLY_THROTTLED: 0x20 | 0x40}


def during(readings: Mapping[str, Series], channel: str, start_s: float, end_s: float) -> Array:
    return in_force(readings[channel], start_s, end_s) if channel in readings else np.empty(0)


def median(readings: Mapping[str, Series], channel: str, start_s: float, end_s: float) -> float:
    values = during(readings, channel, start_s, end_s)
    return float(np.median(values)) if len(values) else math.nan


def clock_events(readings: Mapping[str, Series], start_s: float, end_s: float) -> list[Flag]:
    reasons = during(readings, channels.CLOCK_EVENT_REASONS, start_s, end_s).astype(np.int64)
    return [flag for flag, mask in _CLOCK_EVENT_MASKS.items() if np.any(reasons & mask)]


def company(
    readings: Mapping[str, Series], start_s: float, end_s: float, own_processes: int = 1
) -> list[Flag]:
    counts = during(readings, channels.PROCESSES, start_s, end_s)
    return [Flag.OTHER_PROCESS] if np.any(counts > own_processes) else []


def sensor_flags(sensor: SensorInfo) -> Iterator[Flag]:
    if sensor.estimated:
        yield Flag.ESTIMATED
    if sensor.shared:
        yield Flag.SHARED_SENSOR
