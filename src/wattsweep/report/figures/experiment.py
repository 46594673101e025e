"""Which figures an experiment has, and saving them."""

import gc
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from wattsweep.axes import short_size
from wattsweep.report import formatting
from wattsweep.report.figures.layout import Plot
from wattsweep.report.figures.over_block_size import block_plots
from wattsweep.report.figures.over_settings import setting_plots
from wattsweep.report.figures.over_size import bandwidth_plots, size_plots
from wattsweep.report.figures.pareto_fronts import front_plots
from wattsweep.report.figures.power_over_time import power_plots
from wattsweep.report.figures.roofline import roofline_plots
from wattsweep.report.figures.theme import DPI, figure_files, theme
from wattsweep.report.results import ExperimentResults

_MOST_LINES = 72  # in a figure with a line per configuration


def plots(results: ExperimentResults) -> list[Plot]:
    """Return the figures that these results have data for, except an earlier experiment's."""
    if results.is_search:  # its searches have the figures
        return []
    is_first = not results.same_runs_as
    makers = (setting_plots, block_plots, front_plots, roofline_plots) if is_first else ()
    whole = [plot for make in makers for plot in make(results)]
    # The remaining figures have a line per configuration, so they show only the leading ones.
    few = results.leading(_MOST_LINES)
    lined = list(bandwidth_plots(few) if is_first else ())
    # With a single size, figures over size would add nothing to those over block size.
    if results.summary["size"].nunique() > 1 or not any(block_plots(results)):
        lined += size_plots(few)
    chosen = ""
    if few is not results:
        chosen = (
            f" Of {results.configurations} configurations, it shows the {few.configurations} with "
            "the least energy for their kernel and precision."
        )
    lined += power_plots(few) if is_first else ()
    return [*_captioned(whole, results, ""), *_captioned(lined, few, chosen)]


def _captioned(figures: Iterable[Plot], results: ExperimentResults, more: str) -> Iterator[Plot]:
    """Yield the figures, with `more` and the flags of the runs shown added to each caption."""
    all_flags = _flag_sentences(results)
    for plot in figures:
        shown_flags = _flag_sentences(plot.shows) if plot.shows else all_flags
        yield replace(plot, caption=plot.caption + more + shown_flags)


def _flag_sentences(results: ExperimentResults) -> str:
    sizes: dict[str, list[str]] = {}
    for size, runs in results.runs.groupby("size"):
        for flag in formatting.doubts(runs["flags"]):
            sizes.setdefault(flag, []).append(short_size(size))
    return "".join(
        f" There are runs flagged {flag} at n={', '.join(names)}." for flag, names in sizes.items()
    )


def save_figure(plot: Plot, folder: Path) -> None:
    """Draw a figure, and save it in `folder` as PNG and as PDF."""
    with theme():
        figure = Figure(layout="constrained", dpi=DPI)
        plot.draw(figure)
        for file in figure_files(figure, plot.filename.removesuffix(".png")):
            (folder / file.filename).write_bytes(file.content)
    del figure
    gc.collect()  # its cycles hold tens of megabytes
