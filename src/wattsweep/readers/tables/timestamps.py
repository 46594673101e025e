"""Reads columns of times: numbers in any unit, or dates and times of day."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from dateutil.parser import parse, parserinfo
from numpy.typing import NDArray

from wattsweep import units
from wattsweep.errors import WattsweepError
from wattsweep.readers.tables.delimited import Cells
from wattsweep.readers.tables.quantities import read_quantities
from wattsweep.readers.tables.table import Table, normalised

Seconds = NDArray[np.float64]

UNITS_S, UNIT_WORDS = units.TIME.factors, units.TIME.pattern
DAY_S = UNITS_S["d"]
EPOCH_S = (1e9, 3e9)
"""The range in which seconds are taken to count from 1970: the years 2001 to 2065."""

_SPREADSHEET_DAYS = (36_526, 73_050)  # the years 2000 to 2099, in days since 1900
# The digits alone: hours, minutes, seconds and their fraction. The hours may exceed 23, and with
# seconds no part needs two digits.
_TIME_OF_DAY = re.compile(
    r"(?<![\d:])(\d{1,2}):([0-5]\d|\d(?=:\d))(?::([0-5]?\d|60))?(?:(?(3)[.,:]|[.,])(\d+))?(?!:?\d)"
)
_ISO = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?\s?(?P<zone>Z|[+-][\d:]{2,5})?"
)
_HALF_OF_DAY = re.compile(r"\s*([ap])\.?\s?m\b\.?", re.IGNORECASE)
_ZONE = re.compile(r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?(?![/.-])|UTC|GMT|Z)\b")
# What is left of GMT+2, which is two hours ahead for JavaScript and two hours behind for POSIX.
_UNREAD_OFFSET = re.compile(r"\s[+-]\d")
_CAPITALS = re.compile(r"\b[A-Z]{2,5}\b")
_UNKNOWN_YEARS = (1601, 1604)  # stand for a year that a date lacks: a common one and a leap year
_TIME_WORDS = parserinfo()


@dataclass(frozen=True)
class TimeBase:
    """What a file's time 0 stands for.

    It is `zero_s` seconds after midnight if the kind is `day`, and after 1970 if it is `epoch`.
    A `plain` file does not say.
    """

    kind: Literal["plain", "day", "epoch"] = "plain"
    zero_s: float = 0.0

    def offset_s(self, other: "TimeBase") -> float | None:
        """Return what to add to the other's times to put them on this base, or None if unknown.

        Without a date, the other's time 0 is taken to be from 6 h before this one to 18 h after.
        """
        if self.kind == other.kind != "day":
            return other.zero_s - self.zero_s
        if "plain" in (self.kind, other.kind):
            return None
        return (other._time_of_day_s - self._time_of_day_s + DAY_S / 4) % DAY_S - DAY_S / 4

    def text(self, time_s: float) -> str:
        """Return a time as a message shows it: in seconds, as a time of day, or with its date."""
        if self.kind == "plain":
            return f"{round(time_s, 3):.10g} s"
        if self.kind == "day":
            return str(timedelta(seconds=round((self.zero_s + time_s) % DAY_S, 3)))[:12]
        return datetime.fromtimestamp(self.zero_s + time_s).isoformat(" ", "milliseconds")

    @property
    def _time_of_day_s(self) -> float:
        if self.kind == "day":
            return self.zero_s
        moment = datetime.fromtimestamp(self.zero_s)
        return (moment - moment.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds()


def has_time_of_day(cell: str) -> bool:
    """Return whether a cell has a time such as 14:05, whatever stands around it."""
    return bool(_TIME_OF_DAY.search(cell))


def unit_of(table: Table, column: int) -> str | None:
    """Return the symbol of the unit of time in a column's name, or else in its cells, or None."""
    words = [*normalised(table.names[column]).split("_")[::-1], _unit_in_cells(table, column)]
    words = [word for word in words if word != "day"]  # as in "time of day"
    return next(filter(None, map(units.TIME.symbol_of, words)), None)


def epoch_unit_of(table: Table, column: int) -> str | None:
    """Return the unit in which a column's numbers are plausible times since 1970, or None."""
    values = table.numbers(column, strict=False)
    return _epoch_unit(values[np.isfinite(values)])


def _unit_in_cells(table: Table, column: int) -> str:
    ending = re.search(r"\d\s*([^\W\d]+)$", next(iter(table.examples(column, 1)), ""))
    return ending[1].casefold() if ending else ""


def read_durations_s(table: Table, column: int, unit: str | None) -> Seconds:
    """Return a column of durations, each in the unit that it names, or in `unit`, or seconds."""
    if _unit_in_cells(table, column):
        return read_quantities(table, column, units.TIME, UNITS_S[unit or "s"])
    return table.numbers(column) * UNITS_S[unit or "s"]


def read_times(
    table: Table,
    column: int,
    unit: str | None = None,
    date_column: int | None = None,
    *,
    strict: bool = True,
) -> tuple[Seconds, TimeBase]:
    """Return a column's times in seconds, and what their 0 stands for.

    `unit` overrides that in the column's name, but not one in its cells. `date_column` has the
    dates for times of day that lack one. NaN stands for a missing cell, and for one that is not a
    time, except that in a column of numbers this is an error if `strict`.
    """
    examples = table.examples(column)
    if 2 * sum(map(has_time_of_day, examples)) > len(examples):
        return _calendar_times(table, column, date_column, next(filter(has_time_of_day, examples)))
    unit, in_cells = unit or unit_of(table, column), _unit_in_cells(table, column)
    if unit and units.TIME.symbol_of(in_cells) not in (None, unit):
        values, unit = read_quantities(table, column, units.TIME, UNITS_S[unit], strict=strict), "s"
    else:
        values = table.numbers(column, in_cells, strict=strict)
    known = values[np.isfinite(values)]
    unit = unit or _epoch_unit(known) or "s"
    if len(known) and EPOCH_S[0] < np.median(known) * UNITS_S[unit] < EPOCH_S[1]:
        times_s = ((values - known[0]) * UNITS_S[unit]).round(7)
        return times_s, TimeBase("epoch", known[0] * UNITS_S[unit])
    return values * UNITS_S[unit], TimeBase()


def has_unclear_unit(times: Seconds) -> bool:
    """Return whether times without a unit may well not be seconds.

    Steps of 2 or more suggest milliseconds, and tiny steps near 45,000 a spreadsheet's days.
    """
    steps = np.diff(np.unique(times := times[np.isfinite(times)]))
    if not len(steps):
        return False
    is_days = _SPREADSHEET_DAYS[0] < times[0] < _SPREADSHEET_DAYS[1] and np.median(steps) < 1e-3
    return bool(is_days or np.median(steps) >= 2)


def parse_moment(text: str, option: str) -> tuple[float, TimeBase]:
    """Return the time that a command-line option gives, as seconds on its own time base."""
    table = Table.of(path=Path(option), names=[option], lines=[1], rows=[[text]])
    (time_s,), time_base = read_times(table, 0, strict=False)
    if math.isnan(time_s):
        raise WattsweepError(
            f"{option} is {text!r}. Give seconds, or a time such as 14:05:09.25, with or without "
            "its date."
        )
    return float(time_s), time_base


def _epoch_unit(values: Seconds) -> str | None:
    typical = float(np.median(values)) if len(values) else 0
    symbols = ("s", "ms", "us", "ns")
    return next((u for u in symbols if EPOCH_S[0] < typical * UNITS_S[u] < EPOCH_S[1]), None)


def _calendar_times(
    table: Table, column: int, date_column: int | None, example: str
) -> tuple[Seconds, TimeBase]:
    """Return the seconds since the first of a column's times of day, which may have dates."""
    if iso := _ISO.fullmatch(example):
        stamps = pd.to_datetime(table.columns[column], format="ISO8601", errors="coerce", utc=True)
        if len(known := stamps.dropna()) >= 0.99 * len(stamps):
            first = known[0] if iso["zone"] else known[0].tz_localize(None)
            times_s = np.array((stamps - known[0]).total_seconds())
            return times_s, TimeBase("epoch", first.floor("us").to_pydatetime().timestamp())
    codes, cells = table.coded(column)
    cell_times_s, cell_dates, has_zone = _times_and_dates(cells)
    times_s = cell_times_s[codes]
    date_codes, distinct_dates = pd.factorize(cell_dates)
    date_codes, dates = date_codes[codes], list(distinct_dates)
    if date_column is not None and not any(dates):
        date_codes, dates = table.coded(date_column)
    if not any(dates):
        return _without_dates(times_s, example)
    times_s = _with_dates(times_s, date_codes, dates)
    if np.isnan(times_s).all():
        raise WattsweepError(
            f"{table.path}: {table.names[column]} has dates such as "
            f"{next(filter(None, dates))!r}, which cannot be read. Write them as 2026-01-31 "
            "14:05:09.250."
        )
    first_s = times_s[np.isfinite(times_s)][0]
    if first_s < _seconds_since_1970(datetime(_UNKNOWN_YEARS[-1] + 1, 1, 1)):
        return _without_year(times_s, first_s)
    zero_s = (
        first_s if has_zone else (datetime(1970, 1, 1) + timedelta(seconds=first_s)).timestamp()
    )
    return (times_s - first_s).round(6), TimeBase("epoch", zero_s)


def _times_and_dates(cells: Sequence[str]) -> tuple[Seconds, Cells, bool]:
    """Return each cell's seconds since midnight and its date's text, and whether any has a zone.

    A cell with a zone is converted to UTC, and a cell without a time gives NaN and no date.
    dateutil would take a minute for a million cells, so it sees only what surrounds the minutes
    and seconds, which is the same in many.
    """
    times_s, dates = np.full(len(cells), math.nan), np.full(len(cells), "", object)
    has_zone = False
    for index, cell in enumerate(cells):
        if not (digits := _TIME_OF_DAY.search(cell)):
            continue
        hours, minutes, seconds, fraction = digits.groups()
        if fraction and not seconds:  # a spreadsheet's mm:ss.0
            hours, minutes, seconds = "0", hours, minutes
        hour, offset_s, dates[index] = _read_hour(
            cell[: digits.start()], hours, cell[digits.end() :]
        )
        time_s = 3600 * hour + 60 * int(minutes) + float(f"{seconds or 0}.{fraction or 0}")
        times_s[index] = time_s - (offset_s or 0)
        has_zone = has_zone or offset_s is not None
    return times_s, dates, has_zone


class _Hour(NamedTuple):
    hour: int  # of 24
    utc_offset_s: float | None  # None if no zone is given
    date: str


@lru_cache(maxsize=1024)
def _read_hour(before: str, hours: str, after: str) -> _Hour:
    """Read the AM or PM and the zone that may follow a time. The other text is the date."""
    hour, offset_s = int(hours), None
    if half := _HALF_OF_DAY.match(after):
        hour, after = hour % 12 + 12 * (half[1] in "pP"), after[half.end() :]
    if zone := _ZONE.match(after):
        offset_s = 3600 * int(zone["hours"] or 0) + 60 * int(zone["minutes"] or 0)
        offset_s, after = -offset_s if zone["sign"] == "-" else offset_s, after[zone.end() :]
    date = _CAPITALS.sub(_unless_zone, f"{before.removesuffix('T')} {after}")
    return _Hour(hour=hour, utc_offset_s=offset_s, date=date.strip(" ,_-[]()"))


def _unless_zone(word: re.Match[str]) -> str:
    """Return a month or a weekday, and nothing for a zone such as CST, which is ambiguous."""
    is_date = _TIME_WORDS.month(word[0]) or _TIME_WORDS.weekday(word[0]) is not None
    return word[0] if is_date else ""


def _without_dates(times_s: Seconds, example: str) -> tuple[Seconds, TimeBase]:
    """Unwrap times that start over at midnight or, if they are minutes and seconds, each hour."""
    has_hours = not re.fullmatch(r"\d+:\d\d[.,]\d+", example)
    period_s, known = DAY_S if has_hours else 3600, np.isfinite(times_s)
    times_s[known] = np.unwrap(times_s[known], period=period_s)
    first_s = float(times_s[known][0])
    return (times_s - first_s).round(6), TimeBase("day", first_s) if has_hours else TimeBase()


def _without_year(times_s: Seconds, first_s: float) -> tuple[Seconds, TimeBase]:
    """Unwrap times that start over at New Year. They relate to other files by the time of day."""
    known = np.isfinite(times_s)
    year_s = DAY_S * (365 + (first_s >= _seconds_since_1970(datetime(_UNKNOWN_YEARS[-1], 1, 1))))
    times_s[known] = np.unwrap(times_s[known] - first_s, period=year_s)
    return times_s.round(5), TimeBase("day", round(first_s % DAY_S, 5))


def _with_dates(times_s: Seconds, codes: NDArray[np.intp], dates: list[str]) -> Seconds:
    """Add each row's date, `dates[code]`, to its time of day.

    01/02 can be read in two ways, and the one that keeps the times closer together is taken. On a
    tie, the day comes first only in dates with dots.
    """
    readings = [
        times_s + np.array([_midnight_s(date, is_day_first, year) for date in dates])[codes]
        for year in _UNKNOWN_YEARS
        for is_day_first in sorted([False, True], reverse=any("." in date for date in dates))
    ]
    faults = [
        (np.isnan(reading).sum(), np.ptp(np.nan_to_num(reading - np.fmin.reduce(reading))).round())
        for reading in readings
    ]
    return np.asarray(readings[faults.index(min(faults))])


def _midnight_s(date: str, is_day_first: bool, unknown_year: int) -> float:
    """Return the seconds from 1970 to the start of a date in UTC, or NaN if it is not a date."""
    day_first = is_day_first and not date[:4].isdecimal()  # the month follows a year
    with suppress(ValueError, OverflowError):
        early, late = (
            parse(date, default=default, dayfirst=day_first, ignoretz=True)
            for default in (datetime(unknown_year, 1, 1), datetime(unknown_year, 12, 31))
        )
        has_month_and_day = early == late
        if has_month_and_day and not _UNREAD_OFFSET.search(date):
            return _seconds_since_1970(early)
    return math.nan


def _seconds_since_1970(moment: datetime) -> float:
    return (moment - datetime(1970, 1, 1)).total_seconds()
