"""At n = 64: wattsweep's launch loop against a plain C++ program, and what the sampler costs it.

Needs an NVIDIA GPU, nvcc and, for OpenCL, its headers and -lOpenCL. The three take turns in
shuffled order, and each figure is the median over the turns, or of each turn's ratio.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wattsweep.axes import Configuration, Sync
from wattsweep.devices import Device
from wattsweep.frameworks import FRAMEWORKS, cuda, opencl
from wattsweep.frameworks.base import Framework
from wattsweep.kernels import KERNELS
from wattsweep.measurement import discovery
from wattsweep.measurement.batches import Batches
from wattsweep.measurement.meter import BATCH_S
from wattsweep.measurement.workload import Program, Workload
from wattsweep.sensors.sampler import sampling

HERE = Path(__file__).parent
SIZE = 64
TURN_S = 0.1
MODES: tuple[Sync, ...] = ("none", "event")


def configuration(framework: str, sync: Sync) -> Configuration:
    return Configuration("gemm_naive", framework, "f64", sync, "256", "default")


@contextmanager
def plain_program(framework: Framework) -> Iterator[Callable[[Sync, int], float]]:
    source = KERNELS["gemm_naive"].source(configuration(framework.name, "none"), SIZE)
    with tempfile.TemporaryDirectory() as folder:
        kernel, binary = Path(folder, "kernel.h"), Path(folder, "plain")
        build: list[str | Path]
        if framework.name == "cuda":
            kernel.write_text(cuda.PRELUDE + source)
            build = ["nvcc", *framework.compiler_options, "-I", folder, HERE / "plain_cuda.cu"]
        else:
            kernel.write_text(opencl.PRELUDE + source)
            build = ["c++", HERE / "plain_opencl.cpp", "-lOpenCL"]
        subprocess.run([*build, "-O2", "-o", binary], check=True)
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
    """In batches, as a run makes them."""
    batches = Batches(workload.loop, BATCH_S, time.monotonic)
    batches.fill(TURN_S + BATCH_S)
    first = batches.first_after(BATCH_S / 4)
    return (batches.end_s - batches.bounds_s[first]) / sum(batches.passes[first:])


def row(
    framework: Framework,
    device: Device,
    sync: Sync,
    plain: Callable[[Sync, int], float],
    turns: int,
) -> str:
    workload = Workload(Program(framework, configuration(framework.name, sync)), SIZE, seed=1)
    launches = round(TURN_S / plain(sync, 2000))

    def sampled_s() -> float:
        with sampling(device) as sampler:
            sampler.collect()
            return own_launch_s(workload)

    def plain_s() -> float:
        plain(sync, launches // 16)
        return plain(sync, launches)

    contenders = [plain_s, lambda: own_launch_s(workload), sampled_s]
    times_s, shuffler = np.empty((turns, 3)), random.Random(1)
    for turn in range(turns):
        for index in shuffler.sample(range(3), 3):
            times_s[turn, index] = contenders[index]()
    cells = [f"{1e6 * time_s:.2f} µs" for time_s in np.median(times_s, axis=0)]
    for ratios in (times_s[:, 1] / times_s[:, 0], times_s[:, 2] / times_s[:, 1]):
        medians = np.median(np.random.default_rng(1).choice(ratios, (2000, turns)), axis=1)
        low, high = 100 * (np.percentile(medians, [2.5, 97.5]) - 1)
        cells.append(f"{np.median(ratios) - 1:+.1%} [{low:+.1f}, {high:+.1f}]")
    return f"| {framework.name} | {sync} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=25)
    given = parser.parse_args()
    survey = discovery.survey()
    gpu = survey.choose("gpu")
    print(f"{gpu.name}: time per launch, with bootstrapped 95% intervals.\n")
    print("| Framework | Sync | C++ | wattsweep | with sampler | Against C++ | Sampler's cost |")
    print("|---" * 7 + "|")
    for name, framework_class in FRAMEWORKS.items():
        framework = framework_class(survey.view(name, gpu))
        try:
            with plain_program(framework) as plain:
                for sync in MODES:
                    print(row(framework, gpu, sync, plain, given.turns), flush=True)
        except (subprocess.CalledProcessError, FileNotFoundError) as error:
            print(f"{name} is left out: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
