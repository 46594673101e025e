"""wattsweep, Kernel Tuner, a Zeus window and the papers' trapezoid against a long counter reading.

Needs an NVIDIA GPU, CuPy and `pip install kernel_tuner zeus`. Takes about 8 minutes on an H200.
Each kernel warms the GPU first. Then references alternate with blocks of trials, in which the
tools take turns in shuffled order, and a trial is compared with the two references around it.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
import pynvml
from reference import NAIVE, counter_reference_j, launches_for

from wattsweep.analysis import flags
from wattsweep.analysis.energy.run_rows import run_flags
from wattsweep.analysis.energy.steady_load import run_power
from wattsweep.frameworks import cuda
from wattsweep.measurement.kernel_runs.device import open_device
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload
from wattsweep.measurement.protocol.meter import Meter
from wattsweep.samples.record import Marks, StoppingRule

KERNELS = ("64", "512", "2048", "5760", "dgemm")
TOOLS = ("wattsweep", "Kernel Tuner", "Zeus", "trapezoid")
TRIALS_PER_BLOCK = 4
PEER_WINDOW_S = 1.0  # the length of the load that Zeus and the trapezoid measure
DGEMM_SIZE = 4096

Trial = dict[str, Any]


@dataclass(frozen=True)
class Load:
    """A kernel to be measured, as a loop of launches."""

    name: str
    loop: Callable[[int], None]
    workload: Workload | None = None  # None for a library call, which Kernel Tuner cannot tune
    source: str = ""


def naive(built: BuiltKernel, size: int) -> Load:
    workload = Workload(built, size, seed=1)
    source = cuda.PRELUDE + built.kernel.source(NAIVE, size)
    return Load(name=f"naive n={size}", loop=workload.loop, workload=workload, source=source)


def dgemm(built: BuiltKernel) -> Load:
    import cupy

    buffers = Workload(built, DGEMM_SIZE, seed=1).buffers
    a, b, c = (buffers[name].reshape(DGEMM_SIZE, DGEMM_SIZE) for name in "abc")

    def loop(launches: int) -> None:
        for _ in range(launches):
            cupy.matmul(a, b, out=c)
        cupy.cuda.Device().synchronize()

    loop(1)
    return Load(f"cuBLAS DGEMM n={DGEMM_SIZE}", loop)


class Contest:
    """Measures one load with each tool. Each tool's method yields its trials."""

    def __init__(self, meter: Meter, load: Load, zeus: peers.Zeus, pause_s: float) -> None:
        self.meter, self.load, self.zeus, self.pause_s = meter, load, zeus, pause_s
        self.launches = launches_for(load.loop, PEER_WINDOW_S)

    def wattsweep(self) -> Iterator[Trial]:
        marks, readings = self.meter.run(self.load.loop, StoppingRule())
        power = run_power(readings, marks, calibration=self.meter.calibration)
        yield {
            "tool": "wattsweep",
            "energy_j": power.mean_w * marks.launch_s,
            "gpu_s": marks.end_s,
            "launch_s": marks.launch_s,
            "counter_ratio": power.counter_ratio,
            "flags": flags.join(
                [*power.flags, *run_flags(readings, marks, self.meter.sampler.sensor, power.mean_w)]
            ),
        }

    def window(self) -> Iterator[Trial]:
        """Yield a trial each for Zeus and the trapezoid, from one load that both measure."""
        times_s = []

        def load() -> None:
            times_s.append(time.monotonic())
            self.load.loop(self.launches)
            times_s.append(time.monotonic())

        self.meter.sampler.collect()
        zeus_j = self.zeus.window_j(load)
        gpu_s = times_s[1] - times_s[0]
        marks = Marks(load_start_s=0, start_s=0, end_s=gpu_s, launches=self.launches)
        power = run_power(self.meter.sampler.collect(times_s[0]), marks, "trapezoid")
        yield {"tool": "Zeus", "energy_j": zeus_j / self.launches, "gpu_s": gpu_s}
        yield {"tool": "trapezoid", "energy_j": power.mean_w * marks.launch_s, "gpu_s": gpu_s}

    def kernel_tuner(self) -> Iterator[Trial]:
        if workload := self.load.workload:
            uuid = self.meter.sampler.sensor.device_uuid
            results = peers.kernel_tuner(self.load.source, workload, uuid, TRIALS_PER_BLOCK)
            for energy_j, gpu_s in results:
                yield {"tool": "Kernel Tuner", "energy_j": energy_j, "gpu_s": gpu_s}

    def block(self, shuffler: random.Random) -> Iterator[Trial]:
        """Yield one block of trials, in which the tools take turns in shuffled order."""
        turns = [self.wattsweep, self.window] * TRIALS_PER_BLOCK + [self.kernel_tuner]
        shuffler.shuffle(turns)
        for turn in turns:
            time.sleep(self.pause_s)
            yield from turn()


def table(trials: pd.DataFrame) -> Iterator[str]:
    """Yield the lines of a Markdown table with each tool's error and GPU time, by kernel."""
    yield f"| Kernel | Launch | Warm-up | Reference scatter | {' | '.join(TOOLS)} |"
    yield "|---" * (4 + len(TOOLS)) + "|"
    for kernel, rows in trials.groupby("kernel", sort=False):
        cells = [
            f"{1e3 * rows['launch_s'].median():.3g} ms",
            f"{rows['warmup_s'].iloc[0]:.1f} s",
            f"{rows['reference_scatter'].iloc[0]:.1%}",
        ]
        for tool in TOOLS:
            of_tool = rows[rows["tool"] == tool]
            rms = np.sqrt(np.mean(of_tool["error"] ** 2))
            spent = f"{of_tool['gpu_s'].mean():.2f} s (at most {of_tool['gpu_s'].max():.2f})"
            cells.append(f"{rms:.2%} in {spent}" if len(of_tool) else "n/a")
        yield f"| {kernel} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", default=KERNELS, help="matrix sides, or dgemm")
    parser.add_argument(
        "--blocks", type=int, default=5, help=f"blocks of {TRIALS_PER_BLOCK} trials"
    )
    parser.add_argument("--reference-s", type=float, default=3, help="length of each reference")
    parser.add_argument("--pause-s", type=float, default=0.03, help="idle time before each turn")
    parser.add_argument("--csv", type=Path, help="where to keep every trial")
    options = parser.parse_args()

    peers.forbid_nvml_setters()
    device, trials, shuffler = cuda.Cuda.devices()[0], [], random.Random(1)
    pynvml.nvmlInit()
    with open_device("cuda", device) as opened:
        handle = pynvml.nvmlDeviceGetHandleByUUID(opened.sampler.sensor.device_uuid)
        meter, zeus = Meter(opened.sampler, opened.calibrate()), peers.Zeus()
        built = BuiltKernel(opened.framework, NAIVE)
        for kernel in options.kernels:
            load = dgemm(built) if kernel == "dgemm" else naive(built, int(kernel))
            warmup_s = meter.warm(load.loop)
            contest, rows = Contest(meter, load, zeus, options.pause_s), []
            references_j = [counter_reference_j(load.loop, handle, options.reference_s)]
            for _ in range(options.blocks):
                block = list(contest.block(shuffler))
                references_j.append(counter_reference_j(load.loop, handle, options.reference_s))
                rows += [trial | {"reference_j": np.mean(references_j[-2:])} for trial in block]
            scatter = np.std(references_j, ddof=1) / np.mean(references_j)
            common = {"kernel": load.name, "warmup_s": warmup_s, "reference_scatter": scatter}
            trials += [common | row for row in rows]
            results = pd.DataFrame(trials).assign(error=lambda t: t.energy_j / t.reference_j - 1)
            if options.csv:
                results.to_csv(options.csv, index=False)
            print(f"{load.name} is done.", file=sys.stderr)

    print(f"{device.name}, driver {opened.sampler.sensor.details['driver']}: rms error of")
    print(f"{options.blocks * TRIALS_PER_BLOCK} trials, and GPU time per trial.\n")
    print("\n".join(table(results)))


if __name__ == "__main__":
    main()
