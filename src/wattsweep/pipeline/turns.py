"""The locks by which pipelines take turns on a campaign, so that none splits another's round."""

import fcntl
from pathlib import Path
from typing import IO

from wattsweep import files
from wattsweep.pipeline.progress import STDERR
from wattsweep.pipeline.sitting import Sitting

_held: list[IO[str]] = []  # until this process ends


def take_campaign(sitting: Sitting) -> None:
    """Wait for any other pipeline that measures, and for allocations that have outlived theirs."""
    folder = sitting.folder.parent
    _held.append(_locked(folder / ".pipeline.lock"))
    for path in sorted(folder.glob(".round*.lock")):
        _locked(path).close()


def take_part(sitting: Sitting, name: str) -> None:
    """Let other pipelines know that this allocation measures the part of that name."""
    _held.append(_locked(sitting.folder.parent / f".{name}.lock"))


def _locked(path: Path) -> IO[str]:
    """Return the file open and locked, after waiting for whoever holds it."""
    with files.writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        STDERR.say("Waiting for another pipeline on this campaign.")
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError:
        pass  # a file system without locks; still, no sample is overwritten
    return file
