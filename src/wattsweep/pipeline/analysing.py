"""The jobs that turn sample files into tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wattsweep.analysis.comparison import ROUND_COLUMNS, Design
from wattsweep.analysis.comparison import compare as compare_runs
from wattsweep.analysis.runs import METRICS, run_row
from wattsweep.analysis.summary import summarise
from wattsweep.axes import AXES, label
from wattsweep.errors import WattsweepError
from wattsweep.pipeline.sitting import Sitting, nothing_measured
from wattsweep.samples.record import Sample, read_sample
from wattsweep.samples.result_tables import read_results, write_results
from wattsweep.study.plan import Plan, Run, Sweep


def integrate(sitting: Sitting, output: Path) -> None:
    plan = sitting.plan()
    rows = [
        {
            "experiment": sweep.name,
            **run_row(_planned_sample(plan, run), sitting.study.energy_method),
            "sample": run.path.relative_to(plan.campaign.root).as_posix(),
        }
        for sweep in plan.sweeps
        for run in plan.runs_of(sweep)
        if run.path.exists()
    ]
    if not rows:
        raise nothing_measured(plan.campaign)
    write_results(output, pd.DataFrame(rows))


def aggregate(sitting: Sitting, runs: Path, output: Path) -> None:
    write_results(output, summarise(read_results(runs), sitting.study.significance_level))


def compare(sitting: Sitting, runs: Path, output: Path) -> None:
    table, level = read_results(runs), sitting.study.significance_level
    parts = [
        compare_runs(table[table["experiment"] == sweep.name], _design(sweep), level)
        for sweep in sitting.plan().sweeps
    ]
    columns = [*(column for column in parts[0] if column not in AXES), *AXES]
    write_results(output, pd.concat([part for part in parts if len(part)] or parts)[columns])


def _design(sweep: Sweep) -> Design:
    def name(run: Mapping[Any, Any]) -> str:
        return label(run, [*sweep.swept, "size"])

    within = [axis for axis in AXES if axis not in sweep.baseline]
    return Design(sweep.name, sweep.baseline, within, ROUND_COLUMNS, METRICS, name)


def _planned_sample(plan: Plan, run: Run) -> Sample:
    sample = read_sample(run.path)
    definition = plan.definitions[run.configuration.kernel]
    found = (sample.configuration, sample.size, sample.repeat, sample.definition)
    if found != (run.configuration, run.size, run.repeat, definition):
        raise WattsweepError(
            f"{run.path}: holds another run than its name says. Move it away to measure this one."
        )
    if sample.device.name != plan.hardware.device.name:
        raise WattsweepError(
            f"{run.path}: measured on {sample.device.name}, while the campaign is on "
            f"{plan.hardware.device.name}. Models are never pooled: move it to its own campaign."
        )
    return sample
