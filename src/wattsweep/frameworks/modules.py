"""A loaded module of CUDA or HIP, and the symbols in its image."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.errors import WattsweepError
from wattsweep.frameworks.base import LaunchRefused
from wattsweep.kernels.problems import Launch

Constants = Mapping[str, NDArray[Any]]


@dataclass(eq=False)
class Module:
    """A compiled source on the device."""

    handle: Any
    image: bytes  # kept, since AMD's runtime may not read it until a kernel is looked up
    instance: str | None = None  # the symbol of the template's instance that it was built for
    constants: Constants | None = None  # those that were last written

    def fill(
        self,
        constants: Constants,
        find: Callable[[bytes], tuple[int, int] | None],
        write: Callable[[int, NDArray[Any]], object],
    ) -> None:
        """Write the `__constant__` arrays, unless they were the last to be written.

        `find` gives a symbol's address and size in bytes, or None; `write` copies to an address.
        Values are repeated to the end of a longer array, so that no part of it stays zero.
        """
        if constants is self.constants:
            return
        self.constants = None
        for name, values in constants.items():
            places = (find(symbol.encode()) for symbol in variable_symbols(self.image, name))
            for address, size_bytes in filter(None, places):  # none if this variant lacks it
                if values.nbytes > size_bytes:
                    raise WattsweepError(
                        f"`constants` gives {name} {values.nbytes} bytes, and the source only "
                        f"{size_bytes}. Correct its length or its type there."
                    )
                write(address, np.resize(values.view(np.uint8), size_bytes))
        self.constants = constants


@dataclass(frozen=True)
class KernelResources:
    """The threads, registers and shared memory of a compiled kernel."""

    most_threads: int  # in a block, as its registers and its launch bounds allow
    registers: int  # of one thread
    static_shared_bytes: int

    def refuse(self, launch: Launch, most_shared_bytes: int) -> None:
        """Raise LaunchRefused if the kernel cannot be launched like this."""
        if (threads := math.prod(launch.block)) > self.most_threads:
            raise LaunchRefused(
                f"its block has {threads} threads, and its {self.registers} registers per thread "
                f"or its launch bounds allow {self.most_threads}; use a smaller block."
            )
        needed_bytes = self.static_shared_bytes + launch.dynamic_shared_bytes
        if needed_bytes > most_shared_bytes:
            raise LaunchRefused(
                f"it needs {needed_bytes} bytes of shared memory, {self.static_shared_bytes} of "
                f"them static, but the device has {most_shared_bytes}; use less."
            )


def variable_symbols(image: bytes, name: str) -> list[str]:
    """Return what may be the symbols of the variables of this name, in any namespace."""
    symbol = rf"{name}|_ZN\w*?{len(name)}{name}E"
    if image.isascii():  # PTX
        return _found(rf"\.const\b[^;\n]* ({symbol})\s*[\[;=]", image)
    return _found(rf"\0({symbol})(?=\0)", image)


def instance_symbols(image: bytes, function: str) -> list[str]:
    """Return the symbols of a function template's instances in machine code."""
    return _found(rf"\0(_Z(?:N\w*?)?L?{len(function)}{function}I\w+)(?=\0)", image)


def _found(pattern: str, image: bytes) -> list[str]:
    return sorted({symbol.decode() for symbol in re.findall(pattern.encode(), image)})
