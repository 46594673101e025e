"""What the terminal shows while the pipeline runs, and when it ends."""

import errno
import os
import re
import subprocess
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wattsweep import files
from wattsweep.errors import Unwritable, WattsweepError, as_message, listed, unknown
from wattsweep.pipeline import TABLES_VARIABLE, progress, snakemake_internals
from wattsweep.pipeline.child_process import status_in_words
from wattsweep.pipeline.schedule import Schedule
from wattsweep.pipeline.sitting import Sitting
from wattsweep.pipeline.snakemake_internals import FailedJob
from wattsweep.pipeline.time_left import TimeLeft
from wattsweep.samples.paths import ANSWER, PLAN
from wattsweep.samples.round_records import invalid_cases, read_rounds
from wattsweep.study import missing_runs, screening
from wattsweep.study.saved_plan import read_saved_plan
from wattsweep.terminal import printable_output

_TARGETS = ("all", "measure", "report", "probe", "searched")
_TRACEBACK = "Traceback (most recent call last):\n"
_COMPILERS_COUNT = re.compile(r"(?m)^\d+ (warning|error).* generated\.\n")  # which PoCL prints
_REFUSALS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM)
_WAY_TO_TABLES = (
    f"For the full tables, add --tables to `wattsweep run`, or set {TABLES_VARIABLE}=1."
)
_MOST_NAMED = 8
_LINES_OF_A_SKIP = 4
_TRIAL_BYTES = 100_000
_LONGEST_POLL_S = 200  # the SLURM plugin waits up to 180 s between two queries, which take time


def recall_cpu_campaign(schedule: Schedule) -> None:
    """Say that the campaign is on the CPU, since it is not probed again if a GPU arrives."""
    plan = schedule.earlier_plan
    is_on_cpu = plan and plan.hardware.device.kind == "cpu" and plan.campaign.samples.exists()
    if plan and is_on_cpu and plan.study.device == "auto":
        estimated = ", with estimated power" if plan.hardware.estimated else ""
        _say(
            f"Campaign {plan.campaign.name!r} is on the CPU{estimated}. To measure on a GPU, "
            "choose another `campaign` name."
        )


def preview(schedule: Schedule) -> None:
    """Print what a dry run would measure, as far as is known without probing."""
    invalid = {
        run.path: reason for run, reason in schedule.invalid.items()
    } | schedule.invalid_traces
    for path, reason in invalid.items():
        _say(f"{path}: {reason}. It would be set aside.")
    if schedule.knows_device:
        for search in schedule.searches.values():
            _say(
                f"To search: {search.title}, {search.combinations:,} combinations before any "
                "constraints. Its finalists then get runs."
            )
        if schedule.probed_plan.runs or schedule.probed_plan.traces or not schedule.searches:
            _say_what_is_missing(schedule)
        return
    _say("\n".join(progress.outline(schedule.sitting.study)))
    _say(
        "The device gives `auto` its meaning, and has not been probed yet. After "
        "`snakemake probe`, a dry run lists each `kernel_run` job."
    )


def _say_what_is_missing(schedule: Schedule) -> None:
    parts, places = list(schedule.parts.values()), schedule.places
    pending = [run for part in parts for run in part.runs]
    _say(progress.announcement(schedule.probed_plan, pending, places.count, len(parts)))
    if any(part.jobs[0].sitting != schedule.sitting.name for part in parts):
        _say(
            "Rounds are split by configuration. Each part measures its own baselines, and two "
            "other configurations in different parts get no verdict against each other."
        )


def set_aside_invalid(schedule: Schedule) -> None:
    """Move invalid sample and trace files aside, so that they are measured again."""
    if plan := schedule.earlier_plan:
        for run, place in screening.set_aside(plan, schedule.invalid, schedule.sitting.name):
            _say(f"warning: {run.path}: {schedule.invalid[run]}. It is now {place}.")
        # Read again, since another pipeline may have replaced them.
        for path, reason in screening.invalid_traces(plan, schedule.invalid_traces).items():
            place = screening.move_aside(plan, path, schedule.sitting.name)
            _say(f"warning: {path}: {reason}. It is now {place}.")


def warn_of_short_job_age(status_command: str | None) -> None:
    """Warn if squeue can forget a finished job before it is asked. It then counts as running."""
    if status_command != "squeue":
        return
    age_s = 0
    with suppress(OSError):
        settings = subprocess.run(["scontrol", "show", "config"], capture_output=True).stdout
        age_s = int(found[1]) if (found := re.search(rb"MinJobAge\s*=\s*(\d+)", settings)) else 0
    if 0 < age_s < _LONGEST_POLL_S:  # 0 keeps jobs for good
        _say(
            f"warning: this SLURM forgets a finished job after {age_s} s (MinJobAge), so Snakemake "
            "may wait for it for ever. Set `slurm-status-command: sacct` in the profile."
        )


def announce(schedule: Schedule) -> None:
    """Print what the probe found and what is to be measured, and start showing progress."""
    if not (probed := schedule.sitting.probed()):
        raise WattsweepError("runs are missing, and --touch cannot make them. Run without it.")
    _say_what_is_missing(schedule)
    for note in probed.notes:
        _say(note)
    folder, parts = schedule.sitting.folder, list(schedule.parts.values())
    runs = sum(len(part.runs) for part in parts)
    progress.watch(folder, runs, len(parts), TimeLeft(schedule.probed_plan, parts, folder))


def show_edited_sources(sitting: Sitting) -> None:
    """Name the source files that have been edited since the sitting began."""
    for path in sitting.edited_sources():
        _say(f"warning: {path} was edited after this run began, which used it as it was then.")


def show_results(sitting: Sitting, report: Path, stamp: Path | None = None) -> None:
    """Print the report's answers and its path, if this sitting wrote it.

    The answers are kept beside the analysis's `stamp`, and are deleted with it.
    """
    jobs = ("render", "report_searches")
    if report.exists() and any((sitting.folder / f"{job}.log").exists() for job in jobs):
        text = _show_answers(report, sitting.folder / ANSWER)
        if text and stamp and stamp.exists():
            with suppress(Unwritable):
                files.replace(stamp.with_suffix(".txt"), text)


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


def show_failed_measurements(sitting: Sitting) -> int:
    """Print each distinct failure once, with its first place, and return the number of failures.

    Skipped variants are no failures.
    """
    skipped = _skipped_cases(sitting)
    failures: dict[str, list[str]] = {}
    keys: dict[str, list[str]] = defaultdict(list)
    for record in read_rounds(sitting.folder):
        for failure in record.failures:
            if failure.invalid_under and (failure.folder, failure.sizes[0]) in skipped:
                continue
            size = f", size {failure.sizes[0]}" if len(failure.sizes) == 1 else ""
            place = f"{failure.key} in round {record.repeat}{size}"
            failures.setdefault(failure.reason, []).append(place)
            keys[failure.reason].append(failure.key)
    for status in sorted(sitting.folder.glob("*/*.status")):
        if (message := missing_runs.job_failure(status)) is not None:
            job = status.parent.name  # a search's file is named by a hash, and its message names it
            place = job if job == "search" else f"{job} of {status.stem}"
            failures.setdefault(message, []).append(place)
    for message, places in failures.items():
        more = f" and {len(places) - 1} more" if len(places) > 1 else ""
        _say(f"\nerror: {places[0]}{more}:\n{textwrap.indent(message, '  ')}")
        if others := list(dict.fromkeys(keys[message]))[1:]:
            _say(f"  The same for {listed(others, _MOST_NAMED)}.")
    return sum(map(len, failures.values()))


def _skipped_cases(sitting: Sitting) -> set[tuple[str, int]]:
    """Return the folders and sizes of the variants that this sitting has skipped."""
    if not (invalid := invalid_cases(read_rounds(sitting.folder))):
        return set()
    saved_plan = read_saved_plan(sitting.folder / PLAN, sitting.campaign.root)
    return {(run.folder, run.size) for run in saved_plan.skipped()} & invalid.keys()


def show_skipped_variants(sitting: Sitting) -> None:
    """Print the variants that this sitting has skipped, each with its reason."""
    if not (skipped := _skipped_cases(sitting)):
        return
    invalid = invalid_cases(read_rounds(sitting.folder))
    firsts = {
        folder: (size, invalid[folder, size]) for folder, size in sorted(skipped, reverse=True)
    }
    for _, (size, failure) in sorted(firsts.items())[:_MOST_NAMED]:
        reason = "\n".join(failure.reason.splitlines()[:_LINES_OF_A_SKIP])
        _say(f"\nwarning: skipped {failure.key} at size {size}:\n{textwrap.indent(reason, '  ')}")
    if len(firsts) > _MOST_NAMED:
        _say(f"\nwarning: skipped {len(firsts) - _MOST_NAMED} more variants; see missing.csv.")
    for experiment in read_saved_plan(sitting.folder / PLAN, sitting.campaign.root).experiments:
        if baselines := sorted(firsts.keys() & experiment.twins.values()):
            _say(
                f"\nwarning: {firsts[baselines[0]][1].key} is a baseline of {experiment.name}, so "
                "nothing gets a verdict against it. Name a valid variant in `baseline`."
            )


def show_failed_stages(sitting: Sitting, on_cluster: bool, jobs: Sequence[FailedJob] = ()) -> None:
    """Print why jobs failed, from their logs. `jobs` are those that Snakemake has named."""
    paths = [log for log in sitting.folder.glob("round*/*.log") if not _is_done(log)]
    named = {log for job in jobs for log in job.logs}
    paths += [log for log in sitting.folder.glob("*.log") if log in named or not jobs]
    logs = {log.read_text(errors="replace").strip(): log for log in paths}
    full_disk = _why_unwritable(sitting)
    for message, log in sorted(logs.items()):
        if message and not full_disk:
            stage = "search" if log.stem.startswith("search-") else log.stem
            _say(f"\nerror: {stage}: {_without_traceback(message, log)}")
    explained = {log for log in paths if log.stat().st_size}
    causes = (_cause_of(job, not explained.isdisjoint(job.logs)) for job in jobs)
    for cause in [full_disk] if full_disk else dict.fromkeys(filter(None, causes)):
        _say(f"\nerror: {cause}")
    if on_cluster and not sitting.probed() and not any(logs):
        _say("The probe did not run. If SLURM refused it, correct profiles/slurm/config.yaml.")
        if "SLURM_CONF" in os.environ:
            _say(
                "If its log says `Could not establish a configuration source`, Snakemake hid "
                "SLURM_CONF from srun. Install the plugin that does not: "
                "`pip install snakemake-executor-plugin-slurm-jobstep==0.6.0`."
            )
    has_search_failed = any(log.stem.startswith("search-") for said, log in logs.items() if said)
    if sitting.probed() and not (sitting.folder / "measured").exists() and not has_search_failed:
        _say(
            "Measuring was cut short, and every finished run is kept. Run again to measure the "
            "rest, or use the target `report` to see what there is."
        )


def _why_unwritable(sitting: Sitting) -> str | None:
    """Return why the campaign takes no more files, if so. A full disk leaves the logs empty."""
    try:
        files.replace(trial := sitting.folder / "trial", " " * _TRIAL_BYTES)
        trial.unlink()
    except Unwritable as error:
        return str(error).replace(str(trial), f"to {sitting.campaign.root}")
    return None


def _without_traceback(message: str, log: Path) -> str:
    """Return a job's last words, with only the exception itself of a traceback."""
    if _TRACEBACK not in message:
        return as_message(_COMPILERS_COUNT.sub("", message))
    exception = re.sub(r"\A(?: .*\n)*", "", message.rpartition(_TRACEBACK)[2])
    return (
        f"{as_message(exception)}\nwattsweep did not expect this. Every finished run is kept. If "
        f"it happens again, report it with\n{log}"
    )


def _cause_of(job: FailedJob, is_in_log: bool) -> str | None:
    """Return what Snakemake or SLURM knows of a job's failure beyond its log, if anything."""
    if job.message:
        said = job.message.partition("sbatch call:")[0].strip()
        slurm_log = f" See {job.logs[-1]}." if job.logs and job.logs[-1].exists() else ""
        return None if is_in_log and "'FAILED'" in said else f"{job.name}: {said}{slurm_log}"
    if is_in_log or (status := snakemake_internals.exit_status_in(job.error)) is None:
        return None
    ending = status_in_words(128 - status if status > 128 else status)  # as a shell tells a signal
    return f"{job.name}: {ending} Every finished run is kept, so run again."


def show_error(error: BaseException) -> None:
    """Print an error that Snakemake has caught as one message, without its traceback."""
    if target := snakemake_internals.unknown_target_in(error):
        text = unknown("target", target, _TARGETS)
    elif not isinstance(error, WattsweepError) and (refusal := _refusal_behind(error)):
        place = refusal.filename or Path.cwd()
        text = f"{place}: {refusal.strerror}. Free some space or grant access, then run again."
    elif isinstance(error, WattsweepError) or snakemake_internals.is_snakemakes(error):
        text = re.sub(r"(?s)\AError:\s*|\nTraceback:\n.*", "", str(error).strip())
    else:
        text = f"{type(error).__name__}: {error}\nRun again with --verbose to see where it arose."
    _say(f"error: {as_message(text)}")


def _refusal_behind(error: BaseException | None) -> OSError | None:
    """Return the file system's refusal that led to an error, as of a full or read-only disk."""
    if isinstance(error, OSError) and error.errno in _REFUSALS:
        return error
    return _refusal_behind(error.__context__) if error else None


def _is_done(log: Path) -> bool:
    """Return whether the `kernel_run` job of this log has ended, with or without failed runs."""
    return log.with_suffix(".done").exists()


_say = progress.STDERR.say
