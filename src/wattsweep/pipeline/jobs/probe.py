"""The `probe` job: chooses the device, and tries all that the missing runs need.

A fault then shows before anything is measured.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stderr

from wattsweep import files
from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS, framework_errors, frameworks_for, native
from wattsweep.measurement import deadline
from wattsweep.measurement.kernel_runs import held_settings
from wattsweep.measurement.kernel_runs.device import open_device, try_framework
from wattsweep.measurement.machine import cards, discovery
from wattsweep.measurement.machine.cards import Card
from wattsweep.measurement.machine.discovery import Survey
from wattsweep.measurement.machine.lock import exclusive
from wattsweep.parsers import AUTO
from wattsweep.pipeline.jobs.trials import try_own_kernels
from wattsweep.pipeline.sitting import ProbeResult, Sitting
from wattsweep.samples.record import SensorInfo
from wattsweep.sensors.controls import CONTROLS, ledger
from wattsweep.sensors.sampler import sampling
from wattsweep.study import anchors
from wattsweep.study.campaign import BlasSupport, Hardware, refuse_other_sensor
from wattsweep.study.config import gpu_settings
from wattsweep.study.config.schema import Study
from wattsweep.study.feasibility import refuse_infeasible
from wattsweep.study.plan import Plan
from wattsweep.study.runs import RoundMember, Run

_TRIALS_S = 120  # beside timeout_s, for starting every framework


def probe(sitting: Sitting) -> None:
    """Probe the machine, and write the result into the campaign and the sitting."""
    limit_s = sitting.study.timeout_s + _TRIALS_S
    words = f"the device did not answer in {limit_s:g} s. Check it with `wattsweep doctor`."
    with deadline.limited(limit_s, words):
        probed = _probe(sitting)
    sitting.campaign.record_hardware(probed.hardware)
    sitting.save_plan(Plan(sitting.study, probed.hardware))
    files.replace(sitting.probe_file, probed.model_dump_json(indent=2) + "\n")


def _probe(sitting: Sitting) -> ProbeResult:
    study, campaign = sitting.study, sitting.campaign
    survey = discovery.survey()
    device = survey.choose(study.device)
    if (earlier := campaign.typical_sample()) and earlier.device.name != device.name:
        raise WattsweepError(
            f"campaign {campaign.name!r} was measured on {earlier.device.name}, and this is "
            f"{device.name}. Models are never pooled: choose another `campaign` name, or use the "
            "target `report` to analyse what is there."
        )
    with redirect_stderr(sys.stdout):  # so that the user sees a wait for the GPU's lock
        sensor = _sensor_at_rest(device)
    refuse_other_sensor(campaign.name, earlier.sensor.estimated if earlier else None, sensor)
    hardware = Hardware(
        device=device,
        frameworks=frameworks_for(device, survey.seeing(device) | campaign.measured_frameworks()),
        estimated=sensor.estimated,
        supported=sensor.supported,
    )
    blas = find_blas(Plan(study, hardware), survey)
    hardware = hardware.model_copy(update={"blas": blas})
    plan = Plan(study, hardware)
    for sweep in plan.empty_sweeps:
        raise WattsweepError(
            f"experiment {sweep.name!r} has nothing that runs on {device.name}: {sweep.note} "
            "Change that in the config, or use another device."
        )
    runs = anchors.pending(plan, sitting.name)
    missing = [*runs, *_stand_ins(plan)]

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
    refuse_absent_blas(plan, missing)
    refuse_infeasible(plan, runs, views)
    _refuse_settings(plan, missing)
    try_own_kernels(plan, runs, views)
    for framework, view in views.items():
        try_framework(framework, view)
    notes = _try_settings(study.clock_control, missing, views)
    found = _cards(study, device, survey)
    notes = [*_notes(survey, plan, sensor, found), *notes, *_unfilled_constants(plan, missing)]
    return ProbeResult(hardware=hardware, cards=found, notes=notes)


def _stand_ins(plan: Plan) -> list[Run]:
    """Return runs that need the frameworks, libraries and settings that the searches will.

    They are never made. A search finds out for itself which of its variants can run.
    """
    cases = ((one, search.size) for search in plan.unsearched.values() for one in search.examples())
    return [plan.run(RoundMember(configuration), size, 1) for configuration, size in cases]


def _cards(study: Study, device: Device, survey: discovery.Survey) -> list[Card]:
    """Return the GPUs that rounds may take: up to `gpus` of the chosen model."""
    found = cards.of_same_model(device, survey) if study.gpus != 1 and device.kind == "gpu" else []
    found = found if study.gpus == "all" else found[: study.gpus]
    return found if len(found) > 1 else [Card(device, {})]


def _sensor_at_rest(device: Device) -> SensorInfo:
    """Return the device's sensor as it is while no other job runs.

    It is read again under the lock, since another job's clocks can change what a GPU offers.
    """
    with sampling(device) as first, exclusive(first.sensor.device_uuid):
        ledger.refuse_leftovers(first.sensor.device_uuid)
        with sampling(device) as second:
            return second.sensor


def _refuse_settings(plan: Plan, missing: list[Run]) -> None:
    """Raise for GPU settings that cannot be made."""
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
    offered = gpu_settings.offered(plan.hardware.supported, control, device.vendor)
    is_narrowed = offered != plan.hardware.supported
    name = f"with clock_control {control}, {device.name}" if is_narrowed else device.name
    gpu_settings.refuse_unsupported(asked, offered, name)


def _try_settings(control: str, missing: list[Run], views: Mapping[str, Device]) -> list[str]:
    """Try the GPU settings that the missing runs need, and return notes for the user."""
    needed = [run.configuration.settings for run in missing]
    if not any(needed):
        return []
    framework, view = next(iter(views.items()))
    with framework_errors(framework), open_device(framework, view) as opened:
        return held_settings.try_settings(opened, control, needed)


def _notes(
    survey: discovery.Survey, plan: Plan, sensor: SensorInfo, found: list[Card]
) -> Iterator[str]:
    """Yield what the user should know of this machine before measuring begins."""
    hardware = plan.hardware
    if plan.study.gpus not in ("all", len(found)):
        yield f"`gpus` is {plan.study.gpus}, and the probe sees {len(found)} of this model."
    if sensor.estimated:
        yield "Power will be estimated from CPU load. `wattsweep doctor` says how to measure it."
    if any(AUTO in experiment.framework for experiment in plan.study.experiments.values()):
        for name, failure in survey.failures.items():
            if name not in hardware.frameworks and FRAMEWORKS[name].serves(hardware.device):
                yield f"Left out of `framework: auto`: {failure}"
    if not native.has_compiler():
        yield "No C compiler works here, so Python will make the launches. Install gcc, or set CC."


def _unfilled_constants(plan: Plan, missing: list[Run]) -> list[str]:
    """Return a warning for each `__constant__` variable that would be read as zeros."""
    used = {(run.configuration.kernel, run.configuration.framework) for run in missing}
    warnings = {
        f"warning: {kernel} reads the __constant__ {name}, which nothing fills, so its runs are "
        f"flagged. Declare {name} under `constants`, or give it an initialiser."
        for kernel, framework in used
        for name in plan.study.catalogue[kernel].unfilled_constants(framework)
    }
    return sorted(warnings)


def find_blas(plan: Plan, survey: Survey) -> dict[str, BlasSupport]:
    """Return what each framework's BLAS library supports.

    A library that has samples is never recorded as absent, since that would hide them.
    """
    earlier, device = plan.campaign.hardware(), plan.hardware.device
    found = dict(earlier.blas) if earlier else {}  # another study of the campaign may need it
    needed = [*plan.runs, *_stand_ins(plan)]
    runs = [run for run in needed if plan.kernel(run.configuration).needs_blas]
    for name in {run.configuration.framework for run in runs} & survey.seeing(device):
        try:
            view = survey.view(name, device)
            with framework_errors(name), open_device(name, view) as opened:
                blas = opened.framework.blas()
            found[name] = BlasSupport(precisions=blas.precisions, text=blas.name)
        except WattsweepError as error:
            own = [run for run in runs if run.configuration.framework == name]
            if not any(run.path.exists() for run in own):
                found[name] = BlasSupport(text=str(error))
    return found


def refuse_absent_blas(plan: Plan, missing: list[Run]) -> None:
    """Raise if a missing run needs a BLAS library that its framework lacks."""
    for configuration in {run.configuration for run in missing}:
        support = plan.hardware.blas.get(configuration.framework)
        if plan.kernel(configuration).needs_blas and support and not support.precisions:
            raise WattsweepError(
                f"{configuration.kernel} cannot run in {configuration.framework}: {support.text} "
                "`framework: auto` would go without it."
            )
