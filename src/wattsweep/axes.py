"""The axes of a sweep. Each keeps its name across config, sample file, column and figure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

Precision = Literal["f64", "f32"]
Sync = Literal["event", "none"]


@dataclass(frozen=True)
class Configuration:
    """One way of running a kernel: a value on every axis but size."""

    kernel: str
    framework: str
    precision: Precision
    sync: Sync
    block_size: str  # threads per block, "256", or a shape, "128x2"
    clock_mhz: str

    @property
    def key(self) -> str:
        """Its name in paths and messages."""
        parts = [self.kernel, self.framework, self.precision, self.sync, f"b{self.block_size}"]
        return "-".join(parts if self.clock_mhz == "default" else [*parts, self.clock_mhz])


CONFIGURATION_AXES = tuple(field.name for field in fields(Configuration))
AXES = (*CONFIGURATION_AXES, "size")

_PREFIXES = {"sync": "sync=", "block_size": "block=", "clock_mhz": "clock=", "size": "n="}


def label(values: Mapping[Any, Any], axes: Iterable[str]) -> str:
    """Values as they read without their columns: `opencl f64 sync=none n=64`."""
    return " ".join(f"{_PREFIXES.get(axis, '')}{values[axis]}" for axis in axes)
