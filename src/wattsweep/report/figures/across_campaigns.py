"""The least energy over size in each of several campaigns."""

import base64
import itertools
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattsweep.analysis.energy.run_rows import ENERGY
from wattsweep.axes import label, problem_axes
from wattsweep.report.downloads import Download
from wattsweep.report.figures.error_bars import error_bars
from wattsweep.report.figures.layout import STYLES
from wattsweep.report.figures.over_size import size_axis
from wattsweep.report.figures.theme import figure_files, palette, theme


def leaders_png(*arguments: Any, **options: Any) -> str:
    """Return the PNG of `leaders_files` in base 64."""
    return base64.b64encode(leaders_files(*arguments, **options)[0].content).decode()


def leaders_files(
    leaders: pd.DataFrame,
    campaigns: Sequence[str],
    named_axes: Sequence[str],
    sizes: Sequence[int],
    *,
    estimated: bool,
    title: str,
) -> list[Download]:
    """Return the figure as PNG and as PDF.

    `leaders` are rows of summary.csv, whose column `place` is their index in `campaigns`. The
    legend names each line by its campaign and its values on `named_axes`.
    """
    with theme():
        figure = Figure(figsize=(9, 5), layout="constrained")
        y_label = "Least energy per launch"
        if estimated:
            y_label += ",\nestimated where the legend says so"
        panel = figure.add_subplot(xlabel="Size n", ylabel=y_label, title=title)
        lines = _draw_lines(panel, leaders, campaigns, named_axes)
        if leaders[ENERGY].max() > 10 * leaders[ENERGY].min():
            panel.set_yscale("log")
            panel.yaxis.set_minor_formatter(ticker.NullFormatter())
        else:
            panel.set_ylim(bottom=0)
        panel.yaxis.set_major_formatter(ticker.EngFormatter(unit="J"))
        size_axis(panel, sorted(sizes))
        if lines:  # the space stops Matplotlib from leaving out a name that starts with _
            names = [f" {name}" for name in lines]
            figure.legend(lines.values(), names, loc="outside lower center", frameon=False)
            figure.set_figheight(4 + 0.2 * len(names))
        return figure_files(figure, f"{title}-least-energy")


def _draw_lines(
    panel: Axes, leaders: pd.DataFrame, campaigns: Sequence[str], named_axes: Sequence[str]
) -> dict[str, Any]:
    """Draw a line for each campaign and problem, and return the lines by their legend entry."""
    problems = leaders.sort_values("size").groupby(problem_axes(leaders.columns))
    colours, lines = palette(len(campaigns)), {}
    for (_, rows), (marker, dashes) in zip(problems, itertools.cycle(STYLES)):
        for place, line in rows.groupby("place"):
            name = f"{campaigns[place]} {label(line.iloc[0], named_axes)}"
            look = {"color": colours[place], "marker": marker, "linestyle": dashes}
            bars = error_bars(line, ENERGY, on_log_axis=True)
            lines[name] = panel.errorbar(line["size"], line[ENERGY], bars, capsize=2, **look)
    return lines
