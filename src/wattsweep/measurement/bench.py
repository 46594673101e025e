"""A device held for measuring: sampler running, lock taken, framework open."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from wattsweep import __version__
from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.frameworks.base import Framework
from wattsweep.measurement.lock import exclusive
from wattsweep.measurement.protocol import timed_run
from wattsweep.measurement.workload import Program, Workload
from wattsweep.samples.record import Marks, Sample
from wattsweep.sensors.sampler import Sampler, sampling

_EMPTY_WARMUP_S = 0.005
_EMPTY_DURATION_S = 0.02


@dataclass(frozen=True)
class Request:
    """One run, as its sample file will describe it."""

    size: int
    repeat: int
    sitting: str
    definition: str
    seed: int
    warmup_s: float
    duration_s: float


@dataclass(frozen=True)
class Bench:
    device: Device
    framework: Framework
    sampler: Sampler

    def run(self, program: Program, request: Request, empty_launch_s: float) -> Sample:
        workload = Workload(program, request.size, request.seed)
        self.sampler.collect()  # what came before is no part of this run
        measured_at = datetime.now(UTC).isoformat(timespec="seconds")
        origin_s = time.monotonic()
        timing = timed_run(workload.loop, warmup_s=request.warmup_s, duration_s=request.duration_s)
        readings = self.sampler.collect(origin_s)
        check = workload.verify(timing.all_launches)
        return Sample(
            configuration=program.configuration,
            size=request.size,
            repeat=request.repeat,
            sitting=request.sitting,
            measured_at=measured_at,
            definition=request.definition,
            protocol={key: getattr(request, key) for key in ("seed", "warmup_s", "duration_s")},
            device=self.device,
            sensor=self.sampler.sensor,
            versions={
                "wattsweep": __version__,
                "python": platform.python_version(),
                "numpy": np.__version__,
                **self.framework.versions(),
            },
            marks=Marks(
                warmup_start_s=round(timing.warmup_start_s - origin_s, 9),
                start_s=round(timing.start_s - origin_s, 9),
                end_s=round(timing.end_s - origin_s, 9),
                launches=timing.launches,
                empty_launch_s=empty_launch_s,
            ),
            checked_elements=check.elements,
            worst_error=check.worst_error,
            readings=readings,
        )


def time_empty_launch_s(program: Program) -> float:
    """What a launch costs at size 1, where launching is all there is.

    It also gets a driver's lazy compilation done before anything is measured.
    """
    workload = Workload(program, size=1, seed=0)
    workload.loop(1)
    timing = timed_run(workload.loop, warmup_s=_EMPTY_WARMUP_S, duration_s=_EMPTY_DURATION_S)
    return (timing.end_s - timing.start_s) / timing.launches


@contextmanager
def open_bench(framework: str, device: Device) -> Iterator[Bench]:
    # Creating a context would disturb another job's run, so the lock comes first.
    with sampling(device) as sampler, exclusive(sampler.sensor.device_uuid):
        yield Bench(device, FRAMEWORKS[framework](device), sampler)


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
