"""How much a sitting has to measure, and how far it is. Rounds on any node report through files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wattsweep.axes import COMMON_AXES, DEFAULTS, short_size
from wattsweep.errors import listed
from wattsweep.pipeline import interruption
from wattsweep.pipeline.estimates import Estimates
from wattsweep.pipeline.time_left import TimeLeft
from wattsweep.report.terminal.live import LiveStatus, TaskStatus
from wattsweep.samples.paths import MEASURED, PROBE
from wattsweep.samples.round_records import Round, read_parts
from wattsweep.search.progress import SearchProgress, searches_under_way
from wattsweep.study.config.schema import Study
from wattsweep.study.plan import Plan
from wattsweep.study.runs import Run

JOBS_OUTPUT = "output.txt"  # in a sitting's folder: what this machine's jobs print
STDERR = LiveStatus()

_JOB_START = re.compile(r"(Round \d+ of \d+|Trace \d+ of \d+|Occupancy in \w+)[:,] ")
_MOST_LISTED = 8


def announcement(plan: Plan, pending: Sequence[Run], cards: int = 1, parts: int = 0) -> str:
    """Return the lines that say how much is to be measured, and how long that should take.

    `parts` is the number of parts that the rounds are split into, if any is split.
    """
    device, lines = plan.hardware.device.name, []
    if plan.sweeps:
        lines.append(_runs_to_measure(plan, pending, cards, parts))
    if plan.traces:
        lines.append(f"Traces to make on {device}: {len(plan.untraced())} of {len(plan.traces)}.")
    return "\n".join(lines)


def _runs_to_measure(plan: Plan, pending: Sequence[Run], cards: int, parts: int) -> str:
    rounds = len({run.repeat for run in pending})
    anchors = sum(run.is_anchor for run in pending)
    again = f", and {anchors} anchors" if anchors else ""
    text = f"Runs to measure on {plan.hardware.device.name}: {len(pending) - anchors} of "
    text += f"{len(plan.runs)}{again}."
    if not pending:
        return text
    parts, gpu_s = max(parts, rounds), Estimates(plan).expected_s(pending)
    split, turns = f", in {parts} parts" if parts > rounds else "", -(-parts // cards)
    shared = f" ({duration(gpu_s * turns / parts)} on {min(cards, parts)} cards)"
    return (
        f"{text} Rounds: {rounds}{split}.\nExpect about {duration(gpu_s)} of measuring"
        f"{shared if turns < parts else ''}, or more if launches are slow or power is unsteady."
    )


def outline(study: Study) -> Iterator[str]:
    """Yield the lines that say what a study holds, as far as that depends on no device."""
    for name, experiment in study.experiments.items():
        kernels = [study.catalogue[kernel] for kernel in experiment.kernel]
        axes = {
            axis: values
            for axis in COMMON_AXES
            if (values := getattr(experiment, axis)) != (DEFAULTS.get(axis),)
            and not all(axis in kernel.fixed for kernel in kernels)
        }
        for kernel in kernels:
            axes |= kernel.parameters
        axes |= experiment.parameters | {"size": map(short_size, experiment.size)}
        goal = f", a search for the least {experiment.search}" if experiment.search else ""
        yield f"Experiment {name}{goal}, repeats: {study.option(name, 'repeats')}"
        yield from (f"  {axis}: {listed(values, _MOST_LISTED)}" for axis, values in axes.items())
    for name in study.traces:
        yield f"Trace {name}, repeats: {study.repeats}"


def status(
    records: Sequence[Round], runs: int, rounds: int, left_s: float | None = None
) -> str | None:
    """Return a line on how far the rounds or their parts are, or None before any run has ended.

    Without `left_s`, the runs that are left are taken to be as long as those that have ended.
    """
    measured, failed = sum(r.measured for r in records), sum(r.failed for r in records)
    if not measured + failed:
        return None
    running = sum(not record.is_finished for record in records)
    finished = len(records) - running
    text = f"Progress: {measured} of {runs} runs{f', {failed} failed' if failed else ''}. "
    text += "Parts" if any(record.part > 1 for record in records) else "Rounds"
    text += f": {finished} done, {running} begun, {rounds - len(records)} waiting."
    if finished < rounds and (left := runs - measured - failed) > 0:
        if left_s is None:
            run_s = sum(record.elapsed_s for record in records) / (measured + failed)
            left_s = left * run_s / max(running, 1)
        text += f" About {duration(left_s)} left to measure."
    return text


def follow(sitting: Path, *, is_measuring: bool = True, is_verbose: bool = False) -> "Follower":
    """Start showing a sitting's progress and what its jobs print, unless that has begun."""
    if sitting not in _followers:
        _followers[sitting] = follower = Follower(sitting, is_measuring, is_verbose)
        interruption.before_message(STDERR.abandon)
        STDERR.follow(follower.status, follower.new_lines, may_draw=not is_verbose)
    return _followers[sitting]


def watch(sitting: Path, runs: int, rounds: int, time_left: TimeLeft | None = None) -> None:
    """Show the progress of a sitting's rounds, or of their parts, from now on."""
    follow(sitting).work = RoundsToMeasure(runs=runs, rounds=rounds, time_left=time_left)


@dataclass(frozen=True)
class RoundsToMeasure:
    """What a sitting has to measure once its searches have ended."""

    runs: int
    rounds: int  # or their parts
    time_left: TimeLeft | None


class Follower:
    """Reads from a sitting's folder how far its jobs are, and what they print."""

    def __init__(self, sitting: Path, is_measuring: bool = True, is_verbose: bool = False) -> None:
        self._sitting, self._is_measuring, self._is_verbose = sitting, is_measuring, is_verbose
        self.work: RoundsToMeasure | None = None
        self._read_bytes, self._job = 0, ""
        self._begun: set[str] = set()

    def new_lines(self) -> Iterator[str]:
        """Yield the whole lines that jobs have printed since the last call.

        The line with which a job begins goes into the bar. A log gets only a round's first.
        """
        text = b""
        with suppress(OSError), (self._sitting / JOBS_OUTPUT).open("rb") as file:
            file.seek(self._read_bytes)
            text = file.read()
        whole = text[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1]
        self._read_bytes += len(whole)
        for line in whole.decode(errors="replace").splitlines():
            if start := _JOB_START.match(line):
                is_repeated = line.startswith("Round") and start[1] in self._begun
                self._job = line
                self._begun.add(start[1])
                if STDERR.has_bar or (is_repeated and not self._is_verbose):
                    continue
            yield line

    def status(self) -> TaskStatus:
        """Return how far the sitting is."""
        if not self._is_measuring or (self._sitting / MEASURED).exists():
            return TaskStatus("Analysing the runs", share=1)
        if self.work:
            return self._rounds_status(self.work)
        if searches := list(searches_under_way(self._sitting)):
            return _search_status(max(searches, key=lambda search: search.left_s or 0))
        is_probed = (self._sitting / PROBE).exists()
        return TaskStatus("Waiting for the next job" if is_probed else "Probing the device")

    def _rounds_status(self, work: RoundsToMeasure) -> TaskStatus:
        records = read_parts(self._sitting)
        activity = self._job or ("Measuring" if records else "Waiting for the first job")
        if sum(record.is_finished for record in records) == work.rounds:
            return TaskStatus(activity, share=1 if work.runs else None)
        left_s = work.time_left.update(records) if work.time_left else None
        measured, failed = sum(r.measured for r in records), sum(r.failed for r in records)
        figures = f"{measured:,}/{work.runs:,} runs" + (f", {failed:,} failed" if failed else "")
        if left_s and measured + failed:
            figures += f", about {duration(left_s)} left"
        return TaskStatus(
            activity=activity,
            share=(measured + failed) / max(work.runs, 1),
            figures=figures,
            log_line=status(records, work.runs, work.rounds, left_s),
        )


_followers: dict[Path, Follower] = {}


def _search_status(search: SearchProgress) -> TaskStatus:
    figures = f"{search.tried:,}/{search.variants:,} variants"
    if search.left_s is None:
        return TaskStatus(f"Searching {search.title}", figures=figures)
    if not search.left_s:
        return TaskStatus(f"Choosing the finalists of {search.title}", share=1, figures=figures)
    return TaskStatus(
        activity=f"Searching {search.title}",
        share=search.elapsed_s / (search.elapsed_s + search.left_s),
        figures=f"{figures}, about {duration(search.left_s)} left",
        log_line=f"{search} About {duration(search.left_s)} left, or less if it stops improving.",
    )


def duration(seconds: float) -> str:
    """Return a rounded duration in seconds, minutes or hours."""
    if seconds < 300:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
