"""Prints the answers that end a run, and keeps them for a run that has nothing to do."""

import os
from contextlib import suppress
from pathlib import Path

from wattsweep import files
from wattsweep.errors import Unwritable
from wattsweep.pipeline import TABLES_VARIABLE
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples.paths import ANSWER, PLAN, REPORT_LOGS
from wattsweep.study.saved_plan import read_saved_plan
from wattsweep.terminal import printable_output

_WAY_TO_TABLES = (
    f"For the full tables, add --tables to `wattsweep run`, or set {TABLES_VARIABLE}=1."
)


def show_results(sitting: Sitting, report: Path, stamp: Path | None = None) -> None:
    """Print the report's answers and its path, if this sitting wrote it or found it current.

    The answers are kept beside the analysis's `stamp`, and are deleted with it.
    """
    if report.exists() and any((sitting.folder / log).exists() for log in REPORT_LOGS):
        text = _show_answers(report, sitting.folder / ANSWER)
        if text and stamp and stamp.exists():
            with suppress(Unwritable):
                files.replace(stamp.with_suffix(".txt"), text)
    elif stamp:  # as when a run has failed again, for the same reason
        show_earlier_results(report, stamp)


def show_earlier_results(report: Path, stamp: Path) -> None:
    """Print the answers of a report that an earlier sitting wrote, unless it is out of date."""
    if report.exists() and stamp.exists() and report.stat().st_mtime >= stamp.stat().st_mtime:
        _show_answers(report, stamp.with_suffix(".txt"))


@printable_output()
def _show_answers(report: Path, kept: Path) -> str | None:
    """Print the full tables, or else print and return the summary, which `kept` may hold."""
    text, wants_tables = None, os.environ.get(TABLES_VARIABLE, "0") not in ("", "0")
    if kept.exists() and not wants_tables:  # which spares the imports of the analysis
        text = files.read_text(kept)
    else:
        from wattsweep.pipeline import report_inputs

        saved_plan = read_saved_plan(report.with_name(PLAN), report.parent)
        if wants_tables:
            report_inputs.print_rankings(saved_plan, report.parent)
        else:
            text = report_inputs.summary_text(saved_plan, report.parent)
    print(f"\n{text}\n{_WAY_TO_TABLES}" if text else "")
    print(f"Report: {report}", flush=True)
    return text
