"""The jobs that turn tables into figures, the page and the closing table."""

from functools import partial
from pathlib import Path

from wattsweep import files
from wattsweep.axes import PARAMETER
from wattsweep.pipeline.analysing import criteria_of, limits_of
from wattsweep.pipeline.workers import mapped
from wattsweep.report.gaps import Gaps
from wattsweep.report.results import Results
from wattsweep.samples.result_tables import read_results
from wattsweep.study.outline import Outline

_TABLES = (
    "runs",
    "summary",
    "comparisons",
    "control",
    "drift",
    "optima",
    "power_model",
    "tradeoffs",
)


def plot(outline: Outline, folder: Path, cores: int = 1) -> None:
    from wattsweep.report.figures import plots, save_figure

    wanted = [plot for results in experiments(outline, folder) for plot in plots(results)]
    with files.writing(folder / "figures"):
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        mapped(partial(save_figure, folder=folder / "figures"), wanted, cores)


def render(outline: Outline, folder: Path) -> None:
    from wattsweep.report.page import render_page

    found = experiments(outline, folder)
    gaps = gaps_in(outline, folder, found)
    page = render_page(outline.campaign, found, folder / "figures", outline.settings, gaps)
    files.replace(folder / "report.html", page)


def print_rankings(outline: Outline, folder: Path) -> None:
    from wattsweep.report.terminal import print_gaps, print_ranking

    found = experiments(outline, folder)
    for results in found:
        print_ranking(results)
    print_gaps(gaps_in(outline, folder, found))


def gaps_in(outline: Outline, folder: Path, found: list[Results]) -> Gaps:
    swept = {question.name: question.swept for question in outline.experiments}
    return Gaps(read_results(folder / "missing.csv"), swept, found)


def experiments(outline: Outline, folder: Path) -> list[Results]:
    """Those that have any runs."""
    tables = [read_results(folder / f"{name}.csv") for name in _TABLES]
    own_axes = [c for c in tables[0] if c.startswith(PARAMETER)]  # a table has only those it uses
    tables = [table.assign(**{c: "" for c in own_axes if c not in table}) for table in tables]
    found = [
        Results(
            *(question.name, question.swept, question.baseline, question.note),
            *(criteria_of(outline), limits_of(question), outline.root),
            *(table[table["experiment"] == question.name] for table in tables),
        )
        for question in outline.experiments
    ]
    return [results for results in found if len(results.summary)]
