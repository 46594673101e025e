"""Which kernels are algorithms for one problem, so that one can be chosen over another."""

from collections.abc import Collection
from itertools import combinations

import pandas as pd

_WORK = ["flops_per_launch", "bytes_per_launch"]


def problem_names(summary: pd.DataFrame, rivalries: Collection[str]) -> pd.Series:
    """For each row: its kernel, with those that do the same work in an experiment with it.

    Kernels that state no work count as rivals in `rivalries`, whose baseline names a kernel.
    """
    families = {kernel: {kernel} for kernel in summary["kernel"].unique()}
    for experiment, rows in summary.groupby("experiment"):
        work = rows.groupby(["kernel", "precision", "size"])[_WORK].min().fillna(0)
        for one, other in combinations(rows["kernel"].unique(), 2):
            mine, theirs = work.loc[one].align(work.loc[other], join="inner")
            is_stated = mine.to_numpy().any() or experiment in rivalries
            if len(mine) and is_stated and mine.equals(theirs):
                family = families[one] | families[other]
                families.update(dict.fromkeys(family, family))
    return summary["kernel"].map({k: " / ".join(sorted(own)) for k, own in families.items()})
