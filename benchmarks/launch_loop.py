"""wattsweep's launch loop against a plain C++ program at n = 64, and what the sampler costs it.

Needs an NVIDIA GPU, nvcc and, for OpenCL, its headers and -lOpenCL. A host's launch rate wanders
by several percent within a second, so the two sides take many short turns, in shuffled pairs.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from reference import NAIVE

from wattsweep.analysis.verdicts.statistics import half_width
from wattsweep.axes import Sync
from wattsweep.devices import Device
from wattsweep.frameworks import FRAMEWORKS, cuda, opencl
from wattsweep.frameworks.base import Framework
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload
from wattsweep.measurement.machine import discovery
from wattsweep.measurement.protocol.batches import Batches
from wattsweep.measurement.protocol.meter import BATCH_S
from wattsweep.sensors.sampler import sampling

HERE = Path(__file__).parent
SIZE = 64
TURN_S = 0.05
LEAD_IN_S = 0.005
FEWEST_PAIRS = 30
PRECISION = 0.003  # a duel ends once half its 95% interval is below this
MODES: tuple[Sync, ...] = ("none", "event")
PLAIN_PROGRAMS = (
    ("cuda", "runtime API", ()),
    ("cuda", "driver API", ("-DDRIVER_API", "-lcuda")),
    ("opencl", "C API", ("-lOpenCL",)),
)

Timing = Callable[[], float]


@contextmanager
def plain_program(
    framework: Framework, options: Sequence[str]
) -> Iterator[Callable[[Sync, int], float]]:
    """Build and start the C++ program, and yield a function that returns its time per launch."""
    built = BuiltKernel(framework, replace(NAIVE, framework=framework.name))
    source = built.kernel.source(built.configuration, SIZE)
    with tempfile.TemporaryDirectory() as folder:
        kernel, binary = Path(folder, "kernel.h"), Path(folder, "plain")
        build: list[str | Path]
        if framework.name == "cuda":
            kernel.write_text(cuda.PRELUDE + source)
            build = ["nvcc", *framework.compiler_options, "-I", folder, HERE / "plain_cuda.cu"]
        else:
            kernel.write_text(opencl.PRELUDE + source)
            build = ["c++", HERE / "plain_opencl.cpp"]
        subprocess.run([*build, *options, "-O2", "-o", binary], check=True)
        command: list[str | Path] = [binary, kernel, " ".join(framework.compiler_options)]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:

            def launch_s(sync: Sync, launches: int) -> float:
                assert process.stdout
                print(sync, launches, file=process.stdin, flush=True)
                return float(process.stdout.readline())

            yield launch_s


def own_launch_s(workload: Workload) -> float:
    """Return wattsweep's time per launch, with the launches in batches as in a run."""
    batches = Batches(workload.loop, BATCH_S, time.monotonic)
    batches.fill(TURN_S + BATCH_S / 2)
    first = batches.first_after(LEAD_IN_S)
    return (batches.end_s - batches.bounds_s[first]) / sum(batches.passes[first:])


def duel(base: Timing, other: Timing, duration_s: float) -> tuple[str, str, str]:
    """Return the two sides' times, and by how much `other` is slower, as cells of a table.

    The turns end before `duration_s` once the ratio is precise enough.
    """
    shuffler, start_s = random.Random(1), time.monotonic()
    times_s: list[tuple[float, float]] = []
    while len(times_s) < FEWEST_PAIRS or time.monotonic() < start_s + duration_s:
        taken_s = {turn: turn() for turn in shuffler.sample([base, other], 2)}
        times_s.append((taken_s[base], taken_s[other]))
        logs = np.diff(np.log(times_s))[:, 0]
        if len(times_s) >= FEWEST_PAIRS and half_width(logs, 0.05) < PRECISION:
            break
    mean, low, high = 100 * np.expm1(logs.mean() + half_width(logs, 0.05) * np.array([0, -1, 1]))
    base_us, other_us = 1e6 * np.exp(np.log(times_s).mean(axis=0))
    return f"{base_us:.2f} µs", f"{other_us:.2f} µs", f"{mean:+.1f}% [{low:+.1f}, {high:+.1f}]"


def against_plain(
    workload: Workload, plain: Callable[[int], float], duration_s: float
) -> tuple[str, ...]:
    launch_s = plain(2000)

    def plain_s() -> float:
        plain(round(LEAD_IN_S / launch_s))
        return plain(round(TURN_S / launch_s))

    return duel(plain_s, lambda: own_launch_s(workload), duration_s)


def sampler_cost(workload: Workload, device: Device, duration_s: float) -> str:
    """Return how much slower the launches are while the sampler runs, as a cell of a table.

    One sampler is suspended and resumed, so that turns follow each other without a pause.
    """
    others = psutil.Process().children()
    with sampling(device) as sampler:
        sampler.collect()
        (process,) = set(psutil.Process().children()) - set(others)

        def turn_s(switch: Callable[[], None]) -> float:
            switch()
            return own_launch_s(workload)

        alone, sampled = partial(turn_s, process.suspend), partial(turn_s, process.resume)
        return duel(alone, sampled, duration_s)[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--duration-s", type=float, default=60, help="longest time per sampler test"
    )
    parser.add_argument("--no-sampler", action="store_true", help="leave the sampler's test out")
    arguments = parser.parse_args()
    survey = discovery.survey()
    gpu = survey.choose("gpu")
    print(f"{gpu.name}: time per launch, with 95% intervals.\n")
    print("| Framework | Sync | C++ uses | C++ | wattsweep | Against C++ | Sampler's cost |")
    print("|---" * 7 + "|")
    costs: dict[tuple[str, Sync], str] = {}
    for name, api, options in PLAIN_PROGRAMS:
        framework = FRAMEWORKS[name](survey.view(name, gpu))
        try:
            with plain_program(framework, options) as plain:
                for sync in MODES:
                    built = BuiltKernel(framework, replace(NAIVE, framework=name, sync=sync))
                    workload = Workload(built, SIZE, seed=1)
                    cells = against_plain(workload, partial(plain, sync), arguments.duration_s / 5)
                    if (name, sync) not in costs and not arguments.no_sampler:
                        costs[name, sync] = sampler_cost(workload, gpu, arguments.duration_s)
                    row = (name, sync, api, *cells, costs.get((name, sync), ""))
                    print(f"| {' | '.join(row)} |", flush=True)
        except (subprocess.CalledProcessError, FileNotFoundError) as error:
            print(f"{name} is left out: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
