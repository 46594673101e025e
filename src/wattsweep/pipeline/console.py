"""What the terminal shows while the pipeline runs, and when it ends."""

import logging
import sys
import textwrap
from pathlib import Path

from wattsweep.pipeline.sitting import Sitting

_SEGMENTATION_FAULT = "139"  # as the shell reports it
_ROUTINE_EVENTS = {"job_info", "job_started", "job_finished", "progress"}
_ROUTINE_LINES = ("Select jobs", "DAG of jobs will", "Touching output", "Updating checkpoint")


def hide_routine_messages(logger: logging.Logger) -> None:
    """Snakemake's dozen lines per job stay in its log file. `--quiet` would hide errors too."""

    def is_news(record: logging.LogRecord) -> bool:
        routine = str(getattr(record, "event", "")) in _ROUTINE_EVENTS
        return not (routine or str(record.msg).startswith(_ROUTINE_LINES))

    for handler in logger.handlers:
        if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
            handler.addFilter(is_news)


def recall_cpu_campaign(sitting: Sitting) -> None:
    """A finished campaign is never probed again, so a GPU that has since arrived goes unseen."""
    sample = sitting.campaign.any_sample()
    if sample and sample.device.kind == "cpu" and sitting.study.device == "auto":
        estimated = ", with estimated power" * sample.sensor.estimated
        print(
            f"Campaign {sitting.campaign.name!r} is on the CPU{estimated}. To measure on a GPU, "
            "choose another `campaign` name.",
            file=sys.stderr,
        )


def show_results(sitting: Sitting, report: Path) -> None:
    """The ranked tables, if this sitting wrote the report."""
    if (sitting.folder / "render.log").exists() and report.exists():
        from wattsweep.pipeline.reporting import print_rankings

        print_rankings(sitting)
        print(f"\nReport: {report}", flush=True)


def show_failed_measurements(sitting: Sitting) -> int:
    """Each distinct failure once, with the jobs that met it. Returns how many jobs failed."""
    failures: dict[str, list[str]] = {}
    for status in sorted(sitting.folder.glob("*/*.status")):
        if (code := status.read_text().strip()) != "0":
            log = status.with_suffix(".log").read_text(errors="replace").strip()
            message = log if code == "2" else f"{log}\nThe job ended with status {code}.".strip()
            if code == _SEGMENTATION_FAULT:
                message += (
                    " A kernel may have left its arrays; an array of indices needs `initial`."
                )
            failures.setdefault(message, []).append(f"{status.stem} in {status.parent.name}")
    for message, jobs in failures.items():
        more = f" and {len(jobs) - 1} more" if len(jobs) > 1 else ""
        print(f"\nerror: {jobs[0]}{more}:\n{textwrap.indent(message, '  ')}", file=sys.stderr)
    return sum(map(len, failures.values()))


def show_failed_stages(sitting: Sitting) -> None:
    """Their logs, which Snakemake only names."""
    for log in sorted(sitting.folder.glob("*.log")):
        if message := log.read_text(errors="replace").strip():
            print(f"\nerror: {log.stem}: {message}\n", file=sys.stderr)
