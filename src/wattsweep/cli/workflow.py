"""`wattsweep init` and `wattsweep run`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from wattsweep import files, resources
from wattsweep.errors import WattsweepError

_SLURM = Path("profiles", "slurm")
_SNAKEFILE = """\
# Lets plain `snakemake` run the installed wattsweep workflow on ./config.yaml.
from wattsweep.resources import SNAKEFILE


include: SNAKEFILE


workflow.default_target = "all"  # an included file cannot set it
"""


def init() -> None:
    """Set up this folder for running studies.

    It writes a config, profiles, ready studies and a Snakefile. Existing files are kept.
    """
    templates = [resources.DEFAULT_CONFIG, *sorted(resources.PROFILES.rglob("*.yaml"))]
    templates += sorted(
        p for folder in resources.STUDIES for p in folder.glob("*.*") if p.is_file()
    )
    contents = {path.relative_to(resources.ROOT): files.read_text(path) for path in templates}
    for path, text in (contents | {Path("Snakefile"): _SNAKEFILE}).items():
        if os.path.lexists(path):
            print(f"kept  {path}")
            continue
        files.publish(path, text)
        print(f"wrote {path}")
    if not os.path.lexists(_SLURM.name):  # `--profile slurm` looks only here
        try:
            Path(_SLURM.name).symlink_to(_SLURM)
            print(f"wrote {_SLURM.name}, a link to {_SLURM}")
        except OSError:
            print(f"This folder cannot hold links, so use `--profile {_SLURM}` on a cluster.")
    print("Edit config.yaml if you like, then start with `wattsweep run`.")


def run(
    context: typer.Context,
    tables: Annotated[
        bool, typer.Option("--tables", help="End with the full tables instead of the summary.")
    ] = False,
) -> None:
    """Run the workflow on ./config.yaml. All other arguments go to Snakemake.

    For example: `wattsweep run report`, or `wattsweep run --config repeats=7`.
    """
    from wattsweep.pipeline import TABLES_VARIABLE, interruption, snakemake_internals
    from wattsweep.study.config.command_line import hand_over_configfiles, study_options
    from wattsweep.study.config.loading import read_config

    options = study_options(context.args)
    for path in options.configfiles:  # so that a bad one is refused before Snakemake has started
        read_config(path)
    if not options.configfiles and not (options.directory / "config.yaml").exists():
        raise WattsweepError(
            f"there is no config.yaml in {options.directory.resolve()}. Write one there with "
            "`wattsweep init`."
        )
    if tables:
        os.environ[TABLES_VARIABLE] = "1"
    snakemake = snakemake_internals.command(resources.SNAKEFILE)
    interruption.hold_back()  # Snakemake would answer with a traceback while it starts
    os.execv(sys.executable, [*snakemake, *hand_over_configfiles(context.args)])
