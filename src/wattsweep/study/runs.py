"""A planned run, its file, and which of those files exist."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from wattsweep.axes import Configuration
from wattsweep.errors import WattsweepError
from wattsweep.samples.paths import definition_in
from wattsweep.samples.record import Role

_ANCHOR = "-anchor-"


@dataclass(frozen=True)
class RoundMember:
    """What each round runs once at each size: a configuration, or its second run as a control."""

    configuration: Configuration
    is_control: bool = False

    @property
    def key(self) -> str:
        return f"{self.configuration.key}+control" if self.is_control else self.configuration.key

    @cached_property
    def without_parameters(self) -> "RoundMember":
        """What it has in common with the other variants of its `kernel_run` job."""
        return replace(self, configuration=replace(self.configuration, parameters=""))

    def run(self, folder: Path, size: int, repeat: int) -> "Run":
        """Return its run at one size and repeat, with a file in `folder`."""
        name = f"n{size}-r{repeat}{'-control' if self.is_control else ''}.json"
        return Run(member=self, size=size, repeat=repeat, path=folder / name)


@dataclass(frozen=True)
class Run:
    """One planned measurement, and the path of its sample file."""

    member: RoundMember
    size: int
    repeat: int
    path: Path
    is_anchor: bool = False

    @property
    def configuration(self) -> Configuration:
        return self.member.configuration

    @property
    def entrant(self) -> RoundMember:
        """The same as `member`, under its earlier name."""
        return self.member

    @property
    def role(self) -> Role:
        return "control" if self.member.is_control else "anchor" if self.is_anchor else "run"

    @property
    def folder(self) -> str:
        """The name of the folder that holds its sample file."""
        return self.path.parts[-2]

    @property
    def definition(self) -> str:
        return definition_in(self.folder)

    def anchor(self, sitting: str) -> "Run":
        """Return the anchor that repeats this run in a later sitting."""
        path = self.path.with_stem(f"{self.path.stem}{_ANCHOR}{sitting}")
        return replace(self, path=path, is_anchor=True)


def existing(runs: Iterable[Run]) -> Iterator[Run]:
    """Yield the runs that have a file, each followed by its anchors.

    Folders are listed, since a network file system remembers for a while that a file was absent.
    """
    folders, names_in = cache(_names), cache(_by_stem)
    for run in runs:
        *samples, folder, name = run.path.parts
        if folder in folders(*samples):
            for found in names_in(*samples, folder).get(name.removesuffix(".json"), ()):
                is_own = found == name
                yield (
                    run if is_own else replace(run, path=run.path.with_name(found), is_anchor=True)
                )


def absent(runs: Iterable[Run], found: Iterable[Run]) -> list[Run]:
    """Return the runs that are not among those found."""
    paths = {run.path for run in found}
    return [run for run in runs if run.path not in paths]


def _by_stem(*folder: str) -> dict[str, list[str]]:
    """Return a folder's file names by run, with the run's own file before its anchors'."""
    names: dict[str, list[str]] = {}
    for name in sorted(_names(*folder), key=lambda name: (_ANCHOR in name, name)):
        if name.endswith(".json"):
            names.setdefault(name.removesuffix(".json").partition(_ANCHOR)[0], []).append(name)
    return names


def _names(*folder: str) -> set[str]:
    try:
        return {entry.name for entry in os.scandir(Path(*folder))}
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except OSError as error:
        raise WattsweepError(
            f"{Path(*folder)}: {error.strerror}. Grant access to it, then run again."
        ) from error
