"""The long CSV of readings (`time_s`, `channel`, `value`), and the table of runs beside it."""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path

from wattsweep.errors import WattsweepError, unknown
from wattsweep.samples import channels
from wattsweep.samples.record import Series
from wattsweep.samples.tables import Table, normalised, read_table

_LOG_REMEDY = "A log is a sample file, or a CSV with the columns time_s, channel and value."
_RUNS_REMEDY = "Runs need the columns label, start_s and end_s, and may have launches."


@dataclass(frozen=True)
class LoggedRun:
    label: str
    launches: int | None
    start_s: float
    end_s: float


def read_long_csv(path: Path, decimal_mark: str | None = None) -> dict[str, dict[str, Series]]:
    """Readings by device and channel. Without a `device` column, the file's name is the device."""
    table = read_table(path, ["time_s", "channel", "value"], decimal_mark, _LOG_REMEDY)
    count = len(table.rows)
    names = {name: normalised(name) for name in set(table.texts("channel"))}
    known = table.where([names[name] in channels.ALL for name in table.texts("channel")])
    strange = sorted(name for name in names if names[name] not in channels.ALL)
    if not set(names.values()) & set(channels.POWER):
        hint = unknown("channel", min(strange or names), channels.POWER)
        raise WattsweepError(f"{path}: no channel gives power: {hint}")
    if strange:
        warnings.warn(
            f"{path}: these channels are not used: {', '.join(map(repr, strange))}.", stacklevel=2
        )

    devices = known.texts("device") if known.has("device") else [path.name] * len(known.rows)
    columns = (known.texts("channel"), known.numbers("time_s"), known.numbers("value"))
    found: dict[str, dict[str, list[tuple[float, float, int]]]] = {}
    empty = []
    for line, device, name, time_s, value in zip(known.lines, devices, *columns, strict=True):
        if math.isnan(time_s) or math.isnan(value) or not device:
            empty.append(line)
        else:
            found.setdefault(device, {}).setdefault(names[name], []).append((time_s, value, line))
    if empty:
        warnings.warn(
            f"{path}: {len(empty)} of {count} rows have an empty cell and are left out, the first "
            f"on line {empty[0]}.",
            stacklevel=2,
        )
    logs = {
        device: {channel: _series(path, channel, rows) for channel, rows in readings.items()}
        for device, readings in found.items()
    }
    for device, readings in logs.items() or [(path.name, {})]:
        if not any(len(readings[c].time_s) > 1 for c in channels.POWER if c in readings):
            raise WattsweepError(
                f"{path}: {device} has fewer than two readings of power or energy. Log for longer."
            )
    return logs


def _series(path: Path, channel: str, rows: list[tuple[float, float, int]]) -> Series:
    times_s: list[float] = []
    values: list[float] = []
    for time_s, value, line in sorted(rows):
        if not times_s or time_s > times_s[-1]:
            times_s.append(time_s)
            values.append(value)
        elif value != values[-1] and channel in channels.POWER:
            raise WattsweepError(
                f"{path}, line {line}: {channel} has two values at {time_s:g} s. If they are two "
                "devices, add a `device` column; if two logs, split the file; else give the times "
                "more digits."
            )
    return Series(time_s=times_s, value=values)


def read_runs(path: Path, decimal_mark: str | None = None) -> list[LoggedRun]:
    table = read_table(path, ["label", "start_s", "end_s"], decimal_mark, _RUNS_REMEDY)
    columns = (
        table.texts("label"),
        _launches(table),
        table.numbers("start_s"),
        table.numbers("end_s"),
    )
    runs = [LoggedRun(*cells) for cells in zip(*columns, strict=True)]
    for line, run in zip(table.lines, runs, strict=True):
        if not run.start_s < run.end_s:
            raise WattsweepError(
                f"{path}, line {line}: start_s is {run.start_s:g} and end_s is {run.end_s:g}. Give "
                "both in seconds on the log's clock, the end after the start."
            )
    return runs


def _launches(table: Table) -> list[int | None]:
    if not table.has("launches"):
        return [None] * len(table.rows)
    counts = table.counts("launches")
    for line, count in zip(table.lines, counts, strict=True):
        if count < 1 or count % 1 > 0:
            raise WattsweepError(
                f"{table.path}, line {line}: launches is {count:g}. Give a whole number from 1, or "
                "empty the cell."
            )
    return [None if math.isnan(count) else int(count) for count in counts]
