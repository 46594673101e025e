"""The jobs that turn sample files into tables."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from wattsweep.analysis.comparison import ROUND_COLUMNS, Criteria, Design
from wattsweep.analysis.comparison import compare as compare_runs
from wattsweep.analysis.drift import find_drift
from wattsweep.analysis.optima import power_models, setting_optima
from wattsweep.analysis.performance import rates
from wattsweep.analysis.runs import ENERGY, METRICS, TIME, run_row
from wattsweep.analysis.summary import summarise
from wattsweep.analysis.tradeoffs import Limits, tradeoff_table
from wattsweep.axes import AXES, Configuration, label
from wattsweep.errors import WattsweepError
from wattsweep.pipeline.sitting import Sitting, nothing_measured
from wattsweep.samples.occupancy import Occupancy, read_occupancy
from wattsweep.samples.record import Sample, read_sample
from wattsweep.samples.result_tables import read_results, write_results
from wattsweep.study import anchors
from wattsweep.study.config import Study
from wattsweep.study.plan import Plan, Run
from wattsweep.study.sweeps import Sweep


def integrate(sitting: Sitting, output: Path) -> None:
    plan = sitting.plan()
    rows = [
        {
            "experiment": sweep.name,
            **run_row(_planned_sample(plan, run), sitting.study.energy_method),
            "sample": run.path.relative_to(plan.campaign.root).as_posix(),
        }
        for sweep in plan.sweeps
        for run in anchors.existing(plan.runs_of(sweep))
    ]
    if not rows:
        raise nothing_measured(plan.campaign)
    write_results(output, pd.DataFrame(rows))


def criteria_of(study: Study) -> Criteria:
    return Criteria(study.significance_level, study.equivalence_margin)


def limits_of(study: Study, experiment: str) -> Limits:
    return Limits(*(study.option(experiment, key) for key in ("max_power_w", "max_slowdown")))


def aggregate(
    sitting: Sitting, runs: Path, summary: Path, optima: Path, models: Path, tradeoffs: Path
) -> None:
    table, plan = read_results(runs), sitting.plan()
    means = summarise(table, plan.study.significance_level)
    beside = pd.DataFrame([_rates_and_occupancy(plan, row) for row in means.to_dict("records")])
    write_results(summary, means.join(beside))
    write_results(optima, setting_optima(table, means, criteria_of(plan.study)))
    write_results(models, power_models(means))
    parts = [
        tradeoff_table(own, criteria_of(plan.study), limits_of(plan.study, name))
        for name, own in table.groupby("experiment", sort=False)
    ]
    write_results(tradeoffs, _joined(parts))


def _rates_and_occupancy(plan: Plan, row: Mapping[Any, Any]) -> dict[str, Any]:
    configuration, size, chip = Configuration.of(row), row["size"], plan.hardware.device.chip
    path = plan.occupancy_path(configuration, size)
    occupancy = read_occupancy(path) if path.exists() else Occupancy()
    kernel = plan.kernel(configuration)
    return rates(kernel, configuration, size, chip, row[TIME], row[ENERGY]) | occupancy.model_dump()


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts)


def compare(sitting: Sitting, runs: Path, comparisons: Path, control: Path, drift: Path) -> None:
    table, criteria = read_results(runs), criteria_of(sitting.study)
    sweeps = [(s, table[table["experiment"] == s.name]) for s in sitting.plan().sweeps]
    for path, analyse in ((comparisons, _comparisons), (control, _control), (drift, _drift)):
        parts = [analyse(sweep, own, criteria) for sweep, own in sweeps]
        columns = sorted(parts[0], key=lambda c: AXES.index(c) if c in AXES else -1)
        write_results(path, _joined(parts)[columns])


def _comparisons(sweep: Sweep, runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    def name(run: Mapping[Any, Any]) -> str:
        return label(run, [*sweep.swept, "size"])

    def twin(run: Mapping[Any, Any]) -> Mapping[Any, Any] | None:
        found = sweep.twins.get(Configuration.of(run))
        is_planned = found and run["size"] in sweep.sizes[found]
        return asdict(found) | {"size": run["size"]} if found and is_planned else None

    design = Design(sweep.name, {}, AXES, ROUND_COLUMNS, METRICS, name, twin)
    return compare_runs(runs[runs["role"] != "control"], design, criteria)


def _control(sweep: Sweep, runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    def name(run: Mapping[Any, Any]) -> str:
        return label(run, [*sweep.swept, "size"]) + " (control)" * bool(run["is_control"])

    runs = runs.loc[[Configuration.of(run) == sweep.control for run in runs.to_dict("records")]]
    runs = runs.assign(is_control=lambda own: own["role"] == "control")
    design = Design(sweep.name, {"is_control": False}, AXES, ROUND_COLUMNS, METRICS, name)
    return compare_runs(runs, design, criteria).drop(columns="is_control")


def _drift(sweep: Sweep, runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    table = find_drift(runs, criteria)
    table.insert(0, "experiment", sweep.name)
    return table


def _planned_sample(plan: Plan, run: Run) -> Sample:
    sample = read_sample(run.path)
    definition = plan.definition(run.configuration)
    found = (sample.configuration, sample.size, sample.repeat, sample.role, sample.definition)
    if found != (run.configuration, run.size, run.repeat, run.role, definition):
        raise WattsweepError(
            f"{run.path}: holds another run than its name says. Move it away to measure this one."
        )
    if sample.device.name != plan.hardware.device.name:
        raise WattsweepError(
            f"{run.path}: measured on {sample.device.name}, while the campaign is on "
            f"{plan.hardware.device.name}. Models are never pooled: move it to its own campaign."
        )
    return sample
