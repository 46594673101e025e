"""What a control does for the guardian."""

from abc import ABC, abstractmethod
from typing import ClassVar

from wattsweep.errors import WattsweepError
from wattsweep.sensors.base import Target

NEEDS_ROOT = "That needs root. Run as root or, on a cluster, use `clock_control: slurm`."


class HalfChanged(WattsweepError):
    """A change that failed, and left something behind that is still to be restored."""


class Control(ABC):
    """Every method raises WattsweepError if it fails. Axes are those of `axes.SETTINGS`."""

    name: ClassVar[str]
    serves: ClassVar[str]  # a GPU vendor

    earlier: dict[str, float]  # by axis, the values that restoring writes back

    @abstractmethod
    def __init__(self, target: Target) -> None:
        """Notes what has to be restored, and changes nothing."""

    @abstractmethod
    def change(self, axis: str, value: int) -> None:
        """All or nothing."""

    @abstractmethod
    def restore(self, axis: str) -> None: ...

    @staticmethod
    @abstractmethod
    def undo_commands(card: str, axis: str, earlier: float | None) -> list[list[str]]:
        """What restores an axis by hand, on the card at this PCI address or with this UUID."""
