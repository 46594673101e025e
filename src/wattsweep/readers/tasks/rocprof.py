"""rocprofv3's kernel trace: a CSV with a row per dispatch, timed in ns of CLOCK_BOOTTIME.

The columns read here are in every release. An agent is `2` in ROCm 6 and `Agent 2` in ROCm 7, where
`--agent-index type-relative` makes it `GPU 0`, and `rocpd convert` adds each process's `Guid`.
"""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wattsweep import units
from wattsweep.errors import WattsweepError
from wattsweep.readers.tables.cleanup import without_pasted
from wattsweep.readers.tables.summary_rows import without_summary_rows
from wattsweep.readers.tables.table import Table, read_table, warn_of_rows
from wattsweep.readers.tables.timestamps import TimeBase
from wattsweep.readers.tasks.base import Coded, TaskList
from wattsweep.samples.task_traces import Tasks

_COLUMNS = ("Kernel_Name", "Agent_Id", "Start_Timestamp", "End_Timestamp")
_SIGNS = ("agent.id", "start.timestamp", "kernel.name|correlation.id")
_REMEDY = "Give the *_kernel_trace.csv of `rocprofv3 --kernel-trace --output-format csv`."
_EXPONENT = re.compile(r"\de\+?\d", re.IGNORECASE)


def is_rocprof(text: str) -> bool:
    """Return whether the text has the header of one of rocprofv3's traces of a GPU."""
    return all(re.search(sign, text[:2000], re.IGNORECASE) for sign in _SIGNS)


def refuse_database(path: Path) -> None:
    """Raise for the SQLite file that rocprofv3 writes by default from ROCm 7.0 on."""
    if path.suffix == ".db":
        raise WattsweepError(
            f"{path}: a database is not read. If it is rocprofv3's, run `rocpd convert -i {path} "
            "--output-format csv`, and give the *_kernel_trace.csv."
        )


def read_rocprof(path: Path, text: str, decimal_mark: str | None) -> TaskList:
    """Return the kernels of each agent, in seconds since the machine booted."""
    table = read_table(path, _COLUMNS, decimal_mark, _REMEDY, text=text)
    if table.has("Counter_Name"):
        raise WattsweepError(
            f"{path} has a row per counter, from kernels that were made to run one at a time. "
            f"{_REMEDY}"
        )
    table = without_pasted(without_summary_rows(table))
    start_s, end_s = _times_s(table, "Start_Timestamp"), _times_s(table, "End_Timestamp")
    kind, names = table.coded("Kernel_Name")
    agent, agents = _agents(table)
    kept = (start_s > 0) & (end_s >= start_s) & np.array(list(map(bool, agents)))[agent]
    if not kept.any():
        raise WattsweepError(f"{path}: no row has an agent, a start and an end. Trace again.")
    warn_of_rows(path, table.lines[~kept], len(table), "lack an agent or an end after their start")
    _warn_of_processes(table.where(kept))
    # Kernels that overlap run at once, also on one queue, and on a worker they would interrupt.
    tasks = Tasks(
        names=[name or "unnamed" for name in names],
        kind=kind[kept],
        start_s=start_s[kept],
        end_s=end_s[kept],
        worker=np.full(kept.sum(), -1),
    )
    listing = TaskList.of(tasks=tasks, devices=(agent[kept], agents), time_base=TimeBase())
    return replace(listing, has_own_numbers=True, counts_from_boot=True)


def _times_s(table: Table, column: str) -> NDArray[np.float64]:
    if rounded := next(filter(_EXPONENT.search, table.examples(column)), None):
        raise WattsweepError(
            f"{table.path}: {column} is {rounded!r}, as a spreadsheet rounds it. Give the file as "
            "rocprofv3 wrote it."
        )
    return table.numbers(column) * units.TIME.factors["ns"]


def _agents(table: Table) -> Coded:
    """Return each row's agent, named so that it never passes for a power log's GPU of that number.

    `2` and `Agent 2` are `agent2`, and `GPU 0` is `agent-gpu0`. An empty cell has an empty name.
    """
    codes, cells = table.coded("Agent_Id")
    indices = [cell.casefold().removeprefix("agent").replace(" ", "") for cell in cells]
    names = [index and f"agent{'' if index[0].isdigit() else '-'}{index}" for index in indices]
    return codes, names


def _warn_of_processes(table: Table) -> None:
    if table.has("Guid") and (count := len(table.coded("Guid")[1])) > 1:
        warnings.warn(
            f"{table.path} merges {count} processes, which are taken to have run on one machine. "
            "Each machine has its own clock and agents, so convert its databases by themselves.",
            stacklevel=3,
        )
