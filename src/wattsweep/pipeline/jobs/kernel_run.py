"""The `kernel_run` job: measures a kernel's variants in a child process, and notes what fails.

After a failure it starts a new process for the rest, so that a crash or a hang costs only its run.
"""

import importlib
import os
import socket
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wattsweep import files
from wattsweep.axes import PYTHON
from wattsweep.errors import Unwritable
from wattsweep.measurement import deadline
from wattsweep.pipeline import orders, standby
from wattsweep.pipeline.child_process import (
    INVALID,
    REFUSED,
    UNWRITABLE,
    exit_status_of,
    run_in_child,
    status_in_words,
    wait_for_children,
)
from wattsweep.pipeline.jobs.invalid_variants import marking_invalid_variants
from wattsweep.pipeline.jobs.measuring_process import measure_order
from wattsweep.pipeline.kernel_jobs import KernelJob, read_job
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples.round_records import Failure, Round, invalid_cases, read_parts, write_round
from wattsweep.study.plan import check_hash
from wattsweep.study.runs import RoundMember, Run
from wattsweep.study.skipped_variants import has_own_variants

_LONGEST_REASON = 4000
_IMPORTED_ON_USE = ("numpy.random", "platformdirs")  # by each measuring process, unless it has them


@dataclass(frozen=True)
class _Ending:
    """How a measuring process ended."""

    status: int  # its exit status, or minus its signal
    said: str  # on stderr
    under_way: Run | None
    was_compiling: bool


def kernel_run(sitting: Sitting, marker: Path) -> None:
    """Run the job whose output is `marker`. It fails only if its files cannot be written."""

    def run_later_job(marker: Path) -> tuple[int, bool]:
        job = read_job(marker.parent, marker.stem)
        status = exit_status_of(lambda: run_job(sitting, job))
        if status or job.is_last:  # no later job of this process would wait
            wait_for_children()
        return status, not (status or job.is_last)

    run_job(sitting, job := read_job(marker.parent, marker.stem))
    wait_for_children()
    if not job.is_last:
        for name in _IMPORTED_ON_USE:
            importlib.import_module(name)
        standby.leave_behind(marker, run_later_job)


def run_job(sitting: Sitting, job: KernelJob) -> None:
    """Measure those of a job's runs that are still missing, and update its part's record."""
    records = read_parts(sitting.folder)
    own = (one for one in records if (one.repeat, one.part) == (job.repeat, job.part))
    record = next(own, Round(repeat=job.repeat, part=job.part))
    keys = {run.member.key for run in job.runs}  # a job that SLURM requeued has failures already
    record.failures = [one for one in record.failures if one.is_timeout or one.key not in keys]
    if record.is_finished or not record.elapsed_s:
        record.is_finished = False
        write_round(sitting.folder, record)
    missing = [run for run in job.runs if not run.path.exists()]
    tried = _without_invalid(_without_hangs(missing, records, record), records, record)
    if tried:
        variants = len({run.member for run in tried})
        title = tried[0].member.key
        if variants > 1:
            title = f"{tried[0].member.without_parameters.key}, {variants} variants"
        print(f"Round {job.repeat} of {job.rounds}: {title}", flush=True)
    start_s = time.monotonic()
    _measure(sitting, job, tried, record)
    took_s, made = time.monotonic() - start_s, [run for run in tried if run.path.exists()]
    record.measured += len(made)
    record.elapsed_s += took_s
    whole = {run.folder for run in made} - {run.folder for run in {*missing} - {*made}}
    record.run_s |= {folder: round(took_s / len(made), 3) for folder in sorted(whole)}
    record.is_finished = job.is_last
    write_round(sitting.folder, record)


def _measure(sitting: Sitting, job: KernelJob, runs: list[Run], record: Round) -> None:
    """Start processes until each run has either its file or a failure in the record."""
    process_of, is_retry = sitting.study.process_of, False
    while runs:
        process = process_of(runs[0].configuration)
        given = [run for run in runs if process_of(run.configuration) == process]
        ending = _start_process(sitting, job, given, is_retry)
        lost = []
        if ending.status or not all(run.path.exists() for run in given):
            is_retry = True
            if not _deserves_new_process(ending, given):
                lost = _lost_runs(ending, given)
                is_timeout = ending.status == -deadline.SIGNAL and ending.under_way in lost
                reason = _reason(ending, sitting.study.timeout_s)
                kernel = sitting.study.catalogue[given[0].configuration.kernel]
                is_invalid = ending.status == INVALID and ending.under_way in lost
                check = check_hash(kernel) if is_invalid and has_own_variants(kernel) else None
                record.failures += _failures(
                    given[0], lost, reason, is_timeout=is_timeout, invalid_under=check
                )
                write_round(sitting.folder, record)
        runs = [run for run in runs if not run.path.exists() and run not in lost]


def _deserves_new_process(ending: _Ending, runs: Sequence[Run]) -> bool:
    """Return whether a failure blames no run yet, since another variant may have caused it.

    After a failure in compiling, each source is compiled in its own run. A Python workload's
    variant may have failed, but not hung, from what an earlier one left in the process.
    """
    if (failed := ending.under_way) is None or ending.status == -deadline.SIGNAL:
        return ending.was_compiling
    return failed.configuration.framework == PYTHON and failed.member != runs[0].member


def _without_hangs(runs: list[Run], records: Iterable[Round], record: Round) -> list[Run]:
    """Return the runs below the size at which their configuration has timed out in this sitting.

    The others are noted in `record`.
    """
    hangs = (one for earlier in records for one in earlier.failures if one.is_timeout)
    first = {one.folder: one for one in sorted(hangs, key=lambda one: -min(one.sizes))}
    known = {(one.key, size) for one in record.failures for size in one.sizes}
    skipped = [r for r in runs if r.folder in first and r.size >= min(first[r.folder].sizes)]
    for folder in dict.fromkeys(run.folder for run in skipped):
        if new := [
            r for r in skipped if r.folder == folder and (r.member.key, r.size) not in known
        ]:
            record.failures += _failures(new[0], new, first[folder].reason, is_timeout=True)
    return [run for run in runs if run not in skipped]


def _without_invalid(runs: list[Run], records: Iterable[Round], record: Round) -> list[Run]:
    """Return the runs whose variant this sitting has not found invalid, and note the others."""
    invalid = invalid_cases(records)
    for run in runs:
        if failure := invalid.get((run.folder, run.size)):
            record.failures.append(failure.model_copy(update={"key": run.member.key}))
    return [run for run in runs if (run.folder, run.size) not in invalid]


def _start_process(sitting: Sitting, job: KernelJob, runs: list[Run], is_retry: bool) -> _Ending:
    """Measure the runs in a child process, until it ends."""
    probed = sitting.probed()
    assert probed
    cards = probed.usable_cards()
    card, cores = cards[job.card], max(len(os.sched_getaffinity(0)) // len(cards), 1)
    largest = sum(run.member == runs[0].member for run in runs) - 1  # of the first variant
    with files.memory_file() as mark:
        order = orders.Order(
            runs=runs,
            device=card.device,
            framework=job.framework,
            estimated=probed.hardware.estimated,
            shares_host=len(cards) > 1,
            warm_with=0 if is_retry else largest,  # the largest may be what failed
            mark=mark.fileno(),
            compiling_threads=0 if is_retry else cores,
            sitting=job.sitting,
            part_name=job.part_name,
        )

        def measure() -> None:
            os.environ.update(card.environment)
            with marking_invalid_variants():
                measure_order(sitting, order)

        status, stderr = run_in_child(measure)
        said, index = stderr.strip(), orders.read_mark(mark)
    if status == UNWRITABLE:
        raise Unwritable(said)
    if said:
        print(said, file=sys.stderr, flush=True)
    under_way = None if index is None or index == order.compiling else runs[index]
    return _Ending(status, said, under_way, was_compiling=index == order.compiling)


def _lost_runs(ending: _Ending, runs: Sequence[Run]) -> list[Run]:
    """Return the runs that a failure costs: after a hang, that variant's larger sizes too."""
    unmade, failed = [run for run in runs if not run.path.exists()], ending.under_way
    if failed not in unmade:  # it failed outside any run, or on one that another pipeline has made
        return unmade
    if ending.status != -deadline.SIGNAL:
        return [failed]
    return [run for run in unmade if run.member == failed.member and run.size >= failed.size]


def _reason(ending: _Ending, timeout_s: float) -> str:
    if ending.status in (REFUSED, INVALID):
        return ending.said
    if ending.status != -deadline.SIGNAL:
        return f"{ending.said}\n{status_in_words(ending.status)}".strip()
    if ending.under_way:
        explanation = deadline.explanation(f"size {ending.under_way.size}", timeout_s)
        return f"{explanation} Larger sizes and this sitting's later rounds go without it."
    return (
        f"the process stalled on {socket.gethostname()} outside any run, and was ended. Check "
        "that machine with `wattsweep doctor`, then run again."
    )


def _failures(
    of: Run, lost: Sequence[Run], reason: str, *, is_timeout: bool, invalid_under: str | None = None
) -> list[Failure]:
    """Return a failure for each variant that lost runs or, if none did, for the variant `of`."""
    if len(reason) > _LONGEST_REASON:
        reason = f"{reason[: _LONGEST_REASON // 2]}\n…\n{reason[-_LONGEST_REASON // 2 :]}"
    sizes: dict[tuple[RoundMember, str], list[int]] = {} if lost else {(of.member, of.folder): []}
    for run in lost:
        sizes.setdefault((run.member, run.folder), []).append(run.size)
    return [
        Failure(
            key=member.key,
            folder=folder,
            sizes=own,
            reason=reason,
            is_timeout=is_timeout,
            invalid_under=invalid_under,
        )
        for (member, folder), own in sizes.items()
    ]
