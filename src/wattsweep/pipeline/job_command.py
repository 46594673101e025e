"""How a rule's job is started, on this machine or on a cluster's node."""

import sys
from collections.abc import Mapping
from typing import Any

from wattsweep import resources
from wattsweep.errors import WattsweepError

# Jobs run in Snakemake's own interpreter. A rule's `conda:` only names a recipe for such a one.
JOB = (sys.executable, "-P", "-m", "wattsweep.pipeline")


def device_job(given: Mapping[str, Any]) -> list[str]:
    """Return the command of a job that needs a device, loading any modules in its resources."""
    modules = str(given.get("modules") or "").replace(",", " ").split()
    return ["bash", str(resources.WITH_MODULES), *modules, "--", *JOB] if modules else list(JOB)


def refuse_unquotable(*paths: object) -> None:
    """Raise for a path that Snakemake would pass to a cluster's shell wrongly.

    Its executors quote paths as Python does, which a shell can read differently.
    """
    for path in map(str, paths):
        if "\\" in repr(path) or (repr(path).startswith('"') and {"$", "`"} & set(path)):
            raise WattsweepError(
                f"Snakemake cannot hand the path {path} to a cluster, for its mix of quotes, $, ` "
                "or \\. Rename that folder; spaces do no harm."
            )
