"""The `measure_round` job: a round's configurations in order, each in a process of its own."""

import fcntl
import itertools
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from wattsweep import files
from wattsweep.errors import Unwritable, WattsweepError
from wattsweep.measurement import deadline, lock
from wattsweep.measurement.cards import Card
from wattsweep.pipeline import orders
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples.rounds import Failure, Round, read_rounds, write_round
from wattsweep.study import anchors
from wattsweep.study.plan import Plan
from wattsweep.study.runs import Run

_LONGEST_REASON = 4000
_SIGNAL_HINTS = {
    signal.SIGSEGV: " A kernel may have left its arrays; an array of indices needs `initial`.",
    signal.SIGKILL: " If the host ran out of memory, lower the size or, on SLURM, raise mem_mb.",
}


@dataclass(frozen=True)
class _Seat:
    """Where a round is measured."""

    sitting: Sitting
    plan: Plan
    card: Card
    shares_host: bool


def measure_round(sitting: Sitting, repeat: int) -> None:
    """What fails goes into the round's record, and the rest goes on."""
    parent, plan, probed = os.getppid(), sitting.plan(), sitting.probed()
    assert probed
    cards = probed.usable_cards()
    with _sole_owner(sitting, repeat), _free_card(cards) as card:
        seat = _Seat(sitting, plan, card, shares_host=len(cards) > 1)
        records = {record.repeat: record for record in read_rounds(sitting.folder)}
        record = records.get(repeat, Round(repeat=repeat))  # a job that SLURM requeued has one
        hangs = [f for one in records.values() for f in one.failures if f.is_timeout]
        record.failures, record.is_finished = [], False
        write_round(sitting.folder, record)
        pending = anchors.pending(plan, sitting.name, repeat)
        for entrant, runs in itertools.groupby(pending, key=lambda run: run.entrant):
            if os.getppid() != parent:
                raise WattsweepError("Snakemake has ended, so this round does too.")
            print(f"Round {repeat} of {sitting.study.repeats}: {entrant.key}", flush=True)
            _measure(seat, list(runs), hangs, record)
            write_round(sitting.folder, record)
        record.is_finished = True
        write_round(sitting.folder, record)


def _measure(seat: _Seat, runs: list[Run], hangs: list[Failure], record: Round) -> None:
    for hang in (hang for hang in hangs if hang.folder == runs[0].folder):
        if skipped := [run for run in runs if run.size >= min(hang.sizes)]:
            record.failures.append(_failure(skipped, hang.reason, is_timeout=True))
        if not (runs := runs[: len(runs) - len(skipped)]):
            return
    start_s, left = time.monotonic(), runs
    while left:
        failure = _start_process(seat, left)
        left = [run for run in left if not run.path.exists()]
        if failure:
            record.failures.append(failure)
            left = [run for run in left if run.size not in failure.sizes]
    took_s, made = time.monotonic() - start_s, sum(run.path.exists() for run in runs)
    record.measured += made
    record.elapsed_s += took_s
    if made == len(runs):
        record.run_s[runs[0].folder] = round(took_s / made, 3)


def _start_process(seat: _Seat, runs: list[Run]) -> Failure | None:
    """Either all of the runs exist afterwards, or the failure accounts for some that do not."""
    with files.memory_file() as mark, files.memory_file() as complaints:
        order = orders.Order(
            runs=runs,
            device=seat.card.device,
            framework=seat.plan.bench_framework(runs[0].configuration),
            estimated=seat.plan.hardware.estimated,
            shares_host=seat.shares_host,
            mark=mark.fileno(),
        )
        status = subprocess.run(
            [sys.executable, "-P", "-m", "wattsweep.pipeline", "measure"],
            input=order.model_dump_json().encode(),
            stderr=complaints,
            pass_fds=[mark.fileno()],
            env=os.environ | seat.card.environment,
        ).returncode
        complaints.seek(0)
        said, index = complaints.read().decode(errors="replace").strip(), orders.read_mark(mark)
    if status == orders.UNWRITABLE:
        raise Unwritable(said)
    if said:
        log = seat.sitting.folder / f"round{runs[0].repeat}" / f"{runs[0].entrant.key}.log"
        files.replace(log, (log.read_text() if log.exists() else "") + said + "\n")
    is_timeout = status == -deadline.SIGNAL
    blamed = runs if index is None else runs[index:] if is_timeout else [runs[index]]
    blamed = [run for run in blamed if not run.path.exists()]
    if not status and all(run.path.exists() for run in runs):
        return None
    if is_timeout:
        what = "its start" if index is None else f"size {runs[index].size}"
        said = deadline.explanation(what, seat.sitting.study.timeout_s)
        said += " Larger sizes and this sitting's later rounds go without it."
    elif status != orders.REFUSED:
        said = f"{said}\n{_ending(status)}".strip()
    if not blamed:  # it failed after its runs, or on one that another pipeline has since made
        unmade = [run for run in runs if not run.path.exists()]
        return _failure(unmade, said, example=runs[0])
    return _failure(blamed, said, is_timeout=is_timeout)


def _failure(
    runs: list[Run], reason: str, *, is_timeout: bool = False, example: Run | None = None
) -> Failure:
    if len(reason) > _LONGEST_REASON:
        reason = f"{reason[: _LONGEST_REASON // 2]}\n…\n{reason[-_LONGEST_REASON // 2 :]}"
    example = example or runs[0]
    return Failure(
        key=example.entrant.key,
        folder=example.folder,
        sizes=[run.size for run in runs],
        reason=reason,
        is_timeout=is_timeout,
    )


def _ending(status: int) -> str:
    with suppress(ValueError):
        number = signal.Signals(-status)
        return f"The process was ended by {number.name}.{_SIGNAL_HINTS.get(number, '')}"
    return f"The process ended with status {status}."


@contextmanager
def _sole_owner(sitting: Sitting, repeat: int) -> Iterator[None]:
    """So that another pipeline on the campaign, on any node, neither repeats nor splits it."""
    path = sitting.folder.parent / f".round{repeat}.lock"
    with files.writing(path):
        sitting.folder.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another pipeline to end round {repeat}.", flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:
            pass  # a file system without locks; still, no sample is overwritten
        yield


@contextmanager
def _free_card(cards: list[Card]) -> Iterator[Card]:
    if len(cards) == 1:
        yield cards[0]
        return
    with lock.any_free([f"round-{card.name}" for card in cards]) as index:
        yield cards[index]
