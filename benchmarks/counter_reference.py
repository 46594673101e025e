"""Energy per launch from a long reading of NVML's counter, to hold runs.csv against.

It shares the kernel and the launch loop with the pipeline, and neither the sampler nor the
analysis. It takes the GPU's lock, so it can be started while a study runs.
"""

import argparse
import threading
import time
from typing import Any

import pynvml

from wattsweep.axes import Configuration
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.measurement.lock import exclusive
from wattsweep.measurement.workload import Program, Workload

LEAD_S = 0.3  # of load before and after the reading


def next_update(handle: Any) -> tuple[float, float]:
    """Time in seconds and value in joules of the counter's next step."""
    before_mj = pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)
    while (now_mj := pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)) == before_mj:
        pass
    return time.monotonic(), now_mj / 1e3


def reference(workload: Workload, handle: Any, duration_s: float) -> tuple[float, float]:
    """Watts, and seconds per launch."""
    workload.loop(1)
    start_s = time.monotonic()
    workload.loop(20)
    launches = round((duration_s + 2 * LEAD_S) / (time.monotonic() - start_s) * 20)

    updates: list[tuple[float, float]] = []
    readers = [
        threading.Timer(at_s, lambda: updates.append(next_update(handle)))
        for at_s in (LEAD_S, LEAD_S + duration_s)
    ]
    for reader in readers:
        reader.start()
    start_s = time.monotonic()
    workload.loop(launches)
    end_s = time.monotonic()
    for reader in readers:
        reader.join()
    (first_s, first_j), (last_s, last_j) = updates
    if last_s > end_s:
        raise SystemExit("error: the load ended before the reading. Use a larger size.")
    return (last_j - first_j) / (last_s - first_s), (end_s - start_s) / launches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", default="gemm_naive")
    parser.add_argument("--framework", default="cuda", choices=FRAMEWORKS)
    parser.add_argument("--precision", default="f64", choices=["f64", "f32"])
    parser.add_argument("--sync", default="none", choices=["event", "none"])
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--duration-s", type=float, default=6)
    given = parser.parse_args()

    configuration = Configuration(
        given.kernel, given.framework, given.precision, given.sync, "256", "default"
    )
    framework = FRAMEWORKS[given.framework]
    device = next(device for device in framework.devices() if device.kind == "gpu")
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByPciBusId(device.pci_address)
    with exclusive(pynvml.nvmlDeviceGetUUID(handle)):
        workload = Workload(Program(framework(device), configuration), given.size, seed=1)
        power_w, launch_s = reference(workload, handle, given.duration_s)
    print(
        f"{device.name}, {configuration.key}, n={given.size}: {power_w * launch_s:.5g} J, "
        f"{launch_s:.5g} s, {power_w:.1f} W"
    )


if __name__ == "__main__":
    main()
