"""Finds the sample files that cannot count as their runs, and sets them aside."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from wattsweep import files
from wattsweep.errors import WattsweepError
from wattsweep.samples.record import Sample, UnfitSample, read_sample
from wattsweep.study.plan import Plan
from wattsweep.study.runs import Run, existing


class OtherModel(UnfitSample):
    pass


def fit_sample(run: Run, device: str, estimated: bool | None) -> Sample:
    sample = read_sample(run.path)
    found = (sample.configuration, sample.size, sample.repeat, sample.role, sample.definition)
    if found != (run.configuration, run.size, run.repeat, run.role, run.definition):
        raise UnfitSample(run.path, "holds another run than its name says")
    if sample.device.name != device:
        raise OtherModel(run.path, f"measured on {sample.device.name}, and not on {device}")
    if estimated not in (None, sample.sensor.estimated):
        kind = "estimated" if sample.sensor.estimated else "measured"
        raise OtherModel(run.path, f"its power is {kind}, unlike the campaign's")
    return sample


def unfit_runs(plan: Plan) -> dict[Run, str]:
    """With the reason. A newer or locked file is refused, since its run may be sound."""
    runs = list(existing(plan.runs))
    found = dict(_faults(plan, runs))
    others = [run for run, fault in found.items() if isinstance(fault, OtherModel)]
    if len(others) > len(runs) - len(found):
        raise WattsweepError(
            f"most of {plan.campaign.samples} is from other hardware, such as {others[0].path}: "
            f"{found[others[0]].reason}. Models are never pooled: give each a campaign of its "
            f"own, or delete {plan.campaign.root / 'device.json'} to keep the commoner one."
        )
    return {run: fault.reason for run, fault in found.items()}


def set_aside(plan: Plan, runs: Iterable[Run], sitting: str) -> Iterator[tuple[Run, Path]]:
    """Each is read again, since another pipeline may have mended it. Yields where it went."""
    for run, _ in _faults(plan, (run for run in runs if run.path.exists())):
        place = plan.campaign.root / "set-aside" / sitting / run.folder / run.path.name
        with files.writing(place):
            place.parent.mkdir(parents=True, exist_ok=True)
            run.path.rename(place)
        yield run, place


def _faults(plan: Plan, runs: Iterable[Run]) -> Iterator[tuple[Run, UnfitSample]]:
    for run in runs:
        try:
            fit_sample(run, plan.hardware.device.name, plan.hardware.estimated)
        except UnfitSample as fault:
            yield run, fault.with_traceback(None)
