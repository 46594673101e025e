"""Which figures an experiment has, and saving them."""

from collections.abc import Iterator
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


def plots(results: Results) -> list[Plot]:
    """The figures that these results have data for."""
    makers = (setting_plots, block_plots, front_plots, roofline_plots, bandwidth_plots)
    found = [plot for make in makers for plot in make(results)]
    # At one size, the figures over block size say it all.
    if results.summary["size"].nunique() > 1 or not any(block_plots(results)):
        found += size_plots(results)
    doubts = _doubts(results)
    return [*(replace(p, caption=p.caption + doubts) for p in found), *trace_plots(results)]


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
            figure.savefig(folder / plot.filename, dpi=DPI)


@contextmanager
def theme() -> Iterator[None]:
    # Users' names stay text: a pair of dollar signs is no formula.
    style = {**sns.axes_style("whitegrid"), **sns.plotting_context("paper", font_scale=1.15)}
    with mpl.rc_context(style | {"text.parse_math": False, "grid.color": "0.9"}):
        yield
