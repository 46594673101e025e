"""Opening a device for measuring: starting its sampler, and taking its lock."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS, framework_errors
from wattsweep.frameworks.base import Framework, Loop
from wattsweep.frameworks.cuda_driver import CudaDriver
from wattsweep.measurement.kernel_runs.workload import Workload, plain_kernel
from wattsweep.measurement.machine.lock import exclusive
from wattsweep.measurement.protocol import step_load
from wattsweep.measurement.protocol.batches import Batches
from wattsweep.measurement.protocol.meter import BATCH_S
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import Series
from wattsweep.sensors.sampler import Sampler, sampling

_STEP_LOAD_SIZES = {"gpu": 1024, "cpu": 64}  # GEMM sizes that fill the device for about 1 ms


@dataclass(frozen=True)
class OpenDevice:
    """A device that this process has locked, and whose sensor is being sampled."""

    device: Device
    framework_name: str
    sampler: Sampler
    lock: int  # the file descriptor that holds the device's lock

    @cached_property
    def framework(self) -> Framework:
        """The framework on this device. Its context is created on first use."""
        return FRAMEWORKS[self.framework_name](self.device)

    def calibrate(self) -> Calibration:
        """Calibrate the sensor, with a built-in kernel as the step load."""
        return step_load.calibrate(self.sampler, self._step_load())

    def load_briefly(self, duration_s: float) -> tuple[dict[str, Series], tuple[float, float]]:
        """Run a built-in kernel for a while. Return the readings, and the load's start and end."""
        loop = self._step_load()
        self.sampler.collect()
        batches = Batches(loop, BATCH_S, time.monotonic)
        batches.fill(duration_s)
        return self.sampler.collect(), (batches.load_start_s, batches.end_s)

    def _step_load(self) -> Loop:
        built = plain_kernel(self.framework, "none")
        return Workload(built, size=_STEP_LOAD_SIZES[self.device.kind], seed=0).loop


@contextmanager
def open_device(framework: str, device: Device) -> Iterator[OpenDevice]:
    """Start the sampler of `device`, wait for its lock, and yield it as an `OpenDevice`.

    On a node that lacks this very device, the one of the same model at the lowest PCI address is
    opened instead.
    """
    with ExitStack() as stack:
        # The sampler and the driver start while the framework is imported.
        sampler = stack.enter_context(sampling(device))
        if device.vendor == "nvidia":
            threading.Thread(target=CudaDriver.load).start()
        local = _find(framework, device)
        if not local.is_same(device):
            sampler = stack.enter_context(sampling(local))
        # Creating a context would disturb another job's run, so the lock comes first.
        lock = stack.enter_context(exclusive(sampler.sensor.device_uuid))
        yield OpenDevice(device=local, framework_name=framework, sampler=sampler, lock=lock)


def _find(framework: str, probed: Device) -> Device:
    """Return the probed device as the framework sees it here, or else one of the same model."""
    devices = [device for device in FRAMEWORKS[framework].devices() if device.name == probed.name]
    if not devices:
        raise WattsweepError(
            f"{framework} does not see the campaign's {probed.name} here. Run on a machine that "
            "has one."
        )
    # One without an address goes last, since its sensor may not be found.
    return min(devices, key=lambda device: (not device.is_same(probed), device.pci_address or "~"))


def try_framework(framework: str, device: Device) -> dict[str, str]:
    """Compile, run and check a small kernel, and return the framework's versions."""
    with framework_errors(framework), open_device(framework, device) as opened:
        # This is the calibration's kernel, so the trial also puts it into the cache.
        workload = Workload(plain_kernel(opened.framework, "event"), size=10, seed=0)
        workload.loop(2)
        workload.verify()
        return opened.framework.versions()
