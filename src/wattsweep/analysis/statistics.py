"""Tests and intervals over runs. The run is the unit here, never the power sample."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats
from statsmodels.stats.multitest import multipletests

from wattsweep.analysis.energy import Array


@dataclass(frozen=True)
class Welch:
    t: float = math.nan
    df: float = math.nan
    p: float = math.nan


@dataclass(frozen=True)
class Ratio:
    """A ratio to the baseline, its interval, and the two-tailed p-value against 1."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def welch(values: Array, baseline: Array) -> Welch:
    """Two-tailed. Needs two runs on each side, and some variance on one."""
    moments = [(x.mean(), x.std(ddof=1), len(x)) for x in (values, baseline)]
    t, p = stats.ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False)
    shares = [(deviation**2 / count, count - 1) for _, deviation, count in moments]
    df = sum(share for share, _ in shares) ** 2 / sum(share**2 / free for share, free in shares)
    return Welch(float(t), float(df), float(p))


def unpaired_ratio(values: Array, baseline: Array, test: Welch, level: float) -> Ratio:
    """The ratio of means with Fieller's interval, which excludes 1 just when Welch rejects."""
    mean, base = values.mean(), baseline.mean()
    critical_squared = stats.t.isf(level / 2, test.df) ** 2
    doubt, base_doubt = (critical_squared * x.var(ddof=1) / len(x) for x in (values, baseline))
    if base**2 <= base_doubt:  # the baseline might be zero, so the ratio has no bound
        return Ratio(float(mean / base), p=test.p)
    spread = math.sqrt(base**2 * doubt + mean**2 * base_doubt - doubt * base_doubt)
    low, high = ((mean * base + sign * spread) / (base**2 - base_doubt) for sign in (-1, 1))
    return Ratio(float(mean / base), max(float(low), 0.0), float(high), test.p)


def paired_ratio(values: Array, baseline: Array, level: float) -> Ratio:
    """A t-test on each round's log ratio, from which drift between rounds has cancelled."""
    logs = np.log(values / baseline)
    mean, error = logs.mean(), logs.std(ddof=1) / math.sqrt(len(logs))
    p = 2 * stats.t.sf(abs(mean) / error, len(logs) - 1) if error else float(mean == 0)
    half = half_width(logs, level)
    with np.errstate(over="ignore"):
        value, low, high = np.exp([mean, mean - half, mean + half])
    return Ratio(float(value), float(low), float(high), float(p))


def half_width(values: Array, level: float) -> float:
    """Of Student's interval for the mean; NaN for fewer than two values."""
    if len(values) < 2:
        return math.nan
    error = values.std(ddof=1) / math.sqrt(len(values))
    return float(stats.t.isf(level / 2, len(values) - 1) * error)


def holm(p_values: Array) -> Array:
    """Holm's adjustment over the tests that exist; NaN stays NaN."""
    adjusted = np.full(len(p_values), math.nan)
    tested = ~np.isnan(p_values)
    if tested.any():
        adjusted[tested] = multipletests(p_values[tested], method="holm")[1]
    return adjusted
