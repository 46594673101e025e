"""The job that turns sample files into runs.csv, and lists the rest in missing.csv."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from wattsweep.analysis.runs import run_row
from wattsweep.axes import AXES
from wattsweep.pipeline.sitting import Sitting, nothing_measured
from wattsweep.samples.record import UnfitSample
from wattsweep.samples.result_tables import write_results
from wattsweep.study import gaps
from wattsweep.study.outline import NAME, Outline, write_outline
from wattsweep.study.runs import Run, absent, existing
from wattsweep.study.screening import fit_sample

_MISSING_COLUMNS = ["experiment", *AXES, "repeat", "role", "reason", "sample"]


def gather(sitting: Sitting) -> None:
    outline = Outline.of(sitting.plan())
    write_outline(outline.root / NAME, outline)
    integrate(outline, outline.root)


def integrate(outline: Outline, folder: Path) -> None:
    rows, missing = [], []
    results: dict[Path, dict[str, Any] | str] = {}  # experiments may share runs
    for question in outline.experiments:
        planned = list(outline.runs_of(question))
        lacking = absent(planned)
        reasons = dict(zip(lacking, gaps.reasons(outline.root, lacking), strict=True))
        for run in existing(planned):
            result = results[run.path] = results.get(run.path) or _row_or_reason(outline, run)
            if isinstance(result, str):
                reasons[run] = result
            else:
                rows.append({"experiment": question.name, **result, "sample": _name(run)})
        missing += [_missing_row(question.name, run, reason) for run, reason in reasons.items()]
    if not any(row["role"] == "run" for row in rows):
        raise nothing_measured(outline.root)
    write_results(folder / "runs.csv", pd.DataFrame(rows))
    write_results(folder / "missing.csv", pd.DataFrame(missing, columns=_MISSING_COLUMNS))


def _row_or_reason(outline: Outline, run: Run) -> dict[str, Any] | str:
    try:
        sample = fit_sample(run, outline.device.name, outline.estimated)
    except UnfitSample as fault:
        return f"{_name(run)}: {fault.reason}."
    return run_row(sample, outline.settings["energy_method"])


def _missing_row(experiment: str, run: Run, reason: str) -> dict[str, Any]:
    which = {"size": run.size, "repeat": run.repeat, "role": run.role, "sample": _name(run)}
    return {"experiment": experiment, **asdict(run.configuration), **which, "reason": reason}


def _name(run: Run) -> str:
    return f"samples/{run.folder}/{run.path.name}"
