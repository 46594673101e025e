"""The axes of a sweep. Each keeps its name across config, sample file, column and figure."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import PurePosixPath
from typing import Any, Literal

Precision = Literal["f64", "f32"]
Sync = Literal["event", "none", "graph"]

CLOCK, MEMORY_CLOCK, POWER_LIMIT = "clock_mhz", "memory_clock_mhz", "power_limit_w"
SETTINGS = {CLOCK: "MHz", MEMORY_CLOCK: "MHz", POWER_LIMIT: "W"}
"""The axes that change the card, with their units."""

DEFAULT = "default"  # of a setting: left as it is
DEFAULTS = {**dict.fromkeys(SETTINGS, DEFAULT), "input": "random", "input_sets": "1"}
"""Values that names and captions leave unsaid."""


@dataclass(frozen=True)
class Configuration:
    """One way of running a kernel: a value on every axis but size."""

    kernel: str
    framework: str
    precision: Precision
    sync: Sync
    block_size: str  # threads per block, "256", or a shape, "128x2"
    clock_mhz: str
    memory_clock_mhz: str = DEFAULT
    power_limit_w: str = DEFAULT
    input: str = "random"  # "zeros", or a file's path
    input_sets: str = "1"  # a number, or "auto"

    @property
    def settings(self) -> dict[str, str]:
        """Those that it changes."""
        return {axis: value for axis in SETTINGS if (value := getattr(self, axis)) != DEFAULT}

    @property
    def key(self) -> str:
        """Its name in paths and messages."""
        parts = [self.kernel, self.framework, self.precision, self.sync, f"b{self.block_size}"]
        for axis, value in self.settings.items():
            parts.append(f"{'mem' * (axis == MEMORY_CLOCK)}{value}{SETTINGS[axis]}")
        if self.input != DEFAULTS["input"]:
            parts.append(_short_name(self.input))
        if self.input_sets != DEFAULTS["input_sets"]:
            parts.append(f"sets_{self.input_sets}")
        return "-".join(parts)


def _short_name(path: str) -> str:
    if path.isascii() and path.isalpha():
        return path
    stem = re.sub(r"[^A-Za-z0-9]+", "_", PurePosixPath(path).stem)[:24]
    return f"{stem}_{hashlib.sha256(path.encode()).hexdigest()[:6]}"


CONFIGURATION_AXES = tuple(field.name for field in fields(Configuration))
AXES = (*CONFIGURATION_AXES, "size")

_PREFIXES = {"sync": "sync=", "block_size": "block=", "clock_mhz": "clock=", "size": "n="}
_PREFIXES |= {
    MEMORY_CLOCK: "memory=",
    POWER_LIMIT: "limit=",
    "input": "input=",
    "input_sets": "sets=",
}


def label(values: Mapping[Any, Any], axes: Iterable[str]) -> str:
    """Values as they read without their columns: `opencl f64 sync=none n=64`."""
    return " ".join(f"{_PREFIXES.get(axis, '')}{values[axis]}" for axis in axes)
