"""The meter: it runs any loop of launches while a calibrated sensor is read."""

import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.plausibility import PowerBounds
from wattsweep.analysis.energy.power_series import MOVING_MEAN_S, PowerSeries, to_power_series
from wattsweep.frameworks.base import Loop
from wattsweep.measurement import deadline
from wattsweep.measurement.protocol import stopping
from wattsweep.measurement.protocol.batches import Batches
from wattsweep.samples import channels
from wattsweep.samples.calibration import Calibration, Response, leading_channel
from wattsweep.samples.record import Marks, Series, StoppingRule
from wattsweep.sensors.sampler import Sampler

BATCH_S = 0.025  # a batch's length: long enough that waiting for its end costs next to nothing

_IDLE_UPDATES = 4  # sensor updates over which idle power is taken
_STEADY_S, _STEADY_C = 4.0, 1  # a device is warm once it stays this long within so many degrees
_LONGEST_WARMUP_S = 120.0
_BURST_S = 0.125  # as in Triton's benchmark, which warms up for 25 ms and times 100


class Timer(Protocol):
    """A source of time: the `time` module, or a simulation in its place."""

    def monotonic(self) -> float: ...
    def sleep(self, duration_s: float, /) -> None: ...


@dataclass(frozen=True)
class Meter:
    """Measures idle power, warms up and makes runs on the device that `sampler` reads."""

    sampler: Sampler
    calibration: Calibration
    clock: Timer = time

    @property
    def channel(self) -> str:
        """The power channel by which runs are timed and stopped."""
        return leading_channel(self.calibration)

    @property
    def response(self) -> Response:
        """The update period, window and lag of `channel`."""
        return self.calibration[self.channel]

    def idle_power_w(self) -> float | None:
        """Wait for earlier load to fade, and return the median power, or None without a reading.

        Nothing may be launched meanwhile.
        """
        self.sampler.begin()
        start_s = self.clock.monotonic()
        self.clock.sleep(self.response.rise_s + _IDLE_UPDATES * self.response.period_s)
        power = self._power_series(self.sampler.peek())
        power_w = power.inside(start_s + power.tail_s, math.inf).power_w
        return round(float(np.median(power_w)), 3) if len(power_w) else None

    def warm(self, loop: Loop) -> float:
        """Load the device until its temperature is steady, and return the seconds that this took.

        A device that reports no temperature is not loaded, and gives 0.
        """
        if channels.TEMPERATURE not in self.sampler.collect():
            return 0.0
        batches = Batches(loop, BATCH_S, self.clock.monotonic)
        batches.fill(_STEADY_S)
        while batches.elapsed_s < _LONGEST_WARMUP_S:
            since_s = batches.end_s - _STEADY_S
            recent_c = conditions.during(
                self.sampler.peek(), channels.TEMPERATURE, since_s, math.inf
            )
            if not len(recent_c) or np.ptp(recent_c) <= _STEADY_C:
                break
            deadline.renew()
            batches.add()
            batches.fill(batches.elapsed_s + _STEADY_S / 8)
        else:
            warnings.warn(
                f"the temperature was still changing after {_LONGEST_WARMUP_S:g} s of load. Check "
                "the GPU's cooling, and look for drift between rounds.",
                stacklevel=2,
            )
        deadline.renew()
        return batches.end_s - batches.bounds_s[0]

    def preheat(self, loop: Loop, duration_s: float) -> float:
        """Load the device for about so long, and return the seconds that this took.

        A device that reports no temperature is not loaded, and gives 0.
        """
        if channels.TEMPERATURE not in self.sampler.collect():
            return 0.0
        (batches := Batches(loop, BATCH_S, self.clock.monotonic)).fill(duration_s)
        return batches.elapsed_s

    def burst_pass_s(self, loop: Loop) -> float:
        """Return the time per pass in a burst, on which a power limit has little time to act.

        The device first rests, so that the limiter forgets the load before.
        """
        self.clock.sleep(self._limiter_period_s)
        (batches := Batches(loop, BATCH_S, self.clock.monotonic)).fill(_BURST_S)
        first = min(batches.first_after(BATCH_S), len(batches.passes) - 1)
        return (batches.end_s - batches.bounds_s[first]) / sum(batches.passes[first:])

    def run(
        self, loop: Loop, rule: StoppingRule, launches_per_pass: int = 1
    ) -> tuple[Marks, dict[str, Series]]:
        """Run `loop` until `rule` stops it, and return the run's marks and its readings by channel.

        The times in both count from the first launch.
        """
        self.sampler.begin()
        batches = Batches(loop, max(BATCH_S, self.response.period_s), self.clock.monotonic)
        window = stopping.run_until_enough(
            batches,
            rule,
            sampler=self.sampler,
            response=self.response,
            limiter_period_s=self._limiter_period_s,
            power_of=self._power_series,
            margin_s=BATCH_S / 2,
        )
        origin_s = batches.bounds_s[0]
        marks = Marks(
            load_start_s=round(batches.load_start_s - origin_s, 9),
            start_s=round(batches.bounds_s[window.first] - origin_s, 9),
            end_s=round(batches.end_s - origin_s, 9),
            launches=sum(batches.passes[window.first :]) * launches_per_pass,
            scatter=window.scatter,
            settled=window.settled,
        )
        return marks, self.sampler.collect(origin_s)

    @property
    def _limiter_period_s(self) -> float:
        """The length of the GPU's own moving mean, to which its power limit applies."""
        mean = self.calibration.get(channels.POWER_AVERAGE)
        return max(mean.window_s, self.response.period_s) if mean else MOVING_MEAN_S

    def _power_series(self, readings: Mapping[str, Series]) -> PowerSeries:
        """Return the power of `channel` up to now, from readings that are still coming in."""
        series = readings.get(self.channel) or Series(time_s=[], value=[])
        if series.value and self.channel not in (*channels.SAMPLED, channels.ENERGY):
            now_s = self.clock.monotonic()  # an unchanged value is not recorded again
            series = Series(time_s=[*series.time_s, now_s], value=[*series.value, series.value[-1]])
        bounds = PowerBounds.of(readings, self.sampler.sensor)
        return to_power_series(self.channel, series, self.response, bounds)
