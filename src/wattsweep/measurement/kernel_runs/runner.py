"""Running one configuration on an open device, and returning its runs as samples."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wattsweep.axes import Configuration
from wattsweep.kernels import KERNELS
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.own.compiled import CompiledKernel
from wattsweep.kernels.own.python import PythonKernel
from wattsweep.measurement import provenance
from wattsweep.measurement.kernel_runs.device import OpenDevice
from wattsweep.measurement.kernel_runs.fingerprints import fingerprints
from wattsweep.measurement.kernel_runs.python_workload import PythonWorkload
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload, plain_kernel
from wattsweep.measurement.protocol.batches import Batches
from wattsweep.measurement.protocol.meter import Meter
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import Fingerprint, Role, Sample, StoppingRule

# The lengths of a batch and of the whole load that time an empty launch.
_EMPTY_BATCH_S = 0.003
_EMPTY_DURATION_S = 0.015


@dataclass(frozen=True)
class RunRequest:
    """A run to be made, in the terms in which its sample file will describe it."""

    size: int
    repeat: int
    role: Role
    sitting: str
    definition: str
    seed: int
    rule: StoppingRule
    warm_first: bool  # warm the device up with this run's own kernel


@dataclass
class SharedByVariants:
    """What a process finds out once, for all the variants of a kernel that it measures."""

    binaries: dict[str, Any] = field(default_factory=dict)  # by source
    idle_power_w: float | None = None
    empty_launch_s: float | None = None


class ConfigurationRunner:
    """Makes the runs of one configuration.

    Configurations that differ only in their kernel's parameters can be given the same `shared`.
    """

    def __init__(
        self,
        opened: OpenDevice,
        kernel: Kernel,
        configuration: Configuration,
        calibration: Calibration,
        shared: SharedByVariants | None = None,
    ) -> None:
        self._opened, self._kernel, self._configuration = opened, kernel, configuration
        self.meter = Meter(opened.sampler, calibration)
        self._built: BuiltKernel | None = None  # None for a Python kernel
        self._shared = shared = shared or SharedByVariants()
        self._empty_launch_s = 0.0
        if not isinstance(kernel, PythonKernel):
            self._built = BuiltKernel(opened.framework, configuration, kernel, shared.binaries)
            if shared.empty_launch_s is None or kernel.name in KERNELS:  # a built-in is timed anew
                shared.empty_launch_s = _time_empty_launch_s(self._built)
            self._empty_launch_s = shared.empty_launch_s
            self._read_idle_power()

    def run(self, request: RunRequest) -> Sample:
        """Measure one run and return its sample. Raise if the kernel's output is wrong."""
        self._try_on_random_values(request)
        workload = self._workload(request.size, request.seed)
        warmup_s = self.meter.warm(workload.loop) if request.warm_first else 0.0
        measured_at = provenance.now()
        marks, readings = self.meter.run(workload.loop, request.rule, workload.launches_per_pass)
        if isinstance(workload, PythonWorkload):
            marks = marks.model_copy(update={"host_bound": workload.is_host_bound})
        else:
            empty_launch_s = self._empty_launch_s * workload.problem.steps
            marks = marks.model_copy(update={"empty_launch_s": empty_launch_s})
        check, built = workload.verify(), self._built
        return Sample(
            configuration=self._configuration,
            size=request.size,
            repeat=request.repeat,
            role=request.role,
            sitting=request.sitting,
            measured_at=measured_at,
            definition=request.definition,
            protocol={"seed": request.seed, **request.rule.model_dump()},
            device=self._opened.device,
            sensor=self._opened.sampler.sensor,
            versions=provenance.versions() | workload.versions(),
            compiler_options=built.compiler_options(request.size) if built else (),
            interpreted=workload.is_interpreted,
            sets=workload.launches_per_pass,
            calibration=self.meter.calibration,
            idle_power_w=self._shared.idle_power_w,
            warmup_s=round(warmup_s, 3),
            marks=marks,
            checked_elements=check.elements,
            worst_error=check.worst_error,
            values_lost=check.values_lost,
            fingerprints=self._fingerprints(request, workload),
            readings=readings,
        )

    def warm(self, size: int, seed: int) -> float:
        """Warm the device up with the kernel at this size, and return the seconds that it took."""
        return self.meter.warm(self._workload(size, seed).loop)

    def preheat(self, size: int, seed: int, duration_s: float) -> None:
        """Load the device with the kernel at this size, for about so long."""
        self.meter.preheat(self._workload(size, seed).loop, duration_s)

    def _workload(self, size: int, seed: int) -> Workload | PythonWorkload:
        if self._built:
            return Workload(self._built, size, seed)
        assert isinstance(self._kernel, PythonKernel)
        workload = PythonWorkload(
            self._kernel, self._configuration, size, seed, self._opened.device
        )
        # Idle power includes an open context, which a Python kernel creates only in its first call.
        self._read_idle_power()
        return workload

    def _fingerprints(
        self, request: RunRequest, workload: Workload | PythonWorkload
    ) -> dict[str, Fingerprint]:
        """Return what lets analysis check a variant against the others, if it has no reference."""
        kernel = self._kernel
        if not isinstance(kernel, CompiledKernel) or kernel.has_reference:
            return {}
        if request.repeat > 1 or not kernel.parameters:
            return {}
        assert isinstance(workload, Workload)
        return fingerprints(kernel, self._configuration, request.size, workload)

    def _read_idle_power(self) -> None:
        self._shared.idle_power_w = self._shared.idle_power_w or self.meter.idle_power_w()

    def _try_on_random_values(self, request: RunRequest) -> None:
        """Check the kernel on random inputs first, if the run's own inputs could hide an error."""
        if self._built and self._built.kernel.needs_random_trial(self._configuration):
            trial = Workload(self._built, request.size, request.seed, plain=True)
            trial.loop(1)
            trial.verify()


def _time_empty_launch_s(built: BuiltKernel) -> float:
    """Return the time of a launch at size 1, which is all overhead.

    A user's kernel need not work at that size, so a built-in one is timed in its place.
    """
    if built.kernel.name not in KERNELS:
        built = plain_kernel(built.framework, built.configuration.sync)
    workload = Workload(built, size=1, seed=0, plain=True)
    workload.loop(1)
    batches = Batches(workload.loop, _EMPTY_BATCH_S, time.monotonic)
    batches.fill(_EMPTY_DURATION_S)
    return float(np.median((np.diff(batches.bounds_s) / batches.passes)[-3:]))
