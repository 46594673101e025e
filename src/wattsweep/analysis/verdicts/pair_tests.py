"""Chooses and runs the test of one pair on one metric, before any correction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wattsweep.analysis import FloatArray, flags
from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.verdicts import statistics
from wattsweep.analysis.verdicts.statistics import Ratio, Welch

Row = Mapping[Any, Any]
"""A table's row, by column name."""

# Rounding alone can make values differ by this share, if they were ever in single precision.
_ROUNDING_ERROR = 2 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Criteria:
    """The thresholds by which tests become verdicts."""

    level: float = 0.05  # the significance level
    margin: float = 0.01  # the equivalence margin, as a share of the baseline

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Criteria":
        """Return the criteria in a saved plan's settings."""
        return cls(level=settings["significance_level"], margin=settings["equivalence_margin"])


@dataclass(frozen=True)
class _Test:
    """The test that a verdict rests on. If none was possible, it has only a ratio and a flag."""

    name: str  # "paired" or "welch"
    ratio: Ratio
    p_equivalence: float = math.nan
    scatter: float = math.nan  # the standard deviation of one round's log ratio
    flags: tuple[Flag, ...] = ()


def compare_pair(
    candidate: list[Row],
    baseline: list[Row],
    metric: str,
    rounds: Sequence[str],
    criteria: Criteria,
) -> dict[str, Any]:
    """Return one comparison's columns, except those that need a correction.

    `p` is always Welch's, while `p_test` is that of the test which decides.
    """
    candidate, baseline = _counted(candidate, baseline, rounds)
    runs = candidate + baseline
    row_flags = flags.split(run.get("flags", "") for run in runs)
    sources = flags.split(run.get("source", "") for run in runs)
    if len(sources) > 1:
        row_flags.add(Flag.MIXED_SOURCES)
    candidate, baseline = (
        [r for r in side if not math.isnan(r[metric])] for side in (candidate, baseline)
    )
    if len(candidate + baseline) < len(runs):
        row_flags.add(Flag.MISSING_VALUES)

    values, base = _column(candidate, metric), _column(baseline, metric)
    shared = _shared_rounds(candidate, baseline, metric, rounds)
    has_repeats = min(len(values), len(base)) >= 2
    welch = statistics.welch(values, base) if has_repeats and _varies(values, base) else Welch()
    test = _choose_test(values, base, shared, welch, criteria)
    if test.name == "welch" and not test.flags and "sitting" in rounds:
        row_flags.add(Flag.NOT_INTERLEAVED)

    time_ratio = math.nan
    if metric == ENERGY and candidate and baseline and TIME in candidate[0]:
        if test.name == "paired":
            times_s = _shared_rounds(candidate, baseline, TIME, rounds)
            time_ratio = math.exp(np.log(times_s[:, 0] / times_s[:, 1]).mean())
        else:
            time_ratio = _mean(_column(candidate, TIME)) / _mean(_column(baseline, TIME))
    return {
        "metric": metric,
        "ratio": test.ratio.value,
        "ci_low": test.ratio.low,
        "ci_high": test.ratio.high,
        "t": welch.t,
        "df": welch.df,
        "p": welch.p,
        "test": test.name,
        "p_test": test.ratio.p,
        "p_equivalence": test.p_equivalence,
        "scatter": test.scatter,
        "time_ratio": time_ratio,
        "power_ratio": test.ratio.value / time_ratio,
        "mean": _mean(values),
        "baseline_mean": _mean(base),
        "runs": len(values),
        "baseline_runs": len(base),
        "pairs": len(shared) if test.name == "paired" else 0,
        "source": flags.join(sources),
        "flags": flags.join([*row_flags, *test.flags]),
    }


def _counted(
    candidate: list[Row], baseline: list[Row], rounds: Sequence[str]
) -> tuple[list[Row], list[Row]]:
    """Return the runs of each side that count.

    An anchor counts only where it pairs, and then takes the place of the run that it repeats.
    """
    if not rounds or all(run.get("role") != "anchor" for run in candidate + baseline):
        return candidate, baseline
    shared = {_round(run, rounds) for run in candidate} & {_round(run, rounds) for run in baseline}
    paired_repeats = {key[0] for key in shared}

    def counts(run: Row) -> bool:
        is_unpaired_run = run[rounds[0]] not in paired_repeats and run["role"] != "anchor"
        return is_unpaired_run or _round(run, rounds) in shared

    return list(filter(counts, candidate)), list(filter(counts, baseline))


def _choose_test(
    values: FloatArray, base: FloatArray, shared: FloatArray, welch: Welch, criteria: Criteria
) -> _Test:
    """Return the paired test if two or more rounds are shared, and else Welch's."""
    fewest, is_paired = min(len(values), len(base)), len(shared) >= 2
    tested = [shared[:, 0] / shared[:, 1]] if is_paired else [values, base]
    if fewest < 2 or not _varies(*tested):
        flag = Flag.TOO_FEW_REPEATS if fewest < 2 else Flag.NO_VARIANCE
        return _Test(name="welch", ratio=Ratio(_mean(values) / _mean(base)), flags=(flag,))
    if is_paired:
        values, base = shared.T
        return _Test(
            name="paired",
            ratio=statistics.paired_ratio(values, base, criteria.level),
            p_equivalence=statistics.paired_equivalence_p(values, base, criteria.margin),
            scatter=_deviation(np.log(values / base)),
            flags=Flag.PARTLY_PAIRED.when(len(shared) < fewest),
        )
    return _Test(
        name="welch",
        ratio=statistics.unpaired_ratio(values, base, welch, criteria.level),
        p_equivalence=statistics.unpaired_equivalence_p(values, base, criteria.margin),
        scatter=math.hypot(*(_deviation(np.log(side)) for side in (values, base))),
    )


def _shared_rounds(
    candidate: list[Row], baseline: list[Row], metric: str, rounds: Sequence[str]
) -> FloatArray:
    """Return a row of (value, baseline's value) for each round that both sides took part in."""
    if not rounds:
        return np.empty((0, 2))
    values, base = (
        {_round(run, rounds): run[metric] for run in side} for side in (candidate, baseline)
    )
    return np.array([(values[key], base[key]) for key in values if key in base], dtype=float)


def _round(run: Row, rounds: Sequence[str]) -> tuple[object, ...]:
    return tuple(run[column] for column in rounds)


def _column(runs: list[Row], metric: str) -> FloatArray:
    return np.array([run[metric] for run in runs], dtype=float)


def _varies(*sides: FloatArray) -> bool:
    """Return whether the values of any side differ by more than rounding error."""
    return any(max(s) - min(s) > _ROUNDING_ERROR * max(s) for s in map(np.ndarray.tolist, sides))


def _deviation(values: FloatArray) -> float:
    return math.sqrt(statistics.mean_and_variance(values)[1])


def _mean(values: FloatArray) -> float:
    return float(np.add.reduce(values) / len(values)) if len(values) else math.nan
