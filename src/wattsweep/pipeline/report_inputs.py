"""Loads a campaign's result tables into the records that its report is made from."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from wattsweep.axes import PARAMETER
from wattsweep.pipeline.jobs.aggregate import criteria_of, limits_of
from wattsweep.report.contents import Contents
from wattsweep.report.missing_runs import MissingRuns
from wattsweep.report.results import ExperimentResults
from wattsweep.report.search_results import SearchResults, read_searches
from wattsweep.report.tables.answers import Answers
from wattsweep.report.task_results import TaskResults
from wattsweep.samples.campaign_tables import RESULT_TABLES
from wattsweep.samples.result_tables import read_results
from wattsweep.study.config import traced_programs
from wattsweep.study.saved_plan import PlannedExperiment, SavedPlan


def summary_text(saved_plan: SavedPlan, folder: Path) -> str:
    """Return the screen of answers and doubts on the tables in `folder`."""
    from wattsweep.report.terminal import summary

    return summary.of_campaign(contents(saved_plan, folder), saved_plan.device.name)


def print_rankings(saved_plan: SavedPlan, folder: Path) -> None:
    """Print the terminal's full version of the report on the tables in `folder`."""
    from wattsweep.report.terminal.campaign import print_contents

    print_contents(contents(saved_plan, folder))


def contents(saved_plan: SavedPlan, folder: Path) -> Contents:
    """Return everything that the report shows, read from the tables in `folder`."""
    measured, answers = experiments(saved_plan, folder), None
    if measured:
        answers = Answers.read(folder, measured[0].criteria.level, estimated=measured[0].estimated)
    return Contents(
        campaign=saved_plan.campaign,
        settings=saved_plan.settings,
        answers=answers,
        experiments=measured,
        missing_runs=missing_runs_in(saved_plan, folder, measured),
        programs=programs(saved_plan, folder),
        searches=searches(saved_plan, folder),
        other_tables={
            table.name: read_results(folder / table.filename)
            for table in RESULT_TABLES
            if measured and table.analysis and not table.per_experiment
        },
    )


def missing_runs_in(
    saved_plan: SavedPlan, folder: Path, measured: list[ExperimentResults]
) -> MissingRuns:
    """Return the runs that the campaign lacks. `measured` are the experiments that have runs."""
    swept = {experiment.name: experiment.swept for experiment in saved_plan.experiments}
    if swept:
        missing = read_results(folder / "missing.csv")
    else:  # a study of traces alone has no such file
        missing = pd.DataFrame(columns=["sample", "role", "reason"])
    return MissingRuns(
        missing=missing, swept=swept, experiments=measured, unsearched=saved_plan.why_unsearched()
    )


def searches(saved_plan: SavedPlan, folder: Path) -> list[SearchResults]:
    """Return the results of each search that the report shows."""
    if not saved_plan.has_searches:
        return []
    return read_searches(folder, saved_plan.device.name, criteria_of(saved_plan))


def programs(saved_plan: SavedPlan, folder: Path) -> list[TaskResults]:
    """Return the results of each traced program, even of one that has no trace yet."""
    if not saved_plan.traces:
        return []
    tables = {name: read_results(folder / path) for name, path in traced_programs.TABLES.items()}
    level = saved_plan.settings["significance_level"]
    return [TaskResults.of(program.name, level, tables) for program in saved_plan.traces]


def experiments(saved_plan: SavedPlan, folder: Path) -> list[ExperimentResults]:
    """Return the results of each experiment that has any runs, in the study's order."""
    if not saved_plan.experiments:
        return []
    tables = _experiment_tables(folder)
    measured = []
    first_with_runs: dict[frozenset[str], ExperimentResults] = {}
    for experiment in saved_plan.experiments:
        results = _experiment_results(saved_plan, experiment, tables)
        if len(results.summary) and results.is_search:
            measured.append(results)
        elif len(results.summary):
            first = first_with_runs.setdefault(frozenset(results.runs["sample"]), results)
            measured.append(results if first is results else replace(results, same_runs_as=first))
    return measured


def _experiment_tables(folder: Path) -> dict[str, pd.DataFrame]:
    """Return the per-experiment tables by name, each with a column for every kernel parameter.

    A file has columns only for the parameters that its own rows use.
    """
    tables = {
        table.name: read_results(folder / table.filename)
        for table in RESULT_TABLES
        if table.per_experiment
    }
    parameters = [column for column in tables["runs"] if column.startswith(PARAMETER)]
    return {
        name: table.assign(**{column: "" for column in parameters if column not in table})
        for name, table in tables.items()
    }


def _experiment_results(
    saved_plan: SavedPlan, experiment: PlannedExperiment, tables: dict[str, pd.DataFrame]
) -> ExperimentResults:
    rows = {name: table[table["experiment"] == experiment.name] for name, table in tables.items()}
    return ExperimentResults(
        name=experiment.name,
        swept=experiment.swept,
        baseline=experiment.baseline,
        note=experiment.note,
        criteria=criteria_of(saved_plan),
        limits=limits_of(experiment),
        root=saved_plan.root,
        runs=rows.pop("runs"),
        summary=rows.pop("summary"),
        comparisons=rows.pop("comparisons"),
        control=rows.pop("control"),
        drift=rows.pop("drift"),
        optima=rows.pop("optima"),
        models=rows.pop("power_model"),
        tradeoffs=rows.pop("tradeoffs"),
        is_search=experiment.is_search,
        other_tables=rows,
    )
