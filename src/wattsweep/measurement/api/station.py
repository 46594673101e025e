"""What all of a process's measurements on one device share: sampler, calibration and warm-up."""

import atexit
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from wattsweep.analysis.energy.steady_load import run_power
from wattsweep.devices import Identity
from wattsweep.frameworks.base import Loop
from wattsweep.measurement.machine import calibration_cache
from wattsweep.measurement.machine.lock import exclusive
from wattsweep.measurement.protocol import step_load
from wattsweep.measurement.protocol.meter import Meter
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import StoppingRule
from wattsweep.sensors.controls import ledger
from wattsweep.sensors.sampler import Sampler, sampling

_LONGEST_STEP_CALL_S = 0.1  # a slower function cannot serve as a step load
_LEAST_STEP_RATIO = 1.3  # nor can one that draws less than this multiple of idle power
_TRIAL_RULE = StoppingRule(min_duration_s=0.2, max_duration_s=0.2)

_stations: dict[tuple[int, Identity], "Station"] = {}  # by process, since a fork inherits them


class Station:
    """A device as this process measures it. Its sampler polls only during a measurement."""

    def __init__(self, device: Identity) -> None:
        self.device, self.is_warm = device, False
        self._stack = ExitStack()
        self._sampler: Sampler | None = None
        self._calibration: Calibration | None = None
        self._has_had_step_load = False

    @classmethod
    def of(cls, device: Identity) -> "Station":
        return _stations.setdefault((os.getpid(), device), cls(device))

    @contextmanager
    def taken(self) -> Iterator[Sampler]:
        """Wait for the device's lock, and yield the sampler."""
        with self._sampling() as sampler:
            uuid = sampler.sensor.device_uuid
        with exclusive(uuid), self._sampling() as sampler:
            ledger.warn_of_leftovers(uuid)
            yield sampler
            sampler.rest()

    @contextmanager
    def _sampling(self) -> Iterator[Sampler]:
        """Yield the sampler. An exception ends it, since a request may then be left unanswered."""
        self._sampler = self._sampler or self._stack.enter_context(sampling(self.device))
        try:
            yield self._sampler
        except BaseException:
            self.close()
            raise

    def meter(self, sampler: Sampler) -> Meter:
        """Return a meter with the best calibration so far, which may be assumed."""
        self._calibration = (
            self._calibration
            or calibration_cache.cached(sampler.sensor)
            or step_load.assume(sampler)
        )
        return Meter(sampler, self._calibration)

    def calibrate(self, meter: Meter, loop: Loop, idle_power_w: float | None) -> Meter | None:
        """Calibrate the sensor with `loop` as the step load, and return a new meter.

        Return None if that is not needed, or if the loop is too slow or too light for it.
        """
        sampler, start_s = meter.sampler, time.monotonic()
        is_done = self._has_had_step_load or calibration_cache.is_fitted(meter.calibration)
        if is_done or sampler.sensor.estimated or not idle_power_w:
            return None
        loop(1)
        if time.monotonic() - start_s > _LONGEST_STEP_CALL_S:
            return None
        marks, readings = meter.run(loop, _TRIAL_RULE)
        power = run_power(readings, marks, calibration=meter.calibration, sensor=sampler.sensor)
        if not power.mean_w > _LEAST_STEP_RATIO * idle_power_w:
            return None
        self._calibration = step_load.calibrate(sampler, loop, every_reading=False)
        self._has_had_step_load = True
        calibration_cache.keep(sampler.sensor, self._calibration)
        return self.meter(sampler)

    def close(self) -> None:
        """End the sampler. The next measurement starts another."""
        self._sampler = None
        self._stack.close()


@atexit.register
def close_stations() -> None:
    """End this process's samplers, and forget its calibrations and warm-ups."""
    for key in [key for key in _stations if key[0] == os.getpid()]:
        _stations.pop(key).close()
