"""Says which runs and jobs have failed or were skipped, and why, without any traceback."""

import errno
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from wattsweep import files
from wattsweep.errors import Unwritable, WattsweepError, as_message, listed, unknown
from wattsweep.pipeline import snakemake_internals
from wattsweep.pipeline.child_process import status_in_words
from wattsweep.pipeline.progress import STDERR
from wattsweep.pipeline.sitting import Sitting, nothing_measured
from wattsweep.pipeline.snakemake_internals import FailedJob
from wattsweep.samples.paths import MEASURED, PLAN
from wattsweep.samples.round_records import Failure, Round, invalid_cases, read_rounds
from wattsweep.study import missing_runs
from wattsweep.study.saved_plan import read_saved_plan

_TARGETS = ("all", "measure", "report", "probe", "searched")
_TRACEBACK = "Traceback (most recent call last):\n"
_COMPILERS_COUNT = re.compile(r"(?m)^\d+ (warning|error).* generated\.\n")  # which PoCL prints
_REFUSALS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM)
_MOST_NAMED = 8
_LINES_OF_A_SKIP = 4
_TRIAL_BYTES = 100_000


def show_failed_measurements(sitting: Sitting) -> int:
    """Print each distinct failure once, with its first place, and return the number of failures.

    Skipped variants are no failures.
    """
    records = list(read_rounds(sitting.folder))
    skipped = _skipped_cases(sitting, records)
    failures: dict[str, list[str]] = {}
    keys: dict[str, list[str]] = defaultdict(list)
    for record in records:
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
        STDERR.say(f"\nerror: {places[0]}{more}:\n{textwrap.indent(message, '  ')}")
        if others := list(dict.fromkeys(keys[message]))[1:]:
            STDERR.say(f"  The same for {listed(others, _MOST_NAMED)}.")
    return sum(map(len, failures.values()))


def _skipped_cases(sitting: Sitting, records: Iterable[Round]) -> dict[tuple[str, int], Failure]:
    """Return why this sitting's rounds have skipped each variant, by its folder and size."""
    if not (invalid := invalid_cases(records)):
        return {}
    saved_plan = read_saved_plan(sitting.folder / PLAN, sitting.campaign.root)
    cases = {(run.folder, run.size) for run in saved_plan.skipped()}
    return {case: failure for case, failure in invalid.items() if case in cases}


def show_skipped_variants(sitting: Sitting) -> None:
    """Print the variants that this sitting has skipped, each with its reason."""
    if not (skipped := _skipped_cases(sitting, read_rounds(sitting.folder))):
        return
    firsts = {
        folder: (size, skipped[folder, size]) for folder, size in sorted(skipped, reverse=True)
    }
    for _, (size, failure) in sorted(firsts.items())[:_MOST_NAMED]:
        reason = "\n".join(failure.reason.splitlines()[:_LINES_OF_A_SKIP])
        STDERR.say(
            f"\nwarning: skipped {failure.key} at size {size}:\n{textwrap.indent(reason, '  ')}"
        )
    if len(firsts) > _MOST_NAMED:
        STDERR.say(
            f"\nwarning: skipped {len(firsts) - _MOST_NAMED} more variants; see missing.csv."
        )
    for experiment in read_saved_plan(sitting.folder / PLAN, sitting.campaign.root).experiments:
        if baselines := sorted(firsts.keys() & experiment.twins.values()):
            STDERR.say(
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
    has_failed_runs = any(record.failures for record in read_rounds(sitting.folder))
    for message, log in sorted(logs.items()):
        if has_failed_runs and message == str(nothing_measured(sitting.campaign.root)):
            STDERR.say("\nNo run succeeded, so there is no report.")
        elif message and not full_disk:
            stage = "search" if log.stem.startswith("search-") else log.stem
            STDERR.say(f"\nerror: {stage}: {_without_traceback(message, log)}")
    explained = {log for log in paths if log.stat().st_size}
    causes = (_cause_of(job, not explained.isdisjoint(job.logs)) for job in jobs)
    for cause in [full_disk] if full_disk else dict.fromkeys(filter(None, causes)):
        STDERR.say(f"\nerror: {cause}")
    if on_cluster and not sitting.probed() and not any(logs):
        STDERR.say(
            "The probe did not run. If SLURM refused it, correct profiles/slurm/config.yaml."
        )
        if "SLURM_CONF" in os.environ:
            STDERR.say(
                "If its log says `Could not establish a configuration source`, Snakemake hid "
                "SLURM_CONF from srun. Install the plugin that does not: "
                "`pip install snakemake-executor-plugin-slurm-jobstep==0.6.0`."
            )
    has_search_failed = any(log.stem.startswith("search-") for said, log in logs.items() if said)
    if sitting.probed() and not (sitting.folder / MEASURED).exists() and not has_search_failed:
        STDERR.say(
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
        if target.endswith((".yaml", ".yml")):
            text = f"{target!r} is no target. To use it as a config, write --configfile before it."
    elif not isinstance(error, WattsweepError) and (refusal := _refusal_behind(error)):
        place = refusal.filename or Path.cwd()
        text = f"{place}: {refusal.strerror}. Free some space or grant access, then run again."
    elif isinstance(error, WattsweepError) or snakemake_internals.is_snakemakes(error):
        text = re.sub(r"(?s)\AError:\s*|\nTraceback:\n.*", "", str(error).strip())
    else:
        text = f"{type(error).__name__}: {error}\nRun again with --verbose to see where it arose."
    STDERR.say(f"error: {as_message(text)}")


def _refusal_behind(error: BaseException | None) -> OSError | None:
    """Return the file system's refusal that led to an error, as of a full or read-only disk."""
    if isinstance(error, OSError) and error.errno in _REFUSALS:
        return error
    return _refusal_behind(error.__context__) if error else None


def _is_done(log: Path) -> bool:
    """Return whether the `kernel_run` job of this log has ended, with or without failed runs."""
    return log.with_suffix(".done").exists()
