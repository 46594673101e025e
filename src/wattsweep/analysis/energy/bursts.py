"""Energy of a span that has no lead-in: a burst, a single launch, a whole program or log.

`Recording.power` tries three estimates, and takes the first that raises no flag: between quiet
margins, as a steady load, and the integral between the marks. docs/method.md explains them.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattsweep.analysis import FloatArray
from wattsweep.analysis.energy.cross_check import tick_uncertainty_s
from wattsweep.analysis.energy.power_series import PowerSeries, plausible_arrays
from wattsweep.analysis.energy.screening import ScreenedPower
from wattsweep.analysis.energy.steady_load import (
    FEWEST_UPDATES,
    MOST_UNSEEN_SHARE,
    Estimate,
    Evidence,
    Power,
    count_updates,
    steady_estimate,
    trapezoid_estimate,
)
from wattsweep.analysis.flags import Flag
from wattsweep.samples import channels
from wattsweep.samples.calibration import Calibration, Response
from wattsweep.samples.record import Marks, SensorInfo, Series

_QUIET = 0.1  # the share of the power by which a quiet margin may vary
_LEVEL = 0.05  # the share of the power by which the thirds of a steady load may differ
_MARGIN_UNCERTAINTY = 0.01  # the share by which even a flat margin's level may be off
_MOST_UNCERTAINTY = 0.03  # the share of the energy that may be uncertain without a flag
_HIDDEN_TIMES_THE_MEAN = 2  # a gap is taken to hide at least this multiple of the mean power
_SHORTEST_MARGIN_S = 0.1
_FLAGGED_UNSEEN_SHARE = 0.05  # lower than for a steady load, since this one may vary


@dataclass(frozen=True)
class Span:
    """The start and end of a load, and how far around it the device was free of other loads."""

    start_s: float
    end_s: float
    free_from_s: float = -math.inf  # no other known load runs from here to `free_to_s`
    free_to_s: float = math.inf

    @property
    def marks(self) -> Marks:
        """The span as the marks of a run of one launch, with no lead-in."""
        return Marks(load_start_s=self.start_s, start_s=self.start_s, end_s=self.end_s, launches=1)


def margin_s(response: Response) -> float:
    """Return how long power must be steady next to a span for the reading to show its level.

    One such margin is needed before the span, and one after the reading has fallen again.
    """
    return response.window_s + max(1.25 * response.period_s, _SHORTEST_MARGIN_S)


class Recording:
    """One device's readings, prepared once so that the power of many spans can be taken.

    `by_channel` has the power series that may be used, the best channel first.
    """

    def __init__(
        self,
        readings: Mapping[str, Series],
        calibration: Calibration,
        sensor: SensorInfo | None = None,
    ) -> None:
        self._readings = readings
        self._screened = ScreenedPower.of(readings, calibration, sensor)
        self.by_channel = self._screened.by_channel

    def _evidence(self, span: Span) -> Evidence:
        times_s = (span.start_s, span.end_s)
        return Evidence(self._readings, self.by_channel, times_s, self._screened)

    def power(self, span: Span, method: str = "auto") -> Power:
        """Return the power over a span, from the first estimate that raises no flag, if any."""
        evidence = self._evidence(span)
        if method == "trapezoid":
            best = _first_unflagged(
                trapezoid_estimate(series, *self._raw_arrays[series.channel], span.marks)
                for series in evidence.allowed(method)
            )
        else:
            best = _first_unflagged(_estimates(evidence, span, method))
        return evidence.conclude(best, span.start_s)

    @cached_property
    def _raw_arrays(self) -> dict[str, tuple[FloatArray, FloatArray]]:
        return {
            channel: plausible_arrays(channel, self._readings[channel], self._screened.bounds)[:2]
            for channel in self.by_channel.keys() - {channels.ENERGY}
        }

    def power_before_w(self, span: Span, during: Power | None = None) -> float:
        """Return the mean power in the margin before a span, or NaN if no reading covers it.

        It comes from the reading that gave the power `during` the span. Another stands in only if
        that one misses the margin, and the sensors agree.
        """
        by_source = {channels.SOURCE_NAMES[c]: series for c, series in self.by_channel.items()}
        same = [by_source[during.source]] if during and during.source else []
        others = [] if during and Flag.SENSORS_DISAGREE in during.flags else by_source.values()
        for series in (*same, *others):
            if len(before := _margin_before(series, span)):
                return float(before.power_w.mean())
        return math.nan

    def whole(self, method: str = "auto") -> tuple[Span, Power]:
        """Return the span from the first power reading to the last, and the power over it."""
        powers = [s for c, s in self._readings.items() if c in channels.POWER and s.time_s]
        span = Span(min(s.time_s[0] for s in powers), max(s.time_s[-1] for s in powers))
        evidence = self._evidence(span)
        estimates = []
        for series in _counter_first(evidence, method):
            delay_s = _delay_s(series)
            estimates.append(_integral(series, span.start_s - delay_s, span.end_s - delay_s))
        return span, evidence.conclude(_first_unflagged(estimates), span.start_s)


def _first_unflagged(estimates: Iterable[Estimate | None]) -> Estimate | None:
    """Return the first estimate without flags, or else the first. Later ones are not computed."""
    first = None
    for estimate in filter(None, estimates):
        if not estimate.flags:
            return estimate
        first = first or estimate
    return first


def _counter_first(evidence: Evidence, method: str) -> list[PowerSeries]:
    """Return the allowed series, the counter first, since it misses nothing of a quick change."""
    return sorted(evidence.allowed(method), key=lambda series: not series.is_counter)


def _estimates(evidence: Evidence, span: Span, method: str) -> Iterator[Estimate | None]:
    """Yield every estimate of the span in order of preference, or None where one fails."""
    for series in _counter_first(evidence, method):
        yield _between_margins(series, span, evidence.by_channel)
    for series in evidence.allowed(method):
        if series.response.r2 is not None and _is_level(series, span):
            yield steady_estimate(series, span.start_s, span.start_s, span.end_s)
    for series in _counter_first(evidence, method):
        # With no calibration and no documented window, a value counts at its timestamp.
        is_unknown = series.response.r2 is None and series.channel != channels.POWER_AVERAGE
        delay_s = _delay_s(series) if is_unknown else 0
        yield _integral(series, span.start_s - delay_s, span.end_s - delay_s)


def _delay_s(series: PowerSeries) -> float:
    """Return how much later than its place in the series a value was reported."""
    return series.response.lag_s + (0 if series.is_counter else series.response.window_s / 2)


def _is_level(series: PowerSeries, span: Span) -> bool:
    """Return whether the load is so steady that the part seen clearly can stand for the rest."""
    power_w = series.inside(span.start_s + series.tail_s, span.end_s).power_w
    if len(power_w) < 3:
        return True  # an estimate from so few values is flagged anyway
    thirds_w = [third.mean() for third in np.array_split(power_w, 3)]
    return bool(np.ptp(thirds_w) <= _LEVEL * power_w.mean())


def _margin_before(series: PowerSeries, span: Span) -> PowerSeries:
    from_s = max(span.start_s - margin_s(series.response), span.free_from_s + series.tail_s)
    return series.inside(from_s, span.start_s)


def _between_margins(
    series: PowerSeries, span: Span, by_channel: Mapping[str, PowerSeries]
) -> Estimate | None:
    """Estimate from all the energy between two quiet margins, minus the margins' own level.

    However a sensor smears a load out, it keeps the total. Return None if a margin is missing or
    not quiet, if the load has no edge or no energy, or if too much of it lies in gaps.
    """
    risen_s = span.end_s + series.tail_s
    before = _margin_before(series, span)
    after = series.inside(risen_s, min(risen_s + margin_s(series.response), span.free_to_s))
    if not len(before) or not len(after):
        return None
    from_s, to_s = before.last_s, after.first_s
    before_w, after_w = float(before.power_w.mean()), float(after.power_w.mean())
    margins_j = before_w * (span.start_s - from_s) + after_w * (to_s - span.end_s)
    energy_j = series.mean_w(from_s, to_s) * (to_s - from_s) - margins_j
    duration_s = span.end_s - span.start_s
    mean_w, level_w = energy_j / duration_s, max(before_w, after_w)

    if duration_s > 2 * (reach_s := margin_s(series.response)):
        rise_w = series.mean_w(span.start_s, span.start_s + reach_s) - before_w
        fall_w = series.mean_w(span.end_s - reach_s, span.end_s) - after_w
        if max(abs(rise_w), abs(fall_w)) < _QUIET * min(before_w, after_w):
            return None  # there is no edge to smear, and a margin that slopes would only add error
    swing_w = 0.0
    for any_series in by_channel.values():
        for margin in (
            any_series.inside(before.from_s[0], span.start_s),
            any_series.inside(span.end_s + any_series.tail_s, after.to_s[-1]),
        ):
            swing_w = max(swing_w, float(np.ptp(margin.power_w)) if len(margin) else 0)
    if energy_j <= 0 or swing_w > _QUIET * max(mean_w, level_w):
        return None
    unseen_s = series.unseen_s(from_s, to_s)
    if unseen_s > MOST_UNSEEN_SHARE * duration_s:
        return None
    response = series.response
    # A reading whose window is shorter than its period is blind in between.
    blind_s = (
        0
        if series.is_counter
        else response.period_s - min(response.window_s, response.period_s / 2)
    )
    margins_s = to_s - from_s - duration_s
    uncertainty_j = (
        (_MARGIN_UNCERTAINTY * level_w + swing_w / 4) * margins_s
        + blind_s * abs(mean_w - level_w)
        + _hidden_j(series, from_s, to_s)
        + _neighbouring_load_j(span, before, after, by_channel)
        + (tick_uncertainty_s(series) * level_w if series.is_counter else 0)
    )
    flags = Flag.TOO_FEW_SAMPLES.when(uncertainty_j > _MOST_UNCERTAINTY * energy_j)
    return Estimate(channel=series.channel, mean_w=mean_w, flags=flags)


def _neighbouring_load_j(
    span: Span, before: PowerSeries, after: PowerSeries, by_channel: Mapping[str, PowerSeries]
) -> float:
    """Return the energy that may have been subtracted wrongly, if a margin is another load.

    A pause between that load and the span would draw less than the margin's level.
    """
    sides = [(before, before.to_s[-1], span.start_s), (after, span.end_s, after.from_s[0])]
    nearby = (series.inside(before.from_s[0], after.to_s[-1]) for series in by_channel.values())
    lowest_w = min(float(near.power_w.min()) for near in nearby if len(near))
    uncertainty_j = 0.0
    for margin, from_s, to_s in sides:
        if (level_w := float(margin.power_w.mean())) > (1 + 2 * _QUIET) * lowest_w:
            uncertainty_j += (level_w - lowest_w) * (to_s - from_s)
    return uncertainty_j


def _hidden_j(series: PowerSeries, start_s: float, end_s: float) -> float:
    """Return the energy that a span's gaps may hide. A load can lie wholly in one, unseen."""
    seen = series.inside(start_s, end_s)
    swing_w = float(np.ptp(seen.power_w)) if len(seen) else 0
    gaps_s = series.unseen_s(max(start_s, series.first_s), min(end_s, series.last_s))
    return gaps_s * max(swing_w, _HIDDEN_TIMES_THE_MEAN * series.mean_w(start_s, end_s))


def _integral(series: PowerSeries, start_s: float, end_s: float) -> Estimate | None:
    """Estimate from the integral between the marks, into which a little power from outside leaks.

    Return None if the span is empty or lies mostly in gaps.
    """
    duration_s = end_s - start_s
    unseen_s = series.unseen_s(start_s, end_s)
    if duration_s <= 0 or unseen_s > MOST_UNSEEN_SHARE * duration_s:
        return None
    mean_w, response = series.mean_w(start_s, end_s), series.response
    leak_j = 0.0
    for mark_s in (start_s, end_s):
        blur_s = series.blur_s(mark_s)
        near = series.inside(mark_s - 2 * blur_s, mark_s + 2 * blur_s)
        leak_j += float(np.ptp(near.power_w)) * blur_s / 4 if len(near) else 0
    flags = []
    if (
        count_updates(series, start_s, end_s) < FEWEST_UPDATES
        or unseen_s > _FLAGGED_UNSEEN_SHARE * duration_s
        or _hidden_j(series, start_s, end_s) > _MOST_UNCERTAINTY * mean_w * duration_s
    ):
        flags.append(Flag.TOO_FEW_SAMPLES)
    elif leak_j > _MOST_UNCERTAINTY * mean_w * duration_s:
        is_moving_mean = response.window_s > 2 * response.period_s
        flags.append(Flag.LAGGING_READING if is_moving_mean else Flag.TOO_FEW_SAMPLES)
    return Estimate(channel=series.channel, mean_w=mean_w, flags=tuple(flags))
