"""The jobs that touch the device: `probe` and `measure`."""

from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS, frameworks_for
from wattsweep.measurement import discovery
from wattsweep.measurement.bench import Request, framework_errors, open_bench, time_empty_launch_s
from wattsweep.measurement.workload import Program
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples.record import Sample, write_sample
from wattsweep.study.campaign import Hardware
from wattsweep.study.feasibility import refuse_infeasible
from wattsweep.study.plan import Plan, Run

_JOB_START_S = 1.2
_RUN_OVERHEAD_S = 0.05
_RUN_REMEDY = "Check with `wattsweep doctor` and that the device's memory is free, then run again."


def probe(sitting: Sitting) -> None:
    """Choose the device, and make sure of all that the missing runs need before any starts."""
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
    missing = Plan(study, hardware).missing()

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

    jobs = len({(run.configuration, run.repeat) for run in missing})
    run_s = study.warmup_s + study.duration_s + _RUN_OVERHEAD_S
    minutes = (len(missing) * run_s + jobs * _JOB_START_S) / 60
    print(
        f"Runs to measure on {device.name}: {len(missing)}. Jobs: {jobs}. Expect about "
        f"{max(minutes, 0.1):.1f} min, or more if single launches are slow."
    )
    if device.kind == "cpu":
        print("This is the CPU, so power and energy will be estimated from its load.")


def measure(sitting: Sitting, key: str, repeat: int) -> None:
    """Measure the missing sizes of one configuration. A size that fails does not stop the rest."""
    plan, study = sitting.plan(), sitting.study
    configuration = plan.by_key[key]
    framework = configuration.framework
    print(f"Round {repeat} of {study.repeats}: {key}", flush=True)
    failures = []
    with (
        framework_errors(framework, _RUN_REMEDY),
        open_bench(framework, _device_here(framework, plan.hardware.device)) as bench,
    ):
        program = Program(bench.framework, configuration)
        empty_launch_s = time_empty_launch_s(program)
        for run in plan.job(configuration, repeat):
            if run.path.exists():  # asked under the lock, for another pipeline may have been here
                continue
            request = Request(
                size=run.size,
                repeat=repeat,
                sitting=sitting.name,
                definition=plan.definitions[configuration.kernel],
                seed=study.seed,
                warmup_s=study.warmup_s,
                duration_s=study.duration_s,
            )
            try:
                with framework_errors(framework, _RUN_REMEDY):
                    _keep(run, bench.run(program, request, empty_launch_s))
            except WattsweepError as error:
                failures.append(f"size {run.size}: {error}")
    if failures:
        raise WattsweepError("\n".join(failures))


def _device_here(framework: str, probed: Device) -> Device:
    """The probed card or, on another node, the same model at the lowest address."""
    devices = [device for device in FRAMEWORKS[framework].devices() if device.name == probed.name]
    if not devices:
        raise WattsweepError(
            f"{framework} does not see the campaign's {probed.name} here. Run on a machine that "
            "has one."
        )
    return min(devices, key=lambda device: (not device.is_same(probed), device.pci_address or ""))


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
