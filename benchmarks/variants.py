"""What a run costs when one process walks twelve variants, and whether fresh processes agree.

It runs a study in a new folder. With `sgemm`, each round measures the variants of sgemm.cu once in
one process, and once in a process each. With `torch`, it measures a PyTorch workload's variants.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from wattsweep.samples.record import read_sample
from wattsweep.samples.run_times import read_run_times

_REFERENCE = "def reference(A, B):\n    return A @ B\n"
_MLP = """\
import torch


def mlp(n, activation, tf32, layers):
    if tf32:
        torch.backends.cuda.matmul.allow_tf32 = True
    assert torch.backends.cuda.matmul.allow_tf32 == tf32, "an earlier variant's switch is still set"
    model = torch.nn.Sequential()
    for _ in range(layers):
        model.extend([torch.nn.Linear(n, n, device="cuda"), getattr(torch.nn, activation)()])
    model.requires_grad_(False)
    batch = torch.randn(512, n, device="cuda")
    return lambda: model(batch), lambda: model(batch).isfinite().all()
"""


def sgemm_study() -> dict[str, Any]:
    """Return a study of twelve variants that all have 256 threads a block."""
    tiles = {"BM": 128, "BN": 128, "TM": 8, "TN": 8}
    kernel = {
        "source": "sgemm.cu",
        "entry": "sgemm",
        "parameters": tiles | {"BK": [8, 16, 32], "PAD": [0, 4], "STRIDED": [0, 1]},
        "arguments": ["const float A[n][n]", "const float B[n][n]", "float C[n][n]"],
        "grid": ["n / BN", "n / BM"],
        "reference": "reference.py",
    }
    kernels = {"walked": kernel, "fresh": kernel | {"isolate": True}}
    experiment = {"kernel": list(kernels), "framework": "cuda", "sync": "none", "size": 2048}
    return {
        "kernels": kernels,
        "experiments": {"e": experiment | {"baseline": {"kernel": "fresh"}}},
    }


def torch_study() -> dict[str, Any]:
    """Return a study of twelve variants of a small network's forward pass."""
    parameters = {"activation": ["ReLU", "GELU", "SiLU"], "tf32": [False, True], "layers": [4, 8]}
    kernels = {"walked": {"source": "mlp.py", "entry": "mlp", "parameters": parameters}}
    return {"kernels": kernels, "experiments": {"e": {"kernel": "walked", "size": 1024}}}


def print_times(folder: Path) -> None:
    """Print each kernel's wall time per run, with and without its processes' starts."""
    rows = defaultdict(list)
    for part in folder.glob("results/*/sittings/*/round*/"):
        for time in read_run_times(part):
            sample = read_sample(folder / time.sample)
            rows[sample.configuration.kernel].append((time, sample.marks.end_s))
    for kernel, own in rows.items():
        wall_s = statistics.fmean(time.wall_s + time.compiling_s for time, _ in own)
        load_s = statistics.fmean(load_s for _, load_s in own)
        print(f"{kernel}: {len(own)} runs of {wall_s:.3f} s each, with {load_s:.3f} s of load.")
        if later := [(time.wall_s, load_s) for time, load_s in own if not time.is_first]:
            wall_s, load_s = np.mean(later, axis=0)
            print(f"  Without each process's first: {wall_s:.3f} s, with {load_s:.3f} s of load.")
        print(f"  The longest compiling took {max(time.compiling_s for time, _ in own):.2f} s.")


def print_agreement(folder: Path) -> None:
    """Print each variant's energy, time and temperature in one process against fresh ones."""
    runs = pd.read_csv(next(folder.glob("results/*/runs.csv")))
    columns = ["energy_per_launch_j", "time_per_launch_s", "mean_power_w", "temperature_c"]
    means = runs.groupby(["kernel", "parameters"])[columns].mean()
    excess = means.loc["walked"] / means.loc["fresh"] - 1
    for column in columns[:3]:
        own = excess[column]
        print(f"{column}: {own.mean():+.2%} on average, from {own.min():+.2%} to {own.max():+.2%}")
    print(means["temperature_c"].groupby("kernel").mean().round(1).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["sgemm", "torch"])
    parser.add_argument("folder", type=Path, help="a new folder to work in")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    (folder := options.folder).mkdir(parents=True)
    wattsweep = [sys.executable, "-m", "wattsweep"]
    subprocess.run([*wattsweep, "init"], cwd=folder, check=True, capture_output=True)
    shutil.copy(Path(__file__).with_name("sgemm.cu"), folder)
    (folder / "reference.py").write_text(_REFERENCE)
    (folder / "mlp.py").write_text(_MLP)
    study = sgemm_study() if options.workload == "sgemm" else torch_study()
    (folder / "config.yaml").write_text(yaml.safe_dump(study | {"repeats": options.repeats}))
    with (folder / "progress.log").open("w") as log:
        command = [*wattsweep, "run", "measure", "integrate"]
        subprocess.run(command, cwd=folder, check=True, stdout=log, stderr=log)
    print_times(folder)
    if options.workload == "sgemm":
        print_agreement(folder)


if __name__ == "__main__":
    main()
