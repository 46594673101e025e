"""An experiment's figures: each metric over size, absolute and relative, and power over time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattsweep.analysis import flags
from wattsweep.analysis.methods import SOURCE_NAMES
from wattsweep.analysis.runs import POWER
from wattsweep.analysis.summary import interval_column
from wattsweep.analysis.traces import traces_of
from wattsweep.report.formatting import QUANTITIES
from wattsweep.report.layout import Layout, Plot, caption
from wattsweep.report.results import Results
from wattsweep.report.setting_figures import setting_plots
from wattsweep.samples import channels
from wattsweep.samples.record import read_sample

_DPI = 130
# Ratios step aside, so that their bars do not hide each other. Absolute values must not: on a
# steep line, a step to the right looks like a saving.
_DODGE_OCTAVES = 0.08


def plots(results: Results) -> list[Plot]:
    """The figures that these results have data for."""
    bars = f"Bars are {results.confidence} intervals over repeats."
    doubts = _doubts(results)
    found = [replace(plot, caption=plot.caption + doubts) for plot in setting_plots(results)]
    for metric, quantity in QUANTITIES.items():
        stem, heading = f"{results.slug}-{quantity.name}", quantity.heading(results.estimated)
        if results.summary[metric].notna().any():
            text = f"{heading}, over size. {bars}{doubts}"
            found.append(Plot(f"{stem}.png", text, partial(_absolute, results, metric)))
        if results.comparisons["ratio"][results.comparisons["metric"] == metric].notna().any():
            text = (
                f"{heading}, as a ratio to {results.baseline_label}; below 1 is less. {bars} "
                f"Filled markers are differences that hold after Holm's correction, and the "
                f"shaded band is the margin of equivalence.{doubts}"
            )
            found.append(Plot(f"{stem}-relative.png", text, partial(_relative, results, metric)))
    if results.runs[POWER].notna().any():
        text = (
            f"{'Estimated power' if results.estimated else 'Power'} over time at the largest size, "
            "a line per run. The shaded part is the lead-in, which does not count."
        )
        found.append(Plot(f"{results.slug}-trace.png", text, partial(_traces, results)))
    return found


def _doubts(results: Results) -> str:
    sizes: dict[str, list[str]] = {}
    for size, runs in results.runs.groupby("size"):
        for flag in sorted(flags.split(runs["flags"]) - {flags.Flag.ESTIMATED}):
            sizes.setdefault(flag, []).append(str(size))
    return "".join(f" Runs at n={', '.join(at)} are flagged {flag}." for flag, at in sizes.items())


def save_figures(results: Results, folder: Path) -> None:
    for plot in plots(results):
        with theme():
            figure = Figure(layout="constrained")
            plot.draw(figure)
            figure.savefig(folder / plot.filename, dpi=_DPI)


@contextmanager
def theme() -> Iterator[None]:
    # Users' names stay text: a pair of dollar signs is no formula.
    style = {**sns.axes_style("whitegrid"), **sns.plotting_context("paper", font_scale=1.15)}
    with mpl.rc_context(style | {"text.parse_math": False, "grid.color": "0.9"}):
        yield


def _absolute(results: Results, metric: str, figure: Figure) -> None:
    summary, quantity = results.summary, QUANTITIES[metric]
    mean, half_width = summary[metric], summary[interval_column(metric)]
    data = summary.assign(y=mean, low=mean - half_width, high=mean + half_width, filled=True)
    for panel in _over_size(results, data, figure):
        if metric != POWER and mean.max() > 10 * mean.min():
            panel.set_yscale("log")
            panel.yaxis.set_minor_formatter(ticker.NullFormatter())
            panel.set_ylim(mean.min() / 2, mean.max() * 2)
        else:
            panel.set_ylim(0, 1.08 * max(mean.max(), data["high"].fillna(0).max()))
        panel.yaxis.set_major_formatter(ticker.EngFormatter(unit=quantity.unit))
    caption(figure, results, "Size n", f"{quantity.heading(results.estimated)} ({quantity.unit})")


def _relative(results: Results, metric: str, figure: Figure) -> None:
    rows = results.comparisons[results.comparisons["metric"] == metric]
    data = rows.assign(
        y=rows["ratio"],
        low=rows["ci_low"],
        high=rows["ci_high"],
        filled=rows["verdict"].isin(["lower", "higher"]),
    )
    # An interval from two noisy rounds can span decades; it may leave the panel.
    bottom = max(data[["y", "low"]].min().min(), data["y"].min() / 2)
    top = min(data[["y", "high"]].max().max(), data["y"].max() * 2)
    bottom, top = min(bottom, 0.99), max(top, 1.01)
    margin = (top / bottom) ** 0.05
    for panel in _over_size(results, data, figure, _DODGE_OCTAVES):
        panel.axhline(1, color="0.25", linewidth=1, zorder=1.5)
        band = results.criteria.margin
        panel.axhspan(1 - band, 1 + band, color="0.5", alpha=0.15, linewidth=0)
        if top > 4 * bottom:
            panel.set_yscale("log")
            panel.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            panel.yaxis.set_minor_locator(ticker.NullLocator())
        panel.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        panel.set_ylim(bottom / margin, top * margin)
    heading = QUANTITIES[metric].heading(results.estimated)
    caption(figure, results, "Size n", f"{heading}\n(ratio to {results.baseline_label})")


def _over_size(
    results: Results, data: pd.DataFrame, figure: Figure, dodge_octaves: float = 0
) -> Iterator[Axes]:
    """Draw `y` with bars from `low` to `high`, and give each panel to be finished."""
    layout = Layout.of(results)
    sizes = sorted(results.summary["size"].unique())
    for panel, rows in layout.panels(figure, data):
        lines = rows.sort_values("size").groupby(layout.line_axes)
        for index, (_, line) in enumerate(lines):
            look = layout.look(line.iloc[0].to_dict())
            step = min(dodge_octaves, 0.3 / lines.ngroups) * (index - (lines.ngroups - 1) / 2)
            x = line["size"].to_numpy(float) * 2**step
            sns.lineplot(
                x=x, y=line["y"].to_numpy(), estimator=None, ax=panel, **look | {"marker": ""}
            )
            errors = np.abs([line["y"] - line["low"], line["high"] - line["y"]])
            panel.errorbar(x, line["y"], errors, fmt="none", ecolor=look["color"], capsize=2)
            faces = [look["color"] if filled else "white" for filled in line["filled"]]
            panel.scatter(
                x,
                line["y"],
                22,
                marker=look["marker"],
                facecolors=faces,
                edgecolors=look["color"],
                zorder=3,
            )
        panel.set_xscale("log", base=2)
        panel.set_xlim(sizes[0] / 1.3, sizes[-1] * 1.3)
        ticks = _spaced(sizes)
        panel.set_xticks(ticks, map(str, ticks))
        panel.xaxis.set_minor_locator(ticker.NullLocator())
        yield panel


def _spaced(sizes: list[int]) -> list[int]:
    """The sizes whose labels have room on a logarithmic axis."""
    room = (1.69 * sizes[-1] / sizes[0]) ** (len(str(sizes[-1])) / 45)
    kept = sizes[:1]
    for size in sizes[1:]:
        if size >= kept[-1] * room:
            kept.append(size)
    return kept


def _traces(results: Results, figure: Figure) -> None:
    layout = Layout.of(results)
    size = results.runs["size"][results.runs[POWER].notna()].max()
    runs = results.runs[results.runs["size"] == size]
    earliest_s = top_w = 0.0
    for panel, rows in layout.panels(figure, runs):
        for run in rows.to_dict("records"):
            times_s, power_w = _trace(results.root / run["sample"], run["source"])
            look = layout.look(run)
            look.update(marker="", linewidth=0.9, alpha=0.75)
            panel.plot(times_s, power_w, **look)
            earliest_s, top_w = min([earliest_s, *times_s]), max([top_w, *power_w])
    for panel in figure.axes:
        panel.axvspan(earliest_s, 0, color="0.5", alpha=0.12, linewidth=0)
        panel.margins(x=0)
        panel.set_ylim(0, 1.08 * top_w or None)
    heading = "Power, estimated (W)" if results.estimated else "Power (W)"
    caption(figure, results, f"Time since the start of the run (s), n={size}", heading)


def _trace(path: Path, source: str) -> tuple[list[float], list[float]]:
    """The reading behind the run's energy; for the counter, the finest power reading."""
    sample = read_sample(path)
    present = [c for c in SOURCE_NAMES if c != channels.ENERGY and c in sample.readings]
    if not present:  # a counter alone, as RAPL is
        trace = traces_of(sample.readings, sample.calibration).get(channels.ENERGY)
        return (list(trace.to_s - sample.marks.start_s), list(trace.power_w)) if trace else ([], [])
    series = sample.readings[min(present, key=lambda channel: SOURCE_NAMES[channel] != source)]
    return [time_s - sample.marks.start_s for time_s in series.time_s], series.value
