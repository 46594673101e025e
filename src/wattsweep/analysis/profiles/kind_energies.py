"""The energy of each kind of kernel or copy: from its replay, or else as an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.plausibility import PowerBounds
from wattsweep.analysis.energy.power_series import PowerSeries
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.profiles import kernel_classes, kernel_names
from wattsweep.analysis.profiles.bounded import Bounded, total
from wattsweep.analysis.profiles.idle import IdlePower
from wattsweep.analysis.profiles.replays import clock_ratio, replay_power_w
from wattsweep.samples.profile_record import Kind, Profile

# How far above the highest replayed power an estimate's interval reaches. A tensor-core GEMM adds
# about 2.5 times the power that an element-wise kernel does.
_WITHIN_A_CLASS, _ACROSS_CLASSES = 1.5, 2.5


class EnergyMethod(StrEnum):
    """How an energy was found. All but `replay` are estimates, in whole or in part."""

    REPLAY = "replay"
    PARTLY_ESTIMATED = "partly_estimated"  # of a row, some of whose kinds were replayed
    FROM_CLASS = "estimated_from_class"
    FROM_ALL = "estimated_from_all"
    AS_IDLE = "estimated_as_idle"
    BY_TIME = "estimated_by_time"


@dataclass(frozen=True)
class KindEnergy:
    """A kind's energy in the window, and how it was found."""

    kind: Kind
    full_name: str
    kernel_class: str
    energy_j: Bounded
    method: EnergyMethod
    flags: tuple[Flag, ...]
    clock_ratio: float  # below 1 if its replay's power was scaled down to the program's clock


@dataclass(frozen=True)
class _Replayed:
    """What is known of a kind before any estimate."""

    kind: Kind
    full_name: str
    kernel_class: str
    power_w: Bounded | None  # above idle; None without a replay that can be trusted
    flags: tuple[Flag, ...]
    clock_ratio: float = 1


def kind_energies(
    profile: Profile, series: PowerSeries, idle: IdlePower, idle_w: Bounded, added_w: float
) -> list[KindEnergy]:
    """Return the energy of each of the profile's kinds, in their order.

    `idle_w` is the window's idle power, and `added_w` the mean power above it while any work ran.
    """
    known = [_replayed(kind, profile, series, idle) for kind in profile.kinds]
    powers_w = [
        (one.kernel_class, one.power_w.value, one.kind.own_time_s) for one in known if one.power_w
    ]
    ceiling_w = PowerBounds.of(profile.readings, profile.sensor).ceiling_w - idle_w.value
    energies = []
    for one in known:
        kind = one.kind
        if one.power_w and kind.replay:
            alone_s = kind.launches * kind.replay.busy_s / kind.replay.launches
            active_s = min(max(alone_s, kind.own_time_s), kind.time_s)
            method, added_j = EnergyMethod.REPLAY, one.power_w.times(active_s)
        else:
            method, power_w, most_w = _estimate(one, powers_w, added_w)
            most_j = max(min(most_w, ceiling_w), power_w) * max(kind.time_s, kind.own_time_s)
            added_j = Bounded(power_w * kind.own_time_s, 0, most_j)
        energy_j = total([idle_w.times(kind.own_time_s), added_j])
        energies.append(
            KindEnergy(
                kind, one.full_name, one.kernel_class, energy_j, method, one.flags, one.clock_ratio
            )
        )
    return energies


def _replayed(kind: Kind, profile: Profile, series: PowerSeries, idle: IdlePower) -> _Replayed:
    full_name, kernel_class = kind.name, kernel_classes.COPIES
    if kind.operation == "kernel":
        full_name = kernel_names.demangled(kind.name)
        kernel_class = kernel_classes.class_of(kernel_names.short_name(full_name))
    if not (replay := kind.replay):
        return _Replayed(kind, full_name, kernel_class, None, ())
    found = replay_power_w(kind, replay, series, idle.during_w(replay))
    if isinstance(found, Flag):
        return _Replayed(kind, full_name, kernel_class, None, (found,))
    throttling = conditions.clock_events(profile.readings, replay.start_s, replay.end_s)
    # The cores' voltage falls with their clock, so their power goes with up to its cube, while the
    # memory's stays as it is.
    ratio = clock_ratio(profile, replay)
    power_w = found.times(ratio**2).reaching(found.high).reaching(found.low * ratio**3)
    return _Replayed(kind, full_name, kernel_class, power_w, tuple(throttling), ratio)


def _estimate(
    one: _Replayed, powers_w: Sequence[tuple[str, float, float]], added_w: float
) -> tuple[EnergyMethod, float, float]:
    """Return the method, the power above idle and its upper bound for a kind without a replay.

    `powers_w` has the class, the power above idle and the own time of each replayed kind.
    """
    if not powers_w:
        return EnergyMethod.BY_TIME, added_w, _ACROSS_CLASSES * added_w
    is_kernel = one.kind.operation == "kernel"
    like = one.kernel_class if is_kernel else kernel_classes.ELEMENT_WISE
    peers = [entry for entry in powers_w if entry[0] == like and like != kernel_classes.OTHER]
    _, peers_w, times_s = zip(*(peers or powers_w), strict=True)
    weighted_j = sum(w * time_s for w, time_s in zip(peers_w, times_s, strict=True))
    mean_w = weighted_j / sum(times_s) if any(times_s) else max(peers_w)
    if one.kind.operation in ("host_copy", "peer_copy"):
        return EnergyMethod.AS_IDLE, 0.0, max(mean_w, added_w)
    if peers:
        return EnergyMethod.FROM_CLASS, mean_w, max(_WITHIN_A_CLASS * max(peers_w), added_w)
    return EnergyMethod.FROM_ALL, mean_w, _ACROSS_CLASSES * max(*peers_w, added_w)
