"""How long a sitting's remaining runs will take, judged by the most alike of those that ended."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from wattsweep.axes import PYTHON
from wattsweep.pipeline.estimates import Estimates
from wattsweep.pipeline.kernel_jobs import PART_NAME, KernelJob, Part
from wattsweep.samples.round_records import Round
from wattsweep.samples.run_times import RunTime, read_run_times
from wattsweep.study.plan import Plan
from wattsweep.study.runs import RoundMember, Run

_MOST_EARLIER_SITTINGS = 5
_LATEST = 50  # how many of a kind count, so that the estimate follows a host whose pace changes


class TimeLeft:
    """Follows the parts of a sitting through the times that their runs note."""

    def __init__(self, plan: Plan, parts: Sequence[Part], sitting: Path) -> None:
        self._study, self._estimates = plan.study, Estimates(plan)
        self._parts, self._sitting = parts, sitting
        self._runs = {str(run.path): run for part in parts for run in part.runs}
        self._most_at_once = 1
        earlier = [one for one in sorted(sitting.parent.glob("*/")) if one != sitting]
        latest = earlier[-_MOST_EARLIER_SITTINGS:]
        self._earlier_s = {
            (_point(Path(time.sample)), time.is_first): time.wall_s
            for folder in (part for one in latest for part in one.glob("round*/"))
            for time in read_run_times(folder)
        }

    def update(self, records: Sequence[Round]) -> float:
        """Return the seconds of measuring that are left, and bring `measured` up to the last run.

        `records` are those of the parts that have begun.
        """
        begun = {PART_NAME.format(repeat=one.repeat, part=one.part): one for one in records}
        times = {name: read_run_times(self._sitting / name) for name in begun}
        for name, record in begun.items():
            record.measured = max(record.measured, len(times[name]))
        seen = _SeenTimes([(self._runs[t.sample], t) for own in times.values() for t in own])
        running, waiting = [], []
        for part in self._parts:
            if part.name not in begun:
                waiting.append(self._left_s(part, seen, set()))
            elif not begun[part.name].is_finished:
                ended = {self._runs[time.sample] for time in times[part.name]}
                failed = {(f.key, n) for f in begun[part.name].failures for n in f.sizes}
                ended |= {run for run in part.runs if (run.member.key, run.size) in failed}
                running.append(self._left_s(part, seen, ended))
        self._most_at_once = max(self._most_at_once, len(running))
        ends_s = sorted(running + [0.0] * (self._most_at_once - len(running)))
        for part_s in waiting:  # each takes the GPU that is free first
            heapq.heapreplace(ends_s, ends_s[0] + part_s)
        return max(ends_s)

    def _left_s(self, part: Part, seen: "_SeenTimes", ended: set[Run]) -> float:
        """Return the time of a part's runs that have not ended, and of their compiling."""
        total_s = 0.0
        for job in part.jobs:
            for run, is_first in self._with_firsts(job):
                if run not in ended:
                    earlier_s = self._earlier_s.get((_point(run.path), is_first))
                    own_s, *alike_s = seen.walls_s(run, is_first)
                    observed_s = next(filter(None, (own_s, earlier_s, *alike_s)), None)
                    total_s += observed_s or self._estimates.run_s(run, is_first=is_first)
            if job.runs[0] not in ended:
                total_s += seen.compiling_s(job.runs[0])
        return total_s

    def _with_firsts(self, job: KernelJob) -> Iterator[tuple[Run, bool]]:
        """Yield a job's runs, each with whether a new process starts for it."""
        last = None
        for run in job.runs:
            process = self._study.process_of(run.configuration)
            yield run, process != last
            last = process


class _SeenTimes:
    """The mean times of the runs that have ended, by how alike they are to another run."""

    def __init__(self, ended: Sequence[tuple[Run, RunTime]]) -> None:
        walls_s: dict[Hashable, list[float]] = defaultdict(list)
        compilings_s: dict[RoundMember, list[float]] = defaultdict(list)
        for run, time in ended:
            for kind in _kinds(run):
                walls_s[kind, time.is_first].append(time.wall_s)
            if time.is_first:
                compilings_s[run.member.without_parameters].append(time.compiling_s)
        self._wall_s = {kind: fmean(own[-_LATEST:]) for kind, own in walls_s.items()}
        self._compiled = set(compilings_s)
        longest_s: dict[str, list[float]] = defaultdict(list)
        for member, own in compilings_s.items():
            longest_s[member.configuration.framework].append(max(own))
        self._compiling_s = {framework: fmean(own) for framework, own in longest_s.items()}

    def walls_s(self, run: Run, is_first: bool) -> list[float | None]:
        """Return the mean time of each of this run's `_kinds`, or None if none of it has ended."""
        return [self._wall_s.get((kind, is_first)) for kind in _kinds(run)]

    def compiling_s(self, first: Run) -> float:
        """Return the time to compile the job that begins with this run.

        Only its first round pays that, so each later call for the same job returns 0.
        """
        if (job := first.member.without_parameters) in self._compiled:
            return 0
        self._compiled.add(job)
        return self._compiling_s.get(first.configuration.framework, 0)


def _point(sample: Path) -> tuple[str, str]:
    """Return the parts of a sample's path that give its configuration and its size."""
    return sample.parent.name, sample.name.partition("-")[0]


def _kinds(run: Run) -> list[Hashable]:
    """Return the kinds of run that this one belongs to, from the narrowest to the widest."""
    own = run.configuration
    is_python = own.framework == PYTHON
    return [
        (run.folder, run.size),
        (own.kernel, own.framework, own.precision, run.size),
        (own.kernel, run.size),
        own.kernel,
        (is_python, run.size),
        is_python,
    ]
