"""The `probe` job: chooses the device, and makes sure of all that the missing runs need."""

from collections.abc import Iterator

from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS, frameworks_for, native
from wattsweep.measurement import discovery, holding
from wattsweep.measurement.bench import framework_errors, open_bench
from wattsweep.measurement.lock import exclusive
from wattsweep.pipeline import rehearsing
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples.record import SensorInfo
from wattsweep.sensors import rapl
from wattsweep.sensors.controls import CONTROLS
from wattsweep.sensors.sampler import sampling
from wattsweep.study import anchors, settings
from wattsweep.study.campaign import Hardware
from wattsweep.study.feasibility import refuse_infeasible
from wattsweep.study.plan import Plan, Run
from wattsweep.study.values import AUTO

_JOB_START_S = 1.2
_RUN_OVERHEAD_S = 0.05
_WARMUP_S = 8


def probe(sitting: Sitting) -> None:
    study, campaign = sitting.study, sitting.campaign
    survey = discovery.survey()
    device = survey.choose(None if study.device == "auto" else study.device)
    if (earlier := campaign.any_sample()) and earlier.device.name != device.name:
        raise WattsweepError(
            f"campaign {campaign.name!r} was measured on {earlier.device.name}, and this is "
            f"{device.name}. Models are never pooled: choose another `campaign` name, or use the "
            "target `report` to analyse what is there."
        )
    sensor = _sensor_at_rest(device)
    campaign.refuse_other_sensor(sensor)
    frameworks = frameworks_for(device, survey.seeing(device) | campaign.measured_frameworks())
    hardware = Hardware(device=device, frameworks=frameworks, supported=sensor.supported)
    blas = rehearsing.find_blas(Plan(study, hardware), survey)
    hardware = hardware.model_copy(update={"blas": blas})
    plan = Plan(study, hardware)
    for sweep in plan.sweeps:
        if not sweep.sizes:
            raise WattsweepError(
                f"experiment {sweep.name!r} has nothing that runs on {device.name}: {sweep.note} "
                "Change that in the config, or use another device."
            )
    missing = anchors.pending(plan, sitting.name)

    views = {}
    for framework in sorted({plan.bench_framework(run.configuration) for run in missing}):
        if not FRAMEWORKS[framework].serves(device):
            raise WattsweepError(
                f"framework {framework} does not run on {device.name}. Use `framework: auto` or "
                f"{', '.join(hardware.frameworks)}, or move to a machine with a GPU for it."
            )
        try:
            views[framework] = survey.view(framework, device)
        except WattsweepError as error:
            raise WattsweepError(f"{error} Or list the other frameworks in `framework`.") from error
    rehearsing.refuse_absent_blas(plan, missing)
    refuse_infeasible(plan, missing, views)
    asked = _refuse_settings(plan, missing)
    rehearsing.try_own_kernels(plan, missing, views)
    for framework, view in views.items():
        discovery.try_framework(framework, view)
    if asked:
        _try_settings(study.clock_control, asked, *next(iter(views.items())))
    campaign.record_hardware(hardware)
    _announce(plan, missing)
    for note in _notes(survey, plan, sensor):
        print(note)


def _sensor_at_rest(device: Device) -> SensorInfo:
    """Read again under the lock, since another job's clocks can change what a card offers."""
    with sampling(device) as first, exclusive(first.sensor.device_uuid):
        holding.refuse_leftovers(first.sensor.device_uuid)
        with sampling(device) as second:
            return second.sensor


def _refuse_settings(plan: Plan, missing: list[Run]) -> dict[str, list[str]]:
    """Returns the values that the missing runs ask for, by axis."""
    asked: dict[str, list[str]] = {}
    for axis, value in sorted(
        {item for run in missing for item in run.configuration.settings.items()}
    ):
        asked.setdefault(axis, []).append(value)
    control, device = plan.study.clock_control, plan.hardware.device
    if asked and device.kind == "cpu":
        raise WattsweepError(
            f"{' and '.join(asked)} can only be set on a GPU, and this is the CPU. Leave the "
            "settings at default, or move to a machine with a GPU."
        )
    if asked and control in CONTROLS and CONTROLS[control].serves != device.vendor:
        fitting = [name for name, other in CONTROLS.items() if other.serves == device.vendor]
        raise WattsweepError(
            f"clock_control {control} does not work on {device.name}. Use "
            f"{' or '.join([*fitting, 'slurm'])}."
        )
    settings.refuse_unsupported(asked, plan.hardware.supported, device.name)
    return asked


def _try_settings(control: str, asked: dict[str, list[str]], framework: str, view: Device) -> None:
    """Each axis at its lowest value, which is the likeliest to differ from the card's own."""
    with (
        framework_errors(framework, FRAMEWORKS[framework].remedy),
        open_bench(framework, view) as bench,
    ):
        for axis, values in asked.items():
            holding.try_setting(bench, control, axis, min(map(int, values)))


def _notes(survey: discovery.Survey, plan: Plan, sensor: SensorInfo) -> Iterator[str]:
    hardware = plan.hardware
    if sensor.estimated:
        yield (
            "This is the CPU, so power and energy will be estimated from its load. To measure "
            f"them: {rapl.why_unreadable()}"
        )
    if any(AUTO in experiment.framework for experiment in plan.study.experiments.values()):
        for name, failure in survey.failures.items():
            if name not in hardware.frameworks and FRAMEWORKS[name].serves(hardware.device):
                yield f"Left out of `framework: auto`: {failure}"
    if not native.has_compiler():
        yield "No C compiler works here, so Python will make the launches. Install gcc, or set CC."


def _announce(plan: Plan, missing: list[Run]) -> None:
    study, device = plan.study, plan.hardware.device
    jobs = len({(run.entrant, run.repeat) for run in missing})
    warmups = {"run": len(missing), "sitting": 1, "none": 0}[study.warmup] * (device.kind == "gpu")
    runs_s = len(missing) * (study.min_duration_s + _RUN_OVERHEAD_S)
    minutes = (runs_s + jobs * _JOB_START_S + warmups * _WARMUP_S) / 60
    again = f", {count} of them anchors" if (count := sum(r.is_anchor for r in missing)) else ""
    print(
        f"Runs to measure on {device.name}: {len(missing)}{again}. Jobs: {jobs}. Expect about "
        f"{max(minutes, 0.1):.1f} min, or more if launches are slow or power is unsteady."
    )
