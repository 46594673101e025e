"""Fits a table's columns into the text's width.

Cells are first broken into lines. If that is not enough, spare columns of numbers are left out, and
other columns move to a line below each row. Text is never left out, because it may hold a flag or
a verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from wattsweep.report.grid import Grid
from wattsweep.report.latex.characters import typeset, width_pt
from wattsweep.report.latex.lines import broken, narrowest_pt

ROOM_PT = 342.0
"""The 345 pt of `article`'s text, less an allowance for kerning."""

_LEAST_GAP_PT, _MOST_GAP_PT = 8.0, 12.0  # between two columns
_MOST_DEMAND_PT = 130.0  # the width that one column can insist on
_LONG_PT, _PROSE_PT = 100.0, 220.0  # the widths from which text is long, and is prose
_USUAL_LINES = 2.5  # how many lines a column's longest text should fill


@dataclass(frozen=True, eq=False)
class TypesetColumn:
    """A column's header and cells, as they are typeset."""

    name: str  # its header in the grid
    header: str
    cells: list[str]
    is_number: bool

    @cached_property
    def widest_cell_pt(self) -> float:
        return max(map(width_pt, self.cells))

    @cached_property
    def demand_pt(self) -> float:
        """The least width at which it still reads well."""
        widths_pt = [narrowest_pt(cell, is_number=self.is_number) for cell in set(self.cells)]
        widths_pt.append(narrowest_pt(self.header, is_number=False))
        return min(max(*widths_pt, self.widest_cell_pt / _USUAL_LINES), _MOST_DEMAND_PT)

    @cached_property
    def says_estimated(self) -> bool:
        return any("estimate" in text.lower() for text in (self.header, *self.cells))

    def lines(self, room_pt: float) -> list[list[str]]:
        """Return the lines of its header, and then those of each cell."""
        cells = (broken(cell, room_pt, is_number=self.is_number) for cell in self.cells)
        return [broken(self.header, room_pt), *cells]

    def used_pt(self, room_pt: float) -> float:
        """Return the width of its longest line in this room."""
        return max(width_pt(line) for cell in self.lines(room_pt) for line in cell)


@dataclass(frozen=True)
class TableLayout:
    """Where each of a table's columns goes."""

    widths_pt: dict[TypesetColumn, float]  # of those that stay columns
    below: list[TypesetColumn]  # those that are set on a line below each row
    left_out: list[TypesetColumn]

    @property
    def gap_pt(self) -> float:
        """The space between two columns."""
        free_pt = ROOM_PT - sum(self.widths_pt.values())
        return min(free_pt / max(len(self.widths_pt) - 1, 1), _MOST_GAP_PT)


def layout(grid: Grid) -> TableLayout:
    """Return the layout of a grid that has a filled column."""
    columns = [_column(grid, index) for index in grid.filled]
    removed: list[TypesetColumn] = []
    for column in _in_order_of_removal(columns, grid.spare):
        if _free_pt(columns, removed) < 0:
            removed.append(column)
    spare = [column for column in removed if column.is_number and column.name in grid.spare]
    for column in removed[::-1]:  # a later removal may have made room for an earlier one
        others = [other for other in removed if other is not column]
        is_last_number = all(other in spare or not other.is_number for other in others)
        is_next = column not in spare or (column is spare[-1] and is_last_number)
        if is_next and _free_pt(columns, others) >= 0:
            removed, spare = others, [other for other in spare if other is not column]
    if not any(column.says_estimated for column in columns if column not in spare):
        spare = [column for column in spare if not column.says_estimated]
    return TableLayout(
        widths_pt=_widths_pt([column for column in columns if column not in removed]),
        below=[column for column in columns if column in removed and column not in spare],
        left_out=[column for column in columns if column in spare],
    )


def _column(grid: Grid, index: int) -> TypesetColumn:
    name = grid.header[index]
    is_number = name not in grid.left and name.lower() not in ("verdict", "flags")
    cells = [typeset(row[index], is_number=is_number) for row in grid.rows]
    return TypesetColumn(name=name, header=typeset(name), cells=cells, is_number=is_number)


def _in_order_of_removal(columns: list[TypesetColumn], spare: Sequence[str]) -> list[TypesetColumn]:
    """Return the columns that may give way: prose, the spare ones, long text, and then the rest.

    Within each group but the spare one, the rightmost is first. The verdict stays, and so do the
    columns that name a row: the first, and the first of text. The first column of numbers, which
    the verdict is usually on, goes last.
    """
    names = [columns[0], *[column for column in columns if not column.is_number][:1]]
    movable = [c for c in columns[::-1] if c not in names and c.name.lower() != "verdict"]
    texts = [column for column in movable if not column.is_number]
    order = [column for column in texts if column.widest_cell_pt > _PROSE_PT]
    order += [column for name in spare for column in movable if column.name == name]
    order += [column for column in texts if column.widest_cell_pt > _LONG_PT]
    main = [column for column in movable if column.is_number and column.name not in spare][-1:]
    return list(dict.fromkeys([*order, *(c for c in movable if c not in main), *main]))


def _free_pt(columns: Sequence[TypesetColumn], removed: Sequence[TypesetColumn] = ()) -> float:
    """Return the width that is left when the columns that are not removed have what they demand."""
    demands_pt = [column.demand_pt for column in columns if column not in removed]
    return ROOM_PT - sum(demands_pt) - _LEAST_GAP_PT * (len(demands_pt) - 1)


def _widths_pt(columns: list[TypesetColumn]) -> dict[TypesetColumn, float]:
    """Return each column's width.

    What is free unbreaks the cells and then the headers, first in the columns that lack the least.
    """
    room_pt = ROOM_PT - _LEAST_GAP_PT * (len(columns) - 1)
    squeeze = min(room_pt / sum(column.demand_pt for column in columns), 1)
    widths_pt = {column: column.demand_pt * squeeze for column in columns}
    for wanted_pt in (_cells_pt, _whole_pt):
        for column in sorted(columns, key=lambda column: wanted_pt(column) - widths_pt[column]):
            free_pt = max(room_pt - sum(widths_pt.values()), 0)
            offer_pt = min(wanted_pt(column), widths_pt[column] + free_pt)
            if offer_pt == wanted_pt(column) or not column.is_number:
                widths_pt[column] = max(column.used_pt(offer_pt), widths_pt[column])
    return widths_pt


def _cells_pt(column: TypesetColumn) -> float:
    return max(column.widest_cell_pt, column.demand_pt)


def _whole_pt(column: TypesetColumn) -> float:
    return max(column.widest_cell_pt, width_pt(column.header))
