"""How fast and how right `measure`, `compare`, `check` and `do_bench` are on a real GPU.

Needs an NVIDIA GPU, PyTorch, Triton and git. The reference is a long reading of NVML's counter.
All steps together take about 17 minutes, and `--steps` picks some.
"""

import argparse
import io
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pynvml
import yaml
from reference import counter_reference_j, launches_for

import wattsweep
from wattsweep.measurement.kernel_runs.python_workload import Calls

HERE = Path(__file__).resolve().parent
SIZE, BELOW_THE_LIMIT = 4096, ("add", "softmax", "layer_norm", "transpose")
WORKLOADS = (*BELOW_THE_LIMIT, "gemm")
CHAINS = """\
__global__ void chains(float *values, int n)
{
    float x = values[blockIdx.x * blockDim.x + threadIdx.x];
    for (int turn = 0; turn < 100 * TURNS; turn++)
        x = fmaf(x, x, -1.9f);
    values[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
"""


def long_reading_j(fn: Callable[[], object], warm_s: float = 3, duration_s: float = 2) -> float:
    import torch

    pynvml.nvmlInit()
    loop = Calls(fn, torch.cuda.synchronize).loop
    loop(launches_for(loop, warm_s))
    return counter_reference_j(loop, pynvml.nvmlDeviceGetHandleByIndex(0), duration_s)


def workload(name: str) -> Callable[[], object]:
    import guarded

    made: Callable[[], object] = getattr(guarded, name)(SIZE)
    return made


def attention() -> None:
    """Time the comparison of three attention back ends, from the command to its table."""
    start_s = time.monotonic()
    subprocess.run([sys.executable, HERE / "attention.py"], check=True)
    print(f"That took {time.monotonic() - start_s:.1f} s.")


def intervals() -> None:
    """Hold `measure` against long readings, each call after a rest of 2 s."""
    print("workload      took   error  interval  covered  spread of runs  flags")
    for name in (*WORKLOADS, *reversed(WORKLOADS)):
        fn = workload(name)
        time.sleep(2)
        start_s, found, end_s = time.monotonic(), wattsweep.measure(fn), time.monotonic()
        reference_j = long_reading_j(fn)
        print(
            f"{name:<11} {end_s - start_s:>4.1f} s {found.energy_j / reference_j - 1:>+7.2%} "
            f"{found.ci_high_j / found.energy_j - 1:>9.2%}  "
            f"{found.ci_low_j <= reference_j <= found.ci_high_j!s:<7} "
            f"{np.std(found.run_energies_j, ddof=1) / found.energy_j:>15.2%}  {found.flags}"
        )


def at_the_limit() -> None:
    """Hold the burst of two products at the power limit against Triton's own benchmark."""
    import guarded
    import torch
    from triton.testing import do_bench

    print("product         sustained  in a burst  by Triton  range of runs  flags")
    for dtype, n in ((torch.float64, SIZE), (torch.bfloat16, 2 * SIZE)):
        fn = partial(torch.mm, *[guarded.randoms(n, dtype)] * 2)
        found = wattsweep.measure(fn)
        time.sleep(2)
        print(
            f"{dtype!s:<14} {found.time_s * 1e3:>7.3f} ms {found.burst_time_s * 1e3:>8.3f} ms "
            f"{do_bench(fn):>7.3f} ms {np.ptp(found.run_energies_j) / found.energy_j:>14.2%}  "
            f"{found.flags}"
        )


def graphs() -> None:
    """Measure a tiny kernel of PyTorch and of CuPy, with and without a graph."""
    import cupy
    import torch

    # CuPy captures for itself only until PyTorch has used the GPU.
    makers = {"CuPy": partial(cupy.ones, dtype="f"), "PyTorch": partial(torch.ones, device="cuda")}
    for (name, ones), graph in itertools.product(makers.items(), (False, True)):
        found = wattsweep.measure(partial(ones(1024).__mul__, 2), graph=graph)
        print(f"{name}, graph={graph}: {found.time_s * 1e6:.2f} µs {found.flags}")


def same() -> None:
    """Compare a function with itself 40 times."""
    verdicts: Counter[str] = Counter()
    for seed, name in enumerate([*BELOW_THE_LIMIT * 9, *["gemm"] * 4]):
        fn = workload(name)
        table = wattsweep.compare({"a": fn, "b": fn}, seed=seed).table
        is_false = table["verdict"].isin(["lower", "higher"]).any()
        verdicts["lower or higher on any metric" if is_false else table["verdict"][0]] += 1
        print(name, dict(verdicts))


@contextmanager
def repository() -> Iterator[None]:
    """Work in a new repository that holds guarded.py and a CUDA kernel, each with 25 turns."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(HERE / "guarded.py", folder)
        Path("chains.cu").write_text(f"#define TURNS 25\n{CHAINS}")
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Before"]):
            subprocess.run([*git, *arguments], check=True)
        yield


def checked(name: str, sizes: list[int]) -> list[dict[str, Any]]:
    """Run `wattsweep check` on one kernel, print how it ended, and return its rows."""
    kernel: dict[str, Any] = {"source": "guarded.py"}
    experiment: dict[str, Any] = {"kernel": name, "size": sizes}
    if name == "chains":
        arguments = ["float values[256 * n]", "int n"]
        kernel = {"source": "chains.cu", "arguments": arguments, "threads": ["256 * n"]}
        experiment |= {"framework": "cuda", "sync": "none"}
    study = {"kernels": {name: kernel}, "experiments": {name: experiment}}
    Path("config.yaml").write_text(yaml.safe_dump(study))
    command = [sys.executable, "-m", "wattsweep", "check", "--against", "HEAD", "--all", "--json"]
    start_s, ended = time.monotonic(), subprocess.run(command, capture_output=True, text=True)
    if not ended.stdout:
        sys.exit(ended.stderr)
    rows: list[dict[str, Any]] = json.loads(ended.stdout)
    found = [f"{(row['ratio'] or np.nan) - 1:+.1%} in {row['pairs']}" for row in rows[::2]]
    found += sorted({row["outcome"] for row in rows})
    print(f"{name}: status {ended.returncode} after {time.monotonic() - start_s:.1f} s; {found}")
    return rows


def check_same() -> None:
    """Check 40 unchanged cases, all sizes of a kernel at a time."""
    with repository():
        names = {name: range(SIZE, 6400, 256) for name in BELOW_THE_LIMIT}  # nine sizes
        names |= {"chains": range(SIZE, 5000, 400), "gemm": range(SIZE, SIZE + 1)}
        rows = [row for name, sizes in names.items() for row in checked(name, list(sizes))]
    print(dict(Counter(f"{row['metric']} {row['outcome']}" for row in rows)))


def check_slower() -> None:
    """Check ten kernels that take 26 turns in place of 25, which is 4% more."""
    with repository():
        for path in (Path("guarded.py"), Path("chains.cu")):
            path.write_text(path.read_text().replace(" 25\n", " 26\n"))
        names = [*WORKLOADS, "chains", *BELOW_THE_LIMIT[:2], "gemm", "chains"]
        caught = [any(row["regressed"] for row in checked(name, [SIZE])) for name in names]
    print(f"Caught {sum(caught)} of {len(caught)}.")


def autotune() -> None:
    """Autotune a Triton matmul over 20 variants, and give the best of them long readings."""
    import triton

    sys.path.append(str(HERE.parent / "workflow" / "examples"))
    example = __import__("matmul")
    tiles = [(64, 64), (64, 128), (128, 64), (128, 128), (128, 256)]
    configs = [
        triton.Config({"rows": rows, "columns": columns, "depth": depth}, warps, num_stages=3)
        for (rows, columns), depth, warps in itertools.product(tiles, (32, 64), (4, 8))
    ]
    tuned = triton.autotune(configs, key=["n"], do_bench=wattsweep.do_bench)(example.product)
    arguments = (*example.matrices(SIZE, "bfloat16"), SIZE)

    def grid(given: dict[str, int]) -> tuple[int]:
        return (SIZE // given["rows"] * (SIZE // given["columns"]),)

    tuned[grid](*arguments)
    calls = {c: partial(example.product[grid], *arguments, **c.all_kwargs()) for c in configs}
    first_j = {config: long_reading_j(fn, 1, 1.5) for config, fn in calls.items()}
    near = {*sorted(configs, key=first_j.__getitem__)[:3], tuned.best_config}
    long_j = dict.fromkeys(near, 0.0)
    for config in (*near, *reversed([*near])):
        long_j[config] += long_reading_j(calls[config], 2, 3) / 2
    excess = long_j[tuned.best_config] / min(long_j.values()) - 1
    print(f"Tuning took {tuned.bench_time:.0f} s. Its choice costs {excess:.2%} over the best.")


_IN_OTHER_PROCESSES = (attention, check_slower, check_same)
_IN_THIS_PROCESS = (graphs, intervals, at_the_limit, same, autotune)
STEPS = {step.__name__: step for step in (*_IN_OTHER_PROCESSES, *_IN_THIS_PROCESS)}
"""The steps, with those first that need the GPU to be free of this process."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)
    wanted = parser.parse_args().steps
    for name in (name for name in STEPS if name in wanted):
        print(f"\n{name}: {STEPS[name].__doc__}", flush=True)
        STEPS[name]()


if __name__ == "__main__":
    main()
