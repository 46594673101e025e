"""Reads tables whose rows have a start and an end or a duration: runs and tasks."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wattsweep.errors import WattsweepError
from wattsweep.readers.tables import timestamps
from wattsweep.readers.tables.summary_rows import without_summary_rows
from wattsweep.readers.tables.table import Table, read_table
from wattsweep.readers.tables.timestamps import Seconds, TimeBase

_ENDING = rf"(_?(time|timestamp|ts|at))?(_({timestamps.UNIT_WORDS}))?"
_START = re.compile(rf"((t|time)_?)?(start|started|begin){_ENDING}")
_END = re.compile(rf"((t|time)_?)?(end|ended|stop|finish){_ENDING}")
_DURATION = re.compile(rf"(duration|dur|elapsed){_ENDING}")
RUN_NAMES = ("label", "name", "run", "kernel", "task")  # the columns that may label a run
_RUNS_REMEDY = "Runs need the columns label, start_s and end_s, and may have launches."


@dataclass(frozen=True)
class LoggedRun:
    """A run that a user marked in a log. `launches` is None if the table does not give it."""

    label: str
    launches: int | None
    start_s: float
    end_s: float


def has_intervals(header: list[str]) -> bool:
    """Return whether normalised column names have a start, and an end or a duration."""
    ends = (_END.fullmatch(name) or _DURATION.fullmatch(name) for name in header)
    return any(map(_START.fullmatch, header)) and any(ends)


def _columns(table: Table) -> tuple[int, int | None, int]:
    """Return the columns of the starts, of the ends or None, and of the ends or else durations."""
    start, end, duration = (
        next((table.index(name) for name in table.header if pattern.fullmatch(name)), None)
        for pattern in (_START, _END, _DURATION)
    )
    other = duration if end is None else end
    assert start is not None
    assert other is not None
    return start, end, other


def has_unit(table: Table) -> bool:
    """Return whether the table gives a unit for its starts, ends or durations."""
    start, _, other = _columns(table)
    return bool(timestamps.unit_of(table, start) or timestamps.unit_of(table, other))


def read_intervals(table: Table) -> tuple[Seconds, Seconds, TimeBase]:
    """Return the starts, the ends and their time base.

    A column without a unit takes that of the other, or else seconds, except that a start never
    takes a duration's. The ends are NaN if nothing relates their time base to that of the starts.
    """
    start, end, other = _columns(table)
    start_unit, other_unit = timestamps.unit_of(table, start), timestamps.unit_of(table, other)
    start_s, time_base = timestamps.read_times(
        table, start, start_unit or (None if end is None else other_unit)
    )
    if end is None:
        unit = None if has_unit(table) else timestamps.epoch_unit_of(table, start)
        if unit not in (None, "s"):
            raise WattsweepError(
                f"{table.path}: {table.names[start]} counts {unit} since 1970, and "
                f"{table.names[other]} has no unit. Rename it to duration_{unit} or duration_s."
            )
        duration_s = timestamps.read_durations_s(table, other, other_unit or start_unit)
        return start_s, start_s + duration_s, time_base
    end_s, end_base = timestamps.read_times(table, end, other_unit or start_unit)
    offset_s = time_base.offset_s(end_base)
    return start_s, end_s + (math.nan if offset_s is None else offset_s), time_base


def refuse_backward(table: Table, start_s: Seconds, end_s: Seconds, wrong: np.ndarray) -> None:
    """Raise for the first row that `wrong` marks as not ending after its start."""
    if wrong.any():
        row = np.argmax(wrong)
        raise WattsweepError(
            f"{table.path}, line {table.lines[row]}: start_s is {start_s[row]:.10g} and end_s is "
            f"{end_s[row]:.10g}. Give both on one time base, the end after the start."
        )


def read_runs(path: Path, decimal_mark: str | None = None) -> tuple[list[LoggedRun], TimeBase]:
    """Read a file of runs, and return them with the time base of their starts and ends."""
    table = read_table(
        path,
        ["label", "start_s", "end_s"],
        decimal_mark,
        _RUNS_REMEDY,
        is_header=lambda header: has_intervals(header) and any(n in header for n in RUN_NAMES),
        unheaded=[["label", "launches", "start_s", "end_s"], ["label", "start_s", "end_s"]],
    )
    return runs_in(without_summary_rows(table))


def runs_in(table: Table) -> tuple[list[LoggedRun], TimeBase]:
    """Return a run for each row of a table that `has_intervals`, and their time base."""
    start_s, end_s, time_base = read_intervals(table)
    refuse_backward(table, start_s, end_s, ~(start_s < end_s))
    labels = table.texts(next(filter(table.has, RUN_NAMES)))
    columns = (labels, _launches(table), start_s.tolist(), end_s.tolist())
    runs = [
        LoggedRun(label=label, launches=launches, start_s=start, end_s=end)
        for label, launches, start, end in zip(*columns, strict=True)
    ]
    return runs, time_base


def _launches(table: Table) -> list[int | None]:
    if not table.has("launches"):
        return [None] * len(table)
    counts = table.counts("launches")
    for line, count in zip(table.lines, counts, strict=True):
        if count < 1 or count % 1 > 0:
            raise WattsweepError(
                f"{table.path}, line {line}: launches is {count:g}. Give a whole number from 1, or "
                "empty the cell."
            )
    return [None if math.isnan(count) else int(count) for count in counts]
