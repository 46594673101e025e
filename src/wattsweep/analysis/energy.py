"""Mean and peak power of a run, from whichever readings it has."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wattsweep.analysis.flags import Flag
from wattsweep.analysis.methods import ENERGY_METHODS, SOURCE_NAMES
from wattsweep.samples import channels
from wattsweep.samples.record import Marks, Series

Array = NDArray[np.float64]

# How long after a load starts a reading shows that load alone, as seen on H100 and H200.
_RISE_S = {
    channels.POWER_BUFFER: 0.06,
    channels.ENERGY: 0.03,
    channels.POWER_INSTANT: 0.16,
    channels.POWER_AVERAGE: 1.1,
    channels.POWER_ESTIMATED: 0.03,
}
_FEWEST_UPDATES = 8
_UPDATE_PERIOD_S = 0.1  # of the polled power readings, whose values may repeat
_LONGEST_GAP_SHARE = 0.5
_TOLERATED_STALE_SHARE = 0.002  # small, since earlier power can be several times the run's


@dataclass(frozen=True)
class Power:
    mean_w: float
    peak_w: float
    source: str
    flags: tuple[Flag, ...]


def run_power(readings: Mapping[str, Series], marks: Marks, method: str = "auto") -> Power:
    """From the best of the method's readings that has something to say about this run."""
    for channel in ENERGY_METHODS[method]:
        if channel not in readings:
            continue
        series = readings[channel]
        if channel == channels.ENERGY:
            found = _counter_slope_w(series, marks)
        elif channel == channels.POWER_AVERAGE or method == "trapezoid":
            found = _whole_run_mean_w(channel, series, marks)
        else:
            found = _settled_mean_w(channel, series, marks)
        if found is not None and found[0] > 0:
            mean_w, flags = found
            peak_from = ENERGY_METHODS["auto"] if channel == channels.ENERGY else (channel,)
            return Power(mean_w, _peak_w(readings, peak_from, marks), SOURCE_NAMES[channel], flags)
    return Power(math.nan, math.nan, "", (Flag.NO_READING,))


def trapezoid_j(times_s: Array, power_w: Array, start_s: float, end_s: float) -> float:
    """The integral of straight lines between the samples, cut at the two marks."""
    inside = times_s[(times_s > start_s) & (times_s < end_s)]
    knots_s = np.concatenate([[start_s], inside, [end_s]])
    return float(np.trapezoid(np.interp(knots_s, times_s, power_w), knots_s))


def within(series: Series, start_s: float, end_s: float) -> tuple[Array, Array]:
    times_s, values = np.asarray(series.time_s), np.asarray(series.value)
    inside = (times_s >= start_s) & (times_s <= end_s)
    return times_s[inside], values[inside]


def in_force(series: Series, start_s: float, end_s: float) -> Array:
    """The values of a polled reading during a span, with the one that stood at its start."""
    first, last = np.searchsorted(series.time_s, [start_s, end_s], side="right")
    return np.asarray(series.value[max(first - 1, 0) : last], dtype=np.float64)


_Mean = tuple[float, tuple[Flag, ...]] | None


def _settled_from_s(channel: str, marks: Marks) -> float:
    return max(marks.start_s, marks.warmup_start_s + _RISE_S[channel])


def _settled_mean_w(channel: str, series: Series, marks: Marks) -> _Mean:
    """Over the part of the run in which the reading has caught up with the load."""
    from_s = _settled_from_s(channel, marks)
    span_s = marks.end_s - from_s
    if channel == channels.POWER_INSTANT:
        if span_s <= 0 or not _covers(series, from_s, marks.end_s):
            return None
        energy_j = trapezoid_j(np.array(series.time_s), np.array(series.value), from_s, marks.end_s)
        return energy_j / span_s, _if_few(span_s / _UPDATE_PERIOD_S)
    times_s, power_w = within(series, from_s, marks.end_s)
    if len(times_s) < 2 or times_s[0] == times_s[-1]:
        return None
    mean_w = trapezoid_j(times_s, power_w, times_s[0], times_s[-1]) / (times_s[-1] - times_s[0])
    longest_gap_s = np.diff([from_s, *times_s, marks.end_s]).max()
    return float(mean_w), _if_few(
        0 if longest_gap_s > _LONGEST_GAP_SHARE * span_s else len(times_s)
    )


def _whole_run_mean_w(channel: str, series: Series, marks: Marks) -> _Mean:
    """The papers' method: everything between the marks, whether or not the reading lags."""
    if not _covers(series, marks.start_s, marks.end_s):
        return None
    duration_s = marks.end_s - marks.start_s
    times_s, power_w = np.array(series.time_s), np.array(series.value)
    mean_w = trapezoid_j(times_s, power_w, marks.start_s, marks.end_s) / duration_s
    # The weight of earlier power in a moving mean falls linearly, so its share is a triangle.
    lag_s = _settled_from_s(channel, marks) - marks.start_s
    stale_share = lag_s**2 / (2 * _RISE_S[channel]) / duration_s
    lagging = channel == channels.POWER_AVERAGE and stale_share > _TOLERATED_STALE_SHARE
    return mean_w, (Flag.LAGGING_READING,) if lagging else ()


def _counter_slope_w(series: Series, marks: Marks) -> _Mean:
    """Between the counter's updates: its values at the marks are up to a period old."""
    times_s, energy_j = np.array(series.time_s), np.array(series.value)
    updates = np.flatnonzero(np.diff(energy_j)) + 1
    from_s = _settled_from_s(channels.ENERGY, marks)
    updates = updates[(times_s[updates] >= from_s) & (times_s[updates] <= marks.end_s)]
    if len(updates) < 2 or np.any(np.diff(energy_j[updates]) < 0):  # frozen, or restarted
        return None
    slope_w = np.polyfit(times_s[updates], energy_j[updates] - energy_j[updates[0]], 1)[0]
    return float(slope_w), _if_few(len(updates))


def _peak_w(readings: Mapping[str, Series], choices: tuple[str, ...], marks: Marks) -> float:
    for channel in choices:
        if channel != channels.ENERGY and channel in readings:
            power_w = in_force(readings[channel], marks.start_s, marks.end_s)
            if len(power_w) and _covers(readings[channel], marks.start_s, marks.end_s):
                return float(power_w.max())
    return math.nan


def _covers(series: Series, start_s: float, end_s: float) -> bool:
    """Whether the readings span most of the time between the marks."""
    if not series.time_s:
        return False
    covered_s = min(series.time_s[-1], end_s) - max(series.time_s[0], start_s)
    return covered_s >= (1 - _LONGEST_GAP_SHARE) * (end_s - start_s)


def _if_few(updates: float) -> tuple[Flag, ...]:
    return (Flag.TOO_FEW_SAMPLES,) if updates < _FEWEST_UPDATES else ()
