"""The sample file, which holds the readings of one run and all that describes the run."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Final, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wattsweep import files, limits
from wattsweep.axes import Configuration
from wattsweep.devices import Device, SettingRange
from wattsweep.errors import WattsweepError
from wattsweep.samples.calibration import Calibration

FORMAT: Final = "wattsweep-sample"
FORMAT_VERSION = 1

Role = Literal["run", "anchor", "control"]
"""An anchor repeats an earlier run beside a new one. A control repeats a baseline in its round."""


class FrozenModel(BaseModel):
    """The base of the immutable models that are stored as JSON, which has no NaN or infinity."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Series(FrozenModel):
    """The values of one channel, each with the time at which it was stamped."""

    time_s: list[float]
    value: list[float]

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if len(self.time_s) != len(self.value):
            raise ValueError("time_s and value differ in length")
        return self


class Marks(FrozenModel):
    """The times of a run on the host, and what the run found out about its own launches.

    The load is unbroken from `load_start_s` to `end_s`. The part before `start_s` is the lead-in,
    which does not count.
    """

    load_start_s: float
    start_s: float
    end_s: float
    launches: PositiveInt  # between start_s and end_s
    empty_launch_s: float | None = None  # time per launch of a kernel with almost no work
    host_bound: bool = False  # a Python workload's calls, and not the device, set the pace
    scatter: float | None = None  # what the stopping rule saw; not a confidence interval
    settled: bool = True  # False if the run reached max_duration_s and was still unsteady

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.load_start_s <= self.start_s < self.end_s:
            raise ValueError("the marks are out of order")
        return self

    @property
    def launch_s(self) -> float:
        """The mean time per launch."""
        return (self.end_s - self.start_s) / self.launches


class StoppingRule(FrozenModel):
    """The limits that decide when a run ends. The durations include the lead-in."""

    min_duration_s: float = Field(default=0.3, ge=0.01, le=3600)
    max_duration_s: float = Field(default=2.0, ge=0.01, le=3600, validate_default=True)
    stop_precision: float = Field(default=0.01, gt=0, le=0.5)

    @field_validator("max_duration_s")
    @classmethod
    def _not_below_minimum(cls, most_s: float, info: ValidationInfo) -> float:
        if most_s < (least_s := info.data.get("min_duration_s", 0)):
            raise ValueError(
                f"{most_s:g} is below min_duration_s. Raise it to {least_s:g} or more."
            )
        return most_s


class SensorInfo(FrozenModel):
    """What is known of the sensor that recorded a run."""

    name: str
    device_uuid: str  # the device whose power is read
    estimated: bool
    shared: bool = False  # the sensor covers more than this device
    power_limit_w: float | None = None
    supported: dict[str, SettingRange] = {}  # the values that each GPU setting can take
    details: dict[str, str]


class Fingerprint(FrozenModel):
    """What stands for one output array of a variant that has no reference."""

    dtype: str  # NumPy's name
    elements: int
    inputs: str  # a hash that is the same for variants that start from the same values
    values: list[float]


class Sample(FrozenModel):
    """The content of a sample file. docs/files.md describes each field."""

    format: Literal["wattsweep-sample"] = FORMAT
    format_version: int = FORMAT_VERSION
    configuration: Configuration
    size: int
    repeat: int
    sitting: str
    measured_at: str
    definition: str  # the hash in the file's path
    role: Role = "run"
    protocol: dict[str, int | float | str]
    device: Device
    sensor: SensorInfo
    versions: dict[str, str]
    compiler_options: tuple[str, ...] = ()
    interpreted: bool = False  # Python made the launches
    sets: PositiveInt = 1  # how many input sets the launches strode over
    calibration: Calibration = {}
    idle_power_w: float | None = None
    warmup_s: float = 0  # spent warming the device just before this run
    marks: Marks
    checked_elements: int  # output elements compared with the reference; 0 without one
    worst_error: float  # as a multiple of the tolerance
    values_lost: bool = False  # the launches drove the values to zero, infinity or NaN
    readings: dict[str, Series]
    fingerprints: dict[str, Fingerprint] = {}  # by array; only in a variant's first repeat


def write_sample(path: Path, sample: Sample) -> None:
    """Write a sample file atomically. Raises FileExistsError rather than replace one."""
    files.publish(path, sample.model_dump_json() + "\n")


class InvalidSample(WattsweepError):
    """A sample or trace file that is corrupt or holds another run, and so can be set aside.

    A file that is only newer than this release, or unreadable, is not invalid.
    """

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}. Restore it, or measure that run again.")
        self.reason = reason


class NewerFormat(WattsweepError):
    """A file whose format version is newer than this release can read."""


def read_sample(path: Path) -> Sample:
    """Read a sample file. Raises `InvalidSample` or `NewerFormat`."""
    data = files.read_bytes(path)
    with suppress(ValidationError):  # the fast path, for a file of the current format
        sample = Sample.model_validate_json(data)
        if "format_version" in sample.model_fields_set and sample.format_version == FORMAT_VERSION:
            return sample
    if limits.is_too_deep(data):
        raise InvalidSample(path, limits.TOO_DEEP)
    try:
        content = json.loads(data)
        if content.get("format", FORMAT) == FORMAT:
            refuse_newer(path, content["format_version"], FORMAT_VERSION)
        return Sample.model_validate(content)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InvalidSample(path, "this sample file is truncated or corrupt") from error


def refuse_newer(path: Path | str, version: int, newest: int) -> None:
    """Raise `NewerFormat` if a file's format version is above the newest that is known."""
    if version > newest:
        raise NewerFormat(
            f"{path}: format version {version} is newer than this wattsweep reads ({newest}). "
            "Upgrade wattsweep."
        )
