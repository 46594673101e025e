"""`python -m wattsweep.pipeline JOB ARGUMENT...`, as the rules call it. Not a public command."""

import importlib
import inspect
import os
import sys

from wattsweep.errors import WattsweepError
from wattsweep.pipeline.sitting import Sitting

# Only a job's own module is imported, so that a measuring job never waits for pandas.
_MODULES = {
    "probe": "probing",
    "measure": "measuring",
    "profile": "profiling",
    "show": "profiling",
    "integrate": "analysing",
    "aggregate": "analysing",
    "compare": "analysing",
    "plot": "reporting",
    "render": "reporting",
}


def main(name: str, *arguments: str) -> int:
    job = getattr(importlib.import_module(f"wattsweep.pipeline.{_MODULES[name]}"), name)
    _, *parameters = inspect.signature(job).parameters.values()
    typed = [p.annotation(argument) for p, argument in zip(parameters, arguments, strict=True)]
    try:
        job(Sitting.inherited(), *typed)
    except WattsweepError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    if sys.argv[1] == "show":  # the profiler collects its results as the process ends
        sys.exit(status)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # every file is closed, and unloading the libraries takes a tenth of a second
