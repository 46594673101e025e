"""Chooses between a campaign's stored results and ones that are rebuilt from its samples.

`wattsweep report` rebuilds them into the cache, in a process of its own.
"""

import atexit
import filecmp
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wattsweep.dashboard import cache, packed
from wattsweep.dashboard.answers import (
    DamagedTable,
    Findings,
    counts_present_samples,
    is_superseded,
    read_findings,
    table_names,
)
from wattsweep.errors import WattsweepError
from wattsweep.samples import paths
from wattsweep.study.packs import latest_saved_plan
from wattsweep.study.saved_plan import SavedPlan

REPORT = "report.html"

_INPUTS = (
    *(paths.PLAN, paths.DEVICE, paths.SAMPLE_FILES, paths.OCCUPANCY_FILES, paths.SEARCH_FILES),
    f"{paths.SITTING_FOLDERS}*.json",
)
_END_BYTES = 1000
_REBUILDING = threading.Lock()  # one at a time, since each takes several cores


@dataclass(kw_only=True)
class Outcome:
    """What can be shown of a campaign or a pack."""

    findings: Findings | None = None
    report: Path | None = None  # the page that goes with the samples as they are now
    is_estimated: bool = False
    is_pending: bool = False  # whether a rebuild would add to it
    passed_over: str = ""  # why stored results are not shown
    problem: str = ""  # why there is no more to show


def stored_report(source: Path) -> Path | None:
    """Return the report in a campaign's own folder, or None if it has none."""
    return file if (file := source / REPORT).is_file() else None


def outcome_of(source: Path, *, may_rebuild: bool) -> Outcome:
    """Return the results of a campaign or a pack. A rebuild takes seconds to minutes."""
    try:
        saved_plan = latest_saved_plan(packed.readable(source))
    except WattsweepError as error:
        return Outcome(problem=packed.explained(error, source), report=stored_report(source))
    outcome, damaged = _stored(source, saved_plan)
    if outcome.findings and outcome.report:
        return outcome
    inputs = [source] if source.is_file() else [p for one in _INPUTS for p in source.glob(one)]
    folder = cache.place(source, "report", cache.state_of(sorted(inputs)))
    if not (may_rebuild or folder.is_dir()):
        outcome.is_pending = True
        return outcome
    try:
        if not folder.is_dir():
            with _REBUILDING:
                cache.fill(folder, partial(_rebuild, source))
        if not _is_whole(folder / REPORT):
            raise DamagedTable((REPORT,))
        outcome.findings, outcome.report = read_findings(saved_plan, folder), folder / REPORT
    except DamagedTable as error:
        shutil.rmtree(folder, ignore_errors=True)
        outcome.problem = f"In the dashboard's cache, {error} Reload this page to rebuild it."
    except WattsweepError as error:
        outcome.problem = f"The report could not be built: {error}"
    else:
        if damaged and (differing := _differing(damaged.names, source, folder)):
            outcome.passed_over = f"This campaign's {DamagedTable(differing)}"
    return outcome


def _stored(source: Path, saved_plan: SavedPlan) -> tuple[Outcome, DamagedTable | None]:
    """Return what can be trusted of a campaign's own results, and any damage to its tables."""
    outcome = Outcome(report=stored_report(source), is_estimated=bool(saved_plan.estimated))
    if outcome.report and not _is_whole(outcome.report):
        outcome.report, outcome.passed_over = None, f"This campaign's {REPORT} is truncated."
    has_tables = any((source / name).exists() for name in table_names(saved_plan))
    if not (has_tables or outcome.report):
        return outcome, None
    try:
        if is_superseded(saved_plan) or (has_tables and not counts_present_samples(saved_plan)):
            outcome.report = None
            outcome.passed_over = (
                "This campaign's stored results do not match its samples and plan as they are now."
            )
        elif has_tables:
            outcome.findings = read_findings(saved_plan, source)
    except DamagedTable as error:
        outcome.report, outcome.passed_over = None, f"This campaign's {error}"
        return outcome, error
    return outcome, None


def _differing(names: tuple[str, ...], stored: Path, rebuilt: Path) -> tuple[str, ...]:
    """Return the names of those stored tables that are not the same as the rebuilt ones."""
    same, _, _ = filecmp.cmpfiles(stored, rebuilt, names, shallow=False)
    return tuple(name for name in names if name not in same)


def _is_whole(report: Path) -> bool:
    """Return whether a page can be read, and closes the <html> that it opens."""
    with suppress(OSError), report.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(report.stat().st_size - _END_BYTES, 0))
        return bool(head) and (b"<html" not in head or b"</html>" in file.read())
    return False


def _rebuild(source: Path, folder: Path) -> None:
    """Write the report and the tables of `source` into `folder`, or raise with the cause."""
    # Without -P, a module in the current folder could take the place of a library.
    command = [sys.executable, "-P", "-m", "wattsweep", "report", str(source), "-o", str(folder)]
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise WattsweepError(
            f"cannot run {sys.executable}: {error.strerror}. Start `wattsweep serve` again."
        ) from error
    # It ends with the server, and so do the processes that draw its figures.
    stop = atexit.register(partial(os.killpg, process.pid, signal.SIGKILL))
    _, errors = process.communicate()
    atexit.unregister(stop)
    if process.returncode:
        if message := f"\n{errors}".partition("\nerror: ")[2].strip():
            raise WattsweepError(message)
        last_line = errors.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
        raise WattsweepError(
            f"`wattsweep report` failed ({last_line}). Run it on {source} to see all of the error."
        )
