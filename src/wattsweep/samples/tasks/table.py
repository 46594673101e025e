"""Tasks in a CSV."""

import re
from pathlib import Path

import numpy as np

from wattsweep.errors import WattsweepError
from wattsweep.samples import spans
from wattsweep.samples.tables import Table, read_table, warn_of_rows
from wattsweep.samples.task_traces import Tasks
from wattsweep.samples.tasks.base import TaskList

_NAMES = ("task", "task_type", "task_name", "type", "name", "kernel", "kernel_name", "label")
_WORKER = re.compile(r"(worker|stream|thread|tid)(_?id)?")
_DEVICE = re.compile(r"(device|gpu|card)(_?(id|index))?")
_REMEDY = "Tasks need the columns task, start_s and end_s, and may have worker and device."
_MOST_DEVICES = 1024


def read_task_table(path: Path, text: str, decimal_mark: str | None) -> TaskList:
    columns = ["task", "start_s", "end_s"]
    table = read_table(
        path,
        columns,
        decimal_mark,
        _REMEDY,
        serves_too=lambda header: spans.has_spans(header) and any(n in header for n in _NAMES),
        unheaded=[columns],
        text=text,
    )
    start_s, end_s, clock = spans.read_spans(table)
    spans.refuse_backward(table, start_s, end_s, end_s < start_s)
    kind, names = table.coded(next(filter(table.has, _NAMES)))
    kept = np.isfinite(start_s + end_s) & np.array(list(map(bool, names)))[kind]
    if not kept.any():
        raise WattsweepError(
            f"{path}: no row has a task, a start and an end on one clock. Add them."
        )
    warn_of_rows(path, table.lines[~kept], len(table), "have an empty cell")
    worker, device = _coded(table, _WORKER), _coded(table, _DEVICE)
    if device and len(device[1]) > _MOST_DEVICES:
        raise WattsweepError(f"{path}: it names {len(device[1])} devices. Rename that column.")
    workers = worker[0] if worker else np.full(len(table), -1)
    tasks = Tasks(
        names=names, kind=kind[kept], start_s=start_s[kept], end_s=end_s[kept], worker=workers[kept]
    )
    return TaskList.of(tasks, device and (device[0][kept], device[1]), clock)


def _coded(table: Table, title: re.Pattern[str]) -> tuple[np.ndarray, list[str]] | None:
    return next((table.coded(name) for name in table.header if title.fullmatch(name)), None)
