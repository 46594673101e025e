"""Walks the folder that is served, and recognises campaigns and deleted entries in it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wattsweep.samples import paths
from wattsweep.samples.task_traces import SUFFIX

TRASH = "trash"
ORIGIN_FILE = ".origin"  # beside a deleted entry: where it was, relative to the trash's parent

_DEEPEST = 4  # levels of folders that are searched
_SKIPPED = {"node_modules", "site-packages", "__pycache__"}


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yield `root` and each folder below it, with its files. A campaign is not entered.

    Links are followed, since results/ is often a link to a scratch disk.
    """
    seen, waiting = {root.resolve()}, [(root, 0)]
    while waiting:
        folder, depth = waiting.pop(0)
        found = []
        for child in [] if is_campaign(folder) else _children(folder):
            path = folder / child.name
            with suppress(OSError):
                if child.is_file():
                    found.append(path)
                elif depth < _DEEPEST and child.is_dir() and not _is_trash(root, path):
                    if path.resolve() not in seen:
                        waiting.append((path, depth + 1))
                    seen.add(path.resolve())
        yield folder, found


def _children(folder: Path) -> list[os.DirEntry[str]]:
    """Return what a folder holds by name, without what is hidden or belongs to other tools."""
    with suppress(OSError):
        return [
            child
            for child in sorted(os.scandir(folder), key=lambda child: child.name)
            if child.name.isprintable() and child.name[0] != "." and child.name not in _SKIPPED
        ]
    return []


def _is_trash(root: Path, folder: Path) -> bool:
    """Return whether a folder is the trash of `root`, or holds an entry in any other trash."""
    if folder == root / TRASH:
        return not is_campaign(folder)
    return folder.parent.name == TRASH and (folder / ORIGIN_FILE).exists()


def is_campaign(folder: Path) -> bool:
    """Return whether a folder holds a campaign, such as an unzipped pack."""
    with suppress(OSError):
        marks = (paths.DEVICE, paths.PLAN, paths.SITTINGS)
        return (folder / paths.SAMPLES).is_dir() and (
            any((folder / name).exists() for name in marks) or any(folder.glob(paths.RUN_FILES))
        )
    return False


def campaign_of(path: Path) -> Path | None:
    """Return the campaign's folder or pack if `path` is the place of one of its traces."""
    return path.parents[2] if path.match(f"*/{paths.SAMPLES}/trace_*/*{SUFFIX}") else None


def is_being_measured(campaign: Path) -> bool:
    """Return whether a running job holds one of the campaign's locks."""
    for lock in campaign.glob(f"{paths.SITTINGS}/.*.lock"):
        with suppress(OSError), lock.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False
