"""Runs that are made again, so that both sides of a comparison share a sitting."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from wattsweep.errors import WattsweepError
from wattsweep.samples.record import read_sample
from wattsweep.study.plan import Entrant, Plan, Run

_MARK = "-anchor-"


def existing(runs: Iterable[Run]) -> Iterator[Run]:
    """Those that have been measured, each followed by its anchors."""
    anchors_in = cache(_anchors_in)
    for run in runs:
        if run.path.exists():
            yield run
        for name in anchors_in(run.path.parent).get(run.path.stem, ()):
            yield replace(run, path=run.path.with_name(name), is_anchor=True)


def pending(plan: Plan, sitting: str, job: tuple[Entrant, int] | None = None) -> list[Run]:
    """What this sitting has yet to measure, in order: of all jobs, or of one."""
    runs = plan.job(*job) if job else plan.runs
    wanted = set(runs)
    pairs = [pair for pair in _anchored_pairs(plan, job and job[1]) if wanted.intersection(pair)]
    paired = {run: set[tuple[str, str]]() for pair in pairs for run in pair}
    for run in existing(paired):
        with suppress(WattsweepError):  # `integrate` names a bad file
            sample = read_sample(run.path)
            first = plan.run(run.entrant, run.size, run.repeat)
            paired[first].add((sample.sitting, sample.sensor.device_uuid))
    lonely = {
        run for one, other in pairs if not paired[one] & paired[other] for run in (one, other)
    }

    found = []
    for run in runs:
        if not run.path.exists():
            found.append(run)
        elif run in lonely and all(sitting != name for name, _ in paired[run]):
            path = run.path.with_stem(f"{run.path.stem}{_MARK}{sitting}")
            found.append(replace(run, path=path, is_anchor=True))
    return found


def _anchored_pairs(plan: Plan, only_repeat: int | None) -> Iterator[tuple[Run, Run]]:
    for sweep in (sweep for sweep in plan.sweeps if sweep.anchor):
        pairs = [(Entrant(one), Entrant(twin)) for one, twin in sweep.twins.items()]
        if sweep.control:
            pairs.append((Entrant(sweep.control, is_control=True), Entrant(sweep.control)))
        for one, other in pairs:
            for size in set(sweep.sizes[one.configuration]) & set(sweep.sizes[other.configuration]):
                for repeat in [only_repeat] if only_repeat else plan.repeats:
                    yield plan.run(one, size, repeat), plan.run(other, size, repeat)


def _anchors_in(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(FileNotFoundError):
        for name in sorted(path.name for path in folder.iterdir()):
            stem, mark, rest = name.partition(_MARK)
            if mark and rest.endswith(".json"):
                names.setdefault(stem, []).append(name)
    return names
