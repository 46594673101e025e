"""The folder through which wattsweep and the injected library of each process talk.

wattsweep's files say what the library should do:

    may_replay   Replays may be asked for, so CUDA graphs must be kept.
    over         The window has ended.
    wanted       The replays to make. They end when it is gone.
    settled.<n>  No process needs to take up wish n any more. One that takes it up creates this.

Each process writes `<pid>.records`, which has a `RECORD` for each launch, and `<pid>.log`, whose
lines begin with one of these words. Times are nanoseconds on the monotonic clock.

    gpu DEVICE PCI_ADDRESS       kernel ID SHAPE SYMBOL       range ID OUTER_ID NAME
    paused TIME, resumed TIME    around anything for which the program has to wait
    rest START END               replaying WISH TIME          refused WISH WHY
    replayed WISH START END LAUNCHES BUSY, where BUSY is the bursts' time by the host's clock
    over                         it has handed over the window's launches
    dropped COUNT                no_cupti, no_checkpoint or spoilt, with CUPTI's ERROR
    cannot_replay                the driver or CUPTI lacks a function
    host_writes                  a thread writes to memory that a restore would put back
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wattsweep import files

KERNEL, MEMSET, COPY, RANGE = range(4)
"""A record's type. A kernel's id is that in the log, and a copy's is CUPTI's direction. A record of
a range says that the launches with its correlation were made in the range with its id."""

RECORD = np.dtype(
    [("start_ns", "u8"), ("end_ns", "u8")]
    + [(name, "u4") for name in ("type", "id", "device", "correlation")]
)


@dataclass(frozen=True)
class Wish:
    """A request to replay one launch of a signature.

    The library skips `launches_before` launches, and takes the next that lasts between `least_s`
    and `most_s`.
    """

    signature: str  # its shape and its symbol
    launches_before: int
    least_s: float
    most_s: float
    length_s: float  # of the replay's measured part


@dataclass(frozen=True)
class ProcessLog:
    """The lines that one process has logged so far."""

    path: Path
    lines: dict[str, list[str]]  # what follows each first word

    @property
    def pid(self) -> int:
        return int(self.path.stem)

    def numbers(self, word: str) -> list[list[int]]:
        return [list(map(int, rest.split())) for rest in self.lines[word]]

    def texts(self, word: str) -> dict[int, str]:
        """Return the lines that have a number and a text, as the text by its number."""
        parts = (rest.partition(" ") for rest in self.lines[word])
        return {int(number): text for number, _, text in parts}


class Exchange:
    """The folder of one run of the program."""

    def __init__(self, folder: Path, *, may_replay: bool) -> None:
        self.folder = folder
        folder.mkdir()
        if may_replay:
            (folder / "may_replay").touch()

    def end_window(self) -> None:
        (self.folder / "over").touch()

    def ask(self, wishes: Sequence[Wish], address: str, lead_s: float, rest_s: float) -> None:
        """Ask for replays on the GPU at a PCI address, with these lengths of lead-in and rest."""
        lines = [f"{address} {lead_s * 1e9:.0f} {rest_s * 1e9:.0f} {len(wishes)}"]
        for one in wishes:
            times_ns = (f"{time_s * 1e9:.0f}" for time_s in (one.least_s, one.most_s, one.length_s))
            lines.append(f"{one.launches_before} {' '.join(times_ns)} {one.signature}")
        files.replace(self.folder / "wanted", "\n".join(lines) + "\n")

    def is_settled(self, wish: int) -> bool:
        return (self.folder / f"settled.{wish}").exists()

    def withdraw(self, wish: int) -> None:
        (self.folder / f"settled.{wish}").touch()

    def end_replays(self) -> None:
        (self.folder / "wanted").unlink(missing_ok=True)

    def logs(self) -> list[ProcessLog]:
        found = []
        for path in sorted(self.folder.glob("*.log")):
            found.append(ProcessLog(path, lines := defaultdict[str, list[str]](list)))
            for line in path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]:
                word, _, rest = line.partition(" ")
                lines[word].append(rest)
        return found

    def records(self) -> list[tuple[ProcessLog, NDArray[np.void]]]:
        """Return each process's log and its records, which name nothing that the log lacks."""
        read = {path.stem: np.fromfile(path, RECORD) for path in self.folder.glob("*.records")}
        return [(log, read[log.path.stem]) for log in self.logs() if log.path.stem in read]
