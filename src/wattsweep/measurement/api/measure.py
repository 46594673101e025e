"""`wattsweep.measure`: the pipeline's protocol for any Python callable."""

import warnings
from collections.abc import Callable, Mapping

from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError
from wattsweep.measurement.api.functions import refuse_deferred, running
from wattsweep.measurement.api.options import (
    DEFAULT_RULE,
    Amount,
    CallOptions,
    Warmup,
    check_callable,
    checked,
)
from wattsweep.measurement.api.result import AnalysedRun, Measurement, summed_up
from wattsweep.measurement.api.station import Station
from wattsweep.measurement.machine import in_use
from wattsweep.measurement.machine.in_use import DeviceChoice, Wait
from wattsweep.measurement.protocol.one_shot import observe

__all__ = ["Measurement", "measure"]

_PREHEAT_S = 0.5  # in place of the warm-up, once the process has had one


class _MeasureOptions(CallOptions):
    per: dict[str, Amount]


def measure(
    fn: Callable[[], object],
    *,
    repeats: int = 5,
    once: bool = False,
    warmup: Warmup = True,
    device: DeviceChoice = None,
    synchronize: Wait | None = None,
    min_duration_s: float = DEFAULT_RULE.min_duration_s,
    max_duration_s: float = DEFAULT_RULE.max_duration_s,
    stop_precision: float = DEFAULT_RULE.stop_precision,
    significance_level: float = 0.05,
    per: Mapping[str, float] | None = None,
    graph: bool = False,
) -> Measurement:
    """Return the energy of one call of `fn`, which takes no arguments and is called many times.

    The interval comes from `repeats` runs. With `once`, `fn` is called exactly once, and there is
    no interval. With `warmup`, a process's first call loads the GPU until its temperature is
    steady, and with "always" each does. `device` is a CUDA or HIP index or "cpu"; an index is
    needed only if the process uses several GPUs. `synchronize` is a function that waits for `fn`'s
    work, for where waiting for the GPU's streams does not. `per` gives the units of work in a call,
    such as `{"token": 256}`. `graph` captures the calls in a CUDA graph, which leaves Python out of
    the result. The other arguments are the config keys of the same names.
    """
    check_callable("measure", fn)
    options = checked(
        "measure",
        _MeasureOptions,
        repeats=repeats,
        significance_level=significance_level,
        min_duration_s=min_duration_s,
        max_duration_s=max_duration_s,
        stop_precision=stop_precision,
        warmup=warmup or False,
        graph=graph,
        synchronize=synchronize,
        per={} if per is None else per,
    )
    if once:
        return _once(fn, options, device)
    with running([fn], options, device) as runner:
        (subject,) = runner.subjects
        runner.warm_up(subject, _PREHEAT_S)
        for _ in range(options.repeats):
            runner.run(subject)
        return runner.measurement(subject, runner.runs_of(subject), options.per)


def _once(fn: Callable[[], object], options: _MeasureOptions, device: DeviceChoice) -> Measurement:
    """Return the measurement of a single call."""
    if options.graph:
        raise WattsweepError("measure: a graph repeats the call, so it cannot go with once=True.")
    identity, wait = in_use.device_in_use(device, options.synchronize, has_run=False)

    def call() -> None:
        refuse_deferred(fn())
        wait()

    with Station.of(identity).taken() as sampler:
        wait()
        (seen,) = observe([sampler], call)
        _warn_if_unused(identity, device, options.synchronize)
    run = AnalysedRun.of(seen.span.marks, seen.power, seen.readings, sampler.sensor)
    level = options.significance_level
    return summed_up([run], identity, idle_power_w=seen.idle_power_w, level=level, per=options.per)


def _warn_if_unused(measured: Identity, device: DeviceChoice, synchronize: Wait | None) -> None:
    """Warn if the single call did not use the GPU that was measured.

    That is known only after the call, when an error would throw its result away.
    """
    try:
        used, _ = in_use.device_in_use(device, synchronize, has_run=True)
        if not used.is_same(measured):
            raise WattsweepError(
                f"the function used the GPU at {used.pci_address}. Pass its index as device=."
            )
    except WattsweepError as error:
        warnings.warn(f"this may be the energy of an idle GPU: {error}", stacklevel=4)
