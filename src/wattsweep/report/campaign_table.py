"""A campaign at a glance, from its summary.csv."""

import pandas as pd

from wattsweep.analysis.methods import ESTIMATED
from wattsweep.analysis.runs import ENERGY, TIME
from wattsweep.axes import axes_among, label
from wattsweep.report import formatting
from wattsweep.report.text_table import Grid


def leaders_grid(summary: pd.DataFrame) -> Grid:
    rows = []
    for (experiment, kernel), own in summary.groupby(["experiment", "kernel"], sort=False):
        largest = own[own["size"] == own["size"].max()]
        best = largest.sort_values(ENERGY).iloc[0].to_dict()
        swept = [axis for axis in axes_among(summary.columns) if largest[axis].nunique() > 1]
        rows.append(
            [
                *(experiment, kernel, label(best, [*swept, "size"]), str(len(largest))),
                formatting.amount(best[ENERGY], best["energy_per_launch_ci_j"], "J"),
                formatting.amount(best[TIME], best["time_per_launch_ci_s"], "s"),
                formatting.flag_list([best["flags"]]),
            ]
        )
    energy = "energy per launch" + " (estimated)" * (ESTIMATED in set(summary["source"]))
    header = ["experiment", "kernel", "least energy", "among", energy, "time per launch", "flags"]
    note = "At each kernel's largest size. The report says which differences are significant."
    return Grid("The least energy", header, rows, {*header[:3], "flags"}, [note])
