"""Warm-up, calibration and the timed loop of one run."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from wattsweep.frameworks.base import Loop

Clock = Callable[[], float]

_MOST_GROWTH = 10  # from batch to batch, since the first timings are mostly latency
_SHORTEST_SHARE = 0.75  # of the target duration
_ATTEMPTS = 3


@dataclass(frozen=True)
class Timing:
    warmup_start_s: float
    start_s: float
    end_s: float
    launches: int
    all_launches: int  # warm-up included


def timed_run(
    loop: Loop, *, warmup_s: float, duration_s: float, clock: Clock = time.monotonic
) -> Timing:
    """Load the device for `warmup_s`, then at once time launches that last about `duration_s`."""
    all_launches = 0

    def batch(launches: int) -> tuple[float, float]:
        nonlocal all_launches
        start_s = clock()
        loop(launches)
        end_s = clock()
        all_launches += launches
        return start_s, end_s

    launches = 1
    warmup_start_s, end_s = batch(launches)
    launch_s = end_s - warmup_start_s
    while (left_s := warmup_start_s + warmup_s - end_s) > 0:
        # Never a sliver at the end: the last batch is the calibration.
        wanted = round(max(left_s, warmup_s / 4) / launch_s)
        launches = max(1, min(wanted, launches * _MOST_GROWTH))
        start_s, end_s = batch(launches)
        launch_s = (end_s - start_s) / launches

    for _ in range(_ATTEMPTS):  # a run that came out short counts as more warm-up
        launches = max(1, round(duration_s / launch_s))
        start_s, end_s = batch(launches)
        launch_s = (end_s - start_s) / launches
        if end_s - start_s >= _SHORTEST_SHARE * duration_s or round(duration_s / launch_s) <= 1:
            break
    return Timing(warmup_start_s, start_s, end_s, launches, all_launches)
