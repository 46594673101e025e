"""Divides a sitting's rounds into parts, each of which runs on one GPU, and those into jobs.

Only runs of one size are ever compared, so a split by size keeps every comparison on one GPU. A
split by configuration spreads further, and repeats in each part the baselines that it needs.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice

from wattsweep.axes import COMMON_AXES, SETTINGS, Configuration, problem_axes
from wattsweep.errors import WattsweepError
from wattsweep.pipeline.estimates import Estimates
from wattsweep.pipeline.kernel_jobs import KernelJob, Part, job_name
from wattsweep.samples.paths import PART
from wattsweep.samples.record import read_sample
from wattsweep.study.plan import Plan
from wattsweep.study.runs import RoundMember, Run
from wattsweep.study.sweeps import ResolvedExperiment

MOST_JOBS = 200  # in an allocation, anchors aside; Snakemake's time for a group grows as its square

_AXES_BESIDE_SETTINGS = [axis for axis in COMMON_AXES if axis not in SETTINGS]
_SUBMISSION_S = 2  # what one more part costs, for which more of them pay only in longer rounds
_MOST_SIZE_SPLIT_COST = 2  # the factor on a round's GPU time, since each part starts every process
_LEAST_CONFIGURATION_PART_S = 60  # a shorter wait is not worth losing verdicts between the parts


@dataclass(frozen=True)
class Places:
    """Where a sitting's parts can run at the same time."""

    count: int = 1
    are_allocations: bool = False  # a cluster's, and not the GPUs of this machine


def lay_out(
    plan: Plan, sitting: str, rounds: Mapping[int, list[Run]], places: Places
) -> list[Part]:
    """Return the parts of these rounds in order, enough of them to keep the places busy."""
    estimates, parts = Estimates(plan), list[Part]()
    for repeat, runs in sorted(rounds.items()):
        shares, is_by_configuration = _split(plan, estimates, runs, places, len(rounds))
        positions = {member: position for position, member in enumerate(plan.order(repeat))}
        for number, share in enumerate(shares, start=1):
            # Such parts can meet on one GPU, where each must still pair with its own baselines.
            name = f"{sitting}{PART}{number}" if is_by_configuration else sitting
            anchors = [run.anchor(name) for run in _baselines_outside(plan, share, runs)]
            ordered = sorted([*share, *anchors], key=lambda run: (positions[run.member], run.size))
            by_job = _by_job(ordered, estimates.hung)
            jobs = [
                KernelJob(
                    name=job,
                    repeat=repeat,
                    part=number,
                    rounds=len(plan.repeats),
                    is_last=position == len(by_job),
                    card=0 if places.are_allocations else len(parts) % places.count,
                    sitting=name,
                    framework=plan.bench_framework(own[0].configuration),
                    runs=own,
                )
                for position, (job, own) in enumerate(by_job.items(), start=1)
            ]
            is_queued = not places.are_allocations and len(parts) >= places.count
            parts.append(Part(jobs, after=parts[-places.count].name if is_queued else None))
    return parts


def _by_job(runs: Sequence[Run], hung: set[str]) -> dict[str, list[Run]]:
    """Return the runs by their job's name. What has hung goes last, where it starves nothing."""
    jobs: dict[RoundMember, list[Run]] = {}
    for run in sorted(runs, key=lambda run: run.folder in hung):
        jobs.setdefault(run.member.without_parameters, []).append(run)
    in_order = sorted(jobs.items(), key=lambda job: job[1][-1].folder in hung)
    return {job_name(member): own for member, own in in_order}


def _split(
    plan: Plan, estimates: Estimates, runs: list[Run], places: Places, rounds: int
) -> tuple[list[list[Run]], bool]:
    """Return a round's runs by part, and whether it is split by configuration."""
    round_s = estimates.expected_s(runs)
    wanted = max(min(places.count // rounds, math.ceil(math.sqrt(round_s / _SUBMISSION_S))), 1)
    jobs = len(_jobs(runs))
    most_jobs = MOST_JOBS if places.are_allocations else jobs
    by_size = [runs]
    for count in range(2, min(wanted, len({run.size for run in runs})) + 1):
        shares = _by_size(runs, count)
        cost_s = sum(map(estimates.modelled_s, shares))
        if cost_s > _MOST_SIZE_SPLIT_COST * estimates.modelled_s(runs):
            break
        by_size = shares
    # With fewer than three configurations to a part, the repeated baselines would eat the gain.
    worthwhile = min(round_s // _LEAST_CONFIGURATION_PART_S, len({run.member for run in runs}) // 3)
    count = max(min(wanted, int(worthwhile)), -(-jobs // most_jobs))
    by_configuration = _by_configuration(plan, runs, count, most_jobs) if count > 1 else [runs]
    if jobs > most_jobs or len(by_configuration) > len(by_size):
        return by_configuration, True
    return by_size, False


def _by_size(runs: Sequence[Run], count: int) -> list[list[Run]]:
    """Deal the sizes out to `count` parts, each time to the part that has the fewest runs."""
    loads, part_of = [0] * count, {}
    for size, number in Counter(sorted(run.size for run in runs)).most_common():
        part_of[size] = loads.index(min(loads))
        loads[part_of[size]] += number
    return [[run for run in runs if part_of[run.size] == part] for part in range(count)]


def _by_configuration(
    plan: Plan, runs: Sequence[Run], count: int, most_jobs: int
) -> list[list[Run]]:
    """Cut the configurations into about `count` even parts, each near its own baselines.

    A sweep of GPU settings is cut only to keep to `most_jobs`, since it has a best setting and a
    power model of its own.
    """
    baselines = {one: base for sweep in plan.sweeps for one, base in sweep.twins.items()}
    by_configuration: dict[Configuration, list[Run]] = {}
    for run in runs:
        by_configuration.setdefault(run.configuration, []).append(run)
    by_sweep: dict[tuple[str, ...], list[Configuration]] = {}
    for one in sorted(by_configuration, key=lambda one: ((baselines.get(one) or one).key, one.key)):
        others = (*one.key_parts(_AXES_BESIDE_SETTINGS), one.parameters)
        by_sweep.setdefault(others, []).append(one)
    parts: list[list[Run]] = [[]]
    jobs, dealt = set[RoundMember](), 0
    for sweep in by_sweep.values():
        whole = [run for one in sweep for run in by_configuration[one]]
        is_full = dealt * count >= len(runs) * len(parts)
        pieces = [by_configuration[one] for one in sweep]
        for own in [whole] if len(_jobs(whole)) <= most_jobs else pieces:
            if is_full or len(jobs | _jobs(own)) > most_jobs:
                parts.append([])
                jobs.clear()
            parts[-1] += own
            jobs, dealt, is_full = jobs | _jobs(own), dealt + len(own), False
    return [part for part in parts if part]


def _jobs(runs: Sequence[Run]) -> set[RoundMember]:
    return {run.member.without_parameters for run in runs}


def _baselines_outside(plan: Plan, share: Sequence[Run], runs: Sequence[Run]) -> list[Run]:
    """Return the runs of the round's other parts that this part's comparisons need.

    Those are each configuration's baseline, the first baseline of its problem, against which the
    report gives a choice's saving, and the round's first, by which the parts are levelled. The
    parts of an earlier sitting count too, so that one that never began loses no pair.
    """
    repeat, inside = runs[0].repeat, {(run.configuration, run.size) for run in share}
    pending = {(run.configuration, run.size) for run in runs if not run.member.is_control}

    @cache
    def is_in_a_part(one: Configuration, size: int) -> bool:
        return (one, size) in pending or _was_in_a_part(plan.run(RoundMember(one), size, repeat))

    sizes = sorted({size for _, size in inside})
    needed = [case for size in sizes for case in _first_case(plan.sweeps, size, is_in_a_part)]
    for sweep in plan.sweeps:
        firsts = {_problem(base): base for base in reversed(list(_baselines(sweep)))}
        for run in share:
            if not run.is_anchor and run.size in sweep.sizes.get(run.configuration, ()):
                bases = (
                    sweep.twins.get(run.configuration),
                    firsts.get(_problem(run.configuration)),
                )
                needed += [(base, run.size) for base in bases if base]
    outside = (case for case in dict.fromkeys(needed) if case not in inside and is_in_a_part(*case))
    return [plan.run(RoundMember(one), size, repeat) for one, size in outside]


def _was_in_a_part(run: Run) -> bool:
    """Return whether the run has been measured, in a round that was split by configuration."""
    try:
        return PART in read_sample(run.path).sitting
    except WattsweepError:
        return False


def _first_case(
    sweeps: Sequence[ResolvedExperiment], size: int, counts: Callable[[Configuration, int], bool]
) -> list[tuple[Configuration, int]]:
    """Return the study's first baseline that counts at this size, or else its first other one."""
    baselines = ((sweep, base) for sweep in sweeps for base in _baselines(sweep))
    others = ((sweep, one) for sweep in sweeps for one in sweep.sizes)
    found = (
        one
        for sweep, one in chain(baselines, others)
        if size in sweep.sizes[one] and counts(one, size)
    )
    return [(one, size) for one in islice(found, 1)]


def _baselines(sweep: ResolvedExperiment) -> Iterator[Configuration]:
    """Yield an experiment's baselines, in the order of its config."""
    bases = set(sweep.twins.values())
    return (one for one in sweep.sizes if one in bases)


def _problem(configuration: Configuration) -> tuple[str, ...]:
    values = configuration.values
    return (configuration.kernel, *(values[axis] for axis in problem_axes(values)))
