"""The trash. A deleted entry gets a folder of its own in trash/, with a note of where it was.

A server deletes into the trash/ of the folder that it serves, and finds those above and below too.
"""

import errno
import os
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wattsweep import files
from wattsweep.dashboard import folders, packed
from wattsweep.dashboard.entries import comment_file
from wattsweep.dashboard.folders import ORIGIN_FILE, TRASH, campaign_of
from wattsweep.errors import WattsweepError


@dataclass(frozen=True)
class Discarded:
    """An entry in the trash."""

    folder: str  # in trash/
    path: str  # where it was, relative to the folder that is served
    trash: str = TRASH  # the trash that holds it, relative to the folder that is served

    @property
    def deleted_at(self) -> str:
        """The time of deletion in UTC, read from the folder's name."""
        return f"{self.folder[:10]} {self.folder[11:19].replace('-', ':')}"


def discard(root: Path, name: str) -> None:
    """Move the entry at `name` into the trash, unless it is served, packed or being measured."""
    if (path := root / name) == root:
        raise WattsweepError(
            f"{root.name} is the folder that is served. To delete it, serve the one above it."
        )
    packed.refuse_packed(path)
    if folders.is_being_measured(campaign := campaign_of(path) or path):
        raise WattsweepError(
            f"{campaign.name} is being measured. Let the pipeline end, or stop it."
        )
    # Beyond a link it stays on its own disk, where a server of the link's target finds it too.
    owner = next(parent for parent in path.parents if parent == root or parent.is_symlink())
    stamp = time.strftime("%Y-%m-%dT%H-%M-%S", time.gmtime())
    folder = owner / TRASH / f"{stamp}-{secrets.token_hex(3)}"
    files.publish(folder / ORIGIN_FILE, path.relative_to(owner).as_posix() + "\n")
    try:
        _move(path, folder / path.name)
    finally:
        _remove_if_empty(folder)


def contents(root: Path) -> list[Discarded]:
    """Return what was deleted from below `root`, whichever folder was served, the latest first."""
    items = []
    for owner in (*root.parents, *(folder for folder, _ in folders.walk(root))):
        with suppress(OSError):
            for note in owner.glob(f"{TRASH}/*/{ORIGIN_FILE}"):
                if (origin := _origin(note)) and root in (owner / origin).parents:
                    path = (owner / origin).relative_to(root).as_posix()
                    trash = os.path.relpath(owner / TRASH, root)
                    items.append(Discarded(note.parent.name, path, trash))
    return sorted(items, key=lambda item: item.folder, reverse=True)


def _origin(note: Path) -> Path | None:
    """Return the path in a note, unless it leads elsewhere or its entry is no longer beside it."""
    with suppress(WattsweepError):
        origin = Path(files.read_text(note).rstrip("\n"))
        is_below = bool(origin.name) and not origin.is_absolute() and ".." not in origin.parts
        if is_below and os.path.lexists(note.with_name(origin.name)):
            return origin
    return None


def holding(root: Path, name: str) -> Discarded | None:
    """Return the item that the entry at `name` last went into the trash as, or with."""
    return next((item for item in contents(root) if Path(name).is_relative_to(item.path)), None)


def restore(root: Path, item: Discarded) -> None:
    """Move an entry back to where it was. Raise if that path is taken, or its campaign is gone."""
    target, folder = root / item.path, root / item.trash / item.folder
    if os.path.lexists(target):
        raise WattsweepError(f"{item.path} exists again. Delete or rename that one first.")
    if (campaign := campaign_of(target)) and not campaign.exists():
        raise WattsweepError(f"Its campaign, {campaign.name}, is gone. Restore that first.")
    _move(folder / target.name, target)
    _remove_if_empty(folder)


def _remove_if_empty(folder: Path) -> None:
    """Remove a folder in the trash if it holds only its note."""
    with suppress(OSError):
        if list(folder.iterdir()) == [folder / ORIGIN_FILE]:
            shutil.rmtree(folder)


def _move(path: Path, target: Path) -> None:
    comment = comment_file(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _rename(path, target)
        if comment.exists():  # a file's comment lies beside it, while a campaign's has moved
            _rename(comment, comment_file(target))
    except OSError as error:
        raise WattsweepError(
            f"Cannot move {path} to {target.parent}: {error.strerror or error}. Both folders must "
            "be writable."
        ) from error


def _rename(path: Path, target: Path) -> None:
    """Move a file or folder. `shutil.move` alone would empty one that it may not remove."""
    try:
        path.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        shutil.move(path, target)
