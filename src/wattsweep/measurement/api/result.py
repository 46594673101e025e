"""`wattsweep.Measurement`: the summary of one function's runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from wattsweep.analysis import flags
from wattsweep.analysis.energy.run_rows import run_flags
from wattsweep.analysis.energy.steady_load import Power
from wattsweep.analysis.flags import Flag
from wattsweep.devices import Identity
from wattsweep.samples.record import Marks, SensorInfo, Series

STATE_ERROR = 0.008
"""The relative rms error that a GPU's temperature and clocks add to all runs of a call alike."""

_NEARLY_IDLE = 1.1  # times idle power


@dataclass(frozen=True)
class Measurement:
    """The energy, time and power of one call, as means over the runs. An unknown value is NaN."""

    energy_j: float
    ci_low_j: float  # the interval of `energy_j`: its runs' scatter, and on a GPU `STATE_ERROR`
    ci_high_j: float
    energy_above_idle_j: float
    time_s: float
    mean_power_w: float
    peak_power_w: float  # the highest of any run
    idle_power_w: float  # before the warm-up
    device: str  # the name of its model
    source: str  # the reading that gave the energy, such as "sample_buffer" or "estimated"
    flags: tuple[str, ...]
    calls: int  # how many were measured, in all runs together
    warmup_s: float  # the length of the load before the first run
    run_energies_j: tuple[float, ...] = field(repr=False)  # each run's energy per call
    run_durations_s: tuple[float, ...] = field(repr=False)  # each run's length with its lead-in
    counter_energy_j: float = math.nan  # by the energy counter, where it disagrees with power
    integrated_energy_j: float = math.nan  # by the power reading, in the same runs
    burst_time_s: float = math.nan  # per call in a short burst, if it runs at the power limit
    energy_per_unit_j: Mapping[str, float] = field(default_factory=dict, hash=False)  # by unit

    def __str__(self) -> str:
        has_interval = len(self.run_energies_j) > 1
        interval = f" [{self.ci_low_j:.4g}, {self.ci_high_j:.4g}]" if has_interval else ""
        lines = [
            f"{self.energy_j:.4g} J{interval} per call, {self.time_s:.4g} s at "
            f"{self.mean_power_w:.1f} W on {self.device} ({self.source})",
            *(f"{value:.4g} J per {unit}" for unit, value in self.energy_per_unit_j.items()),
        ]
        if math.isfinite(self.burst_time_s):
            lines.append(f"{self.burst_time_s:.4g} s in a short burst, as most benchmarks time it")
        if math.isfinite(self.counter_energy_j):
            lines.append(
                f"{self.counter_energy_j:.4g} J by the energy counter, and "
                f"{self.integrated_energy_j:.4g} J by the power reading"
            )
        if has_interval:
            lines.append("The interval is for this device, and leaves out its sensor's own error.")
        notes = (f"{flag}: {text}" for flag, text in flags.explained(self.flags).items())
        return "\n".join([*lines, *notes])


@dataclass(frozen=True)
class AnalysedRun:
    """One run of a function, with its power and its flags."""

    marks: Marks
    power: Power
    flags: tuple[Flag, ...]

    @classmethod
    def of(
        cls, marks: Marks, power: Power, readings: Mapping[str, Series], sensor: SensorInfo
    ) -> "AnalysedRun":
        return cls(marks, power, (*power.flags, *run_flags(readings, marks, sensor, power.mean_w)))

    @property
    def energy_j(self) -> float:
        return self.power.mean_w * self.marks.launch_s


def summed_up(
    runs: Sequence[AnalysedRun],
    device: Identity,
    *,
    idle_power_w: float,
    level: float,
    per: Mapping[str, float],
    warmup_s: float = 0.0,
    burst_time_s: float = math.nan,
) -> Measurement:
    """Return the mean of the runs that have an energy, with the flags of all runs."""
    from scipy.special import ndtri

    from wattsweep.analysis.verdicts.statistics import half_width, nonnegative_interval

    valid, is_gpu = [run for run in runs if run.energy_j > 0] or runs, device.kind == "gpu"
    valid_j = np.array([run.energy_j for run in valid])
    energy_j = float(valid_j.mean())
    state_j = ndtri(level / 2) * STATE_ERROR * energy_j if is_gpu else 0
    half_j = math.sqrt(half_width(valid_j, level) ** 2 + state_j**2)
    ci_low_j, ci_high_j = nonnegative_interval(energy_j, half_j)
    time_s = float(np.mean([run.marks.launch_s for run in valid]))
    disagreeing = [run for run in valid if Flag.SENSORS_DISAGREE in run.flags] or valid
    counter_w, integrated_w = np.mean([run.power.both_w for run in disagreeing], axis=0).tolist()
    own_flags = Flag.NEARLY_IDLE.when(is_gpu and energy_j < _NEARLY_IDLE * idle_power_w * time_s)
    all_flags = flags.split([*own_flags, *(flag for run in runs for flag in run.flags)])
    return Measurement(
        energy_j=energy_j,
        ci_low_j=ci_low_j,
        ci_high_j=ci_high_j,
        energy_above_idle_j=energy_j - idle_power_w * time_s,
        time_s=time_s,
        mean_power_w=energy_j / time_s,
        peak_power_w=float(np.fmax.reduce([run.power.peak_w for run in valid])),
        idle_power_w=idle_power_w,
        device=device.name,
        source=flags.join(run.power.source for run in runs),
        flags=tuple(sorted(all_flags)),
        calls=sum(run.marks.launches for run in valid),
        warmup_s=warmup_s,
        run_energies_j=tuple(float(run.energy_j) for run in runs),
        run_durations_s=tuple(run.marks.end_s for run in runs),
        counter_energy_j=counter_w * time_s,
        integrated_energy_j=integrated_w * time_s,
        burst_time_s=burst_time_s,
        energy_per_unit_j={unit: energy_j / amount for unit, amount in per.items()},
    )
