"""A table of text cells, read with any common delimiter or decimal mark."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsweep import units
from wattsweep.errors import WattsweepError, unknown
from wattsweep.files import read_text
from wattsweep.readers.tables import delimited, numbers
from wattsweep.readers.tables.delimited import (
    DELIMITERS,
    HEADERLESS_DELIMITERS,
    Cells,
    DelimiterSearch,
    Lines,
    NumberedRow,
)
from wattsweep.samples.channels import SOURCE_NAMES

_BASE_UNITS = (units.ENERGY.base, units.TIME.base, units.POWER.base)
# A cell in a row of units: empty, a dash, anything in brackets, or a base unit with any prefix.
_UNIT_CELL = re.compile(rf"|-|[(\[]\D*[)\]]|[kmu\N{{MICRO SIGN}}n]?({'|'.join(_BASE_UNITS)})")
_QUANTITY = re.compile("power|pwr|watt|energy|time|duration|elapsed")  # unlike a kernel's k_w
_CELLS_SEARCHED = 2000  # in each column, for a decimal mark


@dataclass(frozen=True)
class Table:
    """Columns of text. Methods take a column by its name or, where names repeat, by its index."""

    path: Path
    names: list[str]  # the column names as written, with the unit from a row below
    header: list[str]  # the names normalised, without a unit from a row below
    lines: Lines
    columns: list[Cells]
    delimiter: str = ","
    decimal_mark: str | None = "."  # None has it found for each column

    @classmethod
    def of(
        cls, path: Path, names: Sequence[str], lines: Iterable[int], rows: Iterable[Sequence[str]]
    ) -> "Table":
        """Return a table of rows that are already split into cells, with a line number for each."""
        columns = [np.array(column, object) for column in zip(*rows, strict=True)]
        return cls(
            path=path,
            names=list(names),
            header=list(map(normalised, names)),
            lines=np.array([*lines]),
            columns=columns,
        )

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*map(self.texts, range(len(self.header))), strict=True))

    def has(self, name: str) -> bool:
        return normalised(name) in self.header

    def column(self, name: str) -> str:
        """Return a name as `header` has it: `energy_j` for `Energy (J)`. It must be there once."""
        column = normalised(name)
        if column not in self.header:
            raise WattsweepError(
                f"{self.path}: {unknown('column', name, filter(None, self.header))}"
            )
        if self.header.count(column) > 1:
            raise WattsweepError(f"{self.path}: two columns are called {name!r}. Rename one.")
        return column

    def index(self, column: str | int) -> int:
        return column if isinstance(column, int) else self.header.index(self.column(column))

    def where(self, kept: Sequence[bool] | NDArray[np.bool_]) -> "Table":
        """Return the table with only the rows for which `kept` is true."""
        mask = np.asarray(kept, bool)
        if mask.all():
            return self
        return replace(self, lines=self.lines[mask], columns=[c[mask] for c in self.columns])

    def with_cells(self, column: str | int, cells: Sequence[str] | Cells) -> "Table":
        """Return the table with other cells in one column."""
        columns = list(self.columns)
        columns[self.index(column)] = np.asarray(cells, object)
        return replace(self, columns=columns)

    def coded(self, column: str | int) -> tuple[NDArray[np.intp], list[str]]:
        """Return each row's index among the column's distinct `texts`, and those texts."""
        codes, cells = pd.factorize(self.columns[self.index(column)])
        merged, texts = pd.factorize(np.array([" ".join(cell.split()) for cell in cells], object))
        return merged[codes], texts.tolist()

    def texts(self, column: str | int) -> list[str]:
        """Return the column's cells, stripped and with single spaces between their words."""
        codes, texts = self.coded(column)
        return [texts[code] for code in codes.tolist()]

    def examples(self, column: str | int, count: int = 200) -> list[str]:
        """Return the column's first cells that are not missing."""
        cells = (cell.strip() for cell in self.columns[self.index(column)][: 10 * count])
        return [cell for cell in cells if not numbers.is_missing(cell)][:count]

    def counts(self, name: str) -> NDArray[np.float64]:
        """Return `numbers` for a column of counts, in which 1,837 and 1.837 both mean 1837."""
        cells = self.texts(name)
        if not all(re.fullmatch(r"\d+[.,]000", cell) for cell in cells):
            grouped = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
            cells = [re.sub(r"[.,]", "", c) if grouped.fullmatch(c) else c for c in cells]
        return self.with_cells(name, cells).numbers(name)

    def numbers(
        self, column: str | int, unit: str = "", *, strict: bool = True
    ) -> NDArray[np.float64]:
        """Return the column's values, whose cells may end in `unit`.

        NaN stands for a cell that is empty or says N/A. A cell that is not a number is an error
        if `strict`, and else NaN too.
        """
        index = self.index(column)
        name = column if isinstance(column, str) else self.names[index]
        suffix = self.header[index].rpartition("_")[2]
        if not unit and suffix in map(str.casefold, _BASE_UNITS):
            unit = suffix
        codes, cells = pd.factorize(self.columns[index])
        mark = self.decimal_mark or self._decimal_mark(name, index, cells, unit)
        values = numbers.parse_all(cells.tolist(), mark, unit)
        if strict and None in values:
            row = int(np.argmax(codes == values.index(None)))
            raise WattsweepError(
                f"{self.path}, line {self.lines[row]}: {name} is {cells[codes[row]].strip()!r}, "
                f"which is no number with {mark!r} as its decimal mark. Correct it, or empty the "
                "cell to leave it out."
            )
        return np.asarray(np.array(values, np.float64)[codes])  # None becomes NaN

    def _decimal_mark(self, name: str, index: int, cells: Cells, unit: str) -> str:
        """Return the mark that this column shows, or else the others. Raises if it is ambiguous."""
        if self.delimiter != ";" and "," not in "".join(cells):
            return "."
        if shown := next(numbers.marks_shown(cells, unit), None):
            return shown
        # What is left is 1.234 or 1,234, which could be either, or has no mark at all.
        cells = np.array([cell for cell in cells if numbers.parse(cell, ".", unit) is not None])
        ambiguous = [cell for cell in cells if re.search(r"\d[.,]\d", cell)]
        marks = {mark for mark in ".," for cell in ambiguous if mark in cell}
        if not marks or (marks == {"."} and self.delimiter != ";"):
            return "."
        others = (cell for column in self.columns for cell in column[:_CELLS_SEARCHED])
        if len(elsewhere := set(numbers.marks_shown(others, "w"))) == 1:
            return elsewhere.pop()
        has_integers = sum(bool(re.search(r"\d", cell)) for cell in cells) > len(ambiguous)
        if marks == {","} and self.delimiter == ";" and not has_integers:
            return ","
        line = self.lines[np.argmax(self.columns[index] == ambiguous[0])]
        raise WattsweepError(
            f"{self.path}, line {line}: {name} is {ambiguous[0].strip()!r}, where the mark may be "
            "decimal or group thousands. Say which mark is decimal with --decimal . or --decimal ,"
        )


def read_table(
    path: Path,
    required: Sequence[str],
    decimal_mark: str | None,
    remedy: str,
    is_header: Callable[[list[str]], bool] = lambda _: False,
    unheaded: Sequence[Sequence[str]] = (),
    text: str | None = None,
) -> Table:
    """Read the table under the first row that names all `required` columns, or passes `is_header`.

    `is_header` gets normalised names. A file without a header may have one of the lists of columns
    in `unheaded`, each a label and then numbers. `remedy` ends the error for a missing column.
    `text` is the file's, if it has been read already.
    """
    text = delimited.without_colours(read_text(path) if text is None else text)
    wanted = {normalised(name) for name in required}

    def header_in(rows: Sequence[NumberedRow]) -> NumberedRow | None:
        for line, cells in rows:
            header = [normalised(cell) for cell in cells]
            if wanted <= set(header) or is_header(header):
                return line, cells
        return None

    def layout_in(rows: Sequence[NumberedRow]) -> NumberedRow | None:
        starts = ((_first_line_of_layout(rows, len(names)), names) for names in unheaded)
        return next(((line, list(names)) for line, names in starts if line), None)

    search = DelimiterSearch(text)
    if hit := search.find(header_in) or search.find(layout_in, HEADERLESS_DELIMITERS):
        delimiter, (line, names) = hit
        return _checked(table_from(path, text, delimiter, line, names, decimal_mark))

    # The likeliest header has the most of the wanted names, and then the most cells.
    headers = [cells for d in DELIMITERS.strip(" ") for _, cells in search.rows(d)[:20]]
    if not headers:
        raise WattsweepError(f"{path}: the file is empty. It needs a header and rows of data.")
    best = max(headers, key=lambda row: (len(wanted & set(map(normalised, row))), len(row)))
    absent = next(name for name in required if normalised(name) not in map(normalised, best))
    raise WattsweepError(
        f"{path}, header: {unknown('column', absent, filter(None, best))} {remedy}"
    )


def _first_line_of_layout(rows: Sequence[NumberedRow], width: int) -> int | None:
    """Return the line of the first row of `width` cells or more, if it is a label and numbers.

    Narrower rows above it are the file's title. None means that the row is something else, such
    as a header with other names.
    """
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        if len(filled) >= width:
            fits = len(filled) == width and not numbers.is_number(filled[0])
            return line if fits and all(map(numbers.begins_as_number, filled[1:])) else None
    return None


def table_from(
    path: Path,
    text: str,
    delimiter: str,
    first_line: int,
    names: Sequence[str],
    decimal_mark: str | None,
) -> Table:
    """Return the rows from a line on, without headers, a row of units, rules and comments.

    Cells beyond the last of `names` get columns whose name is empty.
    """
    lines, columns = delimited.split(text, delimiter, first_line, len(names), path)
    names = [*names, *[""] * (len(columns) - len(names))]
    header = list(map(normalised, names))
    kept = np.ones(len(lines), bool)
    is_number = np.char.isdigit(columns[0].astype("U1")) & (not header[0][:1].isdigit())
    codes, firsts = pd.factorize(columns[0][~is_number])
    is_odd = np.array([_may_be_no_data(cell, header[0]) for cell in firsts], bool)
    for row in np.flatnonzero(~is_number)[is_odd[codes]]:
        cells = [column[row].strip() for column in columns]
        kept[row] = not _is_no_data(cells, header)
    if kept.any():
        row = np.argmax(kept)
        cells = [column[row].strip() for column in columns]
        if all(_UNIT_CELL.fullmatch(cell) for cell in cells):
            kept[row] = False
            names = [f"{name} {unit}".strip(" -") for name, unit in zip(names, cells, strict=True)]
    table = Table(
        path=path,
        names=names,
        header=header,
        lines=lines,
        columns=columns,
        delimiter=delimiter,
        decimal_mark=decimal_mark,
    )
    return table.where(kept)


def _may_be_no_data(first_cell: str, first_name: str) -> bool:
    """Return whether `_is_no_data` could hold for a row, going by its first cell alone."""
    return first_cell.strip()[:1] in "#`-:" or normalised(first_cell) == first_name


def _is_no_data(cells: list[str], header: list[str]) -> bool:
    """Return whether a row is empty, a comment, a Markdown fence or rule, or the header."""
    first = cells[0]
    is_comment = first.startswith(("# ", "```")) or (first[:1] == "#" and not any(cells[1:]))
    is_rule = all(re.fullmatch(r"(:?-{3,}:?)?", cell) for cell in cells)
    return is_comment or is_rule or list(map(normalised, cells)) == header


def _checked(table: Table) -> Table:
    """Return the table, unless it has no rows or a row with too many cells."""
    if (crowded := crowded_rows(table)).any():
        raise WattsweepError(
            f"{table.path}, line {table.lines[np.argmax(crowded)]}: there are more cells than the "
            "header has names. Quote cells that hold the delimiter, such as numbers with a decimal "
            "comma."
        )
    if not len(table):
        raise WattsweepError(f"{table.path}: there is a header but no data. Add its rows.")
    return table


def warn_of_rows(path: Path, lines: Lines, count: int, fault: str) -> None:
    """Warn that the rows on `lines`, if any, are left out. `fault` goes on from "N of M rows"."""
    if len(lines):
        warnings.warn(
            f"{path}: {len(lines)} of {count} rows {fault} and are left out, the first on line "
            f"{lines.min()}.",
            stacklevel=2,
        )


def crowded_rows(table: Table) -> NDArray[np.bool_]:
    """Return which rows have a cell beyond the header's last name."""
    width = max(index for index, name in enumerate(table.header) if name) + 1
    crowded = np.zeros(len(table), bool)
    for index in range(width, len(table.header)):
        codes, texts = table.coded(index)
        crowded |= np.array(list(map(bool, texts)), bool)[codes]
    return crowded


def normalised(name: str) -> str:
    """Return a name casefolded, with `_` between its words: `energy_j` for `Energy (J)`."""
    words = re.sub(r"\W+", "_", name.casefold()).strip("_")
    return units.with_unit_as_word(words) if _QUANTITY.search(words) else words


def is_wattsweep_table(table: Table) -> bool:
    """Return whether wattsweep wrote the table, so that `flags` and `role` have its meanings."""
    cells = set(table.texts("source")) if table.has("source") else set()
    return any(name in SOURCE_NAMES.values() for cell in cells for name in cell.split(";"))


def without_controls(table: Table) -> Table:
    """Return a wattsweep table without its control runs, which would pass for the baseline's."""
    if not table.has("role"):
        return table
    return table.where([role != "control" for role in table.texts("role")])
