"""The jobs that turn tables into figures, the page and the closing table."""

from pathlib import Path

from wattsweep import files
from wattsweep.axes import PARAMETER
from wattsweep.pipeline.analysing import criteria_of, limits_of
from wattsweep.pipeline.sitting import Sitting
from wattsweep.report.results import Results
from wattsweep.samples.result_tables import read_results
from wattsweep.study.plan import Plan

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


def plot(sitting: Sitting, output: Path) -> None:
    from wattsweep.report.figures import save_figures

    output.mkdir(parents=True, exist_ok=True)
    for results in _experiments(sitting.plan()):
        save_figures(results, output)


def render(sitting: Sitting, figures: Path, output: Path) -> None:
    from wattsweep.report.page import render_page

    plan, study = sitting.plan(), sitting.study
    settings = study.model_dump(exclude={"campaign", "kernels", "experiments"}, exclude_none=True)
    page = render_page(study.campaign, _experiments(plan), figures, settings, _gap(plan))
    files.replace(output, page)


def print_rankings(sitting: Sitting) -> None:
    from wattsweep.report.terminal import print_ranking

    plan = sitting.plan()
    for results in _experiments(plan):
        print_ranking(results)
    if gap := _gap(plan):
        print(f"\n{gap}")


def _gap(plan: Plan) -> str | None:
    missing = set(plan.missing())
    if not missing:
        return None
    empty = [sweep.name for sweep in plan.sweeps if missing.issuperset(plan.runs_of(sweep))]
    among = f", among them all of {', '.join(empty)}" if empty else ""
    return (
        f"This campaign is unfinished: {len(missing)} of {len(plan.runs)} runs are missing{among}. "
        "Run the pipeline again to measure them."
    )


def _experiments(plan: Plan) -> list[Results]:
    """Those that have any runs."""
    root = plan.campaign.root
    tables = [read_results(root / f"{name}.csv") for name in _TABLES]
    own_axes = {
        c: "" for c in tables[0] if c.startswith(PARAMETER)
    }  # a table has only those it uses
    tables = [
        table.assign(**{c: v for c, v in own_axes.items() if c not in table}) for table in tables
    ]
    found = [
        Results(
            *(sweep.name, sweep.swept, sweep.baseline, sweep.note),
            *(criteria_of(plan.study), limits_of(plan.study, sweep.name), root),
            *(table[table["experiment"] == sweep.name] for table in tables),
        )
        for sweep in plan.sweeps
    ]
    return [results for results in found if len(results.summary)]
