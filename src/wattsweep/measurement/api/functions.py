"""Making the runs of Python functions, for `measure`, `compare` and `do_bench`."""

import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.run_rows import matching_idle_w
from wattsweep.analysis.energy.steady_load import run_power
from wattsweep.analysis.flags import Flag
from wattsweep.errors import WattsweepError
from wattsweep.measurement.api.graphs import Call, captured
from wattsweep.measurement.api.options import CallOptions
from wattsweep.measurement.api.result import AnalysedRun, Measurement, summed_up
from wattsweep.measurement.api.station import Station
from wattsweep.measurement.kernel_runs.python_workload import Calls
from wattsweep.measurement.machine import in_use
from wattsweep.measurement.machine.in_use import DeviceChoice
from wattsweep.measurement.protocol.meter import Meter
from wattsweep.samples.record import Marks, Series

_AFTER_LIMIT_S = 0.6  # how long the power limiter still holds the clock down after a heavy load


@dataclass
class MeasuredFunction:
    """A function that is being measured, and its runs so far."""

    calls: Calls
    calls_per_pass: int = 1  # more in a graph
    recorded: list[tuple[Marks, dict[str, Series]]] = field(default_factory=list)
    is_capped: bool = False  # its last run was at the power limit


class FunctionRunner:
    """Makes the runs of some functions, on a device that is locked. `running` creates one."""

    def __init__(
        self, station: Station, meter: Meter, subjects: list[MeasuredFunction], options: CallOptions
    ) -> None:
        self._station, self.subjects, self._options = station, subjects, options
        self._idle_power_w, self.has_calibrated = meter.idle_power_w(), False
        for subject in subjects:
            if calibrated := station.calibrate(meter, subject.calls.loop, self._idle_power_w):
                meter, self._idle_power_w = calibrated, calibrated.idle_power_w()
                self.has_calibrated = True
        self.meter, self._warmup_s = meter, 0.0
        self._last: MeasuredFunction | None = None

    def warm_up(
        self, subject: MeasuredFunction, preheat_s: float, longest_s: float = math.inf
    ) -> None:
        """Load the device until its temperature is steady, or briefly if it has had that already.

        `longest_s` cuts the full warm-up short, since interleaved runs need no steady temperature.
        """
        meter, wanted = self.meter, self._options.warmup
        is_full = wanted == "always" or (wanted and not self._station.is_warm)
        if is_full and math.isinf(longest_s):
            self._warmup_s = meter.warm(subject.calls.loop)
        elif wanted:
            self._warmup_s = meter.preheat(subject.calls.loop, longest_s if is_full else preheat_s)
        self._station.is_warm |= bool(wanted)

    def run(self, subject: MeasuredFunction) -> None:
        """Make one run. It is analysed later, since the device would cool meanwhile."""
        meter, loop = self.meter, subject.calls.loop
        if self._last and self._last.is_capped and not subject.is_capped:
            meter.preheat(loop, _AFTER_LIMIT_S)
        marks, readings = meter.run(loop, self._options, subject.calls_per_pass)
        subject.recorded.append((marks, readings))
        events = conditions.clock_events(readings, marks.start_s, marks.end_s)
        subject.is_capped, self._last = Flag.POWER_CAPPED in events, subject

    def runs_of(self, subject: MeasuredFunction) -> list[AnalysedRun]:
        """Return the analysis of a function's runs so far."""
        sensor, calibration = self.meter.sampler.sensor, self.meter.calibration
        pace = {"host_bound": self._station.device.kind == "gpu" and subject.calls.host_bound}
        return [
            AnalysedRun.of(
                marks.model_copy(update=pace),
                run_power(readings, marks, calibration=calibration, sensor=sensor),
                readings,
                sensor,
            )
            for marks, readings in subject.recorded
        ]

    def measurement(
        self,
        subject: MeasuredFunction,
        runs: Sequence[AnalysedRun],
        per: Mapping[str, float],
        *,
        has_burst: bool = True,
    ) -> Measurement:
        """Return the summary of a function's runs. At the power limit, a burst is timed first."""
        meter = self.meter
        is_capped = has_burst and any(Flag.POWER_CAPPED in run.flags for run in runs)
        burst_s = meter.burst_pass_s(subject.calls.loop) if is_capped else math.nan
        idle_w = [matching_idle_w(self._idle_power_w, meter.calibration, r.power) for r in runs]
        return summed_up(
            runs,
            self._station.device,
            idle_power_w=float(np.max(idle_w)),  # NaN if it does not suit every run
            level=self._options.significance_level,
            per=per,
            warmup_s=self._warmup_s,
            burst_time_s=burst_s / subject.calls_per_pass,
        )


def refuse_deferred(returned: object) -> None:
    """Raise if a function has only returned work for later, so that a call of it costs nothing."""
    if inspect.iscoroutine(returned) or inspect.isgenerator(returned):
        returned.close()
        raise WattsweepError(
            f"the function returns a {type(returned).__name__}, whose work a call does not do. "
            "Pass `lambda: asyncio.run(f())` or `lambda: list(f())`."
        )


@contextmanager
def running(
    functions: Sequence[Call], options: CallOptions, device: DeviceChoice
) -> Iterator[FunctionRunner]:
    """Find the device that the functions use, wait for its lock, and yield their runner."""
    for fn in functions:
        refuse_deferred(fn())  # the call compiles what it needs, and shows which GPU it uses
    identity, wait = in_use.device_in_use(device, options.synchronize, has_run=True)
    if options.graph and identity.kind != "gpu":
        raise WattsweepError("graph=True needs a GPU, and this is the CPU. Leave it out.")
    loops = [captured(fn, wait) if options.graph else (fn, 1) for fn in functions]
    subjects = [MeasuredFunction(Calls(call, wait), count) for call, count in loops]
    with (station := Station.of(identity)).taken() as sampler:
        wait()
        yield FunctionRunner(station, station.meter(sampler), subjects, options)
