"""Numbers the points of a campaign, and brings its sittings to one level.

A point is a configuration at a size. An anchor measures a point again in a later sitting, and so
shows by how much the two sittings differ. Each part of a round that was split by configuration
counts as a sitting.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.verdicts.summary import bound_columns, interval_column
from wattsweep.axes import AXES
from wattsweep.samples.paths import PART


def with_points(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of runs.csv except control runs, with each one's number in `point`.

    Runs that have been numbered keep their numbers.
    """
    runs = runs[runs["role"] != "control"]
    if "point" in runs:
        return runs
    return runs.assign(point=runs.groupby(list(AXES), sort=False).ngroup())


def has_parts(runs: pd.DataFrame) -> bool:
    """Return whether any of these runs is of a round that was split by configuration."""
    return "sitting" in runs and any(PART in str(sitting) for sitting in runs["sitting"].unique())


def levelled(runs: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """Return the ordinary runs, with each sitting's `measures` scaled to the latest one's level.

    The factor is the geometric mean ratio over the points that a sitting shares with later ones.
    Without any anchor, nothing is scaled.
    """
    if (runs["role"] == "anchor").any():
        columns, runs = list(measures), runs.copy()
        later_means = pd.DataFrame(columns=columns, dtype=float)
        for _, sitting_runs in reversed(list(runs.groupby("sitting"))):
            means = sitting_runs.groupby("point")[columns].mean()
            shift = np.exp(np.log(later_means / means).mean()).fillna(1)
            runs.loc[sitting_runs.index, columns] *= shift
            later_means = later_means.combine_first(means * shift)
    return runs[runs["role"] == "run"]


def levelled_summary(summary: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Return rows of summary.csv with levelled energy and time, by which they can be ranked."""
    if not (runs["role"] == "anchor").any():
        return summary
    measures = [ENERGY, TIME]
    means = levelled(with_points(runs), measures).groupby(list(AXES))[measures].mean()
    shifted = summary.drop(columns=measures).join(means, on=list(AXES))
    for measure in measures:  # an interval moves with its mean
        intervals = summary.filter([interval_column(measure), *bound_columns(measure)])
        shifted[intervals.columns] = intervals.mul(
            shifted[measure] / summary[measure], axis="index"
        )
    return shifted
