"""Reads a table of task types that were each run alone: their runs in the log, or their power."""

import math
from pathlib import Path

import pandas as pd

from wattsweep.readers.tables import intervals
from wattsweep.readers.tables.table import read_table
from wattsweep.readers.tables.timestamps import TimeBase
from wattsweep.samples.task_traces import AloneRun

_POWERS = ("power_w", "mean_power_w")
_REMEDY = "It needs the column label, with start_s and end_s or with power_w."


def read_alone(
    path: Path, decimal_mark: str | None
) -> tuple[list[AloneRun], TimeBase, dict[str, tuple[float, float]]]:
    """Return the runs, their time base, and each type's mean watts and joules per task.

    A table gives either the runs or the means, and the other is empty. The joules are NaN if the
    table lacks them.
    """

    def is_header(header: list[str]) -> bool:
        is_named = any(name in header for name in intervals.RUN_NAMES)
        return is_named and (
            intervals.has_intervals(header) or any(name in header for name in _POWERS)
        )

    table = read_table(path, ["label", "power_w"], decimal_mark, _REMEDY, is_header)
    if intervals.has_intervals(table.header):
        runs, time_base = intervals.runs_in(table)
        alone_runs = [
            AloneRun(task=r.label, start_s=r.start_s, end_s=r.end_s, count=r.launches) for r in runs
        ]
        return alone_runs, time_base, {}
    labels = table.texts(next(filter(table.has, intervals.RUN_NAMES)))
    power_w = table.numbers(next(filter(table.has, _POWERS))).tolist()
    per_task = "energy_per_launch_j"
    energy_j = table.numbers(per_task).tolist() if table.has(per_task) else [math.nan] * len(table)
    rows = pd.DataFrame({"power_w": power_w, "energy_j": energy_j}, labels)
    # A value of zero or less is a failed reading, and no part of the mean over a label's repeats.
    means = rows.where(rows > 0).dropna(subset="power_w").groupby(level=0).mean()
    by_label = {str(label): (watts, joules) for label, watts, joules in means.itertuples()}
    return [], TimeBase(), by_label
