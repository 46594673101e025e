"""`wattsweep.do_bench`: a benchmark function for Triton's autotuner."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wattsweep.analysis import flags
from wattsweep.analysis.flags import Flag
from wattsweep.errors import WattsweepError
from wattsweep.measurement.api.functions import running
from wattsweep.measurement.api.options import CallOptions, check_callable, checked
from wattsweep.measurement.machine.in_use import DeviceChoice

Objective = Literal["energy", "time", "edp"]

_PREHEAT_S = 1.5  # makes up for the heat that was lost while the variant compiled
# Measuring ends after this many runs or seconds, so a variant at the power limit gets one run.
_RUNS, _ENOUGH_S = 3, 1.8


class _BenchOptions(CallOptions):
    objective: Objective
    quantiles: list[Annotated[float, Field(ge=0, le=1)]] = Field(min_length=1)


def do_bench(
    fn: Callable[[], object],
    quantiles: Sequence[float] | None = None,
    objective: Objective = "energy",
    *,
    graph: bool = False,
    device: DeviceChoice = None,
) -> float | list[float]:
    """Return the cost of one call of `fn` under a lasting load, as Triton's `do_bench=` expects.

    That is its energy in mJ, its time in ms, or for "edp" their product. It is the mean over a few
    runs or, with `quantiles`, a list of those quantiles of the runs. `graph` and `device` are as in
    `measure`. Flags other than `power_capped` become warnings.
    """
    check_callable("do_bench", fn)
    wanted = [0.5] if quantiles is None else quantiles
    options = checked("do_bench", _BenchOptions, objective=objective, quantiles=wanted, graph=graph)
    if os.environ.get("TRITON_CACHE_AUTOTUNING", "").lower() in ("1", "true", "on", "yes", "y"):
        warnings.warn(
            "TRITON_CACHE_AUTOTUNING is set, and Triton's cache does not know the objective. Give "
            "each objective a TRITON_CACHE_DIR of its own, or unset that variable.",
            stacklevel=2,
        )
    with running([fn], options, device) as runner:
        (subject,) = runner.subjects
        runner.warm_up(subject, _PREHEAT_S)
        for _ in range(_RUNS):
            if sum(marks.end_s for marks, _ in subject.recorded) < _ENOUGH_S:
                runner.run(subject)
        runs = runner.runs_of(subject)
        found = runner.measurement(subject, runs, {}, has_burst=False)
    for flag, text in flags.explained(set(found.flags) - {Flag.POWER_CAPPED}).items():
        warnings.warn(f"{flag}: {text}", stacklevel=2)
    energies_mj = 1e3 * np.array([run.energy_j for run in runs])
    times_ms = 1e3 * np.array([run.marks.launch_s for run in runs])
    costs = {"energy": energies_mj, "time": times_ms, "edp": energies_mj * times_ms}[objective]
    if not len(costs := costs[costs > 0]):
        raise WattsweepError(
            "do_bench: the sensor gave no power. Check it with `wattsweep doctor`."
        )
    if quantiles is None:
        return float(costs.mean())
    values = [float(value) for value in np.quantile(costs, options.quantiles)]
    return values if len(values) > 1 else values[0]
