"""The `compare` job: writes every table that holds a verdict or a tie."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import METRICS
from wattsweep.analysis.optima.best_settings import setting_optima
from wattsweep.analysis.optima.choices import ExperimentGoal, choice_table
from wattsweep.analysis.optima.effects import effect_table
from wattsweep.analysis.optima.factors import factor_table
from wattsweep.analysis.optima.savings import CampaignRuns
from wattsweep.analysis.optima.tradeoffs import tradeoff_table
from wattsweep.analysis.searches.winners import winner_table
from wattsweep.analysis.verdicts.comparison import ComparisonDesign, comparison_table, plan_pairs
from wattsweep.analysis.verdicts.comparison import compare as compare_runs
from wattsweep.analysis.verdicts.points import with_points
from wattsweep.axes import AXES, ROUND_COLUMNS, Configuration, label
from wattsweep.pipeline.jobs.aggregate import criteria_of, limits_of, summary_table, write_analyses
from wattsweep.pipeline.jobs.search_outputs import finished_searches, write_winners
from wattsweep.samples.result_tables import concatenated, read_results, write_results
from wattsweep.study.saved_plan import PlannedExperiment, SavedPlan


def compare(saved_plan: SavedPlan, folder: Path) -> None:
    """Write the tables that `RESULT_TABLES` gives to this job, from the runs.csv in `folder`."""
    runs = read_results(folder / "runs.csv")
    controls = [
        _control(saved_plan, experiment, _runs_of(experiment, runs))
        for experiment in saved_plan.experiments
    ]
    tables = verdict_tables(saved_plan, runs) | {"control": _with_axes_last(controls)}
    write_winners(saved_plan, tables.pop("winners", None), folder)
    for name, table in tables.items():
        write_results(folder / f"{name}.csv", table)
    write_analyses("compare", saved_plan, runs, folder)


def verdict_tables(saved_plan: SavedPlan, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the tables that compare configurations, by name. They agree on every pair."""
    summary, runs = summary_table(saved_plan, runs), with_points(runs)
    campaign = CampaignRuns.of(runs, summary, criteria_of(saved_plan))
    verdicts, criteria, experiments = campaign.verdicts, campaign.criteria, saved_plan.experiments
    designs = [_design(saved_plan, experiment) for experiment in experiments]
    planned = [
        plan_pairs(
            _runs_of(experiment, runs).drop_duplicates("point").to_dict("records"),
            design,
            verdicts,
            campaign.point_of,
        )
        for experiment, design in zip(experiments, designs, strict=True)
    ]
    # A search's few finalists say nothing about factors or fronts, and its winner is its choice.
    searches, sweeps = finished_searches(saved_plan), [e for e in experiments if not e.is_search]
    names = [experiment.name for experiment in sweeps]
    swept_runs, swept_summary = (t[t["experiment"].isin(names)] for t in (runs, summary))
    swept, goals = campaign.among(swept_runs), [_goal(saved_plan, one) for one in sweeps]

    def picked_tables() -> dict[str, pd.DataFrame]:
        tradeoffs = [
            tradeoff_table(_runs_of(one, swept_runs), criteria, limits_of(one), verdicts)
            for one in experiments
        ]
        tables = {
            "optima": setting_optima(swept_runs, swept_summary, criteria, verdicts),
            "tradeoffs": concatenated(tradeoffs),
            "choices": choice_table(swept, goals),
            "factors": factor_table(swept),
            "effects": effect_table(swept, goals),
        }
        if saved_plan.has_searches:
            tables["winners"] = winner_table(searches, campaign, summary)
        return tables

    tables = verdicts.settled(picked_tables)
    comparisons = [
        comparison_table(pairs, design, verdicts)
        for pairs, design in zip(planned, designs, strict=True)
    ]
    return tables | {"comparisons": _with_axes_last(comparisons)}


def _runs_of(experiment: PlannedExperiment, runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["experiment"] == experiment.name]


def _with_axes_last(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return concatenated(parts)[sorted(parts[0], key=lambda c: AXES.index(c) if c in AXES else -1)]


def _goal(saved_plan: SavedPlan, experiment: PlannedExperiment) -> ExperimentGoal:
    kernels = {
        saved_plan.configurations[folder].configuration.kernel for folder in experiment.sizes
    }
    return ExperimentGoal(
        kernels=kernels, baseline=experiment.baseline, limits=limits_of(experiment)
    )


def _design(saved_plan: SavedPlan, experiment: PlannedExperiment) -> ComparisonDesign:
    """Return the design that gives each configuration its baseline, where that has the size."""

    def name(run: Mapping[Any, Any]) -> str:
        return label(run, [*experiment.swept, "size"])

    def baseline_of(run: Mapping[Any, Any]) -> Mapping[Any, Any] | None:
        folder = experiment.twins.get(saved_plan.folders[Configuration.of(run)])
        if not folder or run["size"] not in experiment.sizes[folder]:
            return None
        return asdict(saved_plan.configurations[folder].configuration) | {"size": run["size"]}

    return ComparisonDesign(
        experiment=experiment.name,
        baseline={},
        within=AXES,
        rounds=ROUND_COLUMNS,
        metrics=METRICS,
        label=name,
        twin=baseline_of,
    )


def _control(
    saved_plan: SavedPlan, experiment: PlannedExperiment, runs: pd.DataFrame
) -> pd.DataFrame:
    """Return the tests of the control runs against the other runs of the same configuration."""

    def name(run: Mapping[Any, Any]) -> str:
        return label(run, [*experiment.swept, "size"]) + (" (control)" if run["is_control"] else "")

    runs = runs.loc[[sample.split("/")[1] == experiment.control for sample in runs["sample"]]]
    runs = runs.assign(is_control=runs["role"] == "control")
    design = ComparisonDesign(
        experiment=experiment.name,
        baseline={"is_control": False},
        within=AXES,
        rounds=ROUND_COLUMNS,
        metrics=METRICS,
        label=name,
    )
    return compare_runs(runs, design, criteria_of(saved_plan)).drop(columns="is_control")
