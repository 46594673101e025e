"""The options of Snakemake's command line that make up a study, read as they were typed.

Snakemake keeps only the last of an option that is given twice, and reads `campaign=010` as 10.
"""

import argparse
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wattsweep.errors import WattsweepError
from wattsweep.study.config.yaml_text import parse_yaml

_CONFIGFILE_OPTIONS = ("--configfile", "--configfiles")
_VARIABLE = "WATTSWEEP_CONFIGFILES"


@dataclass(frozen=True)
class StudyOptions:
    """The values of `--configfile`, `--config` and `--directory`."""

    configfiles: list[Path]
    config: dict[str, Any]  # with every scalar as text, as from a file
    directory: Path


def study_options(arguments: Sequence[str]) -> StudyOptions:
    """Return the study's options among Snakemake's arguments. Raise if one would be lost."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names in (_CONFIGFILE_OPTIONS, ["--config", "-C"], ["--directory", "-d"]):
        parser.add_argument(*names, nargs="?" if "-d" in names else "*", action="append")
    given = vars(parser.parse_known_args(arguments)[0])
    for name, values in given.items():
        if values and any(value != values[0] for value in values):
            several = "" if name == "directory" else ", followed by all of its values"
            raise WattsweepError(
                f"--{name} is given twice, and Snakemake would ignore the first. Give it "
                f"once{several}."
            )
    last = {name: values[-1] for name, values in given.items() if values and values[-1]}
    texts: dict[str, str] = {}
    for key, is_pair, text in (entry.partition("=") for entry in last.get("config", ())):
        if not is_pair:
            raise WattsweepError(
                f"--config takes KEY=VALUE, and got {key!r}. For a file, use --configfile. A "
                "target goes before --config."
            )
        if texts.setdefault(key, text) != text:
            raise WattsweepError(f"--config: {key!r} is given twice. Keep one of them.")
    return StudyOptions(
        configfiles=list(map(Path, last.get("configfile", ()))),
        config={key: parse_yaml(text, f"--config {key}") for key, text in texts.items()},
        directory=Path(last.get("directory", "")),
    )


def hand_over_configfiles(arguments: Sequence[str]) -> list[str]:
    """Put the paths of `--configfile` into the environment, and return the other arguments.

    Snakemake then never reads those files. Its own reader refuses some that wattsweep's takes.
    """
    paths = [str(path.absolute()) for path in study_options(arguments).configfiles]
    os.environ[_VARIABLE] = json.dumps(paths)
    rest, is_path = [], False
    for argument in arguments:
        if argument.startswith("-"):
            is_path = argument in _CONFIGFILE_OPTIONS
        if not is_path and argument.partition("=")[0] not in _CONFIGFILE_OPTIONS:
            rest.append(argument)
    return rest


def handed_configfiles() -> list[Path]:
    """Take the paths that `hand_over_configfiles` left in the environment."""
    return [Path(path) for path in json.loads(os.environ.pop(_VARIABLE, "[]"))]
