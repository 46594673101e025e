"""`python -m wattsweep.pipeline JOB ARGUMENT...`, as the rules call it. Not a public command."""

import gc
import importlib
import os
import sys
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import Any, cast

from wattsweep.measurement.deadline import end_with_parent
from wattsweep.pipeline import standby
from wattsweep.pipeline.child_process import exit_status_of

# The module of each job's function. Only that one is imported, so that a measuring job never
# waits for pandas.
_MODULES = {
    "probe": "jobs.probe",
    "trial": "jobs.trials",
    "search": "jobs.search",
    "kernel_run": "jobs.kernel_run",
    "profile": "jobs.profile",
    "launch_under_profiler": "jobs.profile",
    "trace": "jobs.trace",
    "attribute": "jobs.attribute",
    "integrate": "jobs.integrate",
    "aggregate": "jobs.aggregate",
    "compare": "jobs.compare",
    "plot": "jobs.plot",
    "render": "jobs.render",
    "report_searches": "jobs.report_searches",
}


def main(name: str, *arguments: str) -> int:
    """Run the job of that name, and return the process's exit status."""
    if name == "kernel_run":
        end_with_parent()
        if (status := standby.hand_over(Path(arguments[0]))) is not None:
            return status
    import inspect

    gc.disable()  # imports make no garbage, and searching for it takes a fifth of their time
    job = getattr(importlib.import_module(f"wattsweep.pipeline.{_MODULES[name]}"), name)
    gc.freeze()
    gc.enable()
    given, parameters = iter(arguments), inspect.signature(job).parameters.values()
    return exit_status_of(lambda: job(*(_value(one.annotation, given) for one in parameters)))


def _value(kind: Any, given: Iterator[str]) -> Any:
    """Return the value for a job's parameter, by its annotation.

    A `Sitting` comes from the environment. The others take the next argument of the command line,
    which for a `SavedPlan` is the path of plan.json.
    """
    from wattsweep.pipeline.sitting import Sitting

    if kind is Sitting:
        return Sitting.inherited()
    if kind in (str, int, Path):
        return kind(next(given))
    from wattsweep.study.saved_plan import read_saved_plan

    path = Path(next(given))
    return read_saved_plan(path, path.parent)


if __name__ == "__main__":
    # It goes to a file, and a line must neither wait there for the next nor be lost in a crash.
    cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)
    status = main(*sys.argv[1:])
    if sys.argv[1] == "launch_under_profiler":  # Nsight collects its results at a normal exit
        sys.exit(status)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # every file is closed, and unloading the libraries takes a tenth of a second
