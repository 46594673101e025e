"""What passes between a round and the processes that measure for it."""

import os
from typing import IO

from pydantic import BaseModel

from wattsweep.devices import Device
from wattsweep.study.runs import Run

REFUSED, UNWRITABLE = 2, 3  # exit statuses; the message is on stderr

_MARK_BYTES = 8


class Order(BaseModel):
    """Runs of one configuration. The process makes them in turn, and ends at the first failure."""

    runs: list[Run]
    device: Device
    framework: str  # that finds the device
    estimated: bool | None
    shares_host: bool  # with rounds on other cards
    warm_with: int  # the run whose size warms a cold card
    mark: int  # the descriptor of a file that says which run is under way


def write_mark(descriptor: int, index: int | None) -> None:
    os.pwrite(descriptor, (0 if index is None else index + 1).to_bytes(_MARK_BYTES), 0)


def read_mark(file: IO[bytes]) -> int | None:
    number = int.from_bytes(os.pread(file.fileno(), _MARK_BYTES, 0))
    return number - 1 if number else None
