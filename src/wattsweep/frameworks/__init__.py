"""Frameworks compile, allocate, launch and synchronise. They know no sensor."""

from wattsweep.frameworks.base import Framework
from wattsweep.frameworks.cuda import Cuda
from wattsweep.frameworks.opencl import OpenCl

FRAMEWORKS: dict[str, type[Framework]] = {cls.name: cls for cls in (Cuda, OpenCl)}
"""In order of preference: the first that sees a GPU chooses the card."""
