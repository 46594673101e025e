"""A simulated GPU of known power, with its own sensor and time. No real time passes."""

import math
from dataclasses import dataclass

import numpy as np

from wattsweep.samples.record import SensorInfo, Series

POLL_S = 0.013


@dataclass(frozen=True)
class Channel:
    """How one simulated reading distorts the true power. `noise` is a share of the value."""

    period_s: float
    window_s: float = 0.0
    lag_s: float = 0.0
    noise: float = 0.0
    gain: float = 1.0
    wrap_j: float = math.inf
    gaps_s: tuple = ()  # spans in which nothing is recorded


HOPPER = {
    "power_w": Channel(0.02, 0.025, 0.002, noise=0.004),
    "energy_j": Channel(0.100003, lag_s=0.015),
    "power_instant_w": Channel(0.1, 0.025, 0.01, noise=0.004),
    "power_average_w": Channel(0.1, 1.0, 0.02, noise=0.001),
}


class SimulatedGpu:
    """A simulated GPU that stands in for both the sampler and the `time` module."""

    def __init__(self, channels=HOPPER, idle_w=120.0, seed=0, **sensor):
        self.channels, self.idle_w, self.seed = channels, idle_w, seed
        self.sensor = SensorInfo(
            name="simulated", device_uuid="GPU-0", estimated=False, details={}, **sensor
        )
        self.call_s = {"energy_j": 0.003}
        self.others = {}  # further channels, as functions of time
        self.launches = 0
        self._times_s, self._energy_j = [-10.0], [5000.0]
        self.sleep(10 + np.random.default_rng(seed).uniform(1, 2))
        self._collected_s = self.monotonic()

    def monotonic(self):
        return self._times_s[-1]

    def sleep(self, duration_s):
        self.draw(self.idle_w, duration_s)

    def draw(self, power_w, duration_s):
        """Draw this power for a while, and return when that began and ended."""
        self._times_s.append(self._times_s[-1] + duration_s)
        self._energy_j.append(self._energy_j[-1] + power_w * duration_s)
        return self._times_s[-2], self._times_s[-1]

    def kernel(self, launch_s, power_w):
        """Return a launch loop that takes `launch_s` per launch and draws `power_w`.

        Either may be a function of the time since the loop's first launch.
        """
        began = []

        def loop(launches):
            began.append(self.monotonic())
            age_s = began[-1] - began[0]
            watts, seconds = (x(age_s) if callable(x) else x for x in (power_w, launch_s))
            self.draw(watts, launches * seconds)
            self.sleep(10e-6)
            self.launches += launches

        return loop

    def begin(self):
        self._collected_s = self.monotonic()

    def rest(self):
        """Do nothing, since this sensor is polled only when it is asked."""

    def collect(self, origin_s=0.0):
        """Return the readings since the last `begin` or `collect`, and start anew."""
        readings, self._collected_s = self.peek(origin_s), self.monotonic()
        return readings

    def peek(self, origin_s=0.0):
        """Return the readings since the last `begin` or `collect`, and keep them."""
        polls_s = np.arange(
            math.ceil(self._collected_s / POLL_S), math.floor(self.monotonic() / POLL_S) + 1
        )
        polls_s = np.array([self._collected_s, *polls_s * POLL_S])
        columns = {name: self._read(name, c, polls_s) for name, c in self.channels.items()}
        columns |= {
            name: (polls_s, [value_at(t) for t in polls_s])
            for name, value_at in self.others.items()
        }
        return {
            name: Series(time_s=list(times_s - origin_s), value=list(values))
            for name, (times_s, values) in columns.items()
        }

    def _read(self, name, channel, polls_s):
        ticks = np.floor(polls_s / channel.period_s).astype(int)
        times_s = polls_s
        if name == "power_w":
            ticks = np.arange(ticks[0] + 1, ticks[-1] + 1)
            times_s = ticks * channel.period_s
        to_s = ticks * channel.period_s - channel.lag_s
        if name == "energy_j":
            values = self._until_j(to_s) * channel.gain % channel.wrap_j
        else:
            noise = np.random.default_rng([self.seed, len(name)]).normal(1, channel.noise, 4099)
            mean_w = (
                self._until_j(to_s) - self._until_j(to_s - channel.window_s)
            ) / channel.window_s
            values = np.round(mean_w * channel.gain * noise[ticks % len(noise)], 3)
        kept = np.ones(len(times_s), bool)
        for start_s, end_s in channel.gaps_s:
            kept &= (times_s < start_s) | (times_s > end_s)
        return times_s[kept], values[kept]

    def _until_j(self, times_s):
        return np.interp(times_s, self._times_s, self._energy_j)
