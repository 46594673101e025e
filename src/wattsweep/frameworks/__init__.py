"""Frameworks compile, allocate, launch and synchronise. They know no sensor."""

from collections.abc import Container, Iterator
from contextlib import contextmanager

from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.base import Framework
from wattsweep.frameworks.cuda import Cuda
from wattsweep.frameworks.hip import Hip
from wattsweep.frameworks.opencl import OpenCl

FRAMEWORKS: dict[str, type[Framework]] = {cls.name: cls for cls in (Cuda, Hip, OpenCl)}
"""In order of preference: the first that sees a GPU chooses the card."""


def frameworks_for(device: Device, found: Container[str] = ()) -> tuple[str, ...]:
    """What `framework: auto` means. One that is broken stays in, so that it is reported.

    An optional one counts only if it was `found`.
    """
    return tuple(
        name
        for name, framework in FRAMEWORKS.items()
        if framework.serves(device) and (name in found or not framework.is_optional(device))
    )


@contextmanager
def framework_errors(framework: str, remedy: str | None = None) -> Iterator[None]:
    """Vendor libraries raise classes of their own, and some raise anything at all."""
    try:
        yield
    except WattsweepError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip().rstrip(".")
        remedy = remedy or FRAMEWORKS[framework].remedy
        raise WattsweepError(f"{framework} failed ({cause}). {remedy}") from error
