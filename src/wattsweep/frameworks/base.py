"""The interface that a framework implements, so that kernels can be measured in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Precision, Sync
from wattsweep.devices import Device
from wattsweep.kernels.directives import Directives
from wattsweep.kernels.problems import Launch, Product

Loop = Callable[[int], None]
"""Runs the given number of passes, and returns once the device has finished the last.

A pass is one launch on each input set.
"""

Buffers = Mapping[str, Any]
"""One input set: the buffer that holds each of a problem's arrays, by the array's name."""


class CompileError(Exception):
    """A source did not compile. The exception's text is the compiler's message."""


class LaunchRefused(Exception):
    """A compiled kernel needs more than the device has. The text says what, and the remedy."""


@dataclass(frozen=True)
class Blas:
    """A framework's BLAS library, loaded and ready to multiply matrices."""

    name: str
    versions: dict[str, str]
    precisions: tuple[Precision, ...]  # those that it supports on this device
    loop: Callable[[Product, Sequence[Buffers]], Loop]  # builds a loop over these input sets


class Framework(ABC):
    """A way to run kernels on a device, such as CUDA. An instance is a context on one device.

    To add one, subclass this, list the class in `frameworks.FRAMEWORKS`, and add its
    `FrameworkTraits` to `wattsweep.framework_traits`, which is all that kernels and reports know of
    it. Import vendor libraries inside the methods, since the class is imported on machines that
    lack them. Buffers and binaries can be of any type: callers only hand them back.
    """

    name: ClassVar[str]  # the name in its `FrameworkTraits`
    remedy: ClassVar[str]  # shown when it fails, or cannot see a device that it serves
    sync_modes: ClassVar[tuple[Sync, ...]]  # the values of `sync` that `loop` implements
    has_views: ClassVar[bool] = False  # it implements `view`, which guard bands need

    compiler_options: tuple[str, ...]
    """The options that `compile` uses, which each sample records.

    They must give the same arithmetic in every framework: subnormals are kept, division and square
    roots are correctly rounded, and FMA is allowed.
    """

    @staticmethod
    @abstractmethod
    def serves(device: Device) -> bool:
        """Return whether it supports this kind of device, whether or not it is installed here."""

    @staticmethod
    def is_optional(device: Device) -> bool:
        """Return whether `framework: auto` leaves it out if it does not see this device.

        Otherwise, a framework that serves a device and does not see it is an error.
        """
        return False

    @staticmethod
    @abstractmethod
    def devices() -> list[Device]:
        """Return the devices that it sees, in its own order.

        This must create no context, since that would disturb another job's measurement.
        """

    @abstractmethod
    def __init__(self, device: Device) -> None:
        """Create a context on `device`, one of `devices()`, and set `compiler_options`."""

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Return the versions of its bindings, driver and compiler by name, for each sample."""

    @abstractmethod
    def compile(self, source: str) -> Any:
        """Compile a source and return the binary that `loop` takes, or raise CompileError.

        The framework must define the macros that `kernels.base` lists, which the source may use,
        and follow the source's `Directives`.
        """

    def options_for(self, source: str) -> tuple[str, ...]:
        """Return the options that a source is compiled with: `compiler_options`, and its own."""
        return (*self.compiler_options, *Directives.of(source).options)

    def fill_constants(self, binary: Any, constants: Mapping[str, NDArray[Any]]) -> None:
        """Give a binary's `__constant__` arrays these values, by name.

        This precedes every call of a loop, so it must return at once for the same mapping again.
        """
        raise NotImplementedError

    def precompile(self, source: str) -> None:  # noqa: B027
        """Do as much of `compile` as makes it quick later, or raise CompileError.

        Several threads call this at once, none of which has the context.
        """

    @abstractmethod
    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        """Return an uninitialised device buffer, which is freed with its last reference."""

    @abstractmethod
    def pinned(self, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return an array in page-locked host memory, which is freed with its last reference."""

    @abstractmethod
    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return `elements` values of a device buffer, from index `first`, as a host array."""

    @abstractmethod
    def write(self, buffer: Any, first: int, values: NDArray[Any]) -> None:
        """Copy `values` from the host into a device buffer, starting at index `first`."""

    @abstractmethod
    def duplicate(self, buffer: Any) -> Any:
        """Return a new device buffer that holds the same values."""

    def view(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> Any:
        """Return a part of an allocated buffer as a buffer that shares and keeps alive its memory.

        The part starts at index `first`, which lies a multiple of 4096 bytes into the buffer.
        """
        raise NotImplementedError

    @abstractmethod
    def loop(self, binary: Any, launch: Launch, sets: Sequence[Buffers], sync: Sync) -> Loop:
        """Return a loop whose every pass runs `launch` once on each of `sets`.

        The loop is what gets measured, so prepare everything here. `bind` gives the arguments.
        Raise LaunchRefused if the kernel does not fit the device.

        With sync `event`, each launch waits on the one before, and the host stays one event behind.
        With `none`, launches are queued with nothing between them. With `graph`, they are replayed
        from recorded graphs.
        """

    @abstractmethod
    def copy_loop(self, pairs: Sequence[tuple[Any, Any]]) -> Loop:
        """Return a loop whose every pass queues one copy for each (source, target) pair.

        One of the two may be a NumPy array on the host.
        """

    @abstractmethod
    def blas(self) -> Blas:
        """Return its BLAS library, or raise WattsweepError with a remedy if there is none."""

    def resident_blocks(self, binary: Any, launch: Launch) -> int | None:
        """Return how many blocks fit on one multiprocessor at once, or None if that is unknown."""
        return None

    @abstractmethod
    def is_interpreted(self, sync: Sync) -> bool:
        """Return whether `loop` makes each launch from Python, because there is no C compiler."""


def bind(launch: Launch, sets: Sequence[Buffers]) -> list[tuple[Any, ...]]:
    """Return the arguments of each step of a pass, with buffers in place of the arrays' names."""
    return [
        tuple(buffers[a] if isinstance(a, str) else a for a in step)
        for buffers in sets
        for step in launch.steps
    ]
