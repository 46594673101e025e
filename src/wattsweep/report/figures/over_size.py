"""Each metric over size, absolute and relative, and bandwidth over size."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattsweep.analysis.energy.run_rows import ENERGY, POWER, TIME
from wattsweep.analysis.performance.achieved_rates import CACHE, LINK, MEMORY
from wattsweep.analysis.verdicts.decision import DIFFERENCES
from wattsweep.analysis.verdicts.summary import bound_columns
from wattsweep.axes import AXES, short_size
from wattsweep.report.figures.layout import Layout, Plot, caption, log_ticks
from wattsweep.report.formatting import QUANTITIES
from wattsweep.report.results import ExperimentResults

_HEAVY_INTENSITY = 2  # flop per byte, beyond which a kernel's bandwidth says little
# Lines of ratios are shifted sideways by this much, so that their bars do not hide each other.
# Absolute values must not be: on a steep line, a shift to the right looks like a saving.
_DODGE_OCTAVES = 0.08
_MOST_NESTED = 4  # up to this many colours, absolute values get markers of different sizes instead
_MARKER_PT, _RING_PT = 4.7, 2.4  # the smallest marker, and how much larger each next one is


def size_plots(results: ExperimentResults) -> Iterator[Plot]:
    """Yield the figures of energy, time and power over size: absolute, and against the baseline."""
    bars = f"Bars are {results.confidence} intervals over repeats."
    for metric, quantity in QUANTITIES.items():
        stem, heading = f"{results.slug}-{quantity.name}", quantity.heading(results.estimated)
        if results.summary[metric].count() > 1 and not results.same_runs_as:
            text = f"{heading}, over size. {bars}"
            if metric == POWER:
                text += " Dashes are single runs."
            yield Plot(
                filename=f"{stem}.png", caption=text, draw=partial(_absolute, results, metric)
            )
        if results.comparisons["ratio"][results.comparisons["metric"] == metric].notna().any():
            text = (
                f"{heading}, as a ratio to {results.baseline_label}; below 1 is less. {bars} "
                "Filled markers are differences that hold after correction, and the "
                "shaded band is the margin of equivalence."
            )
            draw = partial(_relative, results, metric)
            yield Plot(
                filename=f"{stem}-relative.png", caption=text, draw=draw, is_main=metric == ENERGY
            )


def bandwidth_plots(results: ExperimentResults) -> Iterator[Plot]:
    """Yield the figures of memory and link bandwidth over size, without compute-heavy kernels."""
    kinds = {
        "memory": ([MEMORY, CACHE], "Memory bandwidth", ""),
        "link": ([LINK], "Bandwidth between host and device", " in one direction"),
    }
    summary = results.summary
    is_compute_heavy = summary["flops_per_launch"] > _HEAVY_INTENSITY * summary["bytes_per_launch"]
    heavy = set(summary["kernel"][is_compute_heavy])
    for name, (paths, heading, remark) in kinds.items():
        rows = summary[summary["data_path"].isin(paths) & summary["gb_per_s"].notna()]
        part = results.where(kernel=set(rows["kernel"]) - heavy)
        if part.summary["size"].nunique() > 1:
            text = f"{heading}, over size. A black dashed line is the nominal peak{remark}."
            if part.fits_cache:
                text += " Hollow points fit in the cache."
            draw = partial(_bandwidth, part, heading)
            yield Plot(
                filename=f"{results.slug}-{name}-bandwidth.png",
                caption=text,
                draw=draw,
                is_main=True,
                shows=part,
            )


def _bandwidth(results: ExperimentResults, heading: str, figure: Figure) -> None:
    summary = results.summary
    rate, (least_s, most_s) = summary["gb_per_s"], (summary[c] for c in bound_columns(TIME))
    peak = summary["peak_gb_per_s"].fillna(0).max()
    top = 1.08 * max(rate.max(), peak)
    data = summary.assign(
        y=rate,
        low=rate * summary[TIME] / most_s,
        high=(rate * summary[TIME] / least_s).clip(upper=2 * top),  # the least time may be zero
        filled=summary["data_path"] != CACHE,
    )
    for panel in _over_size(results, data, figure):
        if peak:
            panel.axhline(peak, color="0.25", linewidth=1, linestyle="--")
        panel.set_ylim(0, top)
    caption(figure, results, "Size n", f"{heading} (GB/s)")


def _absolute(results: ExperimentResults, metric: str, figure: Figure) -> None:
    summary, quantity = results.summary, QUANTITIES[metric]
    mean, low, high = (summary[column] for column in (metric, *bound_columns(metric)))
    data = summary.assign(y=mean, low=low, high=high, filled=True)
    if metric == POWER:
        singles = results.runs.groupby(list(AXES))[POWER].agg(list).rename("singles")
        data = data.join(singles, on=list(AXES))
    for panel in _over_size(results, data, figure):
        if metric != POWER and mean.max() > 10 * mean.min():
            panel.set_yscale("log")
            panel.set_ylim(mean.min() / 2, mean.max() * 2)
            log_ticks(panel.yaxis)
        else:
            panel.set_ylim(0, 1.08 * max(mean.max(), data["high"].fillna(0).max()))
        panel.yaxis.set_major_formatter(ticker.EngFormatter(unit=quantity.unit))
    caption(figure, results, "Size n", f"{quantity.heading(results.estimated)} ({quantity.unit})")


def _relative(results: ExperimentResults, metric: str, figure: Figure) -> None:
    rows = results.comparisons[results.comparisons["metric"] == metric]
    data = rows.assign(
        y=rows["ratio"],
        low=rows["ci_low"],
        high=rows["ci_high"],
        filled=rows["verdict"].isin(DIFFERENCES),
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
        panel.set_ylim(bottom / margin, top * margin)
        if top > 4 * bottom:
            panel.set_yscale("log")
            log_ticks(panel.yaxis)
        panel.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    heading = QUANTITIES[metric].heading(results.estimated)
    caption(figure, results, "Size n", f"{heading}\n(ratio to {results.baseline_label})")


def _over_size(
    results: ExperimentResults, data: pd.DataFrame, figure: Figure, dodge_octaves: float = 0
) -> Iterator[Axes]:
    """Draw `y` with bars from `low` to `high`, and yield each panel for the caller to finish."""
    layout = Layout.of(results)
    sizes = sorted(results.summary["size"].unique())
    nested = [] if dodge_octaves or len(layout.colours) > _MOST_NESTED else [*layout.colours][::-1]
    for panel, rows in layout.panels(figure, data):
        lines = layout.lines(rows.sort_values("size"))
        for index, line in enumerate(lines):
            look = layout.look(line.iloc[0].to_dict())
            step = min(dodge_octaves, 0.3 / len(lines)) * (index - (len(lines) - 1) / 2)
            rings = nested.index(line[layout.colour_axis].iloc[0]) if nested else 0
            x = line["size"].to_numpy(float) * 2**step
            panel.plot(x, line["y"].to_numpy(), color=look["color"], linestyle=look["linestyle"])
            errors = np.abs([line["y"] - line["low"], line["high"] - line["y"]])
            panel.errorbar(x, line["y"], errors, fmt="none", ecolor=look["color"], capsize=2)
            if "singles" in line:
                at_x = np.repeat(x, line["singles"].map(len))
                singles = np.concatenate(list(line["singles"]))
                panel.scatter(
                    at_x, singles, 260, color=look["color"], marker="_", linewidths=0.6, alpha=0.6
                )
            faces = [look["color"] if filled else "white" for filled in line["filled"]]
            panel.scatter(
                x,
                line["y"],
                (_MARKER_PT + rings * _RING_PT) ** 2,
                marker=look["marker"],
                facecolors=faces,
                edgecolors=look["color"],
                zorder=3,
            )
        size_axis(panel, sizes)
        yield panel


def size_axis(panel: Axes, sizes: list[int]) -> None:
    """Make the x axis a logarithmic axis of these sizes, which are in ascending order."""
    panel.set_xscale("log", base=2)
    panel.set_xlim(sizes[0] / 1.3, sizes[-1] * 1.3)
    ticks = _spaced(sizes)
    panel.set_xticks(ticks, map(short_size, ticks))
    panel.xaxis.set_minor_locator(ticker.NullLocator())


def _spaced(sizes: list[int]) -> list[int]:
    """Return the sizes whose labels have room on a logarithmic axis."""
    room = (1.69 * sizes[-1] / sizes[0]) ** (max(len(short_size(size)) for size in sizes) / 45)
    kept = sizes[:1]
    for size in sizes[1:]:
        if size >= kept[-1] * room:
            kept.append(size)
    return kept
