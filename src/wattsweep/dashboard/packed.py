"""Lets a pack be read as if it were a campaign's folder, without changing it.

A trace in a pack has the path that it would have in a folder of the pack's name, such as
`hopper.zip/samples/trace_cholesky-45a4e6d8/r1.trace.json`.
"""

import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

from wattsweep import files
from wattsweep.dashboard import cache
from wattsweep.dashboard.folders import campaign_of
from wattsweep.errors import WattsweepError
from wattsweep.samples import paths
from wattsweep.samples.task_traces import SUFFIX
from wattsweep.study import packs
from wattsweep.study.saved_plan import write_saved_plan

_UNREADABLE = (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_MOST_COMMENT_BYTES = 10**6


def is_zip(path: Path) -> bool:
    """Return whether a path is a file with the name of a zip file."""
    return path.suffix.lower() == ".zip" and path.is_file()


def is_pack(path: Path) -> bool:
    """Return whether a file is a pack, or is a zip file too damaged to tell."""
    return is_zip(path) and _members(path) != ()


def pack_of(path: Path) -> Path | None:
    """Return the pack that holds the trace at `path`, or None if no pack does."""
    return campaign if (campaign := campaign_of(path)) and is_zip(campaign) else None


def pack_at(path: Path) -> Path | None:
    """Return the pack that `path` is or lies in, or None."""
    return path if is_zip(path) else pack_of(path)


def traces_in(pack: Path) -> list[Path]:
    """Return the paths of a pack's traces."""
    members = map(PurePosixPath, _members(pack) or ())
    found = {pack.joinpath(*member.parts[-3:]) for member in members if member.name[:1].isalnum()}
    return sorted(path for path in found if path.name.endswith(SUFFIX) and pack_of(path) == pack)


def readable(path: Path) -> Path:
    """Return where an entry can be read: in the cache if it is packed, or else at `path`."""
    if not (pack := pack_at(path)):
        return path

    def unpack(folder: Path) -> None:
        write_saved_plan(folder / paths.PLAN, packs.extract(pack, folder))

    return cache.fill(_cache_place(pack), unpack) / path.relative_to(pack)


def _cache_place(pack: Path) -> Path:
    """Return the folder into which a pack, as it is now, is unpacked."""
    return cache.place(pack, "samples", cache.state_of([pack]))


def explained(error: Exception, path: Path) -> str:
    """Return the message of an error in reading an entry, naming its pack and not the cache."""
    if pack := pack_at(path):
        return str(error).replace(str(_cache_place(pack)), str(pack))
    return str(error)


def packed_comment(path: Path) -> str:
    """Return the comment that was packed with a campaign or a trace, or "" if there is none."""
    if not (pack := pack_at(path)):
        return ""
    name = packs.COMMENT if pack == path else f"{path.relative_to(pack)}.{packs.COMMENT}"
    for member in _members(pack) or ():
        if PurePosixPath(member).parts[-len(Path(name).parts) :] == Path(name).parts:
            with suppress(*_UNREADABLE), zipfile.ZipFile(pack) as zipped, zipped.open(member) as f:
                return (files.decoded(f.read(_MOST_COMMENT_BYTES)) or "").strip()
    return ""


def refuse_packed(path: Path) -> None:
    """Raise if `path` is that of a trace in a pack, which cannot be changed."""
    if pack := pack_of(path):
        raise WattsweepError(
            f"This trace is part of {pack.name}, and the dashboard never changes a pack. Unzip the "
            "pack to change its traces."
        )


def _members(path: Path) -> tuple[str, ...] | None:
    """Return the names of a pack's plans, traces and comments.

    That is None for a zip file that cannot be read, and empty for one that is no pack.
    """
    return _read_members(path, cache.state_of([path]))


@lru_cache(maxsize=1024)
def _read_members(path: Path, _state: str) -> tuple[str, ...] | None:
    try:
        with zipfile.ZipFile(path) as zipped:
            names = zipped.namelist()
    except _UNREADABLE:
        return None
    if not all(any(mark in f"/{n}" for n in names) for mark in (paths.PLAN, f"/{paths.SAMPLES}/")):
        return ()
    return tuple(name for name in names if name.endswith((paths.PLAN, SUFFIX, packs.COMMENT)))
