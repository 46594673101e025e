"""The folders that the dashboard derives from packs and campaigns, kept in the user's cache.

Nothing is written into what is shown, so that may be read-only or somebody else's.
"""

import functools
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from wattsweep import __version__, files
from wattsweep.frameworks.builds import cache_folder

_KEPT_S = 30 * 86_400  # after a source was last shown


def state_of(paths: Iterable[Path]) -> str:
    """Return a hash that changes whenever one of these files does, or wattsweep itself."""
    return _hash([_release(), *_stamps(paths)])


def place(source: Path, kind: str, state: str) -> Path:
    """Return the folder for what is derived from `source` in this state. It may not exist yet."""
    folder = _folder_of(source)
    with suppress(OSError):
        os.utime(folder)  # which keeps it from `prune`
    return folder / f"{kind}-{state}"


def fill(folder: Path, write: Callable[[Path], object]) -> Path:
    """Return a `place`, after letting `write` make its files if it does not exist.

    It appears whole or not at all, and replaces those of the source's earlier states.
    """
    if folder.is_dir():
        return folder
    with files.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
            write(part := Path(scratch, "part"))
            try:
                part.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else another thread or server was first
                    raise
    kind = folder.name.partition("-")[0]
    for earlier in set(folder.parent.glob(f"{kind}-*")) - {folder}:
        shutil.rmtree(earlier, ignore_errors=True)
    return folder


def forget(source: Path) -> None:
    """Delete all that was derived from `source`."""
    shutil.rmtree(_folder_of(source), ignore_errors=True)


def prune() -> None:
    """Delete what was derived from sources that have not been shown for a long time."""
    with suppress(OSError):
        for folder in (cache_folder() / "dashboard").iterdir():
            if folder.stat().st_mtime < time.time() - _KEPT_S:
                shutil.rmtree(folder, ignore_errors=True)


def _folder_of(source: Path) -> Path:
    name = _hash(source.resolve())
    with suppress(OSError):  # a home that is absent or read-only
        (root := cache_folder() / "dashboard").mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(root, os.W_OK):
            return root / name
    return Path(_temporary_folder().name, name)


@functools.cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Return a folder that lasts as long as the process."""
    return tempfile.TemporaryDirectory(prefix="wattsweep-dashboard-")


@functools.cache
def _release() -> str:
    """Return a hash of the installed code, which in a clone changes without a new version."""
    package = Path(__file__).parents[1]
    sources = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
    return _hash([__version__, *_stamps(sorted(sources))])


def _stamps(paths: Iterable[Path]) -> list[tuple[object, ...]]:
    stamps: list[tuple[object, ...]] = []
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            # Only the ctime shows that `cp -p` has written over a file.
            stamps.append((path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return stamps


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]
