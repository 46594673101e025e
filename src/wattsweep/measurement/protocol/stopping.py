"""The stopping rule: when a run has measured enough, and from which batch on it counts.

`run_until_enough` drives the load and decides when to check, and `ConvergenceCheck` gives the
answer. docs/method.md states the rule in words.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from wattsweep.analysis import FloatArray
from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.power_series import PowerSeries
from wattsweep.analysis.energy.steady_load import FEWEST_UPDATES, settled_part
from wattsweep.analysis.flags import Flag
from wattsweep.measurement.protocol.batches import Batches
from wattsweep.samples.calibration import Response
from wattsweep.samples.record import Series, StoppingRule
from wattsweep.sensors.sampler import Sampler

_RECHECK_FACTOR = 1.5  # a run grows by this factor between checks, which keeps their cost tiny
# In multiples of the precision: how far from the limit a settled period may draw, and how far the
# first period, which holds the overshoot, may lie from the mean of two.
_LIMIT_TOLERANCE, _OVERSHOOT_TOLERANCE = 3, 5


@dataclass(frozen=True)
class Window:
    """The part of a run that counts: the batches from index `first` to the last."""

    first: int
    scatter: float | None = None  # relative to energy per pass; None where it was not computed
    settled: bool = True  # False if the run ended without meeting the precision


def run_until_enough(
    batches: Batches,
    rule: StoppingRule,
    *,
    sampler: Sampler,
    response: Response,
    limiter_period_s: float,
    power_of: Callable[[Mapping[str, Series]], PowerSeries],
    margin_s: float,
) -> Window:
    """Add batches until the rule ends the run, and return the part of it that counts.

    `power_of` turns the sampler's readings into power, and `response` is that reading's. The run
    aims to end `margin_s` early, so that a batch that is a little slow does not pass the maximum.
    """
    convergence = ConvergenceCheck(
        rule=rule, limiter_period_s=limiter_period_s, power_limit_w=_power_limit_w(sampler)
    )
    due_s = rule.min_duration_s
    while True:
        batches.add()
        is_last = batches.elapsed_s + batches.next_s + margin_s > rule.max_duration_s
        if batches.elapsed_s + batches.next_s / 2 < due_s and not is_last:
            continue
        if (first := first_risen(batches, response)) is None:
            continue
        if sampler.sensor.estimated:  # a longer run makes an estimate no more accurate
            return Window(first)
        readings = sampler.peek()
        power = power_of(readings)
        convergence.is_capped = convergence.is_capped or _is_capped(
            batches, readings, power, response, _power_limit_w(sampler)
        )
        if window := convergence.window(batches, power, first, is_last=is_last):
            return window
        due_s = (
            rule.max_duration_s if convergence.is_capped else batches.elapsed_s * _RECHECK_FACTOR
        )


def _power_limit_w(sampler: Sampler) -> float:
    return sampler.sensor.power_limit_w or math.inf


def _is_capped(
    batches: Batches,
    readings: Mapping[str, Series],
    power: PowerSeries,
    response: Response,
    power_limit_w: float,
) -> bool:
    """Return whether the median power or the driver shows the load to be at the power limit."""
    start_s, end_s = batches.load_start_s + response.rise_s, batches.end_s
    least_w = conditions.NEAR_THE_LIMIT * power_limit_w
    power_w = power.inside(batches.load_start_s + power.tail_s, end_s).power_w
    return bool(len(power_w) and np.median(power_w) >= least_w) or (
        Flag.POWER_CAPPED in conditions.clock_events(readings, start_s, end_s)
    )


def shortest_window_s(response: Response) -> float:
    """Return the shortest window that holds enough updates of the sensor."""
    return (FEWEST_UPDATES + 1.5) * response.period_s


def first_risen(batches: Batches, response: Response) -> int | None:
    """Return the index of the first batch after the sensor's reading had risen.

    Return None until the batches from there on fill the shortest window.
    """
    first = batches.first_after(response.rise_s)
    if first >= len(batches.passes):
        return None
    return first if batches.end_s - batches.bounds_s[first] >= shortest_window_s(response) else None


@dataclass
class ConvergenceCheck:
    """Decides whether one run has met its precision. It remembers drift from check to check."""

    rule: StoppingRule
    limiter_period_s: float
    power_limit_w: float
    is_capped: bool = False  # the GPU has been at its power limit during this run
    _has_drifted: bool = False

    def window(
        self, batches: Batches, power: PowerSeries, first: int, *, is_last: bool
    ) -> Window | None:
        """Return the part of the run that counts, or None if the run should go on.

        `first` is the first batch after the lead-in. With `is_last`, the run has reached its
        maximum duration, and always gets a window.
        """
        settled, delay_s = settled_part(power, batches.load_start_s, batches.end_s)
        if not len(settled):
            return Window(first, settled=False) if is_last else None
        energy_j = np.diff(settled.energy_until_j(np.array(batches.bounds_s) - delay_s))
        passes, precision = np.array(batches.passes, np.float64), self.rule.stop_precision
        later_half = _later_half(batches, power.response, first)
        if self.is_capped:
            return (
                self._capped_window(batches, energy_j, passes, first, later_half)
                if is_last
                else None
            )
        if first == len(passes) - 1:  # the window is a single batch
            is_steady = _last_two_spread(batches, settled, delay_s) <= precision
            if batches.next_s < self.rule.min_duration_s:
                return Window(first, settled=is_steady) if is_last else None
            return Window(first) if is_steady else None

        # After a drift, half the bound is demanded: a decaying drift understates what remains.
        most_drift = precision / 2 if self._has_drifted else precision
        for start in dict.fromkeys((first, later_half)):
            scatter, drift = _scatter_and_drift(energy_j[start:], passes[start:])
            if scatter <= precision and drift <= (precision if is_last else most_drift):
                return Window(start, scatter)
            self._has_drifted |= drift > precision
        return Window(later_half, scatter, settled=False) if is_last else None

    def _capped_window(
        self,
        batches: Batches,
        energy_j: FloatArray,
        passes: FloatArray,
        first: int,
        later_half: int,
    ) -> Window:
        """Return the window of a run at the power limit: the limiter's last whole periods.

        The limiter holds a moving mean, so power oscillates with that period for many seconds. Over
        whole periods the oscillation cancels. The run has settled if the time before agrees with
        the window. The limiter's first period cannot agree, since it holds the overshoot. So if
        that is the time before, a window that draws the limit need agree only roughly.
        """
        periods = max(round(batches.elapsed_s / 2 / self.limiter_period_s), 1)
        from_s = batches.end_s - periods * self.limiter_period_s
        start = int(np.argmin(np.abs(np.array(batches.bounds_s[:-1]) - from_s)))
        precision = self.rule.stop_precision

        def draws_the_limit(since: int) -> bool:
            power_w = energy_j[since:].sum() / (batches.end_s - batches.bounds_s[since])
            return bool(abs(power_w / self.power_limit_w - 1) <= _LIMIT_TOLERANCE * precision)

        if start <= first:  # too few launches to compare
            return Window(later_half, settled=draws_the_limit(later_half))
        earlier = max(first, batches.first_after(2 * from_s - batches.end_s - batches.load_start_s))
        spans = (slice(min(earlier, start - 1), start), slice(start, None))
        before, after = (energy_j[span].sum() / passes[span].sum() for span in spans)
        has_overshoot = batches.bounds_s[earlier] < batches.load_start_s + self.limiter_period_s / 2
        most = precision * (_OVERSHOOT_TOLERANCE if has_overshoot and draws_the_limit(start) else 1)
        return Window(start, settled=bool(abs(after / before - 1) / 2 <= most))


def _later_half(batches: Batches, response: Response, first: int) -> int:
    """Return the first batch of the run's later half, or `first` if that half is too short."""
    half = min(batches.first_after(batches.elapsed_s / 2), len(batches.passes) - 2)
    is_enough = batches.end_s - batches.bounds_s[half] >= shortest_window_s(response)
    return half if half > first and is_enough else first


def _last_two_spread(batches: Batches, settled: PowerSeries, delay_s: float) -> float:
    """Return how far the last two launches are from their mean, as a share, in time or in power.

    The larger of the two counts. Power is taken over the same stretch of each launch, one that the
    sensor saw clearly in both.
    """
    starts_s, lengths_s = np.array(batches.bounds_s[-3:-1]), np.diff(batches.bounds_s[-3:])
    from_s, to_s = max(settled.first_s - starts_s[0], 0), lengths_s.min() - delay_s
    pairs = [lengths_s / batches.passes[-2:]]
    if to_s - from_s > settled.response.period_s:
        pairs.append(np.array([settled.mean_w(at_s + from_s, at_s + to_s) for at_s in starts_s]))
    return max(float(np.ptp(pair) / pair.sum()) for pair in pairs)


def _scatter_and_drift(energy_j: FloatArray, passes: FloatArray) -> tuple[float, float]:
    """Return the scatter and the drift of energy per pass, both as shares of its mean.

    The scatter is two standard errors over the batches. The drift is how far either half of them is
    from the whole.
    """
    count, shares = len(passes), energy_j / passes / (energy_j.sum() / passes.sum())
    drift = float(abs(shares[-(count // 2) :].mean() - shares[: count // 2].mean()) / 2)
    # Two batches are too few for a standard error, so their difference stands in.
    return float(2 * shares.std(ddof=1) / math.sqrt(count)) if count > 2 else drift, drift
