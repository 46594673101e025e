"""The configuration to choose for each problem of a campaign: the rows of choices.csv.

A problem is a kernel together with the kernels that do the same work, in whichever experiments.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.optima.savings import SAVING_COLUMNS, CampaignRuns
from wattsweep.analysis.optima.tradeoffs import Limits, choose, means_within, point_means, ranked
from wattsweep.analysis.verdicts import decision
from wattsweep.analysis.verdicts.summary import bound_columns, interval_column
from wattsweep.axes import AXES, CONFIGURATION_AXES, axes_among, label, problem_axes

_COLUMNS = [
    *("problem", *AXES, "label", "objective", "max_power_w", "max_slowdown", "configurations"),
    *(ENERGY, interval_column(ENERGY), TIME),
    *("holds_from_size", "ties", "reference", "reference_is", *SAVING_COLUMNS),
    *(*bound_columns(ENERGY), "equivalents", "left_out"),
]
_WORK = ["flops_per_launch", "bytes_per_launch"]


@dataclass(frozen=True)
class ExperimentGoal:
    """What one experiment contributes to a choice: its kernels, its baseline and its limits."""

    kernels: set[str]
    baseline: Mapping[str, str]
    limits: Limits


def choice_table(campaign: CampaignRuns, goals: Sequence[ExperimentGoal]) -> pd.DataFrame:
    """Return the rows of choices.csv.

    wattsweep does not choose a precision or another of the `problem_axes`, so each of their values
    has a row, as does each distinct set of limits.
    """
    keys = ["problem", *problem_axes(campaign.points.columns)]
    problems = [points for _, points in campaign.points.groupby(keys, sort=False)]
    # The headline has the greatest saving against any baseline, so all problems' rivals compete.
    candidates = sum(len(_rivals(points)) - 1 for points in problems)
    rows = []
    for points in problems:
        relevant = [goal for goal in goals if goal.kernels & set(points["kernel"])]
        for limits in dict.fromkeys(goal.limits for goal in relevant):
            rows.append(_choice(campaign, points, relevant, limits, candidates) | asdict(limits))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _rivals(points: pd.DataFrame) -> pd.DataFrame:
    """Return a problem's points at the largest size that has several, or else at its largest."""
    counts = points["size"].value_counts()
    size = (counts[counts > 1] if counts.max() > 1 else counts).index.max()
    return points[points["size"] == size]


def _choice(
    campaign: CampaignRuns,
    points: pd.DataFrame,
    goals: Sequence[ExperimentGoal],
    limits: Limits,
    candidates: int,
) -> dict[Any, Any]:
    """Return the row of the best of a problem's `_rivals`.

    Its saving is against the baseline or, if there is none or it is itself the best, against the
    runner-up. A configuration without an allowed rival has no saving. A saving against a baseline
    is corrected for so many `candidates`.
    """
    rivals = _rivals(points)
    means = point_means(campaign.runs[campaign.runs["point"].isin(rivals.index)]).to_dict("index")
    allowed = means_within(means, limits)
    objective = "energy_within_limits" if limits.objectives and allowed else "energy"
    choice = choose(allowed or means, "energy", campaign.verdicts)
    assert choice, "every point of a campaign has an energy"
    varying = [axis for axis in axes_among(rivals.columns) if rivals[axis].nunique() > 1]
    # A choice among a problem's kernels names its kernel, even if no other has this size.
    named = ["kernel", *varying] if points["kernel"].nunique() > 1 and varying else varying
    names = {p: label(row, dict.fromkeys(named)) for p, row in rivals.to_dict("index").items()}
    row: dict[Any, Any] = rivals.loc[choice.best].to_dict() | {
        "label": names[choice.best],
        "objective": objective,
        "configurations": len(rivals),
        "left_out": len(points.drop_duplicates(list(CONFIGURATION_AXES))) - len(rivals),
    }
    row["holds_from_size"] = _holds_from(points, row, campaign.criteria.margin)
    reference, reference_is = _baseline(rivals[varying], goals), "baseline"
    if reference in (None, choice.best):
        if len(order := ranked(allowed or means, "energy", campaign.verdicts)) == 1:
            return row
        reference, reference_is, candidates = order[1], "runner-up", len(rivals) - 1
    row |= campaign.saving(choice.best, reference, candidates)
    # A baseline outside the limits is no rival, and yet it may be tied.
    is_tied = decision.is_tied(row["verdict"], flags_cell=row["flags"], excess=row["saving"])
    ties = dict.fromkeys([*choice.ties, reference] if is_tied else choice.ties)
    verdicts = campaign.verdicts
    tested = (point for point in ties if verdicts.is_repeated(point))
    equivalents = [
        p for p in tested if verdicts.judged(p, choice.best, ENERGY)["verdict"] == "equivalent"
    ]
    return row | {
        "equivalents": "; ".join(names[point] for point in equivalents),
        "reference": names[reference],
        "reference_is": reference_is,
        "ties": "; ".join(names[point] for point in ties),
    }


def _baseline(rivals: pd.DataFrame, goals: Sequence[ExperimentGoal]) -> Any:
    """Return the point that serves as the baseline, or None if no experiment's is among them.

    `rivals` has only the axes that tell them apart. A candidate has every value that some
    experiment's baseline names on those axes. The first with the most named values wins.
    """
    named = [{pair for pair in goal.baseline.items() if pair[0] in rivals} for goal in goals]
    values_by_point = {point: set(row.items()) for point, row in rivals.to_dict("index").items()}
    baselines = [
        point
        for point, values in values_by_point.items()
        if any(wanted and wanted <= values for wanted in named)
    ]
    return max(
        baselines, key=lambda point: len(values_by_point[point] & set().union(*named)), default=None
    )


def _holds_from(points: pd.DataFrame, chosen: Mapping[Any, Any], margin: float) -> int:
    """Return the smallest size at and above which the choice is within the margin of the least."""
    axes = list(CONFIGURATION_AXES)
    chosen_points = points[(points[axes] == [chosen[axis] for axis in axes]).all(axis="columns")]
    up_to_size = chosen_points[chosen_points["size"] <= chosen["size"]]
    chosen_j = up_to_size.set_index("size")[ENERGY].sort_index()
    least_j = points.groupby("size")[ENERGY].min()[chosen_j.index]
    holds = (chosen_j <= (1 + margin) * least_j)[::-1].cummin()
    return int(min(holds.index[holds], default=chosen["size"]))


def problem_names(summary: pd.DataFrame, rivalries: Collection[str]) -> pd.Series:
    """Return the problem of each row of summary.csv, such as `gemm_blas / gemm_naive`.

    That is its kernel, joined with those that do the same work in an experiment with it. Kernels
    that state no work are joined only in `rivalries`: the experiments whose baseline names a
    kernel.
    """
    families = {kernel: {kernel} for kernel in summary["kernel"].unique()}
    for experiment, rows in summary.groupby("experiment"):
        work = rows.groupby(["kernel", "precision", "size"])[_WORK].min().fillna(0)
        for kernel, other in combinations(rows["kernel"].unique(), 2):
            kernel_work, other_work = work.loc[kernel].align(work.loc[other], join="inner")
            is_stated = kernel_work.to_numpy().any() or experiment in rivalries
            if len(kernel_work) and is_stated and kernel_work.equals(other_work):
                family = families[kernel] | families[other]
                families.update(dict.fromkeys(family, family))
    return summary["kernel"].map(
        {kernel: " / ".join(sorted(family)) for kernel, family in families.items()}
    )
