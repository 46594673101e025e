"""Energy per launch from a long reading of NVML's counter. It uses none of wattsweep's analysis."""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pynvml

LEAD_S = 0.3  # of load before the reading
BATCH_S = 0.05


def counter_reference_j(loop: Callable[[int], None], handle: Any, duration_s: float) -> float:
    """The counter's slope over its updates, times the time per launch between the same updates."""
    launches = launches_for(loop, BATCH_S)
    updates: list[tuple[float, float]] = []
    done = threading.Event()

    def watch() -> None:
        before_mj = pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)
        while not done.wait(0.002):
            if (now_mj := pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)) != before_mj:
                updates.append((time.monotonic(), now_mj / 1e3))
                before_mj = now_mj

    watcher = threading.Thread(target=watch)
    watcher.start()
    bounds_s = [time.monotonic()]
    try:
        while bounds_s[-1] < bounds_s[0] + LEAD_S + duration_s:
            loop(launches)
            bounds_s.append(time.monotonic())
    finally:
        done.set()
        watcher.join()
    inside = [update for update in updates if bounds_s[0] + LEAD_S < update[0] < bounds_s[-1]]
    times_s, energy_j = np.array(inside).T
    power_w = np.polyfit(times_s - times_s[0], energy_j - energy_j[0], 1)[0]
    first, last = np.interp(times_s[[0, -1]], bounds_s, launches * np.arange(len(bounds_s)))
    return float(power_w * (times_s[-1] - times_s[0]) / (last - first))


def launches_for(loop: Callable[[int], None], duration_s: float) -> int:
    launches = 1
    while True:
        start_s = time.monotonic()
        loop(launches)
        if (taken_s := time.monotonic() - start_s) > 0.01:
            return max(1, round(launches * duration_s / taken_s))
        launches *= 4
