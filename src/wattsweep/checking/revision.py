"""A copy of a git revision, which leaves the repository and its working tree as they are."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wattsweep.errors import WattsweepError, shortened
from wattsweep.sensors import signals

# Git sets these for a hook, and they are valid only in that hook's folder.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


@dataclass(frozen=True)
class Revision:
    """A commit's files in `copy`, laid out as the working tree's are in `root`."""

    name: str  # as the user gave it, with the commit's hash
    root: Path
    copy: Path
    worktrees: tuple[Path, ...]  # all of the repository's, with `root`

    @cached_property
    def _other_folders(self) -> list[Path]:
        """The copy and Python's prefixes, except any that holds the whole working tree."""
        folders = [self.copy, *(Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))]
        return [folder for folder in folders if not self.root.is_relative_to(folder)]

    def is_checked_out(self, path: Path, roots: Sequence[Path] = ()) -> bool:
        """Return whether a path is the working tree's, and not of an environment within it.

        With `roots`, it may be in any of those trees.
        """
        path, others = path.resolve(), self._other_folders
        is_installed = "site-packages" in path.parts or any(map(path.is_relative_to, others))
        return not is_installed and any(map(path.is_relative_to, roots or [self.root]))

    def counterpart(self, path: Path) -> Path:
        """Return the copy's path for one of the working tree, and any other path as it is."""
        path = path.resolve()
        return self.copy / path.relative_to(self.root) if self.is_checked_out(path) else path

    def enter(self) -> None:
        """Have this process and its children work in the copy, and import from there."""
        sys.path[:] = [str(self.counterpart(Path(entry))) for entry in sys.path]
        if entries := os.environ.get("PYTHONPATH"):
            moved = (str(self.counterpart(Path(entry))) for entry in entries.split(os.pathsep))
            os.environ["PYTHONPATH"] = os.pathsep.join(moved)
        os.chdir(self.counterpart(Path.cwd()))


@contextmanager
def copied(name: str) -> Iterator[Revision]:
    """Yield a temporary copy of a revision of the repository that holds the working folder."""
    advice = "Run it in the git repository that holds the study."
    root = Path(_git(Path.cwd(), advice, "rev-parse", "--show-toplevel")).resolve()
    listed = re.findall(
        r"(?m)^worktree (.*)", _git(root, advice, "worktree", "list", "--porcelain")
    )
    advice = (
        f"{shortened(name)!r} is no commit here. Name a branch, a tag or a hash, and in a shallow "
        "clone fetch it first."
    )
    commit = _git(root, advice, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    with (
        signals.handled([signal.SIGTERM], lambda number: sys.exit(128 + number)),
        tempfile.TemporaryDirectory(prefix="wattsweep-") as folder,
    ):
        copy, index = Path(folder, root.name or "tree").resolve(), f"{folder}/.index"
        advice = "Check the repository with `git fsck`, and the free space in TMPDIR."
        _git(root, advice, "read-tree", commit, GIT_INDEX_FILE=index)
        _git(root, advice, "checkout-index", "--all", f"--prefix={copy}/", GIT_INDEX_FILE=index)
        shown = name if commit.startswith(name) else f"{name} ({commit[:7]})"
        revision = Revision(shown, root, copy, (root, *(Path(one).resolve() for one in listed)))
        revision.counterpart(Path.cwd()).mkdir(parents=True, exist_ok=True)
        yield revision


def _git(folder: Path, advice: str, *arguments: str, **variables: str) -> str:
    """Run git, and return what it prints."""
    command = ["git", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", *arguments]
    variables |= {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        ended = subprocess.run(command, cwd=folder, env=variables, capture_output=True)
    except FileNotFoundError:
        raise WattsweepError("check needs git. Install it, or put it in PATH.") from None
    if ended.returncode:
        raise WattsweepError(f"{advice} git says: {os.fsdecode(ended.stderr).strip()}")
    return os.fsdecode(ended.stdout).removesuffix("\n")
