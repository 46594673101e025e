"""Several campaigns in one page. Nothing is averaged or tested across them."""

import base64
import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from wattsweep import __version__
from wattsweep.analysis import flags
from wattsweep.analysis.runs import ENERGY, POWER, TIME
from wattsweep.analysis.summary import interval_column
from wattsweep.axes import AXES, axes_among, label, problem_axes
from wattsweep.report import formatting
from wattsweep.report.layout import STYLES
from wattsweep.report.page import template
from wattsweep.report.results import Results
from wattsweep.report.size_figures import size_axis
from wattsweep.report.text_table import Grid, explain_flags, print_grid
from wattsweep.report.theme import DPI, palette, theme


@dataclass(frozen=True)
class Column:
    """One campaign."""

    name: str
    first: Results
    summary: pd.DataFrame
    definitions: Mapping[tuple[str, str], str]  # the samples' hash, by kernel and input
    notice: str | None

    @property
    def title(self) -> str:
        return f"{self.name}: {self.first.device}" + ", estimated" * self.first.estimated

    @property
    def link(self) -> str:
        return f"./{quote(self.name)}/report.html"


@dataclass(frozen=True)
class Cell:
    energy: str = ""
    configuration: str = ""
    time_and_power: str = ""
    flags: str = ""


Table = list[tuple[str, list[Cell]]]  # each row's name, and its cell for each campaign


class Section:
    """One kernel, in all campaigns that have it."""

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
        known = [pair for c in self._columns for pair in c.definitions.items()]
        own = {(key, definition) for key, definition in known if key[0] == self.kernel}
        return len(own) == len(dict(own))

    def leaders(self, size: int) -> Table:
        """Each campaign's least energy, for each precision and input."""
        rows = self._leading[self._leading["size"] == size]
        named = [axis for axis in self._varying if axis not in self._problem]
        return self._table(rows, [*self._problem, "size"], named)

    def all_leaders(self) -> Table:
        return [row for size in self.sizes for row in self.leaders(size)]

    def configurations(self, size: int) -> Table:
        return self._table(self._rows[self._rows["size"] == size], self._varying or ["kernel"], [])

    def figure(self) -> str:
        """As a PNG in base 64."""
        with theme():
            self.draw(figure := Figure(figsize=(9, 5), layout="constrained"))
            figure.savefig(image := io.BytesIO(), dpi=DPI)
        return base64.b64encode(image.getvalue()).decode()

    def draw(self, figure: Figure) -> None:
        """Least energy over size."""
        problems = self._leading.sort_values("size").groupby(self._given)
        colours = palette(len(self._columns))
        named: dict[str, Any] = {}
        panel = figure.add_subplot(xlabel="Size n", title=self.kernel)
        for (_, rows), (marker, dashes) in zip(problems, itertools.cycle(STYLES)):
            for place, line in rows.groupby("place"):
                name = f"{self._columns[place].title} {label(line.iloc[0], self._problem)}"
                look = {"color": colours[place], "marker": marker, "linestyle": dashes}
                bars = line[interval_column(ENERGY)].clip(upper=0.9 * line[ENERGY])
                named[name] = panel.errorbar(line["size"], line[ENERGY], bars, capsize=2, **look)
        if self._leading[ENERGY].max() > 10 * self._leading[ENERGY].min():
            panel.set_yscale("log")
            panel.yaxis.set_minor_formatter(ticker.NullFormatter())
        else:
            panel.set_ylim(bottom=0)
        panel.yaxis.set_major_formatter(ticker.EngFormatter(unit="J"))
        is_estimated = any(self._columns[place].first.estimated for place in self._rows["place"])
        panel.set_ylabel(
            "Least energy per launch" + ",\nestimated where the legend says so" * is_estimated
        )
        size_axis(panel, self.sizes[::-1])
        if named:  # with a space, since a name that starts with _ would be left out
            names = [f" {name}" for name in named]
            figure.legend(named.values(), names, loc="outside lower center", frameon=False)
            figure.set_figheight(4 + 0.2 * len(names))

    @cached_property
    def _leading(self) -> pd.DataFrame:
        ranked = self._rows.dropna(subset=ENERGY).sort_values(ENERGY, kind="stable")
        return ranked.drop_duplicates(["place", *self._given, "size"]).sort_index()

    def _table(self, rows: pd.DataFrame, row_axes: list[str], cell_axes: list[str]) -> Table:
        found: dict[str, list[Cell]] = {}
        for row in rows.to_dict("records"):
            cells = found.setdefault(label(row, row_axes), [Cell()] * len(self._columns))
            cells[row["place"]] = _cell(row, cell_axes)
        return list(found.items())


def _cell(row: Mapping[Any, Any], axes: list[str]) -> Cell:
    energy, time, power = (
        formatting.amount(row[m], row[interval_column(m)], formatting.QUANTITIES[m].unit)
        for m in (ENERGY, TIME, POWER)
    )
    return Cell(energy, label(row, axes), f"{time}, {power}", formatting.flag_list([row["flags"]]))


def render_page(columns: Sequence[Column]) -> str:
    return template("side_by_side.html.j2").render(
        columns=columns,
        sections=list(_sections(columns)),
        explanations={flag: flags.EXPLANATIONS[flag] for flag in sorted(_flags(columns))},
        version=__version__,
    )


def print_leaders(columns: Sequence[Column]) -> None:
    """At the largest size that most campaigns have, and for the others at one that they have."""
    header, rows = ["problem", "campaign", "energy", "configuration", "time, power", "flags"], []
    for section in _sections(columns):
        shown: set[str] = set()
        for table in sorted(map(section.leaders, section.sizes), key=_most_filled, reverse=True):
            new = [
                [f"{section.kernel} {name}", column.title, *astuple(cell)]
                for name, cells in table
                for column, cell in zip(columns, cells, strict=True)
                if cell.energy and column.title not in shown
            ]
            shown |= {row[1] for row in new}
            rows += new
    notes = [f"{column.name}: {column.notice}" for column in columns if column.notice]
    left = {"problem", "campaign", "configuration", "flags"}
    print_grid(Grid("Least energy per launch in each campaign", header, rows, left, notes))
    explain_flags(row[-1].replace(", ", ";") for row in rows)


def _most_filled(table: Table) -> int:
    return max((sum(bool(cell.energy) for cell in cells) for _, cells in table), default=0)


def _sections(columns: Sequence[Column]) -> Iterator[Section]:
    for kernel in dict.fromkeys(k for column in columns for k in column.summary["kernel"]):
        yield Section(kernel, columns)


def _flags(columns: Sequence[Column]) -> set[str]:
    return flags.split(cell for column in columns for cell in column.summary["flags"])
