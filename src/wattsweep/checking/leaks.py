"""Noticing that the revision's side has used the working tree, which would hide a regression."""

import filecmp
import os
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from wattsweep.checking.revision import Revision
from wattsweep.errors import WattsweepError

_IGNORED_MODULES = ("wattsweep", "__main__", "__mp_main__")


def refuse_changed_files(revision: Revision, paths: Iterable[str]) -> None:
    """Raise if any of these files is the working tree's, and is not the same in the revision."""
    for path in map(Path, paths):
        old = revision.counterpart(path)
        is_comparable = revision.is_checked_out(path) and path.is_file() and old.is_file()
        if is_comparable and not filecmp.cmp(path, old, shallow=False):
            raise WattsweepError(
                f"it reads {path.resolve()} from the working tree, where that has changed. Name it "
                "by a relative path."
            )


class LeakWatch:
    """Watches what this process opens and imports, except the files that both sides share."""

    def __init__(self, revision: Revision, shared: Collection[str]) -> None:
        self._revision, self._shared, self._opened = revision, shared, set[str]()
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            self._opened.add(os.fspath(arguments[0]))

    def refuse_leaks(self) -> None:
        """Raise if a module or a changed file has come from anywhere but the revision's copy."""
        revision = self._revision
        markers = (
            one for where in ("", "src/") for one in revision.copy.glob(f"{where}*/__init__.py")
        )
        packages = {marker.parent.name for marker in markers}
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str) or name.partition(".")[0] in _IGNORED_MODULES:
                continue
            is_installed = name in packages and not Path(path).is_relative_to(revision.copy)
            if is_installed or revision.is_checked_out(Path(path), revision.worktrees):
                raise WattsweepError(
                    f"it imports {name} from {path}, which is not the revision's, so a change "
                    "would not show. Put this working tree's folder of that package in PYTHONPATH."
                )
        refuse_changed_files(revision, self._opened - {*self._shared})
