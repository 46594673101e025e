"""Frameworks compile, allocate, launch and synchronise. They know no sensor."""

from wattsweep.devices import Device
from wattsweep.frameworks.base import Framework
from wattsweep.frameworks.cuda import Cuda
from wattsweep.frameworks.opencl import OpenCl

FRAMEWORKS: dict[str, type[Framework]] = {cls.name: cls for cls in (Cuda, OpenCl)}
"""In order of preference: the first that sees a GPU chooses the card."""


def frameworks_for(device: Device) -> tuple[str, ...]:
    """What `framework: auto` means. One that is broken stays in, so that it is reported."""
    return tuple(name for name, framework in FRAMEWORKS.items() if framework.serves(device))
