"""Which figures an experiment has, and saving them."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure

from wattsweep.analysis import flags
from wattsweep.report.block_figures import block_plots
from wattsweep.report.front_figures import front_plots
from wattsweep.report.layout import Plot
from wattsweep.report.results import Results
from wattsweep.report.roofline_figure import roofline_plots
from wattsweep.report.setting_figures import setting_plots
from wattsweep.report.size_figures import bandwidth_plots, size_plots
from wattsweep.report.trace_figure import trace_plots

DPI = 130
_MOST_LINES = 72


def plots(results: Results) -> list[Plot]:
    """The figures that these results have data for."""
    makers = (setting_plots, block_plots, front_plots, roofline_plots)
    found = [plot for make in makers for plot in make(results)]
    # These have a line per configuration.
    few = results.leading(_MOST_LINES)
    lined = list(bandwidth_plots(few))
    # At one size, the figures over block size say it all.
    if results.summary["size"].nunique() > 1 or not any(block_plots(results)):
        lined += size_plots(few)
    chosen = (
        f" Of {results.configurations} configurations, it shows the {few.configurations} with the "
        "least energy for their kernel and precision."
    ) * (few is not results)
    doubts = _doubts(results)
    return [
        *_captioned(found, doubts),
        *_captioned(lined, chosen + doubts),
        *_captioned(trace_plots(few), chosen),
    ]


def _captioned(found: Iterable[Plot], more: str) -> Iterator[Plot]:
    return (replace(plot, caption=plot.caption + more) for plot in found)


def _doubts(results: Results) -> str:
    sizes: dict[str, list[str]] = {}
    for size, runs in results.runs.groupby("size"):
        for flag in sorted(flags.split(runs["flags"]) - {flags.Flag.ESTIMATED}):
            sizes.setdefault(flag, []).append(str(size))
    return "".join(f" Runs at n={', '.join(at)} are flagged {flag}." for flag, at in sizes.items())


def save_figure(plot: Plot, folder: Path) -> None:
    with theme():
        figure = Figure(layout="constrained")
        plot.draw(figure)
        figure.savefig(folder / plot.filename, dpi=DPI)
    del figure
    gc.collect()  # its cycles hold tens of megabytes


@contextmanager
def theme() -> Iterator[None]:
    # Users' names stay text: a pair of dollar signs is no formula.
    style = {**sns.axes_style("whitegrid"), **sns.plotting_context("paper", font_scale=1.15)}
    with mpl.rc_context(style | {"text.parse_math": False, "grid.color": "0.9"}):
        yield
