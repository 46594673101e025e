"""Whether `wattsweep profile` adds up, is right for each kernel, and leaves a program unharmed.

Needs an NVIDIA GPU, nvcc, PyTorch, torchvision and transformers. Each program runs alone, and then
under the profiler. The four kernels of four_kernels.cu are also measured without any replay: by
what more launches of one add to a step's energy, in long readings of NVML's counter.
`loader` tests harm alone, and two of its kinds should be replayed. It idles too much for its
remainder to mean much.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pynvml
from reference import counter_reference_j

from wattsweep.analysis.profiles.breakdown import Breakdown, break_down_file
from wattsweep.measurement.machine.lock import exclusive

HERE = Path(__file__).resolve().parent
TORCH_PROGRAMS = ("transformer", "resnet", "decode")
LAUNCHES = {"multiply_add": 1, "stream": 5, "chase": 10, "sines": 100}  # in a step

_STEPS, _ADDED_FACTOR = 500, 4
_WARM_S, _REFERENCE_S = 5, 2.5
_LONGEST_RUN_S = 150


def profiled(folder: Path, name: str, command: Sequence[str], window: Sequence[str]) -> Breakdown:
    """Profile a program, print how that compares with running it alone, and return the answer."""
    lines, path = folder / f"{name}.txt", folder / f"{name}.json"
    lines.unlink(missing_ok=True)
    # The profiler discards the output of its second run, which is the one with the replays.
    logged = ["sh", "-c", 'exec "$@" >> "$0"', str(lines), *command]
    profiler = [sys.executable, "-m", "wattsweep", "profile", *window, "-o", str(path), "--"]
    _, profiled_s, alone_s = (_wall_s(one) for one in (logged, [*profiler, *logged], logged))
    loops_s, digests = zip(*map(str.split, lines.read_text().splitlines()), strict=True)
    before_s, timeline_s, _, after_s = map(float, loops_s)  # so all four runs must have ended
    answer = break_down_file(path)
    kinds = [kind for kind in answer.profile.kinds if kind.operation == "kernel"]
    remainder = answer.unexplained_share
    figures = {
        "kinds of kernel": len(kinds),
        "kinds replayed": sum(kind.replay is not None for kind in kinds),
        "unexplained": "split by time" if remainder is None else f"{remainder:+.1%}",
        "estimated": f"{sum(k.estimated_j for k in answer.kernels) / answer.measured_energy_j:.1%}",
        "distinct results": f"{len(set(digests))} in {len(digests)} runs",
        "slowed by the timeline": f"{timeline_s / statistics.mean([before_s, after_s]) - 1:+.1%}",
        "time beyond one run": f"{profiled_s - alone_s:.1f} s",
        "time beyond both runs": f"{profiled_s - 2 * alone_s:.1f} s",
    }
    print(f"\n{name} on {answer.profile.device}\n{pd.Series(figures).to_string()}\n", flush=True)
    return answer


def _wall_s(command: Sequence[str]) -> float:
    start_s = time.monotonic()
    subprocess.run(command, check=True, timeout=_LONGEST_RUN_S)
    return time.monotonic() - start_s


def added_per_launch(binary: Path, gpu_uuid: str) -> pd.DataFrame:
    """Return the energy and the time that one more launch of each kernel adds to a step."""
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByUUID(gpu_uuid)
    mixes = {"plain": LAUNCHES}
    mixes |= {name: LAUNCHES | {name: (1 + _ADDED_FACTOR) * n} for name, n in LAUNCHES.items()}
    pipe, rows = subprocess.PIPE, []
    with (
        exclusive(gpu_uuid),
        subprocess.Popen(binary, stdin=pipe, stdout=pipe, text=True) as program,
    ):

        def loop(launches: dict[str, int], steps_s: list[float], steps: int) -> None:
            assert program.stdout
            print(steps, *launches.values(), file=program.stdin, flush=True)
            steps_s.append(float(program.stdout.readline().split()[0]) / steps)

        counter_reference_j(partial(loop, LAUNCHES, []), handle, _WARM_S)
        for name in [*mixes, *reversed(mixes)]:  # so that a steady drift cancels
            steps_s: list[float] = []
            step_j = counter_reference_j(partial(loop, mixes[name], steps_s), handle, _REFERENCE_S)
            rows.append({"mix": name, "energy_j": step_j, "time_s": statistics.median(steps_s)})
    steps = pd.DataFrame(rows).groupby("mix").mean()
    added = steps.drop("plain") - steps.loc["plain"]
    return added.div(_ADDED_FACTOR * pd.Series(LAUNCHES), axis="index")


def compare_kernels(answer: Breakdown, added: pd.DataFrame) -> None:
    """Print the errors of each kernel's energy, from its replay and from a split by time."""
    busy_w = (answer.measured_energy_j - answer.idle_energy_j.value) / (
        answer.duration_s - answer.idle_time_s
    )
    print("kernel        duration   reference   profile   by time   method")
    for row in (row for row in answer.kernels if row.name in LAUNCHES):
        launch_s, (added_j, added_s) = row.time_s / row.launches, added.loc[row.name]
        # A launch also adds a gap before the next, which a profile counts as idle.
        reference_j = added_j - answer.idle_power_w.value * max(added_s - launch_s, 0)
        print(
            f"{row.name:<12} {launch_s * 1e6:>6.0f} µs {reference_j * 1e3:>8.4g} mJ "
            f"{row.energy_j.value / row.launches / reference_j - 1:>+9.1%} "
            f"{busy_w * launch_s / reference_j - 1:>+9.1%}   {row.method}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the profiles are kept")
    programs = ["four_kernels", *TORCH_PROGRAMS, "loader"]
    parser.add_argument("--programs", nargs="+", choices=programs, default=programs)
    options = parser.parse_args()
    (folder := options.folder.resolve()).mkdir(parents=True, exist_ok=True)
    for name in options.programs:
        if name in TORCH_PROGRAMS:
            command = [sys.executable, str(HERE / "torch_programs.py"), name]
            profiled(folder, name, command, ["--range", "steady"])
            continue
        binary, source = folder / name, HERE / f"{name}.cu"
        subprocess.run(["nvcc", "-O2", "-arch=native", source, "-o", binary], check=True)
        if name == "loader":
            profiled(folder, name, [str(binary)], [])
            continue
        order = " ".join(map(str, [_STEPS, *LAUNCHES.values()]))
        answer = profiled(folder, name, [str(binary), order], ["--skip", "0.5"])
        compare_kernels(answer, added_per_launch(binary, answer.profile.sensor.device_uuid))


if __name__ == "__main__":
    main()
