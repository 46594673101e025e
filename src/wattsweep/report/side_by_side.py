"""Several campaigns in one page. Nothing is averaged or tested across them."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

import pandas as pd

from wattsweep import __version__
from wattsweep.analysis import flags
from wattsweep.analysis.energy.run_rows import ENERGY, POWER, TIME
from wattsweep.axes import AXES, axes_among, label, problem_axes
from wattsweep.report import formatting
from wattsweep.report.downloads import Download
from wattsweep.report.figures.across_campaigns import leaders_files
from wattsweep.report.grid import Grid, explain_flags, print_grid
from wattsweep.report.page_assets import template
from wattsweep.report.results import ExperimentResults


@dataclass(frozen=True)
class Column:
    """One campaign, as a column of the page's tables."""

    name: str
    first: ExperimentResults  # its first experiment, for the device and the confidence level
    summary: pd.DataFrame
    definitions: Mapping[tuple[str, str], str]  # the samples' hash, by kernel and input
    notice: str | None  # that it is unfinished

    @property
    def title(self) -> str:
        return f"{self.name}: {self.first.device}" + (", estimated" if self.first.estimated else "")

    @property
    def link(self) -> str:
        return f"./{quote(self.name)}/report.html"


@dataclass(frozen=True)
class Cell:
    """One campaign's result in one row. It is empty if the campaign did not measure that row."""

    energy: str = ""
    configuration: str = ""
    time_and_power: str = ""
    flags: str = ""


CellRows = list[tuple[str, list[Cell]]]  # each row's name, and its cell for each campaign


class KernelSection:
    """The page's section on one kernel, across all campaigns that have it."""

    def __init__(self, kernel: str, columns: Sequence[Column]) -> None:
        self.kernel, self._columns = kernel, columns
        parts = (
            c.summary[c.summary["kernel"] == kernel].assign(place=i) for i, c in enumerate(columns)
        )
        self._rows = pd.concat(parts, ignore_index=True).drop_duplicates(["place", *AXES])
        axes = axes_among(self._rows.columns)[:-1]
        self._rows[axes] = self._rows[axes].fillna("")
        self._varying = [axis for axis in axes if self._rows[axis].nunique() > 1]
        self._given = problem_axes(axes)
        self._problem = [axis for axis in self._given if axis in self._varying]
        self.sizes = sorted(self._rows["size"].unique(), reverse=True)

    @property
    def is_defined_alike(self) -> bool:
        """Whether all campaigns' samples of this kernel have the same hash for each input."""
        known = [pair for c in self._columns for pair in c.definitions.items()]
        definitions = {(key, definition) for key, definition in known if key[0] == self.kernel}
        return len(definitions) == len(dict(definitions))

    def leaders(self, size: int) -> CellRows:
        """Return each campaign's least energy at this size, with a row per precision and input."""
        rows = self._leading[self._leading["size"] == size]
        named = [axis for axis in self._varying if axis not in self._problem]
        return self._table(rows, [*self._problem, "size"], named)

    def all_leaders(self) -> CellRows:
        """Return the rows of `leaders` for every size, the largest first."""
        return [row for size in self.sizes for row in self.leaders(size)]

    def main_leaders(self) -> CellRows:
        """Return the rows of `leaders` with each campaign at one size.

        That is the largest size that most campaigns have. A campaign that lacks it is shown at a
        size that it does have.
        """
        rows, shown = [], set[int]()
        for table in sorted(map(self.leaders, self.sizes), key=_most_filled, reverse=True):
            for name, cells in table:
                new = [Cell() if place in shown else cell for place, cell in enumerate(cells)]
                if any(cell.energy for cell in new):
                    rows.append((name, new))
            shown |= {i for _, cells in table for i, cell in enumerate(cells) if cell.energy}
        return rows

    def configurations(self, size: int) -> CellRows:
        """Return a row for every configuration that any campaign measured at this size."""
        return self._table(self._rows[self._rows["size"] == size], self._varying or ["kernel"], [])

    def figure(self) -> str:
        """Return the figure of the least energy over size, as a PNG in base 64."""
        return base64.b64encode(self.figure_files()[0].content).decode()

    def figure_files(self) -> list[Download]:
        """Return that figure as PNG and as PDF."""
        titles = [column.title for column in self._columns]
        estimated = any(self._columns[place].first.estimated for place in self._rows["place"])
        return leaders_files(
            self._leading, titles, self._problem, self.sizes, estimated=estimated, title=self.kernel
        )

    @cached_property
    def _leading(self) -> pd.DataFrame:
        """The row of least energy for each campaign, problem and size."""
        ranked = self._rows.dropna(subset=ENERGY).sort_values(ENERGY, kind="stable")
        return ranked.drop_duplicates(["place", *self._given, "size"]).sort_index()

    def _table(self, rows: pd.DataFrame, row_axes: list[str], cell_axes: list[str]) -> CellRows:
        by_name: dict[str, list[Cell]] = {}
        for row in rows.to_dict("records"):
            cells = by_name.setdefault(label(row, row_axes), [Cell()] * len(self._columns))
            cells[row["place"]] = _cell(row, cell_axes)
        return list(by_name.items())


def _cell(row: Mapping[Any, Any], axes: list[str]) -> Cell:
    energy, time, power = (
        formatting.mean_amount(row, m, formatting.QUANTITIES[m].unit) for m in (ENERGY, TIME, POWER)
    )
    return Cell(
        energy=energy,
        configuration=label(row, axes),
        time_and_power=f"{time}, {power}",
        flags=formatting.flag_list([row["flags"]]),
    )


def render_page(columns: Sequence[Column]) -> str:
    """Return the HTML of the page that shows these campaigns side by side."""
    return template("side_by_side.html.j2").render(
        columns=columns,
        as_grid=partial(_as_grid, columns),
        sections=kernel_sections(columns),
        explanations=flags.explained(
            cell for column in columns for cell in column.summary["flags"]
        ),
        version=__version__,
    )


def _as_grid(columns: Sequence[Column], title: str, heading: str, table: CellRows) -> Grid:
    """Return one of the page's tables with a row for each cell, to be downloaded."""
    header = [heading.lower(), "campaign", "energy", "chosen", "time, power", "flags"]
    rows = _filled_cells(columns, table)
    return Grid(title=title, header=header, rows=rows, left=set(header) - {"energy", "time, power"})


def _filled_cells(columns: Sequence[Column], table: CellRows) -> list[list[str]]:
    """Return a row for each cell that has a result, after its row's name and its campaign."""
    return [
        [name, column.title, *astuple(cell)]
        for name, cells in table
        for column, cell in zip(columns, cells, strict=True)
        if cell.energy
    ]


def print_leaders(columns: Sequence[Column]) -> None:
    """Print each campaign's least energy for each kernel, at one size."""
    header = ["problem", "campaign", "energy", "configuration", "time, power", "flags"]
    rows = [
        [f"{section.kernel} {name}", *result]
        for section in kernel_sections(columns)
        for name, *result in _filled_cells(columns, section.main_leaders())
    ]
    notes = [f"{column.name}: {column.notice}" for column in columns if column.notice]
    left = {"problem", "campaign", "configuration", "flags"}
    title = "Least energy per launch in each campaign"
    print_grid(Grid(title=title, header=header, rows=rows, left=left, notes=notes))
    explain_flags(row[-1].replace(", ", ";") for row in rows)


def _most_filled(table: CellRows) -> int:
    """Return the greatest number of campaigns that have a result in any one row."""
    return max((sum(bool(cell.energy) for cell in cells) for _, cells in table), default=0)


def kernel_sections(columns: Sequence[Column]) -> list[KernelSection]:
    """Return a section for each kernel that any of the campaigns has measured."""
    kernels = dict.fromkeys(kernel for column in columns for kernel in column.summary["kernel"])
    return [KernelSection(kernel, columns) for kernel in kernels]
