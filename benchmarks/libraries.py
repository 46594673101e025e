"""gemm_blas against cuBLAS called from a plain C++ program, in shuffled pairs of turns.

Needs an NVIDIA GPU and nvcc. Both sides multiply random values, since a large GEMM runs at the
power limit, where the values set the clock. They share one copy of the library and one CPU core,
since the host sets the pace of a small one.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from wattsweep.analysis.verdicts.statistics import half_width
from wattsweep.axes import NONE, Configuration
from wattsweep.frameworks.cuda import Cuda
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload
from wattsweep.measurement.machine import discovery
from wattsweep.measurement.protocol.batches import Batches
from wattsweep.measurement.protocol.meter import BATCH_S

PRECISIONS = ("f64", "f32", "tf32", "f16")  # those that plain_cublas.cu has
TURN_S = 0.1
CORES = sorted(os.sched_getaffinity(0))


def with_own_library() -> dict[str, str]:
    """Return the environment in which the C++ program loads the same cuBLAS as wattsweep."""
    folder = Path(load_nvidia_dynamic_lib("cublas").abs_path).parent
    return os.environ | {"LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


def own_launch_s(workload: Workload) -> float:
    """Return wattsweep's time per launch, with the launches in batches as in a run."""
    batches = Batches(workload.loop, BATCH_S, time.monotonic)
    batches.fill(TURN_S)
    batches.add()
    return (batches.end_s - batches.bounds_s[1]) / sum(batches.passes[1:])


def duel(binary: Path, workload: Workload, precision: str, size: int, pairs: int) -> str:
    """Return both sides' TFLOP/s and wattsweep's share of the C++ rate, as cells of a table."""
    with subprocess.Popen(
        [binary, precision, str(size)],
        env=with_own_library(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        workload.loop(1)
        launches = max(round(TURN_S / own_launch_s(workload)), 1)

        def plain_s() -> float:
            assert process.stdout
            print(launches, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        turns: list[Callable[[], float]] = [plain_s, lambda: own_launch_s(workload)]
        shuffler, times_s = random.Random(1), []
        plain_s()
        for thread in (0, process.pid):
            os.sched_setaffinity(thread, CORES[-1:])
        for _ in range(pairs):
            taken_s = {turn: turn() for turn in shuffler.sample(turns, 2)}
            times_s.append([taken_s[turn] for turn in turns])
    os.sched_setaffinity(0, CORES)
    workload.verify()
    logs = -np.diff(np.log(times_s))[:, 0]
    share, low, high = 100 * np.exp(logs.mean() + half_width(logs, 0.05) * np.array([0, -1, 1]))
    plain, own = 2 * size**3 / np.exp(np.log(times_s).mean(axis=0)) / 1e12
    return f"{plain:.1f} | {own:.1f} | {share:.1f}% [{low:.1f}, {high:.1f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 8192])
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS)
    parser.add_argument("--pairs", type=int, default=20)
    options = parser.parse_args()
    survey = discovery.survey(["cuda"])
    framework = Cuda(gpu := survey.choose("gpu"))
    print(f"{gpu.name}: TFLOP/s, and wattsweep's share with its 95% interval.\n")
    print("| Precision | n | C++ | wattsweep | Share |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        binary, source = Path(folder, "plain"), Path(__file__).with_name("plain_cublas.cu")
        subprocess.run(
            ["nvcc", "-O2", "-arch=native", source, "-lcublas", "-o", binary], check=True
        )
        supported = [one for one in framework.blas().precisions if one in PRECISIONS]
        for precision in options.precisions or supported:
            configuration = Configuration(
                kernel="gemm_blas",
                framework="cuda",
                precision=precision,
                sync="none",
                block_size=NONE,
                clock_mhz="default",
            )
            for size in options.sizes:
                workload = Workload(BuiltKernel(framework, configuration), size, seed=1)
                cells = duel(binary, workload, precision, size, options.pairs)
                print(f"| {precision} | {size} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
