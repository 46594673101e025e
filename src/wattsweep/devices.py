"""A compute device as frameworks describe it and sensors look it up."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

DeviceKind = Literal["gpu", "cpu"]


@dataclass(frozen=True)
class DeviceLimits:
    """What one framework allows on one device."""

    memory_bytes: int
    buffer_bytes: int
    shared_bytes: int
    block_threads: int
    block_shape: tuple[int, ...]
    grid_shape: tuple[int, ...] | None
    fp64: bool


@dataclass(frozen=True)
class Chip:
    """What peak rates and theoretical occupancy follow from. What is unknown is 0."""

    architecture: str  # sm_90, gfx90a, avx2
    units: int  # multiprocessors, compute units or cores
    clock_mhz: float  # the highest
    memory_clock_mhz: float = 0
    memory_bus_bits: int = 0
    cache_bytes: int = 0  # of the last level
    warp_threads: int = 0
    unit_threads: int = 0  # that one unit can hold, and likewise the next two
    unit_blocks: int = 0
    unit_shared_bytes: int = 0
    link_gb_per_s: float = 0  # to the host, each way


@dataclass(frozen=True)
class SettingRange:
    """What a card takes for a setting: its `levels`, or without any, each whole number."""

    low: int
    high: int
    levels: tuple[int, ...] = ()

    @classmethod
    def among(cls, levels: Iterable[int]) -> "SettingRange":
        ordered = tuple(sorted(set(levels)))
        return cls(ordered[0], ordered[-1], ordered)

    def nearest(self, value: float) -> int:
        if self.levels:
            return min(self.levels, key=lambda level: abs(level - value))
        return min(max(round(value), self.low), self.high)


@dataclass(frozen=True)
class Identity:
    """Enough to find a device's sensor."""

    kind: DeviceKind
    vendor: str  # "nvidia", "amd" or "other"
    name: str
    uuid: str | None  # 8-4-4-4-12 hexadecimal digits
    pci_address: str | None  # domain:bus:device.function

    def is_same(self, other: "Identity") -> bool:
        """Whether two frameworks mean one device. Their indices say nothing about that."""
        if self.uuid and other.uuid:
            return self.uuid == other.uuid
        if self.pci_address and other.pci_address:
            return self.pci_address == other.pci_address
        return self.kind == other.kind == "cpu"


@dataclass(frozen=True)
class Device(Identity):
    limits: DeviceLimits
    chip: Chip | None = field(default=None, compare=False)


def pci_address(domain: int, bus: int, device: int, function: int = 0) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function:x}"
