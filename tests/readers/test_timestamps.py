"""Times of day and dates, as `date`, `ts` and monitoring tools write them."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from wattsweep.errors import WattsweepError
from wattsweep.readers.tables.table import Table
from wattsweep.readers.tables.timestamps import TimeBase, parse_moment, read_times


def times(*cells):
    table = Table.of(Path("log"), ["time"], range(len(cells)), [[cell] for cell in cells])
    return read_times(table, 0, strict=False)


@pytest.mark.parametrize(
    "text",
    [
        "Thu Jan 15 09:59:55 -03 2026",
        "Thu Jan 15 18:44:55 +0545 2026",
        "Thu 15 Jan 2026 09:59:55 AM -03",
        "Thu Jan 15 12:59:55 UTC 2026",
    ],
)
def test_a_zone_in_digits_is_an_offset_and_no_year(text):
    moment = datetime(2026, 1, 15, 12, 59, 55, tzinfo=UTC)
    assert parse_moment(text, "--origin") == (0, TimeBase("epoch", moment.timestamp()))


@pytest.mark.parametrize(
    "text",
    [
        "Thu Jan 15 13:09:05 MSK 2026",
        "THU JAN 15 13:09:05 AEDT 2026",
        "15.1.2026 13:9:5",
        "15/01/2026 01:09:05 p. m.",
        "15/01/2026 1:09:05\N{NARROW NO-BREAK SPACE}PM",
    ],
)
def test_a_time_without_an_offset_is_local(text):
    moment = datetime(2026, 1, 15, 13, 9, 5)
    assert parse_moment(text, "--origin") == (0, TimeBase("epoch", moment.timestamp()))


@pytest.mark.parametrize(
    "cells",
    [
        ("Jan 5 23:59:59", "Jan 6 00:00:01"),
        ("Feb 28 23:59:59", "Mar 1 00:00:01"),
        ("Feb 28 23:59:59", "Feb 29 00:00:01"),
        ("Dec 31 23:59:59", "Jan 01 00:00:01"),
        ("01-15 23:59:59", "01-16 00:00:01"),
    ],
)
def test_dates_without_a_year_keep_their_spacing_and_their_time_of_day(cells):
    times_s, time_base = times(*cells)
    assert times_s.tolist() == [0, 2]
    assert time_base == TimeBase("day", 86_399)


@pytest.mark.parametrize("text", ["01:59:125 p. m.", "10:75:00", "10:05:75"])
def test_what_only_resembles_a_time_is_none(text):
    with pytest.raises(WattsweepError, match="Give seconds, or a time"):
        parse_moment(text, "--origin")
    times_s, _ = times("01:59:11 p. m.", text, "01:59:13 p. m.")
    np.testing.assert_array_equal(times_s, [0, np.nan, 2])


@pytest.mark.parametrize(("name", "unit"), [("start_s", None), ("start", "s")])
def test_a_cells_own_unit_counts_before_that_of_its_column(name, unit):
    table = Table.of(Path("runs"), [name], range(3), [["500 ms"], ["1.5 s"], ["2"]])
    assert read_times(table, 0, unit)[0].tolist() == [0.5, 1.5, 2]
