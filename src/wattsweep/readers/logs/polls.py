"""Turns a table with a row per poll into each device's readings."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsweep import units
from wattsweep.errors import WattsweepError, listed
from wattsweep.readers.logs import column_names, quantities, row_order
from wattsweep.readers.logs.base import LabelledTable, Log, LogOptions
from wattsweep.readers.logs.columns import DeviceColumns, device_columns
from wattsweep.readers.logs.formats import FORMATS, advice_on
from wattsweep.readers.logs.headers import refuse_other_header
from wattsweep.readers.logs.row_order import ColumnValues
from wattsweep.readers.tables import numbers, timestamps
from wattsweep.readers.tables.summary_rows import without_summary_rows
from wattsweep.readers.tables.table import Table, warn_of_rows
from wattsweep.readers.tables.timestamps import Seconds, TimeBase
from wattsweep.samples import channels
from wattsweep.samples.record import Series

RowIndices = NDArray[np.intp]

_MOST_DEVICES = 1024
_MINUTES_AND_SECONDS = re.compile(r"(?i)(?<![a-z])m[\W_]+s(?![a-z])")  # above 12:34, m:s is not ms
_TWO_PART_TIME = re.compile(r"\d\d?:\d\d")


@dataclass(frozen=True)
class _DeviceRows:
    """The rows of one device. `times_s` and `values` cover the whole table, and `rows` selects."""

    name: str
    rows: RowIndices
    times_s: Seconds | None  # None if the log has no times, or --interval replaces them
    values: dict[str, ColumnValues]  # by channel

    @property
    def power_w(self) -> ColumnValues:
        return quantities.best_power(self.values)


def read_polls(table: Table | LabelledTable, options: LogOptions) -> Log:
    """Return the readings of each device that has at least two of power, and warn of the rest."""
    content = table
    if isinstance(table, LabelledTable):
        time_advice, table = table.time_advice, table.table
    else:
        for log_format in FORMATS:
            table = log_format.columns.without_duplicates(table)
        content = table = without_summary_rows(table)
        time_advice = f"If a column has the times, name it with --time.{advice_on('time')}"
    devices: list[_DeviceRows] = []
    time_base: TimeBase | None = None
    times_by_column: dict[int | None, Seconds | None] = {None: None}
    for columns in device_columns(content, options):
        column = None if options.interval_s else columns.time
        if column is not None and column not in times_by_column:
            times_s, column_base = _times(table, column, columns.date, options)
            time_base = time_base or column_base
            times_by_column[column] = times_s + (time_base.offset_s(column_base) or 0)
        devices += _devices(table, columns, times_by_column[column], options)
    _refuse_single_snapshot(table, devices)
    if not options.interval_s and any(device.times_s is None for device in devices):
        raise WattsweepError(
            f"{table.path}: it has no time base. Give the seconds between a GPU's rows with "
            f"--interval. {time_advice}"
        )
    readings = {}
    for device in devices:
        name = device.name
        while name in readings:
            name += "+"
        readings[name] = _readings(table, device, options)
    lacking = [name for name, series in readings.items() if not series.keys() & set(channels.POWER)]
    if len(lacking) == len(readings):
        raise WattsweepError(
            f"{table.path}: it has fewer than two readings of power. Log for longer, and check "
            "that the tool shows watts for this GPU."
        )
    if lacking:
        warnings.warn(f"{table.path}: {listed(lacking, 8)} gave no power.", stacklevel=2)
    kept = {name: series for name, series in readings.items() if name not in lacking}
    return Log(path=table.path, devices=kept, time_base=time_base or TimeBase(), is_polled=True)


def _times(
    table: Table, column: int, date: int | None, options: LogOptions
) -> tuple[Seconds, TimeBase]:
    """Return a column's times, with NaN for other cells. Raises if their unit is unclear."""
    example, name = next(iter(table.examples(column, 1)), ""), table.names[column]
    unit = options.time_unit or timestamps.unit_of(table, column)
    if date is None and all(map(_TWO_PART_TIME.fullmatch, table.examples(column) or [""])):
        is_m_s = not options.time_unit and _MINUTES_AND_SECONDS.search(name)
        table = _with_three_part_times(table, column, "s" if is_m_s else unit)
    times_s, time_base = timestamps.read_times(table, column, options.time_unit, date, strict=False)
    if np.isnan(times_s).all():
        raise WattsweepError(
            f"{table.path}: {name} holds {example!r}, which is not a time. Name another column "
            "with --time, or give the time between rows with --interval."
        )
    lacks_unit = not unit and not timestamps.has_time_of_day(example)
    if lacks_unit and time_base.kind == "plain" and timestamps.has_unclear_unit(times_s):
        raise WattsweepError(
            f"{table.path}: {name} has no unit, and runs from {np.nanmin(times_s):.12g} to "
            f"{np.nanmax(times_s):.12g}. Give it with --time-unit: {', '.join(units.TIME.factors)}."
        )
    return times_s, time_base


def _with_three_part_times(table: Table, column: int, unit: str | None) -> Table:
    """Return the table with 12:34 as 12:34.0 if its last part is seconds, or else as 12:34:00."""
    if unit not in ("s", "min"):
        raise WattsweepError(
            f"{table.path}: {table.names[column]} has times such as "
            f"{table.examples(column, 1)[0]!r}. Pass --time-unit s if they are minutes and "
            "seconds, or --time-unit min if they are hours and minutes."
        )
    ending = ".0" if unit == "s" else ":00"
    return table.with_cells(column, [cell.strip() + ending for cell in table.columns[column]])


def _devices(
    table: Table, columns: DeviceColumns, times_s: Seconds | None, options: LogOptions
) -> Iterator[_DeviceRows]:
    """Yield the devices that share a set of columns, told apart by name or by their turn."""
    values = quantities.powers_of(table, columns, options)
    is_poll = _polls(table, columns, times_s, values)
    values |= quantities.beside_power(table, columns, quantities.best_power(values), options)
    if columns.state is not None:
        codes, states = table.coded(columns.state)
        levels = [float(s[1:]) if s[1:].isdecimal() and s[0] in "pP" else np.nan for s in states]
        values[channels.PERFORMANCE_STATE] = np.array(levels)[codes]
    has_unique_names = columns.name or any(
        pattern.fullmatch(table.header[index])
        for index in columns.device
        for pattern in column_names.DEVICE_NAMES[:2]
    )
    for name, rows in _rows_by_name(table, columns, np.flatnonzero(is_poll)):
        count = (
            1 if has_unique_names else _gpu_count(table, columns, rows, times_s, values, options)
        )
        if count > 1 and times_s is not None:
            is_complete = row_order.in_complete_polls(times_s[rows], count)
            fault = f"are of a poll that lacks one of the {count} GPUs,"
            warn_of_rows(table.path, table.lines[rows[~is_complete]], len(table), fault)
            rows = rows[is_complete]
        for turn in range(count):
            yield _DeviceRows(
                name=f"{name} {turn}".strip() if count > 1 else name or table.path.name,
                rows=rows[turn::count],
                times_s=times_s,
                values=_on_its_model(table, columns, rows[turn::count], values),
            )


def _on_its_model(
    table: Table, columns: DeviceColumns, rows: RowIndices, values: dict[str, ColumnValues]
) -> dict[str, ColumnValues]:
    """Return the channels, with a supposed mean as instant power if it is that on this GPU."""
    index = columns.powers.get(channels.POWER_AVERAGE)
    if index is None or columns.model is None or not len(rows):
        return values
    if not columns.meanings[index].is_instant_on(table.columns[columns.model][rows[0]]):
        return values
    others = {c: column for c, column in values.items() if c != channels.POWER_AVERAGE}
    plain = (channels.POWER_INSTANT, channels.POWER_LOGGED)  # the trapezoid method takes the second
    return dict.fromkeys(plain, values[channels.POWER_AVERAGE]) | others


def _rows_by_name(
    table: Table, columns: DeviceColumns, rows: RowIndices
) -> Iterator[tuple[str, RowIndices]]:
    """Yield each device's name and rows. A name includes the host only if there are several."""
    coded = [(codes[rows], texts) for codes, texts in map(table.coded, columns.device)]
    coded = [host for host in coded[:-1] if len(np.unique(host[0])) > 1] + coded[-1:]
    keys = np.zeros(len(rows), np.intp)
    for codes, texts in coded:
        keys = keys * len(texts) + codes
    if len(distinct := pd.unique(keys)) > _MOST_DEVICES:
        raise WattsweepError(
            f"{table.path}: {table.names[columns.device[-1]]} names {len(distinct)} devices. If it "
            "holds something else, rename that column."
        )
    for key in distinct:
        places = np.flatnonzero(keys == key)
        parts = [*(texts[codes[places[0]]] for codes, texts in coded), columns.name]
        yield " ".join(filter(None, parts)), rows[places]


def _polls(
    table: Table, columns: DeviceColumns, times_s: Seconds | None, values: dict[str, ColumnValues]
) -> NDArray[np.bool_]:
    """Return which rows are a poll, even a failed one, and not a remark of the tool or shell."""
    has_power = np.any([np.isfinite(power_w) for power_w in values.values()], axis=0)
    has_time = has_power if times_s is None else np.isfinite(times_s)
    is_poll = has_time.copy()
    for row in np.flatnonzero(~has_power):
        powers = [table.columns[column][row].strip() for column in columns.powers.values()]
        if times_s is None:
            is_poll[row] = all(cell and numbers.is_number(cell, "W") for cell in powers)
        if not has_time[row]:
            cells = [column[row] for column in table.columns]
            refuse_other_header(table.path, int(table.lines[row]), cells, table.header)
    if has_power.any():
        warn_of_rows(
            table.path, table.lines[~(has_power & has_time)], len(table), "lack a time or a power"
        )
    if columns.device:
        codes, names = table.coded(columns.device[-1])
        is_nameless = is_poll & np.array([not name for name in names], bool)[codes]
        if (is_poll & ~is_nameless).any():
            lines = table.lines[is_nameless & has_power]
            warn_of_rows(table.path, lines, len(table), "name no device")
            is_poll &= ~is_nameless
    return is_poll


def _gpu_count(
    table: Table,
    columns: DeviceColumns,
    rows: RowIndices,
    times_s: Seconds | None,
    values: dict[str, ColumnValues],
    options: LogOptions,
) -> int:
    """Return `--gpus`, or else 1. Raises if the rows then look like those of several GPUs."""
    if options.gpus:
        return options.gpus
    may_interleave = any(
        log_format.columns.interleaves_gpus(column_names.without_unit(table.header[index]))
        for index in columns.powers.values()
        for log_format in FORMATS
    )
    row_times_s = np.arange(len(rows), dtype=float) if times_s is None else times_s[rows]
    power_w = quantities.best_power(values)[rows]
    count = row_order.interleaved_gpu_count(row_times_s, power_w, by_power=may_interleave)
    if count > 1:
        raise WattsweepError(
            f"{table.path}, line {table.lines[rows[0]]}: the rows seem to be of {count} GPUs in "
            f"turn, and no column tells them apart. If that many were logged, pass --gpus {count}; "
            f"if only one was, pass --gpus 1.{advice_on('device')}"
        )
    if may_interleave and times_s is None and options.interval_s:
        warnings.warn(
            f"{table.path}: no column names the GPU, so all rows are taken to be of one. If "
            "several take turns, pass --gpus N; --gpus 1 confirms it.",
            stacklevel=2,
        )
    return 1


def _refuse_single_snapshot(table: Table, devices: list[_DeviceRows]) -> None:
    if devices and all(len(device.rows) == 1 for device in devices):
        shown = ((device.name, device.power_w[device.rows[0]]) for device in devices)
        powers = listed((f"{name}: {power_w:g} W" for name, power_w in shown if power_w >= 0), 8)
        raise WattsweepError(
            f"{table.path}: it is a single snapshot ({powers or 'no power'}), so it has no time "
            "base and gives no energy. Log in a loop, with the time before each reading."
        )


def _readings(table: Table, device: _DeviceRows, options: LogOptions) -> dict[str, Series]:
    """Return the device's channels that have at least two readings, in the order of time."""
    rows = device.rows
    if device.times_s is None:
        times_s = np.arange(len(rows), dtype=np.float64) * (options.interval_s or np.nan)
    else:
        place = str(table.path)
        rows = rows[
            row_order.in_order(place, table.lines[rows], device.times_s[rows], device.power_w[rows])
        ]
        times_s = row_order.spread(place, device.times_s[rows])
    return quantities.readings_of(times_s, {c: values[rows] for c, values in device.values.items()})
