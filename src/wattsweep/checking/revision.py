"""A copy of a git revision, which leaves the repository and its working tree as they are."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wattsweep.errors import WattsweepError, shortened


@dataclass(frozen=True)
class Revision:
    """A commit's files in `copy`, laid out as the working tree's are in `root`."""

    name: str  # as the user gave it, with the commit's hash
    root: Path
    copy: Path

    def is_in_tree(self, path: Path) -> bool:
        """Return whether a path is the working tree's, and not of an environment within that."""
        path, prefixes = path.resolve(), (sys.prefix, sys.base_prefix)
        others = [self.copy, *(Path(prefix).resolve() for prefix in prefixes)]
        others = [other for other in others if not self.root.is_relative_to(other)]
        is_installed = "site-packages" in path.parts or any(map(path.is_relative_to, others))
        return path.is_relative_to(self.root) and not is_installed

    def counterpart(self, path: Path) -> Path:
        """Return the copy's path for one of the working tree, and any other path as it is."""
        path = path.resolve()
        return self.copy / path.relative_to(self.root) if self.is_in_tree(path) else path

    def enter(self) -> None:
        """Have this process work in the copy, and import from there what it would from the tree."""
        sys.path[:] = [str(self.counterpart(Path(entry))) for entry in sys.path]
        os.chdir(self.counterpart(Path.cwd()))

    def refuse_imports_from_tree(self) -> None:
        """Raise if this process has a module of the working tree, which would hide its changes."""
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            is_users = name.partition(".")[0] not in ("wattsweep", "__main__", "__mp_main__")
            if is_users and isinstance(path, str) and self.is_in_tree(Path(path)):
                raise WattsweepError(
                    f"it imports {name} from the working tree, so a change there would not show. "
                    "Put the folder that holds that package in PYTHONPATH."
                )


@contextmanager
def copied(name: str) -> Iterator[Revision]:
    """Yield a temporary copy of a revision of the repository that holds the working folder."""
    advice = "Run it in the git repository that holds the study."
    root = Path(_git(Path.cwd(), advice, "rev-parse", "--show-toplevel")).resolve()
    advice = (
        f"{shortened(name)!r} is no commit here. Name a branch, a tag or a hash, and in a shallow "
        "clone fetch it first."
    )
    commit = _git(root, advice, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    with tempfile.TemporaryDirectory(prefix="wattsweep-") as folder:
        copy, index = Path(folder, root.name or "tree").resolve(), f"{folder}/.index"
        advice = "Check the repository with `git fsck`, and the free space in TMPDIR."
        _git(root, advice, "read-tree", commit, GIT_INDEX_FILE=index)
        _git(root, advice, "checkout-index", "--all", f"--prefix={copy}/", GIT_INDEX_FILE=index)
        shown = name if commit.startswith(name) else f"{name} ({commit[:7]})"
        revision = Revision(shown, root, copy)
        revision.counterpart(Path.cwd()).mkdir(parents=True, exist_ok=True)
        yield revision


def _git(folder: Path, advice: str, *arguments: str, **variables: str) -> str:
    """Run git, and return what it prints."""
    command = ["git", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", *arguments]
    try:
        ended = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True)
    except FileNotFoundError:
        raise WattsweepError("check needs git. Install it, or put it in PATH.") from None
    if ended.returncode:
        raise WattsweepError(f"{advice} git says: {os.fsdecode(ended.stderr).strip()}")
    return os.fsdecode(ended.stdout).removesuffix("\n")
