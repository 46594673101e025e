"""The jobs that turn sample files into tables."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wattsweep.analysis.comparison import ROUND_COLUMNS, Criteria, Design
from wattsweep.analysis.comparison import compare as compare_runs
from wattsweep.analysis.drift import find_drift
from wattsweep.analysis.optima import power_models, setting_optima
from wattsweep.analysis.runs import METRICS, run_row
from wattsweep.analysis.summary import summarise
from wattsweep.axes import AXES, CONFIGURATION_AXES, Configuration, label
from wattsweep.errors import WattsweepError
from wattsweep.pipeline.sitting import Sitting, nothing_measured
from wattsweep.samples.record import Sample, read_sample
from wattsweep.samples.result_tables import read_results, write_results
from wattsweep.study import anchors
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


def aggregate(sitting: Sitting, runs: Path, summary: Path, optima: Path, models: Path) -> None:
    table, study = read_results(runs), sitting.study
    means = summarise(table, study.significance_level)
    write_results(summary, means)
    criteria = Criteria(study.significance_level, study.equivalence_margin)
    write_results(optima, setting_optima(table, means, criteria))
    write_results(models, power_models(means))


def compare(sitting: Sitting, runs: Path, comparisons: Path, control: Path, drift: Path) -> None:
    table, study = read_results(runs), sitting.study
    criteria = Criteria(study.significance_level, study.equivalence_margin)
    sweeps = [(s, table[table["experiment"] == s.name]) for s in sitting.plan().sweeps]
    for path, analyse in ((comparisons, _comparisons), (control, _control), (drift, _drift)):
        parts = [analyse(sweep, own, criteria) for sweep, own in sweeps]
        columns = sorted(parts[0], key=lambda c: AXES.index(c) if c in AXES else -1)
        write_results(path, pd.concat([part for part in parts if len(part)] or parts)[columns])


def _comparisons(sweep: Sweep, runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    def name(run: Mapping[Any, Any]) -> str:
        return label(run, [*sweep.swept, "size"])

    within = [axis for axis in AXES if axis not in sweep.baseline]
    design = Design(sweep.name, sweep.baseline, within, ROUND_COLUMNS, METRICS, name)
    compared = {c for one in sweep.sizes if (twin := sweep.twin(one)) for c in (one, twin)}
    return compare_runs(_only(runs[runs["role"] != "control"], compared), design, criteria)


def _control(sweep: Sweep, runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    def name(run: Mapping[Any, Any]) -> str:
        return label(run, [*sweep.swept, "size"]) + " (control)" * bool(run["is_control"])

    runs = _only(runs, {sweep.control}).assign(is_control=lambda own: own["role"] == "control")
    design = Design(sweep.name, {"is_control": False}, AXES, ROUND_COLUMNS, METRICS, name)
    return compare_runs(runs, design, criteria).drop(columns="is_control")


def _drift(sweep: Sweep, runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    table = find_drift(runs, criteria)
    table.insert(0, "experiment", sweep.name)
    return table


def _only(runs: pd.DataFrame, configurations: Container[Configuration | None]) -> pd.DataFrame:
    points = runs[list(CONFIGURATION_AXES)].to_numpy()
    return runs.loc[[Configuration(*point) in configurations for point in points]]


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
