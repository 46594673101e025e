"""Where a profiled program's energy went: kernels, idle and a remainder, which sum to the total."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.bursts import Recording, Span
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.profiles.bounded import Bounded, total
from wattsweep.analysis.profiles.idle import IdlePower
from wattsweep.analysis.profiles.kernel_names import short_name
from wattsweep.analysis.profiles.kind_energies import EnergyMethod, KindEnergy, kind_energies
from wattsweep.errors import WattsweepError, shortened
from wattsweep.samples.profile_record import Profile, read_profile

MOST_UNEXPLAINED = 0.05
"""The share of the measured energy that may remain, in either direction, without a flag."""

_MOST_IDLE_SHARE = 0.5  # of the window's time
_SHORTEST_WINDOW = 10  # in the times that the best reading takes to follow a change
_MOST_BUSY = 1.01  # in windows; the excess allows for rounding
_LONGEST_NAME = 120

_Part = TypeVar("_Part", bound="Subtotal")


@dataclass(frozen=True)
class Subtotal:
    """Some of the program's work, such as a class of kernels or an NVTX range."""

    name: str
    launches: int
    time_s: float
    own_time_s: float
    energy_j: Bounded
    estimated_j: float  # the part of the energy that no replay stands behind

    @property
    def estimated_share(self) -> float:
        """The share of the energy that is an estimate."""
        return self.estimated_j / self.energy_j.value if self.energy_j.value else 0.0

    @property
    def power_w(self) -> float | None:
        """The energy over the launches' duration, or None if they took no time."""
        return self.energy_j.value / self.time_s if self.time_s else None


@dataclass(frozen=True)
class KernelRow(Subtotal):
    """All launches of one kernel, or all copies of one type."""

    symbol: str
    full_name: str
    operation: str
    kernel_class: str
    method: EnergyMethod
    why_not_replayed: tuple[str, ...]
    flags: tuple[Flag, ...]


@dataclass(frozen=True)
class Breakdown:
    """A profile's answer. Its lists are in order of energy, the highest first."""

    profile: Profile
    measured_energy_j: float
    source: str  # the reading that gave it
    idle_power_w: Bounded
    idle_time_s: float
    unexplained_energy_j: float | None  # None if the energy was split by time
    kernels: list[KernelRow]
    classes: list[Subtotal]
    ranges: list[Subtotal]
    flags: tuple[Flag, ...]

    @property
    def duration_s(self) -> float:
        """The length of the window."""
        return self.profile.window.duration_s

    @property
    def idle_energy_j(self) -> Bounded:
        """The energy of the time in which nothing ran."""
        return self.idle_power_w.times(self.idle_time_s)

    @property
    def unexplained_share(self) -> float | None:
        """The remainder over the measured energy. It is negative if the rows sum to more."""
        remainder_j = self.unexplained_energy_j
        return None if remainder_j is None else remainder_j / self.measured_energy_j

    def record(self) -> dict[str, Any]:
        """Return the answer as the JSON object that docs/profile.md describes."""
        return {
            "command": list(self.profile.command),
            "device": self.profile.device,
            "duration_s": self.duration_s,
            "measured_energy_j": self.measured_energy_j,
            "source": self.source,
            "idle_power_w": self.idle_power_w.value,
            "idle_time_s": self.idle_time_s,
            "idle_energy_j": self.idle_energy_j.value,
            "unexplained_energy_j": self.unexplained_energy_j,
            "unexplained_share": self.unexplained_share,
            "flags": list(map(str, self.flags)),
            "notes": list(self.profile.notes),
            "kernels": [self._kernel_record(row) for row in self.kernels],
            "classes": list(map(self._subtotal_record, self.classes)),
            "ranges": list(map(self._subtotal_record, self.ranges)),
        }

    def _subtotal_record(self, part: Subtotal) -> dict[str, Any]:
        return {
            "name": part.name,
            "launches": part.launches,
            "time_s": part.time_s,
            "power_w": part.power_w,
            "energy_j": part.energy_j.value,
            "energy_low_j": part.energy_j.low,
            "energy_high_j": part.energy_j.high,
            "share": part.energy_j.value / self.measured_energy_j,
            "time_share": part.own_time_s / self.duration_s,
            "estimated_share": part.estimated_share,
        }

    def _kernel_record(self, row: KernelRow) -> dict[str, Any]:
        return self._subtotal_record(row) | {
            "method": str(row.method),
            "flags": list(map(str, row.flags)),
            "why_not_replayed": list(row.why_not_replayed),
            "operation": row.operation,
            "class": row.kernel_class,
            "symbol": row.symbol,
        }


def break_down(profile: Profile) -> Breakdown:
    """Return a profile's answer. Raises `WattsweepError` if its window has no measured energy."""
    readings, sensor, window = profile.readings, profile.sensor, profile.window
    duration_s = window.duration_s
    busy_s = math.fsum(kind.own_time_s for kind in profile.kinds)
    if busy_s > _MOST_BUSY * duration_s:
        raise WattsweepError(
            f"the profile is corrupt: its kernels take {busy_s:g} s of a window of "
            f"{duration_s:g} s. Profile the program again."
        )
    recording = Recording(readings, {}, sensor)
    power = recording.power(Span(window.start_s, window.end_s))
    if not power.mean_w > 0:
        raise WattsweepError(
            "the profile has no usable power readings while its kernels ran. Check the sensor "
            "with `wattsweep doctor`, and profile the program again."
        )
    measured_j, idle_s = power.mean_w * duration_s, max(duration_s - busy_s, 0.0)
    series = next(iter(recording.by_channel.values()))
    idle = IdlePower(series, profile.rests)
    idle_w = idle.during_w(window)
    if idle_w.value > power.mean_w:  # the GPU cannot have idled above its mean power
        idle_w = replace(idle_w, value=power.mean_w).reaching(power.mean_w)
    added_w = (power.mean_w - idle_w.value) * duration_s / busy_s if busy_s else 0.0
    energies = kind_energies(profile, series, idle, idle_w, added_w)

    remainder_j = measured_j - idle_w.value * idle_s - total(e.energy_j for e in energies).value
    is_by_time = bool(busy_s) and energies[0].method is EnergyMethod.BY_TIME
    energies = _widened(energies, idle_w.value, remainder_j)
    is_short = duration_s < _SHORTEST_WINDOW * series.response.rise_s
    flags = (
        *Flag.SPLIT_BY_TIME.when(is_by_time),
        *Flag.UNEXPLAINED.when(not is_by_time and abs(remainder_j) > MOST_UNEXPLAINED * measured_j),
        *Flag.SHORT_WINDOW.when(is_short),
        *Flag.MOSTLY_IDLE.when(idle_s > _MOST_IDLE_SHARE * duration_s),
        *Flag.IDLE_ASSUMED.when(idle.is_assumed),
        *Flag.LOWER_CLOCK.when(any(one.clock_ratio < 1 for one in energies)),
        *(flag for flag in power.flags if not (is_short and flag is Flag.TOO_FEW_SAMPLES)),
        *conditions.sensor_flags(sensor),
        *conditions.clock_events(readings, window.start_s, window.end_s),
        *conditions.near_the_cap(readings, sensor, power.mean_w),
    )
    return Breakdown(
        profile=profile,
        measured_energy_j=measured_j,
        source=power.source,
        idle_power_w=idle_w,
        idle_time_s=idle_s,
        unexplained_energy_j=None if is_by_time else remainder_j,
        kernels=list(_distinctly_named(_ranked(_kernel_rows(energies)))),
        classes=_ranked(_classes(energies)),
        ranges=_ranked(_ranges(profile, energies)),
        flags=flags,
    )


def break_down_file(path: Path) -> Breakdown:
    """Return the answer of a profile file. An error names the file."""
    profile = read_profile(path)
    try:
        return break_down(profile)
    except WattsweepError as error:
        raise WattsweepError(f"{path}: {error}") from error


def summed(name: str, parts: Sequence[Subtotal]) -> Subtotal:
    """Return the sum of parts that share no launch."""
    return Subtotal(
        name=name,
        launches=sum(part.launches for part in parts),
        time_s=math.fsum(part.time_s for part in parts),
        own_time_s=math.fsum(part.own_time_s for part in parts),
        energy_j=total(part.energy_j for part in parts),
        estimated_j=math.fsum(part.estimated_j for part in parts),
    )


def _widened(energies: list[KindEnergy], idle_w: float, remainder_j: float) -> list[KindEnergy]:
    """Return the same energies, with intervals that reach far enough to hold the remainder."""
    added_j = [one.energy_j.value - idle_w * one.kind.own_time_s for one in energies]
    factor = remainder_j / sum(added_j) if sum(added_j) > 0 else 0
    return [
        replace(one, energy_j=one.energy_j.reaching(one.energy_j.value + factor * own_j))
        for one, own_j in zip(energies, added_j, strict=True)
    ]


def _part(one: KindEnergy, launches: int, time_s: float) -> Subtotal:
    """Return some of a kind's launches, with the share of its energy that their time gives."""
    kind = one.kind
    share = time_s / kind.time_s if kind.time_s else launches / kind.launches
    energy_j = one.energy_j.times(share)
    estimated_j = 0.0 if one.method is EnergyMethod.REPLAY else energy_j.value
    return Subtotal(kind.name, launches, time_s, kind.own_time_s * share, energy_j, estimated_j)


def _whole(one: KindEnergy) -> Subtotal:
    return _part(one, one.kind.launches, one.kind.time_s)


def _kernel_rows(energies: Iterable[KindEnergy]) -> Iterator[KernelRow]:
    by_name = defaultdict(list)
    for one in energies:
        by_name[one.kind.operation, one.full_name].append(one)
    for (operation, full_name), group in by_name.items():
        name = short_name(full_name) if operation == "kernel" else full_name
        methods = {one.method for one in group}
        yield KernelRow(
            **vars(summed(shortened(name, _LONGEST_NAME), [_whole(one) for one in group])),
            symbol=group[0].kind.name,
            full_name=full_name,
            operation=operation,
            kernel_class=group[0].kernel_class,
            method=methods.pop() if len(methods) == 1 else EnergyMethod.PARTLY_ESTIMATED,
            why_not_replayed=tuple(sorted(filter(None, {o.kind.why_not_replayed for o in group}))),
            flags=tuple(sorted({flag for one in group for flag in one.flags})),
        )


def _distinctly_named(rows: Iterable[KernelRow]) -> Iterator[KernelRow]:
    """Yield the rows, with a number after each short name that an earlier row has too."""
    seen: Counter[str] = Counter()
    for row in rows:
        seen[row.name] += 1
        yield replace(row, name=f"{row.name} #{seen[row.name]}") if seen[row.name] > 1 else row


def _classes(energies: Iterable[KindEnergy]) -> list[Subtotal]:
    by_class = defaultdict(list)
    for one in energies:
        by_class[one.kernel_class].append(_whole(one))
    return [summed(name, parts) for name, parts in by_class.items()]


def _ranges(profile: Profile, energies: Sequence[KindEnergy]) -> list[Subtotal]:
    """Return each range's work by its name, with that of the ranges inside it."""
    by_name = defaultdict(list)
    for one in profile.ranges:
        parts = [_part(energies[i], count, one.time_s[i]) for i, count in one.launches.items()]
        innermost = summed(one.path[-1], parts)
        for name in dict.fromkeys(one.path):  # a range within one of its own name counts once
            by_name[name].append(innermost)
    return [summed(name, parts) for name, parts in by_name.items()]


def _ranked(parts: Iterable[_Part]) -> list[_Part]:
    return sorted(parts, key=lambda part: -part.energy_j.value)
