"""The profile file: what `wattsweep profile` observed of a program, before any analysis.

All times are in seconds on one clock, that of the readings. docs/files.md describes each field.
"""

import gzip
import json
import re
import zlib
from pathlib import Path
from typing import Final, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from wattsweep import files
from wattsweep.errors import WattsweepError
from wattsweep.samples.record import FrozenModel, SensorInfo, Series, refuse_newer

FORMAT: Final = "wattsweep-profile"
FORMAT_VERSION = 1

_MARK = re.compile(rf'"format"\s*:\s*"{FORMAT}"'.encode())
_HEAD_BYTES = 4096

Operation = Literal["kernel", "memset", "device_copy", "host_copy", "peer_copy"]
WhyNotReplayed = Literal[
    "small",  # it takes too little of the time to be worth a replay
    "not_restorable",  # it communicates, or uses peer, host-mapped or managed memory
    "unsupported",  # its graph, its way of being launched or the driver allows no replay
    "not_reached",  # the program ended, or the replays' budget did, before it was launched again
    "no_checkpoint",  # the GPU's memory could not be saved
    "host_writes",  # a thread was writing to memory that a restore would put back
    "failed",  # its replay ended in an error or a time-out
]


class Period(FrozenModel):
    """A stretch of time."""

    start_s: float
    end_s: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.start_s < self.end_s:
            raise ValueError("it ends before it starts")
        return self

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


class Replay(Period):
    """One launch, repeated in bursts with pauses as long between them.

    The period holds whole bursts with their pauses, and follows a lead-in of the same.
    """

    launches: PositiveInt
    busy_s: float = Field(gt=0)  # the sum of their durations
    is_disturbed: bool = False  # other work of the program ran on the GPU meanwhile


class Kind(FrozenModel):
    """The launches of a kernel with one shape and about one duration, or copies of one type."""

    operation: Operation
    name: str  # a kernel's symbol, which may be mangled; for a copy, its direction in words
    shape: str = ""  # a kernel's grid and block, such as `264,1,1/1024,1,1`
    launches: PositiveInt  # in the window
    time_s: NonNegativeFloat  # the sum of their durations
    own_time_s: NonNegativeFloat  # the same, with each moment split among all that ran in it
    replay: Replay | None = None
    why_not_replayed: WhyNotReplayed | None = None  # given for a kernel without a replay


class Range(FrozenModel):
    """The work that was launched within one nesting of NVTX ranges, and in no deeper range."""

    path: list[str] = Field(min_length=1)  # the ranges' names, the outermost first
    launches: dict[NonNegativeInt, PositiveInt]  # by index in `kinds`
    time_s: dict[NonNegativeInt, NonNegativeFloat]  # likewise


class Profile(FrozenModel):
    """The content of a profile file."""

    format: Literal["wattsweep-profile"] = FORMAT
    format_version: int = FORMAT_VERSION
    command: list[str]
    created: str
    versions: dict[str, str]
    device: str  # the GPU's model
    sensor: SensorInfo
    window: Period  # what is profiled, from the start of its first launch to the end of its last
    kinds: list[Kind] = Field(min_length=1)
    ranges: list[Range] = Field(default_factory=list)
    rests: list[Period] = Field(default_factory=list)  # the GPU was idle, with a context open
    notes: list[str] = Field(default_factory=list)  # what went wrong, in sentences for the user
    readings: dict[str, Series]

    @model_validator(mode="after")
    def _ranges_name_kinds(self) -> Self:
        for one in self.ranges:
            if one.launches.keys() != one.time_s.keys() or any(
                index >= len(self.kinds) for index in one.launches
            ):
                raise ValueError("a range names a kind that is not there")
        return self


def write_profile(path: Path, profile: Profile) -> None:
    files.replace(path, profile.model_dump_json() + "\n")


def is_profile_file(path: Path) -> bool:
    """Return whether a file begins as a profile does. The rest of it may be corrupt."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return _MARK.search(file.read(_HEAD_BYTES)) is not None
    except (OSError, EOFError, zlib.error):
        return False


def read_profile(path: Path) -> Profile:
    """Read a profile file. Raises `WattsweepError` if it is none, is damaged or is too new."""
    try:
        content = files.read_json(path)
        if content["format"] == FORMAT:
            refuse_newer(path, content["format_version"], FORMAT_VERSION)
        return Profile.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        place = ""
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            place = f" ({'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']})"
        elif isinstance(error, json.JSONDecodeError):
            place = f" (line {error.lineno}, column {error.colno})"
        raise WattsweepError(
            f"{path}: it is no profile, or is truncated or corrupt{place}. Make one with "
            "`wattsweep profile -o FILE -- COMMAND`."
        ) from error
