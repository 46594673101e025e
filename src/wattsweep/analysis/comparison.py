"""Each configuration against its baseline, as rows of comparisons.csv."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wattsweep.analysis import flags, statistics
from wattsweep.analysis.energy import Array
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.statistics import Ratio, Welch

ROUND_COLUMNS = ("repeat", "sitting", "device_uuid")

RESULT_COLUMNS = (
    *("metric", "ratio", "ci_low", "ci_high", "t", "df", "p", "test", "p_adjusted", "verdict"),
    *("mean", "baseline_mean", "runs", "baseline_runs", "pairs", "source", "flags"),
)

Row = Mapping[Any, Any]


@dataclass(frozen=True)
class Design:
    """How the runs of one experiment relate."""

    experiment: str
    baseline: Mapping[str, object]  # the columns that are compared, with the baseline's values
    within: Sequence[str]  # columns that both sides of a comparison have in common
    rounds: Sequence[str]  # columns that together name a round; none if there are no rounds
    metrics: Sequence[str]
    label: Callable[[Row], str]


def compare(runs: pd.DataFrame, design: Design, level: float) -> pd.DataFrame:
    """One row per pair and metric. Holm's correction runs over all of them."""
    settings = [*design.baseline, *design.within]
    rows = [
        {
            **{column: setting[column] for column in settings},
            "experiment": design.experiment,
            "label": design.label(setting),
            "baseline": design.label({**setting, **design.baseline}),
            **_compare_metric(own, baseline, metric, design.rounds, level),
        }
        for setting, own, baseline in _pairs(runs, design, settings)
        for metric in design.metrics
    ]
    columns = dict.fromkeys(["experiment", "label", "baseline", *RESULT_COLUMNS, *settings])
    table = pd.DataFrame(rows, columns=list(columns))
    table["p_adjusted"] = statistics.holm(np.array([row["p_test"] for row in rows], dtype=float))
    table["verdict"] = [
        _verdict(ratio, p_adjusted < level, cell)
        for ratio, p_adjusted, cell in table[["ratio", "p_adjusted", "flags"]].to_numpy()
    ]
    return table


def _pairs(
    runs: pd.DataFrame, design: Design, settings: list[str]
) -> Iterator[tuple[Row, list[Row], list[Row]]]:
    groups: dict[tuple[object, ...], list[Row]] = {}
    for run in runs.to_dict("records"):
        groups.setdefault(tuple(run[column] for column in settings), []).append(run)
    for key, own in groups.items():
        baseline_key = (*design.baseline.values(), *key[len(design.baseline) :])
        if key != baseline_key:
            yield own[0], own, groups.get(baseline_key, [])


def _compare_metric(
    own: list[Row], baseline: list[Row], metric: str, rounds: Sequence[str], level: float
) -> dict[str, Any]:
    runs = own + baseline
    found = flags.split(run.get("flags", "") for run in runs)
    sources = flags.split(run.get("source", "") for run in runs)
    if len(sources) > 1:
        found.add(Flag.MIXED_SOURCES)
    own, baseline = ([r for r in side if not math.isnan(r[metric])] for side in (own, baseline))
    if len(own + baseline) < len(runs):
        found.add(Flag.MISSING_VALUES)

    values, base = (np.array([r[metric] for r in side], dtype=float) for side in (own, baseline))
    shared = _shared_rounds(own, baseline, metric, rounds)
    is_paired = len(shared) >= 2
    has_repeats = min(len(values), len(base)) >= 2
    welch = statistics.welch(values, base) if has_repeats and _varies(values, base) else Welch()
    ratio, test = Ratio(_mean(values) / _mean(base)), "welch"
    if not has_repeats:
        found.add(Flag.TOO_FEW_REPEATS)
    elif not _varies(*(shared.T if is_paired else (values, base))):
        found.add(Flag.NO_VARIANCE)
    elif is_paired:
        ratio, test = statistics.paired_ratio(shared[:, 0], shared[:, 1], level), "paired"
        if len(shared) < min(len(values), len(base)):
            found.add(Flag.PARTLY_PAIRED)
    else:
        ratio = statistics.unpaired_ratio(values, base, welch, level)
        if "sitting" in rounds:
            found.add(Flag.NOT_INTERLEAVED)
    return {
        "metric": metric,
        "ratio": ratio.value,
        "ci_low": ratio.low,
        "ci_high": ratio.high,
        "t": welch.t,
        "df": welch.df,
        "p": welch.p,
        "test": test,
        "p_test": ratio.p,
        "mean": _mean(values),
        "baseline_mean": _mean(base),
        "runs": len(values),
        "baseline_runs": len(base),
        "pairs": len(shared) if test == "paired" else 0,
        "source": flags.join(sources),
        "flags": flags.join(found),
    }


def _shared_rounds(
    own: list[Row], baseline: list[Row], metric: str, rounds: Sequence[str]
) -> Array:
    """A row of (value, baseline's value) for each round that both took part in."""
    if not rounds:
        return np.empty((0, 2))
    values, base = (
        {tuple(run[column] for column in rounds): run[metric] for run in side}
        for side in (own, baseline)
    )
    return np.array([(values[key], base[key]) for key in values if key in base], dtype=float)


def _varies(*sides: Array) -> bool:
    return any(np.ptp(side) > 0 for side in sides)


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else math.nan


def _verdict(ratio: float, significant: bool, flags_cell: str) -> str:
    if not significant or Flag.NOT_INTERLEAVED in flags.split([flags_cell]):
        return "inconclusive"
    return "lower" if ratio < 1 else "higher"
