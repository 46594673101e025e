"""What a sensor does for the sampler."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from wattsweep.devices import Identity, SettingRange


class Reading(NamedTuple):
    channel: str
    time_s: float  # on time.monotonic(), which all processes of a host share
    value: float


@dataclass(frozen=True)
class Target:
    """What to watch: a device by its identity, and the process that loads it."""

    name: str
    uuid: str | None
    pci_address: str | None
    pid: int

    @classmethod
    def of(cls, device: Identity) -> "Target":
        return cls(device.name, device.uuid, device.pci_address, os.getpid())


class Sensor(ABC):
    name: ClassVar[str]
    serves: ClassVar[str]  # "cpu", or a GPU vendor
    estimated: ClassVar[bool] = False
    poll_interval_s: ClassVar[float]

    device_uuid: str
    shared: bool = False  # it covers more than the device, as a board's does for a MIG slice
    supported: Mapping[str, SettingRange] = {}  # by setting
    details: dict[str, str]

    @abstractmethod
    def __init__(self, target: Target) -> None:
        """Raises WattsweepError unless it can give this very device's power."""

    @abstractmethod
    def poll(self) -> Iterator[Reading]:
        """What can be read now. A reading that fails is left out, never zero."""

    def read_power_limit_w(self) -> float | None:
        """As it is now."""
        return None

    def call_times_s(self) -> dict[str, float]:
        """The median time that recent calls for each channel took."""
        return {}


def cpu_uuid() -> str:
    """Whichever sensor reads it, since this also names its lock."""
    return f"CPU-{socket.gethostname()}"
