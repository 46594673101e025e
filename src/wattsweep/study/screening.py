"""Finds the sample files that cannot count as their runs, and sets them aside."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from wattsweep import files
from wattsweep.errors import WattsweepError
from wattsweep.samples import paths
from wattsweep.samples.paths import definition_in
from wattsweep.samples.record import InvalidSample, Sample, read_sample
from wattsweep.samples.task_traces import TaskTrace, read_trace
from wattsweep.study.campaign import MeasuredWith
from wattsweep.study.plan import Plan
from wattsweep.study.runs import Run, existing


class OtherModel(InvalidSample):
    """A sample from another model of device, or from another kind of sensor."""


def read_valid_sample(run: Run, device: str, estimated: bool | None) -> Sample:
    """Read a run's sample. Raises `InvalidSample` if it is of another run or other hardware."""
    sample = read_sample(run.path)
    found = (sample.configuration, sample.size, sample.repeat, sample.role, sample.definition)
    if found != (run.configuration, run.size, run.repeat, run.role, run.definition):
        raise InvalidSample(run.path, "its content does not match its file name")
    _refuse_other_model(run.path, MeasuredWith(sample.device, sample.sensor), device, estimated)
    return sample


def read_valid_trace(path: Path, repeat: int, device: str, estimated: bool | None) -> TaskTrace:
    """Read a trace. Raises `InvalidSample` if it is of another repeat or other hardware."""
    trace = read_trace(path)
    origin, sensor = trace.origin, trace.tracks[0].sensor
    wanted = (repeat, definition_in(path.parent.name))
    if not (origin and sensor) or (origin.repeat, origin.definition) != wanted:
        raise InvalidSample(path, "its content does not match its file name")
    _refuse_other_model(path, MeasuredWith(origin.device, sensor), device, estimated)
    return trace


def _refuse_other_model(
    path: Path, measured_with: MeasuredWith, device: str, estimated: bool | None
) -> None:
    if measured_with.device.name != device:
        raise OtherModel(path, f"measured on {measured_with.device.name}, and not on {device}")
    if estimated not in (None, measured_with.sensor.estimated):
        kind = "estimated" if measured_with.sensor.estimated else "measured"
        raise OtherModel(path, f"its power is {kind}, unlike the campaign's")


def invalid_traces(plan: Plan, among: Container[Path] | None = None) -> dict[Path, str]:
    """Return why each invalid trace is invalid, looking only `among` those paths if given."""
    found = {}
    for (_, repeat), path in plan.traces.items():
        try:
            if (among is None or path in among) and path.exists():
                read_valid_trace(path, repeat, plan.hardware.device.name, plan.hardware.estimated)
        except InvalidSample as fault:
            found[path] = fault.reason
    return found


def invalid_runs(plan: Plan) -> dict[Run, str]:
    """Return why each run with an invalid file is invalid.

    A file that is too new or cannot be opened raises an error, since its run may be sound.
    """
    runs = list(existing(plan.runs))
    found = dict(_faults(plan, runs))
    others = [run for run, fault in found.items() if isinstance(fault, OtherModel)]
    if len(others) > len(runs) - len(found):
        raise WattsweepError(
            f"most of {plan.campaign.samples} is from other hardware, such as {others[0].path}: "
            f"{found[others[0]].reason}. Models are never pooled: give each a campaign of its "
            f"own, or delete {plan.campaign.root / paths.DEVICE} to keep the commoner one."
        )
    return {run: fault.reason for run, fault in found.items()}


def set_aside(plan: Plan, runs: Iterable[Run], sitting: str) -> Iterator[tuple[Run, Path]]:
    """Move the runs' files aside if they are still invalid, and yield where each went.

    Each is read again, since another pipeline may have replaced it in the meantime.
    """
    for run, _ in _faults(plan, (run for run in runs if run.path.exists())):
        yield run, move_aside(plan, run.path, sitting)


def move_aside(plan: Plan, path: Path, sitting: str) -> Path:
    """Move a file into the campaign's `set-aside` folder, and return its new path."""
    place = plan.campaign.root / paths.SET_ASIDE / sitting / path.parent.name / path.name
    with files.writing(place):
        place.parent.mkdir(parents=True, exist_ok=True)
        path.rename(place)
    return place


def _faults(plan: Plan, runs: Iterable[Run]) -> Iterator[tuple[Run, InvalidSample]]:
    for run in runs:
        try:
            read_valid_sample(run, plan.hardware.device.name, plan.hardware.estimated)
        except InvalidSample as fault:
            yield run, fault.with_traceback(None)
