"""The file in which a part of a round notes how long each run took, for the time left."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

_NAME = "times.jsonl"


class RunTime(BaseModel):
    """The wall time of one run, from the end of the run before it on the same device."""

    sample: str  # the path of its file
    wall_s: float  # without compiling, calibrating and the sitting's warm-up
    compiling_s: float = 0  # of all its job's variants, if it is the first of its process
    is_first: bool  # of its process, whose start `wall_s` then includes


def note_run_time(folder: Path, run_time: RunTime) -> None:
    """Add a line to the folder's file. No result rests on it, so a failure is ignored."""
    with suppress(OSError), (folder / _NAME).open("a", encoding="utf-8") as file:
        file.write(run_time.model_dump_json() + "\n")


def read_run_times(folder: Path) -> list[RunTime]:
    """Return the whole lines of the folder's file, in order."""
    found = []
    with suppress(OSError):
        for line in (folder / _NAME).read_bytes().splitlines():
            with suppress(ValidationError):
                found.append(RunTime.model_validate_json(line))
    return found
