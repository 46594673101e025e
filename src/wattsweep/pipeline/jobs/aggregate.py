"""The `aggregate` job: turns runs.csv into the summary and the power models."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.optima.best_settings import power_models
from wattsweep.analysis.optima.choices import problem_names
from wattsweep.analysis.optima.tradeoffs import Limits
from wattsweep.analysis.performance.achieved_rates import rates
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.analysis.verdicts.summary import summarise
from wattsweep.axes import Configuration
from wattsweep.pipeline.jobs.search_outputs import write_trials
from wattsweep.samples.campaign_tables import TableJob, tables_of
from wattsweep.samples.occupancy import Occupancy, read_occupancy
from wattsweep.samples.result_tables import concatenated, read_results, write_results
from wattsweep.study.plan import occupancy_path
from wattsweep.study.saved_plan import PlannedExperiment, SavedPlan


def criteria_of(saved_plan: SavedPlan) -> Criteria:
    """Return the study's significance level and equivalence margin."""
    return Criteria.of(saved_plan.settings)


def limits_of(experiment: PlannedExperiment) -> Limits:
    """Return the experiment's limits on power and on slowdown."""
    return Limits(max_power_w=experiment.max_power_w, max_slowdown=experiment.max_slowdown)


def aggregate(saved_plan: SavedPlan, folder: Path) -> None:
    """Write the tables that `RESULT_TABLES` gives to this job, from the runs.csv in `folder`."""
    runs = read_results(folder / "runs.csv")
    summary = summary_table(saved_plan, runs)
    write_results(folder / "summary.csv", summary)
    write_results(folder / "power_model.csv", power_models(summary))
    write_analyses("aggregate", saved_plan, runs, folder)
    write_trials(saved_plan, folder)


def summary_table(saved_plan: SavedPlan, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of summary.csv."""
    means = summarise(runs, criteria_of(saved_plan).level)
    performance = pd.DataFrame(
        [_rates_and_occupancy(saved_plan, row) for row in means.to_dict("records")]
    )
    summary = means.join(performance)
    comparing_kernels = [
        experiment.name for experiment in saved_plan.experiments if "kernel" in experiment.baseline
    ]
    return summary.assign(problem=problem_names(summary, comparing_kernels))


def write_analyses(job: TableJob, saved_plan: SavedPlan, runs: pd.DataFrame, folder: Path) -> None:
    """Compute and write each of the job's tables whose entry names an `analysis` function."""
    criteria = criteria_of(saved_plan)
    for table in tables_of(job):
        if table.analysis is None:
            continue
        analyse = resolve_name(table.analysis)
        if not table.per_experiment:
            write_results(folder / table.filename, analyse(runs, criteria))
            continue
        parts = []
        for experiment in saved_plan.experiments:
            part = analyse(runs[runs["experiment"] == experiment.name], criteria)
            parts.append(part.assign(experiment=experiment.name))
        rows = concatenated(parts)
        rows.insert(0, "experiment", rows.pop("experiment"))
        write_results(folder / table.filename, rows)


def _rates_and_occupancy(saved_plan: SavedPlan, row: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the columns of summary.csv that come from the plan and the profiler, for one row."""
    planned = saved_plan.configurations[saved_plan.folders[Configuration.of(row)]]
    path = occupancy_path(saved_plan.root, planned.occupancy_folder, row["size"])
    occupancy = read_occupancy(path) if path.exists() else Occupancy()
    counts, chip = planned.counts[row["size"]], saved_plan.device.chip
    achieved = rates(counts.work, counts.held_bytes, row["precision"], chip, row[TIME], row[ENERGY])
    return achieved | occupancy.model_dump()
