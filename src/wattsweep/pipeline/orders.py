"""What passes between a `kernel_run` job and the process that measures for it."""

import os
from typing import IO

from pydantic import BaseModel

from wattsweep.devices import Device
from wattsweep.study.runs import Run

_MARK_BYTES = 8


class Order(BaseModel):
    """The runs that a process is to measure, whose configurations differ only in parameters.

    It measures them in turn, and ends at the first failure.
    """

    runs: list[Run]
    device: Device
    framework: str  # the one that opens the device
    estimated: bool | None  # whether the campaign's power is estimated
    shares_host: bool  # rounds on other GPUs run on this host at the same time
    warm_with: int  # the index of the run whose size warms a cold GPU
    mark: int  # the descriptor of a file that says which run is under way
    compiling_threads: int = 0  # with none, each variant is compiled when its turn comes
    sitting: str = ""  # what its samples record, if that is not the sitting's own name
    part_name: str = ""  # names the folder in which it notes how long its runs took

    @property
    def compiling(self) -> int:
        """The mark that says that the variants are being compiled, which no run's index is."""
        return len(self.runs)


def write_mark(descriptor: int, index: int | None) -> None:
    """Note the index of the run that is under way, or None between runs."""
    os.pwrite(descriptor, (0 if index is None else index + 1).to_bytes(_MARK_BYTES), 0)


def read_mark(file: IO[bytes]) -> int | None:
    """Return the index of the run that was under way when the process ended, or None."""
    number = int.from_bytes(os.pread(file.fileno(), _MARK_BYTES, 0))
    return number - 1 if number else None
