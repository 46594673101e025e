"""A sensor's reading as power over time, placed at when it was drawn and not when reported.

A reading is the raw `Series` of one channel. A `PowerSeries` is that reading with its lag and
window taken into account or, for an energy counter, with its steps turned into power.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wattsweep.analysis import FloatArray
from wattsweep.analysis.energy import sensor_updates
from wattsweep.analysis.energy.plausibility import PowerBounds
from wattsweep.samples import channels
from wattsweep.samples.calibration import Calibration, Response
from wattsweep.samples.record import Series

MOVING_MEAN_S = 1.0
"""The window of an uncalibrated `power_average` reading, as NVML documents it."""

USUAL_PERIOD_S = 0.1
"""A typical update period, assumed for a reading that never changed and so shows none."""

# A reading that changes more slowly, or fewer times, is taken to show a steady load.
_SLOWEST_SENSOR_S = 1.5
_FEWEST_CHANGES = 8
_UNKNOWN_BOUNDS = PowerBounds()


@dataclass(frozen=True)
class PowerSeries:
    """One channel's power over time: `power_w[i]` is the mean from `from_s[i]` to `to_s[i]`."""

    channel: str
    response: Response
    from_s: FloatArray
    to_s: FloatArray
    power_w: FloatArray
    uncertainty_s: float = 0.0  # of the time between two updates of a counter
    implausible_s: FloatArray = field(default_factory=lambda: np.empty(0))
    """The times at which values were reported that were left out as implausible."""

    def __len__(self) -> int:
        return len(self.power_w)

    @property
    def is_counter(self) -> bool:
        return self.channel == channels.ENERGY

    @property
    def tail_s(self) -> float:
        """The time, beyond its lag and window, that the reading takes to follow a change."""
        return max(self.response.rise_s - self.response.lag_s - self.response.window_s, 0.0)

    def lost_values(self, start_s: float, end_s: float) -> bool:
        """Return whether an implausible value was left out that would bear on a span."""
        reach_s = self.response.period_s
        last_s = end_s + self.response.rise_s + reach_s
        times_s = self.implausible_s
        return bool(np.searchsorted(times_s, start_s - reach_s) < np.searchsorted(times_s, last_s))

    def inside(self, start_s: float, end_s: float) -> Self:
        """Return the values whose windows lie wholly within this span."""
        first = int(np.searchsorted(self.from_s, start_s - 1e-9))
        return self.rows(slice(first, max(first, int(np.searchsorted(self.to_s, end_s + 1e-9)))))

    def rows(self, kept: NDArray[np.intp] | slice) -> Self:
        """Return the values at these indices."""
        return replace(
            self, from_s=self.from_s[kept], to_s=self.to_s[kept], power_w=self.power_w[kept]
        )

    @cached_property
    def _curve(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The curve that is integrated: its knots, and the power and cumulative energy at each.

        A counter gives steps. Any other reading gives straight lines between its windows' middles.
        """
        if self.is_counter:
            knots_s = np.column_stack([self.from_s, self.to_s]).ravel()
            power_w = np.repeat(self.power_w, 2)
        else:
            knots_s, power_w = (self.from_s + self.to_s) / 2, self.power_w
        pieces_j = np.diff(knots_s) * (power_w[1:] + power_w[:-1]) / 2
        return knots_s, power_w, np.concatenate([[0.0], np.cumsum(pieces_j)])

    @property
    def first_s(self) -> float:
        """The start of a counter's first step, or else the middle of the first window."""
        return float(self._curve[0][0])

    @property
    def last_s(self) -> float:
        """The end of a counter's last step, or else the middle of the last window."""
        return float(self._curve[0][-1])

    def energy_until_j(self, times_s: FloatArray) -> FloatArray:
        """Return the energy from `first_s` to each time. Beyond an end, its last value holds."""
        knots_s, power_w, so_far_j = self._curve
        knot = np.maximum(np.searchsorted(knots_s, times_s, side="right") - 1, 0)
        mean_w = (power_w[knot] + np.interp(times_s, knots_s, power_w)) / 2
        return np.asarray(so_far_j[knot] + (times_s - knots_s[knot]) * mean_w)

    def mean_w(self, start_s: float, end_s: float) -> float:
        """Return the mean power over a span, or the power at `start_s` if the span is empty."""
        if end_s <= start_s:
            return float(np.interp(start_s, *self._curve[:2]))
        start_j, end_j = self.energy_until_j(np.array([start_s, end_s]))
        return float(end_j - start_j) / (end_s - start_s)

    def blur_s(self, time_s: float) -> float:
        """Return the time over which the series smears a change of power at `time_s`."""
        response = self.response
        index = min(int(np.searchsorted(self.to_s, time_s)), len(self) - 1)
        unknown_lag_s = USUAL_PERIOD_S if response.r2 is None else 0
        return max(response.period_s, float(self.to_s[index] - self.from_s[index])) + unknown_lag_s

    def unseen_s(self, start_s: float, end_s: float) -> float:
        """Return how much of a span lies in gaps, or before or after the series."""
        slack_s = 0.0 if self.is_counter else 1.25 * self.response.period_s
        gaps_from_s = np.concatenate([[-np.inf], self.to_s + slack_s])
        gaps_to_s = np.append(self.from_s, np.inf)
        gaps_s = np.minimum(gaps_to_s, end_s) - np.maximum(gaps_from_s, start_s)
        return float(gaps_s[gaps_s > 0].sum())


def power_by_channel(
    readings: Mapping[str, Series], calibration: Calibration
) -> dict[str, PowerSeries]:
    """Return a `PowerSeries` for each channel that has usable values, the best channel first.

    This serves to learn their timing. For their power, `screening` also uses the device's limit.
    """
    present = (channel for channel in channels.POWER if channel in readings)
    converted = (to_power_series(c, readings[c], calibration.get(c)) for c in present)
    return {series.channel: series for series in converted if len(series)}


def to_power_series(
    channel: str, reading: Series, response: Response | None, bounds: PowerBounds = _UNKNOWN_BOUNDS
) -> PowerSeries:
    """Return a reading as power over time, with gaps where it failed or is implausible.

    `response` is the channel's calibration. If it is None, `assumed_response` stands in.
    """
    if channel == channels.ENERGY:
        return _without_jumps(_counter_series(*arrays(reading), response), bounds)
    times_s, values, implausible_s = plausible_arrays(channel, reading, bounds)
    response = response or assumed_response(channel, times_s, values)
    if channel not in channels.SAMPLED and len(values):
        times_s, values = sensor_updates.held(times_s, values, response.period_s)
    to_s = times_s - response.lag_s
    return PowerSeries(
        channel=channel,
        response=response,
        from_s=to_s - response.window_s,
        to_s=to_s,
        power_w=values,
        implausible_s=implausible_s,
    )


def _without_jumps(counter: PowerSeries, bounds: PowerBounds) -> PowerSeries:
    """Return a counter's series with gaps where it rose by more than the device can have drawn.

    If most of its steps are implausible, the counter as a whole is, and `screening` rejects it.
    """
    steps_s = counter.to_s - counter.from_s
    # An update that was seen late makes the next step look shorter than it was.
    least_w = counter.power_w * steps_s / (steps_s + counter.response.period_s)
    is_jump = bounds.implausible(counter.to_s, least_w)
    if not 0 < is_jump.sum() <= len(counter) / 2:
        return counter
    return replace(counter.rows(np.flatnonzero(~is_jump)), implausible_s=counter.to_s[is_jump])


def _counter_series(
    times_s: FloatArray, energy_j: FloatArray, calibrated: Response | None
) -> PowerSeries:
    """Return the mean power between each two successive updates of an energy counter."""
    response = calibrated or assumed_response(channels.ENERGY, times_s, energy_j)
    calibrated_period_s = calibrated.period_s if calibrated else None
    # A zero between higher values is a failed reading, and no restart.
    failed = np.zeros(len(energy_j), bool)
    if (good := np.flatnonzero(energy_j > 0)).size > 1:
        failed[good[0] :] = energy_j[good[0] :] <= 0
        failed[: good[0]] = energy_j[good[0]] > 100 * np.max(np.diff(energy_j[good]))
    failed[~failed] = sensor_updates.strays(energy_j[~failed])
    ticks = sensor_updates.counter_updates(times_s[~failed], energy_j[~failed], calibrated_period_s)
    edges_s = ticks.times_s - response.lag_s
    steps_j, steps_s = np.diff(ticks.values), np.diff(edges_s)
    kept = (steps_j > 0) & (steps_s > 0)  # where it wrapped or restarted, there is a gap
    from_s, to_s, power_w = edges_s[:-1][kept], edges_s[1:][kept], steps_j[kept] / steps_s[kept]
    return PowerSeries(
        channel=channels.ENERGY,
        response=response,
        from_s=from_s,
        to_s=to_s,
        power_w=power_w,
        uncertainty_s=ticks.uncertainty_s,
    )


def assumed_response(channel: str, times_s: FloatArray, values: FloatArray) -> Response:
    """Return an uncalibrated reading's response: its updates' period, and a cautious rise."""
    is_sampled = channel in channels.SAMPLED
    updates_s = times_s if is_sampled else times_s[sensor_updates.changes(values)]
    is_regular = is_sampled or channel == channels.ENERGY
    find_period_s = sensor_updates.period_s if is_regular else sensor_updates.update_period_s
    period_s = find_period_s(updates_s)
    if math.isnan(period_s):
        period_s = USUAL_PERIOD_S
    is_steady = period_s > _SLOWEST_SENSOR_S or len(updates_s) < _FEWEST_CHANGES
    if is_steady and len(values) > 3 * (len(updates_s) + 1) and channel != channels.ENERGY:
        # Few changes in many polls mean a steady load, and not a slow sensor.
        period_s = max(sensor_updates.period_s(times_s), min(period_s, USUAL_PERIOD_S))
    window_s = MOVING_MEAN_S if channel == channels.POWER_AVERAGE else period_s
    tail_s = {channels.POWER_BUFFER: 2 * period_s, channels.POWER_AVERAGE: USUAL_PERIOD_S}.get(
        channel, min(period_s, USUAL_PERIOD_S) / 2
    )
    return Response(period_s=period_s, window_s=window_s, lag_s=0, rise_s=window_s + tail_s)


def arrays(reading: Series) -> tuple[FloatArray, FloatArray]:
    """Return a reading's times and values as arrays."""
    return np.asarray(reading.time_s, np.float64), np.asarray(reading.value, np.float64)


def power_arrays(reading: Series, channel: str = "") -> tuple[FloatArray, FloatArray]:
    """Return a power reading's times and values, without the values that failed.

    Zero is a failure from a GPU's sensor. In a log of something else, such as one rail, it is true.
    """
    times_s, power_w = arrays(reading)
    kept = power_w >= 0 if channel == channels.POWER_LOGGED else power_w > 0
    kept &= ~np.isin(power_w, channels.NO_READING_W)
    return times_s[kept], power_w[kept]


def plausible_arrays(
    channel: str, reading: Series, bounds: PowerBounds
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return a power reading's usable times and values, and the times of implausible values."""
    times_s, power_w = power_arrays(reading, channel)
    is_wrong = bounds.implausible(times_s, power_w)
    return times_s[~is_wrong], power_w[~is_wrong], times_s[is_wrong]


def without_failures(readings: Mapping[str, Series]) -> dict[str, Series]:
    """Return the readings without failed power values, or power channels left with under two."""
    kept = dict(readings)
    for channel in readings.keys() & set(channels.POWER) - {channels.ENERGY}:
        times_s, power_w = power_arrays(kept.pop(channel), channel)
        if len(times_s) > 1:
            kept[channel] = Series(time_s=times_s.tolist(), value=power_w.tolist())
    return kept


def in_force(reading: Series, start_s: float, end_s: float) -> FloatArray:
    """Return a polled reading's values during a span, and the one that held at its start."""
    first, last = bisect_right(reading.time_s, start_s), bisect_right(reading.time_s, end_s)
    return np.asarray(reading.value[max(first - 1, 0) : last], dtype=np.float64)
