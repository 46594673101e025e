"""The `probe` job: chooses the device, and makes sure of all that the missing runs need."""

from wattsweep.errors import WattsweepError
from wattsweep.frameworks import frameworks_for, native
from wattsweep.measurement import discovery
from wattsweep.pipeline.sitting import Sitting
from wattsweep.study import anchors
from wattsweep.study.campaign import Hardware
from wattsweep.study.feasibility import refuse_infeasible
from wattsweep.study.plan import Plan, Run

_JOB_START_S = 1.2
_RUN_OVERHEAD_S = 0.05
_WARMUP_S = 8


def probe(sitting: Sitting) -> None:
    study, campaign = sitting.study, sitting.campaign
    survey = discovery.survey()
    device = survey.choose(None if study.device == "auto" else study.device)
    earlier = campaign.measured_device()
    if earlier and earlier.name != device.name:
        raise WattsweepError(
            f"campaign {campaign.name!r} was measured on {earlier.name}, and this is "
            f"{device.name}. Models are never pooled: choose another `campaign` name, or use the "
            "target `report` to analyse what is there."
        )
    hardware = Hardware(device=device, frameworks=frameworks_for(device))
    plan = Plan(study, hardware)
    for sweep in plan.sweeps:
        if not sweep.sizes:
            raise WattsweepError(
                f"experiment {sweep.name!r} has nothing that runs on {device.name}: {sweep.note} "
                "Add another sync mode, or use an NVIDIA GPU."
            )
    missing = anchors.pending(plan, sitting.name)

    views = {}
    for framework in sorted({run.configuration.framework for run in missing}):
        if framework not in hardware.frameworks:
            raise WattsweepError(
                f"framework {framework} does not run on {device.name}. Use `framework: auto` or "
                f"{', '.join(hardware.frameworks)}, or move to a machine with a GPU for it."
            )
        try:
            views[framework] = survey.view(framework, device)
        except WattsweepError as error:
            raise WattsweepError(f"{error} Or list the other frameworks in `framework`.") from error
    refuse_infeasible(missing, views)
    for framework, view in views.items():
        discovery.try_framework(framework, view)
    campaign.record_hardware(hardware)
    _announce(plan, missing)
    if not all(map(native.load, views)):
        print("No C compiler works here, so Python will make the launches. Install gcc, or set CC.")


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
    if device.kind == "cpu":
        print("This is the CPU, so power and energy will be estimated from its load.")
