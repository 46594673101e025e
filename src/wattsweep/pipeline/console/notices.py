"""Says what a sitting is to measure, and warns of what could spoil it."""

import re
import subprocess
from contextlib import suppress

from wattsweep.errors import WattsweepError
from wattsweep.pipeline import progress
from wattsweep.pipeline.progress import STDERR
from wattsweep.pipeline.schedule import Schedule
from wattsweep.pipeline.sitting import Sitting
from wattsweep.pipeline.time_left import TimeLeft
from wattsweep.study import screening

_LONGEST_POLL_S = 200  # the SLURM plugin waits up to 180 s between two queries, which take time


def recall_cpu_campaign(schedule: Schedule) -> None:
    """Say that the campaign is on the CPU, since it is not probed again if a GPU arrives."""
    plan = schedule.earlier_plan
    is_on_cpu = plan and plan.hardware.device.kind == "cpu" and plan.campaign.samples.exists()
    if plan and is_on_cpu and plan.study.device == "auto":
        estimated = ", with estimated power" if plan.hardware.estimated else ""
        STDERR.say(
            f"Campaign {plan.campaign.name!r} is on the CPU{estimated}. To measure on a GPU, "
            "choose another `campaign` name."
        )


def preview(schedule: Schedule) -> None:
    """Print what a dry run would measure, as far as is known without probing."""
    invalid = {
        run.path: reason for run, reason in schedule.invalid.items()
    } | schedule.invalid_traces
    for path, reason in invalid.items():
        STDERR.say(f"{path}: {reason}. It would be set aside.")
    if schedule.knows_device:
        for search in schedule.searches.values():
            STDERR.say(
                f"To search: {search.title}, {search.combinations:,} combinations before any "
                "constraints. Its finalists then get runs."
            )
        if schedule.probed_plan.runs or schedule.probed_plan.traces or not schedule.searches:
            _say_what_is_missing(schedule)
        return
    STDERR.say("\n".join(progress.outline(schedule.sitting.study)))
    STDERR.say(
        "The device gives `auto` its meaning, and has not been probed yet. After "
        "`snakemake probe`, a dry run lists each `kernel_run` job."
    )


def _say_what_is_missing(schedule: Schedule) -> None:
    parts, places = list(schedule.parts.values()), schedule.places
    pending = [run for part in parts for run in part.runs]
    STDERR.say(progress.announcement(schedule.probed_plan, pending, places.count, len(parts)))
    if any(part.jobs[0].sitting != schedule.sitting.name for part in parts):
        STDERR.say(
            "Rounds are split by configuration. Each part measures its own baselines, and two "
            "other configurations in different parts get no verdict against each other."
        )


def set_aside_invalid(schedule: Schedule) -> None:
    """Move invalid sample and trace files aside, so that they are measured again."""
    if plan := schedule.earlier_plan:
        for run, place in screening.set_aside(plan, schedule.invalid, schedule.sitting.name):
            STDERR.say(f"warning: {run.path}: {schedule.invalid[run]}. It is now {place}.")
        # Read again, since another pipeline may have replaced them.
        for path, reason in screening.invalid_traces(plan, schedule.invalid_traces).items():
            place = screening.move_aside(plan, path, schedule.sitting.name)
            STDERR.say(f"warning: {path}: {reason}. It is now {place}.")


def warn_of_short_job_age(status_command: str | None) -> None:
    """Warn if squeue can forget a finished job before it is asked. It then counts as running."""
    if status_command != "squeue":
        return
    age_s = 0
    with suppress(OSError):
        settings = subprocess.run(["scontrol", "show", "config"], capture_output=True).stdout
        age_s = int(found[1]) if (found := re.search(rb"MinJobAge\s*=\s*(\d+)", settings)) else 0
    if 0 < age_s < _LONGEST_POLL_S:  # 0 keeps jobs for good
        STDERR.say(
            f"warning: this SLURM forgets a finished job after {age_s} s (MinJobAge), so Snakemake "
            "may wait for it for ever. Set `slurm-status-command: sacct` in the profile."
        )


def announce(schedule: Schedule) -> None:
    """Print what the probe found and what is to be measured, and start showing progress."""
    if not (probed := schedule.sitting.probed()):
        raise WattsweepError("runs are missing, and --touch cannot make them. Run without it.")
    _say_what_is_missing(schedule)
    for note in probed.notes:
        STDERR.say(note)
    folder, parts = schedule.sitting.folder, list(schedule.parts.values())
    runs = sum(len(part.runs) for part in parts)
    progress.watch(folder, runs, len(parts), TimeLeft(schedule.probed_plan, parts, folder))


def show_edited_sources(sitting: Sitting) -> None:
    """Name the source files that have been edited since the sitting began."""
    for path in sitting.edited_sources():
        STDERR.say(
            f"warning: {path} was edited after this run began, which used it as it was then."
        )
