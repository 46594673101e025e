"""A device held for measuring: sampler running, lock taken, framework open."""

import platform
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from wattsweep import __version__
from wattsweep.axes import Configuration
from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.frameworks.base import Framework, Loop
from wattsweep.frameworks.cuda_driver import CudaDriver
from wattsweep.kernels.inputs import ZEROS
from wattsweep.measurement import calibrating
from wattsweep.measurement.batches import Batches
from wattsweep.measurement.lock import exclusive
from wattsweep.measurement.meter import BATCH_S, Meter
from wattsweep.measurement.workload import Program, Workload
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import Role, Sample, Series, StoppingRule
from wattsweep.sensors.sampler import Sampler, sampling

_EMPTY_BATCH_S = 0.003
_EMPTY_DURATION_S = 0.015
_STEP_LOAD_SIZES = {"gpu": 1024, "cpu": 64}  # fills the device, for about a millisecond


@dataclass(frozen=True)
class Request:
    """One run, as its sample file will describe it."""

    size: int
    repeat: int
    role: Role
    sitting: str
    definition: str
    seed: int
    rule: StoppingRule
    warm_first: bool


@dataclass(frozen=True)
class Bench:
    device: Device
    framework: Framework
    sampler: Sampler
    lock: int  # a descriptor

    def calibrate(self) -> Calibration:
        return calibrating.calibrate(self.sampler, self._step_load())

    def load_briefly(self, duration_s: float) -> tuple[dict[str, Series], tuple[float, float]]:
        """The readings, and the load's start and end."""
        loop = self._step_load()
        self.sampler.collect()
        batches = Batches(loop, BATCH_S, time.monotonic)
        batches.fill(duration_s)
        return self.sampler.collect(), (batches.load_start_s, batches.end_s)

    def _step_load(self) -> Loop:
        load = Configuration("gemm_naive", self.framework.name, "f32", "none", "64", "default")
        return Workload(Program(self.framework, load), _STEP_LOAD_SIZES[self.device.kind], 0).loop


class Rig:
    """A program on a bench, with what all of its runs have in common."""

    def __init__(
        self, bench: Bench, configuration: Configuration, calibration: Calibration
    ) -> None:
        self._bench = bench
        self.program = Program(bench.framework, configuration)
        self.meter = Meter(bench.sampler, calibration)
        self._empty_launch_s = _time_empty_launch_s(self.program)
        self._idle_power_w = self.meter.idle_power_w()

    def run(self, request: Request) -> Sample:
        configuration, framework = self.program.configuration, self._bench.framework
        if configuration.input == ZEROS:  # from which a kernel that does nothing is right too
            trial = Workload(self.program, request.size, request.seed, plain=True)
            trial.loop(1)
            trial.verify()
            del trial
        workload = Workload(self.program, request.size, request.seed)
        warmup_s = self.meter.warm(workload.loop) if request.warm_first else 0.0
        measured_at = datetime.now(UTC).isoformat(timespec="seconds")
        marks, readings = self.meter.run(workload.loop, request.rule, len(workload.sets))
        check = workload.verify()
        return Sample(
            configuration=configuration,
            size=request.size,
            repeat=request.repeat,
            role=request.role,
            sitting=request.sitting,
            measured_at=measured_at,
            definition=request.definition,
            protocol={"seed": request.seed, **request.rule.model_dump()},
            device=self._bench.device,
            sensor=self._bench.sampler.sensor,
            versions={
                "wattsweep": __version__,
                "python": platform.python_version(),
                "numpy": np.__version__,
                **framework.versions(),
            },
            compiler_options=framework.compiler_options,
            interpreted=framework.is_interpreted(configuration.sync),
            sets=len(workload.sets),
            calibration=self.meter.calibration,
            idle_power_w=self._idle_power_w,
            warmup_s=round(warmup_s, 3),
            marks=marks.model_copy(update={"empty_launch_s": self._empty_launch_s}),
            checked_elements=check.elements,
            worst_error=check.worst_error,
            readings=readings,
        )

    def warm(self, size: int, seed: int) -> float:
        return self.meter.warm(Workload(self.program, size, seed).loop)


def _time_empty_launch_s(program: Program) -> float:
    """What a launch costs at size 1, where launching is all there is."""
    workload = Workload(program, size=1, seed=0, plain=True)
    workload.loop(1)
    batches = Batches(workload.loop, _EMPTY_BATCH_S, time.monotonic)
    batches.fill(_EMPTY_DURATION_S)
    return float(np.median((np.diff(batches.bounds_s) / batches.passes)[-3:]))


@contextmanager
def open_bench(framework: str, device: Device) -> Iterator[Bench]:
    """On `device` or, on another node, on the same model at the lowest address."""
    with ExitStack() as stack:
        # The sampler and the driver start while the framework is imported.
        sampler = stack.enter_context(sampling(device))
        if device.vendor == "nvidia":
            threading.Thread(target=CudaDriver.load).start()
        here = _find(framework, device)
        if not here.is_same(device):
            sampler = stack.enter_context(sampling(here))
        # Creating a context would disturb another job's run, so the lock comes first.
        lock = stack.enter_context(exclusive(sampler.sensor.device_uuid))
        yield Bench(here, FRAMEWORKS[framework](here), sampler, lock)


def _find(framework: str, wanted: Device) -> Device:
    devices = [device for device in FRAMEWORKS[framework].devices() if device.name == wanted.name]
    if not devices:
        raise WattsweepError(
            f"{framework} does not see the campaign's {wanted.name} here. Run on a machine that "
            "has one."
        )
    return min(devices, key=lambda device: (not device.is_same(wanted), device.pci_address or ""))


@contextmanager
def framework_errors(framework: str, remedy: str) -> Iterator[None]:
    """Vendor libraries raise classes of their own, and some raise anything at all."""
    try:
        yield
    except WattsweepError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip().rstrip(".")
        raise WattsweepError(f"{framework} failed ({cause}). {remedy}") from error
