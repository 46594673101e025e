"""The `kernel_run` jobs of one part of a round, and the file that hands them their runs."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel

from wattsweep import files
from wattsweep.axes import COMMON_AXES
from wattsweep.study.runs import RoundMember, Run

_NAMED_AXES = ("kernel", "framework", "precision", "sync", "block_size", "clock_mhz")
_OTHER_AXES = [axis for axis in COMMON_AXES if axis not in _NAMED_AXES]
_JOBS_FILE = "jobs.jsonl"

JOB_NAME = "-".join(f"{{{wildcard}}}" for wildcard in (*_NAMED_AXES, "others"))
"""A job's name, as a pattern of wildcards. `others` holds its values on all further axes."""

PART_NAME = "round{repeat}-{part}"
"""A part's name, as a pattern of wildcards. A round that is not split has only part 1."""


def job_name(member: RoundMember) -> str:
    """Return the name of the job that measures this member, with the kernel's other variants."""
    configuration = member.configuration
    others = [*configuration.key_parts(_OTHER_AXES), *(["control"] if member.is_control else [])]
    named = {axis: getattr(configuration, axis) for axis in _NAMED_AXES}
    return JOB_NAME.format(**named, others="+".join(others) or "default")


class KernelJob(BaseModel):
    """One `kernel_run` job: the runs of a kernel's variants, in the order of measuring."""

    name: str  # first, so that a job finds its own line of the file without parsing the others
    repeat: int
    part: int
    rounds: int  # in the whole study
    is_last: bool  # of its part
    card: int  # the index of its GPU among those of the machine that it runs on
    sitting: str  # what its samples record as theirs
    framework: str  # the one that opens the device
    runs: list[Run]

    @property
    def part_name(self) -> str:
        return PART_NAME.format(repeat=self.repeat, part=self.part)


@dataclass(frozen=True)
class Part:
    """The jobs of a round that share one GPU. On a cluster they are one allocation."""

    jobs: list[KernelJob]
    after: str | None = None  # the name of the part that has its GPU before it

    @property
    def name(self) -> str:
        return self.jobs[0].part_name

    @cached_property
    def runs(self) -> list[Run]:
        return [run for job in self.jobs for run in job.runs]

    @cached_property
    def job_before(self) -> Mapping[str, str]:
        """The name of the job that goes before each, for all but the first."""
        return {later.name: earlier.name for earlier, later in pairwise(self.jobs)}


def write_parts(sitting: Path, parts: Iterable[Part]) -> None:
    """Write each part's jobs into its folder, a line for each."""
    for part in parts:
        lines = (job.model_dump_json() + "\n" for job in part.jobs)
        files.replace(sitting / part.name / _JOBS_FILE, "".join(lines))


def read_part(folder: Path) -> Part:
    """Return the part in this folder."""
    return Part([KernelJob.model_validate_json(line) for line in _lines(folder)])


def read_job(folder: Path, name: str) -> KernelJob:
    """Return one job of the part in this folder."""
    start = f'{{"name":{json.dumps(name)},'.encode()
    return KernelJob.model_validate_json(
        next(one for one in _lines(folder) if one.startswith(start))
    )


def _lines(folder: Path) -> list[bytes]:
    return files.read_bytes(folder / _JOBS_FILE).splitlines()
