"""The `measure` job: one entrant's missing sizes in one round."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wattsweep.errors import WattsweepError
from wattsweep.measurement import holding
from wattsweep.measurement.bench import Bench, framework_errors, open_bench
from wattsweep.measurement.rig import Request, Rig
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import Sample, write_sample
from wattsweep.study import anchors
from wattsweep.study.campaign import Campaign
from wattsweep.study.plan import Plan, Run

_COLD_AFTER_S = 30  # between two jobs, as in a cluster's queue
_RUN_REMEDY = "Check with `wattsweep doctor` and that the device's memory is free, then run again."
_OWN_REMEDY = "Check its arguments, grid and block size. An array of indices needs `initial`."


def measure(sitting: Sitting, key: str, repeat: int) -> None:
    """A size that fails does not stop the rest."""
    plan, study = sitting.plan(), sitting.study
    if (entrant := plan.by_key.get(key)) is None:
        raise WattsweepError("a kernel's file has changed since this sitting began. Run again.")
    framework = plan.bench_framework(entrant.configuration)
    print(f"Round {repeat} of {study.repeats}: {key}", flush=True)
    with (
        framework_errors(framework, _RUN_REMEDY),
        open_bench(framework, plan.hardware.device) as bench,
    ):
        # Asked under the lock, for another pipeline may have been here.
        runs = anchors.pending(plan, sitting.name, (entrant, repeat))
        card = bench.sampler.sensor.device_uuid
        holding.refuse_leftovers(card)
        plan.campaign.refuse_other_sensor(bench.sampler.sensor)
        calibration = _calibration(plan.campaign, bench)
        settings = {axis: int(value) for axis, value in entrant.configuration.settings.items()}
        last_use = sitting.folder / f"{card}.used"
        with holding.held(bench, study.clock_control, settings):
            rig = Rig(bench, plan.kernel(entrant.configuration), entrant.configuration, calibration)
            if study.warmup == "sitting" and _is_cold(last_use):
                _warm(rig, runs, study.seed)
            failures = list(_make_runs(rig, runs, plan, sitting.name))
        last_use.touch()
    if failures:
        raise WattsweepError("\n".join(failures))


def _make_runs(rig: Rig, runs: list[Run], plan: Plan, sitting: str) -> Iterator[str]:
    """Yields what failed."""
    for run in runs:
        request = Request(
            size=run.size,
            repeat=run.repeat,
            role=run.role,
            sitting=sitting,
            definition=plan.definition(run.configuration),
            seed=plan.study.seed,
            rule=plan.study.rule,
            warm_first=plan.study.warmup == "run",
        )
        remedy = _OWN_REMEDY if run.configuration.kernel in plan.study.kernels else _RUN_REMEDY
        try:
            with framework_errors(run.configuration.framework, remedy):
                _keep(run, rig.run(request))
        except WattsweepError as error:
            yield f"size {run.size}: {error}"


def _calibration(campaign: Campaign, bench: Bench) -> Calibration:
    sensor = bench.sampler.sensor
    if (calibration := campaign.calibration(sensor)) is None:
        print(f"Calibrating the sensor of {sensor.device_uuid}.", flush=True)
        calibration = bench.calibrate()
        campaign.record_calibration(sensor, calibration)
    return calibration


def _is_cold(last_use: Path) -> bool:
    return not last_use.exists() or time.time() - last_use.stat().st_mtime > _COLD_AFTER_S


def _warm(rig: Rig, runs: list[Run], seed: int) -> None:
    """With the largest size that will run. One that does not is reported when its turn comes."""
    for run in reversed(runs):
        with suppress(WattsweepError), framework_errors(run.configuration.framework, ""):
            if warmup_s := rig.warm(run.size, seed):
                print(f"Warmed the card up for {warmup_s:.1f} s.", flush=True)
            return


def _keep(run: Run, sample: Sample) -> None:
    try:
        write_sample(run.path, sample)
    except FileExistsError:
        pass  # a pipeline on another card came first, and its run stands
    except OSError as error:
        raise WattsweepError(
            f"cannot write {run.path}: {error.strerror}. Free some space or grant access, then "
            "run again."
        ) from error
