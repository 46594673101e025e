"""Users' tables, as they really get saved: any common encoding, delimiter or decimal mark."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from wattsweep.errors import WattsweepError, unknown
from wattsweep.files import read_text
from wattsweep.samples import numbers

_DELIMITERS = ",;\t| "
_END = "\uffff"  # no character; it stands alone on a last line unless a quote is open
_UNITS = {"j", "s", "w"}
_UNIT_CELL = re.compile(r"|-|[(\[]\D*[)\]]|[kmu\N{MICRO SIGN}n]?[JsW]")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")

_Rows = list[tuple[int, list[str]]]  # line number and cells


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # normalised
    lines: list[int]
    rows: list[list[str]]
    delimiter: str
    decimal_mark: str | None

    def has(self, name: str) -> bool:
        return normalised(name) in self.header

    def column(self, name: str) -> str:
        """The header's name for `name`: `energy_j` for `Energy (J)`."""
        column = normalised(name)
        if column not in self.header:
            raise WattsweepError(
                f"{self.path}: {unknown('column', name, filter(None, self.header))}"
            )
        if self.header.count(column) > 1:
            raise WattsweepError(f"{self.path}: two columns are called {name!r}. Rename one.")
        return column

    def where(self, kept: Sequence[bool]) -> "Table":
        lines, rows = list(compress(self.lines, kept)), list(compress(self.rows, kept))
        return replace(self, lines=lines, rows=rows)

    def counts(self, name: str) -> list[float]:
        """As `numbers`, but of whole things, so that 1,837 and 1.837 can only be thousands."""
        index = self.header.index(self.column(name))
        rows = [list(row) for row in self.rows]
        may_be_decimals = all(re.fullmatch(r"\d+[.,]000", row[index]) for row in rows)
        for row in rows:
            if not may_be_decimals and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", row[index]):
                row[index] = re.sub(r"[.,]", "", row[index])
        return replace(self, rows=rows).numbers(name)

    def texts(self, name: str) -> list[str]:
        index = self.header.index(self.column(name))
        return [row[index] for row in self.rows]

    def numbers(self, name: str) -> list[float]:
        """NaN where a cell is empty or says N/A."""
        cells = self.texts(name)
        unit = suffix if (suffix := self.column(name).rpartition("_")[2]) in _UNITS else ""
        mark = self.decimal_mark or self._decimal_mark(name, cells, unit)
        values = []
        for line, cell in zip(self.lines, cells, strict=True):
            value = numbers.parse(cell, mark, unit)
            if value is None:
                raise WattsweepError(
                    f"{self.path}, line {line}: {name} is {cell!r}, which is no number with "
                    f"{mark!r} as its decimal mark. Correct it, or empty the cell to leave it out."
                )
            values.append(value)
        return values

    def _decimal_mark(self, name: str, cells: list[str], unit: str) -> str:
        if shown := numbers.marks_shown(cells, unit):
            return next(iter(shown))
        # What is left is 1.234 or 1,234, which could be either, or has no mark at all.
        doubtful = [cell for cell in cells if re.search(r"\d[.,]\d", cell)]
        marks = {mark for mark in ".," for cell in doubtful if mark in cell}
        if not marks or (marks == {"."} and self.delimiter != ";"):
            return "."
        if len(elsewhere := numbers.marks_shown(cell for row in self.rows for cell in row)) == 1:
            return next(iter(elsewhere))
        whole = [cell for cell in cells if cell not in doubtful and re.search(r"\d", cell)]
        if marks == {","} and self.delimiter == ";" and not whole:
            return ","
        raise WattsweepError(
            f"{self.path}, line {self.lines[cells.index(doubtful[0])]}: {name} is "
            f"{doubtful[0]!r}, where the mark may be decimal or group thousands. Say which mark "
            "is decimal with --decimal . or --decimal ,"
        )


def read_table(
    path: Path,
    required: Sequence[str],
    decimal_mark: str | None,
    remedy: str,
    serves_too: Callable[[list[str]], bool] = lambda _: False,
) -> Table:
    """The header is the first row that names all `required` columns, or that `serves_too`."""
    text = _COLOUR_CODE.sub("", read_text(path))
    wanted = {normalised(name) for name in required}
    splits = {delimiter: _split(text, delimiter, path) for delimiter in _DELIMITERS}
    for delimiter, rows in splits.items():
        for at, (_, cells) in enumerate(rows):
            header = [normalised(cell) for cell in cells]
            if wanted <= set(header) or serves_too(header):
                _check_quotes(rows[at:], delimiter, path)
                lines, body = _body(rows[at + 1 :], header, path)
                return Table(path, header, lines, body, delimiter, decimal_mark)

    # The likeliest header has the most of the wanted names, and then the most cells.
    headers = [cells for d in _DELIMITERS.strip(" ") for _, cells in splits[d][:20]]
    if not headers:
        raise WattsweepError(f"{path}: the file is empty. It needs a header and rows of data.")
    best = max(headers, key=lambda row: (len(wanted & set(map(normalised, row))), len(row)))
    absent = next(name for name in required if normalised(name) not in map(normalised, best))
    raise WattsweepError(
        f"{path}, header: {unknown('column', absent, filter(None, best))} {remedy}"
    )


def _split(text: str, delimiter: str, path: Path) -> _Rows:
    reader = csv.reader(io.StringIO(f"{text}\n{_END}"), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if cells != [_END] and any(cell.strip() for cell in cells):
                rows.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise WattsweepError(f"{path}, line {line}: {error}. Look for an open quote.") from None
    return rows


def _check_quotes(rows: _Rows, delimiter: str, path: Path) -> None:
    """A stray quote makes one cell of all the rows up to the next."""
    for line, cells in rows:
        if cells[-1].endswith(_END):
            raise WattsweepError(
                f"{path}, line {line}: a quote is never closed. Close or delete it."
            )
        if any(delimiter in cell.partition("\n")[2] for cell in cells):
            warnings.warn(
                f"{path}, line {line}: a quoted cell takes in the lines below. If those are rows, "
                "delete the quotes.",
                stacklevel=2,
            )


def _body(rows: _Rows, header: list[str], path: Path) -> tuple[list[int], list[list[str]]]:
    lines, body = [], []
    width = max(index for index, name in enumerate(header) if name) + 1
    for line, cells in rows:
        is_comment = cells[0].startswith(("# ", "```")) or (cells[0][:1] == "#" and len(cells) == 1)
        is_rule = all(re.fullmatch(r"(:?-{3,}:?)?", cell) for cell in cells)
        is_header = list(map(normalised, cells[:width])) == header[:width]
        is_units = line == rows[0][0] and all(_UNIT_CELL.fullmatch(cell) for cell in cells)
        if is_comment or is_rule or is_header or is_units:
            continue
        if any(cells[width:]):
            raise WattsweepError(
                f"{path}, line {line}: there are more cells than the header has names. Quote "
                "cells that hold the delimiter, such as numbers with a decimal comma."
            )
        lines.append(line)
        body.append([" ".join(cell.split()) for cell in cells] + [""] * (len(header) - len(cells)))
    if not body:
        raise WattsweepError(f"{path}: there is a header but no data. Add its rows.")
    return lines, body


def normalised(name: str) -> str:
    return re.sub(r"\W+", "_", name.casefold()).strip("_")
