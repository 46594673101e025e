"""The sample file: all that one run produced, and all that describes it."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError, model_validator

from wattsweep import files
from wattsweep.axes import Configuration
from wattsweep.devices import Device
from wattsweep.errors import WattsweepError

FORMAT_VERSION = 1


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Series(_Part):
    time_s: list[float]
    value: list[float]

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if len(self.time_s) != len(self.value):
            raise ValueError("time_s and value differ in length")
        return self


class Marks(_Part):
    """Host times. The load is unbroken from `warmup_start_s` to `end_s`."""

    warmup_start_s: float
    start_s: float
    end_s: float
    launches: PositiveInt  # between start_s and end_s
    empty_launch_s: float | None = None  # the same loop with next to nothing to compute

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.warmup_start_s <= self.start_s < self.end_s:
            raise ValueError("the marks are out of order")
        return self


class SensorInfo(_Part):
    name: str
    device_uuid: str  # the card whose power is read
    estimated: bool
    details: dict[str, str]


class Sample(_Part):
    format: Literal["wattsweep-sample"] = "wattsweep-sample"
    format_version: int = FORMAT_VERSION
    configuration: Configuration
    size: int
    repeat: int
    sitting: str
    measured_at: str
    definition: str  # the hash in the file's path
    protocol: dict[str, int | float]
    device: Device
    sensor: SensorInfo
    versions: dict[str, str]
    marks: Marks
    checked_elements: int
    worst_error: float  # in tolerances
    readings: dict[str, Series]


def write_sample(path: Path, sample: Sample) -> None:
    files.publish(path, sample.model_dump_json() + "\n")


def read_sample(path: Path) -> Sample:
    try:
        content = json.loads(files.read_text(path))
        version = content["format_version"]
        if version > FORMAT_VERSION:
            raise WattsweepError(
                f"{path}: format version {version} is newer than this wattsweep reads "
                f"({FORMAT_VERSION}). Upgrade wattsweep."
            )
        return Sample.model_validate(content)
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise WattsweepError(
            f"{path}: not a whole sample file. Restore it, or move it away to measure that run "
            "again."
        ) from error
