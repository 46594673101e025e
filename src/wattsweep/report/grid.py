"""The report's kind of table, and printing it in the terminal."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wattsweep.analysis import flags
from wattsweep.errors import printable
from wattsweep.terminal import styled_stdout

if TYPE_CHECKING:
    import pandas as pd

    from wattsweep.report.downloads import Download

_VERDICT_STYLES = {"lower": "green", "higher": "red"}
_UNBOUNDED_WIDTH = 10_000  # characters, so that no table is wrapped in a file or a pipe


@dataclass(frozen=True)
class Grid:
    """A table that the page, the terminal and LaTeX can all show. Cells are text, never markup."""

    title: str
    header: list[str]
    rows: list[list[str]]
    left: set[str] = field(default_factory=set)  # the columns of text, which are aligned left
    notes: Sequence[str] = ()  # lines below the table
    spare: Sequence[str] = ()  # the columns that a narrow terminal drops, in this order
    numbers: "pd.DataFrame | None" = field(default=None, compare=False)  # unrounded, for its CSV
    row_anchor: str = ""  # on the page, row 0 can be linked to as this with `-0`, and so on

    @property
    def filled(self) -> list[int]:
        """The indices of the columns that are not empty. Only these are shown."""
        return [index for index in range(len(self.header)) if any(row[index] for row in self.rows)]

    def downloads(self) -> "list[Download]":
        """Return the files that a page offers beside it."""
        from wattsweep.report.downloads import table_downloads  # which needs pandas

        return table_downloads(self)


def print_grid(grid: Grid, most_rows: int | None = None) -> None:
    """Print a table with its title and notes, or nothing if it has no rows."""
    if grid.rows:
        print(f"\n{grid.title}")
        print_table(grid.header, grid.rows, grid.left, grid.spare, most_rows)
        for note in grid.notes:
            print(note)


def print_table(
    header: list[str],
    rows: list[list[str]],
    left: set[str],
    spare: Sequence[str],
    most_rows: int | None = None,
) -> None:
    """Print a table without its empty columns, and count the rows beyond `most_rows`.

    The `spare` columns are dropped one by one while the table is wider than the terminal.
    """
    rows, beyond = rows[:most_rows], rows[most_rows:] if most_rows else []
    console = Console(file=styled_stdout(), width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH)
    shown = Grid(title="", header=header, rows=rows, left=left).filled
    for name in (name for name in spare if header.index(name) in shown):
        if sum(max(len(row[i]) for row in [header, *rows]) + 2 for i in shown) > console.width:
            shown.remove(header.index(name))
    cells = [[printable(row[index]) for index in shown] for row in [header, *rows]]
    are_left = [header[index] in left for index in shown]
    if console.is_terminal:
        console.print(_folding_table(cells, are_left))
    else:  # rich takes longer to lay a table out than the tests take that fill it
        print(_plain_table(cells, are_left, "-" if console.options.ascii_only else "─"))
    if beyond:
        print(f"The report has {len(beyond)} more.")


def as_text(grid: Grid) -> str:
    """Return a table's header and rows as aligned text, without its empty columns."""
    shown = grid.filled
    cells = [[printable(row[index]) for index in shown] for row in [grid.header, *grid.rows]]
    return _plain_table(cells, [grid.header[index] in grid.left for index in shown], "-")


def _folding_table(cells: list[list[str]], are_left: list[bool]) -> Table:
    """Return a header and its rows as a table that has colours and folds to the screen's width."""
    header, *rows = cells
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, is_left in zip(header, are_left, strict=True):
        table.add_column(Text(name), justify="left" if is_left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(c, style=_style(n, c)) for n, c in zip(header, row, strict=True)))
    return table


def _plain_table(cells: list[list[str]], are_left: list[bool], rule: str) -> str:
    """Return a header and its rows as aligned text, for a file or a pipe."""
    columns = []
    for column, is_left in zip(zip(*cells, strict=True), are_left, strict=True):
        width = max(map(cell_len, column))
        gaps = ((cell, " " * (width - cell_len(cell))) for cell in column)
        columns.append([cell + gap if is_left else gap + cell for cell, gap in gaps])
    header, *rows = ["  ".join(row) for row in zip(*columns, strict=True)] or [""]
    return "\n".join([header, rule * cell_len(header), *rows])


def _style(column: str, cell: str) -> str:
    return _VERDICT_STYLES.get(cell, "") if column == "verdict" else ""


def explain_flags(cells: Iterable[str]) -> None:
    """Print a line that explains each flag in these CSV cells."""
    for flag, text in flags.explained(cells).items():
        print(f"{flag}: {text}")
