"""`wattsweep init` and `wattsweep run`."""

import os
import sys
from pathlib import Path

import typer

from wattsweep import files, resources
from wattsweep.errors import WattsweepError

_SNAKEFILE = """\
# Lets plain `snakemake` run the installed wattsweep workflow on ./config.yaml.
from wattsweep.resources import SNAKEFILE


include: SNAKEFILE


workflow.default_target = "all"  # an included file cannot set it
"""


def init() -> None:
    """Write a config, profiles and a Snakefile into this folder. Existing files are kept."""
    templates = [resources.DEFAULT_CONFIG, *sorted(resources.PROFILES.rglob("*.yaml"))]
    contents = {path.relative_to(resources.ROOT): files.read_text(path) for path in templates}
    for path, text in (contents | {Path("Snakefile"): _SNAKEFILE}).items():
        if os.path.lexists(path):
            print(f"kept  {path}")
            continue
        try:
            files.publish(path, text)
        except OSError as error:
            raise WattsweepError(
                f"cannot write {path}: {error.strerror}. Use a folder that you may write to."
            ) from error
        print(f"wrote {path}")
    print("Edit config.yaml if you like, then start with `wattsweep run`.")


def run(context: typer.Context) -> None:
    """Run the workflow on ./config.yaml. All arguments go to Snakemake.

    For example: `wattsweep run report`, or `wattsweep run --config repeats=7`.
    """
    elsewhere = any(
        argument.startswith(("--configfile", "--dir", "-d")) for argument in context.args
    )
    if not Path("config.yaml").exists() and not elsewhere:
        raise WattsweepError(
            "there is no config.yaml in this folder. Write one with `wattsweep init`."
        )
    snakemake = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(resources.SNAKEFILE)]
    os.execv(sys.executable, [*snakemake, *context.args])
