"""Achieved occupancy and eligible warps, from Nsight Compute.

A case is one configuration at one size. One process launches many, and ends each with `MARK`.
"""

import csv
import io
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wattsweep.errors import WattsweepError
from wattsweep.frameworks.toolkits import CUDA_USUAL_ROOT, CUDA_VARIABLES, find_executable

MARK = "wattsweep_mark"  # an empty kernel that ends each case in the profiler's output

_METRICS = (
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "smsp__issue_active.avg.pct_of_peak_sustained_active",
    "gpu__time_duration.sum",
)
_OPTIONS = (
    *("--clock-control", "none"),  # by default it would lock the GPU's clocks
    *("--cache-control", "none", "--profile-from-start", "off"),
    *("--csv", "--page", "raw", "--print-units", "base", "--metrics", ",".join(_METRICS)),
)


def profile(command: Sequence[str]) -> list[tuple[float, float] | None]:
    """Run `command` under the profiler, and return its cases as `read_cases` does.

    Raise WattsweepError with the reason if no case was profiled.
    """
    if not (ncu := find_executable("ncu", CUDA_VARIABLES, CUDA_USUAL_ROOT)):
        raise WattsweepError("Nsight Compute is not installed. Put its `ncu` on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        ended = subprocess.run(
            [ncu, *_OPTIONS, "--log-file", log, *command],
            env=os.environ | {"LC_ALL": "C"},
            capture_output=True,
            text=True,
            errors="replace",
        )
        text = log.read_text(errors="replace") if log.exists() else ""
    if cases := read_cases(text):
        return cases
    raise WattsweepError(_reason("\n".join([ended.stdout, ended.stderr, text])))


def read_cases(text: str) -> list[tuple[float, float] | None]:
    """Return each case's occupancy and eligible warps in percent, from the profiler's CSV.

    A case's kernels are weighted by their durations. A case without valid values gives None.
    """
    table = "\n".join(line for line in text.splitlines() if line.startswith('"'))
    cases: list[tuple[float, float] | None] = []
    kernels: list[list[float]] = []
    for row in csv.DictReader(io.StringIO(table)):
        if row.get("Kernel Name") == MARK:
            values = np.array(kernels).reshape(-1, len(_METRICS))
            is_valid = np.isfinite(values).all() and values[:, -1].sum() > 0
            means = np.average(values, axis=0, weights=values[:, -1]) if is_valid else None
            cases.append(None if means is None else (round(means[0], 2), round(means[1], 2)))
            kernels = []
        elif row.get("ID"):  # the row of units has none
            kernels.append([_number(row.get(metric)) for metric in _METRICS])
    return cases


def _number(cell: str | None) -> float:
    """Parse a cell, or return NaN. Even in the C locale, Nsight groups thousands with commas."""
    is_plain = re.fullmatch(r"\d+(,\d{3})*(\.\d+)?", cell or "")
    return float(str(cell).replace(",", "")) if is_plain else np.nan


def _reason(output: str) -> str:
    """Return why the profiler gave no results, with the remedy."""
    if "ERR_NVGPUCTRPERM" in output:
        return (
            "The driver does not let this user read the GPU's counters. An administrator can load "
            "it with NVreg_RestrictProfilingToAdminUsers=0."
        )
    lines = re.findall(r"==ERROR==\s*(.+)", output) or output.strip().splitlines()[-1:]
    cause = lines[0].strip().rstrip(".") if lines else "it says nothing"
    return f"Nsight Compute failed: {cause}. Try `ncu` by hand, or set `occupancy: false`."
