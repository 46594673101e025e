"""Fits each reading's period, window, lag and rise to a load that is switched on and off."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wattsweep.analysis import FloatArray
from wattsweep.analysis.energy.power_series import arrays, assumed_response, to_power_series
from wattsweep.samples import channels
from wattsweep.samples.calibration import Calibration, Response
from wattsweep.samples.record import Series

LoadStep = tuple[float, float]
"""The start and end of a steady load, in seconds."""

_LONGEST_WINDOW_S = 3.0
_LONGEST_LAG_S = 0.5
_LAGS_S = (0, *np.geomspace(0.01, _LONGEST_LAG_S, 10))
_LEAST_R2 = 0.9  # for a reading to count as following the load
_FEWEST_VALUES = 10  # beyond one for each step
_FEWEST_IN_TRANSIT = 5  # values that caught an edge, for a window under a period to be resolved
_MOST_VALUES = 1500
_ZOOMS = 4  # how often the search grid is refined
_LONGEST_TAIL_PERIODS = 5
_RISEN = 0.02  # the share of a step's height within which a reading has followed its edge


def fit_calibration(
    readings: Mapping[str, Series], steps: Sequence[LoadStep], idle_until_s: float = math.inf
) -> Calibration:
    """Return the fitted response of each power channel that follows the load.

    `steps` are spans of steady load, each of its own power, with idle between and after them.
    Values after `idle_until_s` are ignored.
    """
    present = (channel for channel in channels.POWER if channel in readings)
    responses = {c: _fit(c, readings[c], np.array(steps), idle_until_s) for c in present}
    return {channel: response for channel, response in responses.items() if response}


def _fit(channel: str, reading: Series, steps: FloatArray, idle_until_s: float) -> Response | None:
    """Return a channel's response, or None if it has too few values or does not follow the load."""
    assumed = assumed_response(channel, *arrays(reading))
    series = to_power_series(channel, reading, None)
    first_s, last_s = steps.min() - _LONGEST_LAG_S, idle_until_s
    near = np.flatnonzero((series.to_s >= first_s) & (series.to_s <= last_s))
    # The values next to an edge tell the most.
    distances_s = np.abs(series.to_s[near, None] - steps.ravel()).min(axis=1, initial=np.inf)
    near = near[np.argsort(distances_s)[:_MOST_VALUES]]
    times_s, power_w = series.to_s[near], series.power_w[near]
    if len(near) < _FEWEST_VALUES + len(steps) or not np.ptp(power_w):
        return None
    lengths_s = times_s - series.from_s[near]

    def fit_levels(window_s: float, lag_s: float) -> tuple[FloatArray, FloatArray]:
        """Fit idle power and each step's height. Return the residuals and the heights."""
        to_s = (times_s - lag_s)[:, None]
        spans_s = lengths_s[:, None] if series.is_counter else window_s
        overlap_s = np.minimum(to_s, steps[:, 1]) - np.maximum(to_s - spans_s, steps[:, 0])
        design_matrix = np.column_stack([np.ones(len(to_s)), np.maximum(overlap_s, 0) / spans_s])
        # Normal equations: LAPACK's least squares would leave threads spinning into a run.
        gram = np.einsum("ij,ik->jk", design_matrix, design_matrix) + 1e-9 * np.eye(len(steps) + 1)
        levels_w = np.linalg.solve(gram, np.einsum("ij,i->j", design_matrix, power_w))
        return power_w - np.einsum("ij,j->i", design_matrix, levels_w), levels_w[1:]

    window_s, lag_s = search_timing(
        lambda w, lag: fit_levels(w, lag)[0], assumed.period_s, fixed_window=series.is_counter
    )
    residuals_w, heights_w = fit_levels(window_s, lag_s)
    r2 = 1 - np.square(residuals_w).mean() / power_w.var()
    if (
        r2 < _LEAST_R2
        or np.median(heights_w) <= 0
        or _count_plateaus(times_s - lag_s, window_s, steps) < 2
    ):
        return None
    tail_s = _tail_s(times_s - lag_s, window_s, residuals_w, steps, heights_w, assumed.period_s)
    shown_s = times_s[:, None] - lag_s - steps.ravel()
    in_transit = np.count_nonzero((shown_s > 0.1 * window_s) & (shown_s < 0.9 * window_s))
    return Response(
        is_window_resolved=bool(in_transit >= _FEWEST_IN_TRANSIT or window_s >= assumed.period_s),
        period_s=assumed.period_s,
        window_s=window_s,
        lag_s=lag_s,
        rise_s=max(lag_s + window_s + tail_s, 0),
        r2=float(r2),
    )


def search_timing(
    residuals: Callable[[float, float], FloatArray],
    period_s: float,
    lags_s: Sequence[float] = _LAGS_S,
    *,
    fixed_window: bool,
) -> tuple[float, float]:
    """Return the window and lag with the least sum of squares of `residuals(window_s, lag_s)`.

    The search starts from `lags_s`, and goes over ever finer grids of the window and of the delay
    of its middle. With `fixed_window`, as for a counter, the window stays `period_s`.
    """

    def cost(candidate: tuple[float, float]) -> float:
        window_s, delay_s = candidate
        return float(np.square(residuals(window_s, delay_s - window_s / 2)).sum())

    windows_s = [period_s] if fixed_window else np.geomspace(0.002, _LONGEST_WINDOW_S, 14)
    window_s, delay_s = min(((w, lag + w / 2) for w in windows_s for lag in lags_s), key=cost)
    factor, reach_s = 1.0 if fixed_window else 2.0, max(delay_s, period_s) / 2
    for _ in range(_ZOOMS):
        windows_s = np.unique(window_s * factor ** np.linspace(-1, 1, 7))
        delays_s = delay_s + reach_s * np.linspace(-1, 1, 7)
        window_s, delay_s = min(((w, d) for w in windows_s for d in delays_s), key=cost)
        factor, reach_s = factor**0.35, reach_s * 0.35
    return float(window_s), float(delay_s - window_s / 2)


def _count_plateaus(to_s: FloatArray, window_s: float, steps: FloatArray) -> int:
    """Return how many levels the reading reached after the first edge.

    A fit needs some, since any ramp fits a long enough window.
    """
    edges_s = np.unique(steps)
    after, before = np.searchsorted(edges_s, to_s - window_s), np.searchsorted(edges_s, to_s)
    return len(np.unique(after[(after == before) & (after > 0)]))


def _tail_s(
    to_s: FloatArray,
    window_s: float,
    residuals_w: FloatArray,
    steps: FloatArray,
    heights_w: FloatArray,
    period_s: float,
) -> float:
    """Return how long a reading stays too high after its window has passed a falling edge.

    A real sensor's window has no sharp end. Rising edges would mix that with the GPU's heating.
    """
    tails_s = [0.0]
    for (_, end_s), height_w in zip(steps, heights_w, strict=True):
        ages_s, next_s = to_s - window_s - end_s, steps[steps[:, 0] >= end_s, 0].min(initial=np.inf)
        idle = (
            (ages_s > 0) & (ages_s < _LONGEST_TAIL_PERIODS * period_s) & (to_s < next_s - period_s)
        )
        high = idle & (residuals_w > _RISEN * height_w)
        tails_s.append(ages_s[high].max(initial=0))
    return float(np.percentile(tails_s, 75)) + period_s / 2
