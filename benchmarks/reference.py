"""Energy per launch from a long reading of NVML's counter, to check runs.csv against.

It shares the kernel and the launch loop with the pipeline, and neither the sampler nor the
analysis. It takes the GPU's lock, so it can be started while a study runs.
"""

import argparse
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pynvml

from wattsweep.axes import Configuration
from wattsweep.frameworks.cuda import Cuda
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload
from wattsweep.measurement.machine.lock import exclusive

NAIVE = Configuration(
    kernel="gemm_naive",
    framework="cuda",
    precision="f64",
    sync="none",
    block_size="256",
    clock_mhz="default",
)
LEAD_S = 0.3  # the length of the load before the reading starts
BATCH_S = 0.05


def counter_reference_j(loop: Callable[[int], None], handle: Any, duration_s: float) -> float:
    """Run `loop` for `duration_s`, and return the energy per launch by the counter.

    That is the counter's slope over its updates, times the time per launch between the same
    updates.
    """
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
    """Return how many launches take about `duration_s`, by timing some."""
    launches = 1
    while True:
        start_s = time.monotonic()
        loop(launches)
        if (taken_s := time.monotonic() - start_s) > 0.01:
            return max(1, round(launches * duration_s / taken_s))
        launches *= 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="+", help="sizes of the naive f64 GEMM in CUDA")
    parser.add_argument("--warmup-s", type=float, default=3)
    parser.add_argument("--duration-s", type=float, default=3)
    options = parser.parse_args()

    device = Cuda.devices()[0]
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByPciBusId(device.pci_address)
    with exclusive(pynvml.nvmlDeviceGetUUID(handle)):
        built = BuiltKernel(Cuda(device), NAIVE)
        for size in options.sizes:
            loop = Workload(built, size, seed=1).loop
            loop(launches_for(loop, options.warmup_s))
            energy_j = counter_reference_j(loop, handle, options.duration_s)
            print(f"{device.name}, {NAIVE.key}, n={size}: {energy_j:.5g} J")


if __name__ == "__main__":
    main()
