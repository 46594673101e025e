"""What a framework does for a measurement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Precision, Sync
from wattsweep.devices import Device
from wattsweep.kernels.problems import Launch, Product

Loop = Callable[[int], None]
"""Makes so many passes, of one launch per input set, and returns once the last has finished."""

Buffers = Mapping[str, Any]


class CompileError(Exception):
    """It holds the compiler's message."""


@dataclass(frozen=True)
class Blas:
    name: str
    versions: dict[str, str]
    precisions: tuple[Precision, ...]  # that it has on this device
    loop: Callable[[Product, Sequence[Buffers]], Loop]


class Framework(ABC):
    """An instance is a context on one device. Vendor libraries are imported on first use."""

    name: ClassVar[str]
    remedy: ClassVar[str]  # for when it fails or cannot see a device that it serves
    sync_modes: ClassVar[tuple[Sync, ...]]

    compiler_options: tuple[str, ...]
    """The same arithmetic everywhere: subnormals kept, exact division and roots, FMA allowed."""

    @staticmethod
    @abstractmethod
    def serves(device: Device) -> bool:
        """Whether it works on this sort of device wherever it is properly installed."""

    @staticmethod
    def is_optional(device: Device) -> bool:
        """Whether `framework: auto` goes without it on this device, unless it works."""
        return False

    @staticmethod
    @abstractmethod
    def devices() -> list[Device]:
        """What it can see, in its own order. Creates no context, so disturbs no measurement."""

    @abstractmethod
    def __init__(self, device: Device) -> None: ...

    @abstractmethod
    def versions(self) -> dict[str, str]: ...

    @abstractmethod
    def compile(self, source: str) -> Any:
        """Build a source that may use the macros of `kernels.base`, or raise CompileError."""

    @abstractmethod
    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        """Device memory, freed when its last reference goes."""

    @abstractmethod
    def pinned(self, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Host memory that is never paged out, likewise."""

    @abstractmethod
    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Copy part of a buffer to the host."""

    @abstractmethod
    def write(self, buffer: Any, first: int, values: NDArray[Any]) -> None:
        """Copy from the host into part of a buffer."""

    @abstractmethod
    def duplicate(self, buffer: Any) -> Any:
        """The same values at another address."""

    @abstractmethod
    def loop(self, binary: Any, launch: Launch, sets: Sequence[Buffers], sync: Sync) -> Loop:
        """With `event`, each launch waits on the one before and the host stays one event behind.

        With `none`, launches are queued with nothing between them. With `graph`, they are replayed
        from recorded graphs.
        """

    @abstractmethod
    def copy_loop(self, pairs: Sequence[tuple[Any, Any]]) -> Loop:
        """Queued copies from source to target. One of the two may be a NumPy array."""

    @abstractmethod
    def blas(self) -> Blas:
        """Raises WattsweepError where the library is absent."""

    def resident_blocks(self, binary: Any, launch: Launch) -> int | None:
        """How many fit on one multiprocessor at once, if the driver can tell."""
        return None

    @abstractmethod
    def is_interpreted(self, sync: Sync) -> bool:
        """Whether Python makes each launch, for want of a C compiler."""


def bind(launch: Launch, sets: Sequence[Buffers]) -> list[tuple[Any, ...]]:
    """The arguments of each step in a pass, with buffers in place of their names."""
    return [
        tuple(buffers[a] if isinstance(a, str) else a for a in step)
        for buffers in sets
        for step in launch.steps
    ]
