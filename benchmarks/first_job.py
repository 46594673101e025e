"""How soon a study of 12,000 runs in 4,000 `kernel_run` jobs starts measuring, on two cores.

It starts the study on the CPU in a new folder, notes when the first job begins and how fast the
next ones follow, and then interrupts it. A dry run is timed too.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml

_EXPERIMENT = {"kernel": "vector_add", "framework": "opencl", "precision": ["f64", "f32"]}
_ADDS = {"sync": ["event", "none"], "size": [1024, 2048, 4096]}
_FOLLOWED_JOBS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder to work in")
    parser.add_argument("--jobs", type=int, default=4000, help="a multiple of 20")
    parser.add_argument("--profile", help="passed on to Snakemake, such as slurm")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    (folder := options.folder).mkdir(parents=True)
    init = [sys.executable, "-m", "wattsweep", "init"]
    subprocess.run(init, cwd=folder, check=True, capture_output=True)
    blocks = {"block_size": list(range(1, 1 + options.jobs // 20))}
    config = {"device": "cpu", "experiments": {"e": _EXPERIMENT | _ADDS | blocks}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    snakemake = [sys.executable, "-m", "snakemake"]
    snakemake += ["--profile", options.profile] if options.profile else []

    def wait_for_jobs(count: int) -> float:
        while len(list(folder.glob("results/*/sittings/*/round*/*.log"))) < count:
            if process.poll() is not None:
                sys.exit((folder / "output.txt").read_text())
            time.sleep(0.1)
        return time.monotonic()

    with (folder / "output.txt").open("w") as log:
        start_s = time.monotonic()
        process = psutil.Popen(snakemake, cwd=folder, stdout=log, stderr=log, process_group=0)
        first_s = wait_for_jobs(1)
        second_s, last_s = wait_for_jobs(2), wait_for_jobs(2 + _FOLLOWED_JOBS)
        memory_mb = process.memory_info().rss / 1e6
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
    with (folder / "dry_run.txt").open("w") as log:
        dry_start_s = time.monotonic()
        subprocess.run([*snakemake, "--dry-run"], cwd=folder, check=True, stdout=log, stderr=log)
    print(
        f"The first of {options.jobs} jobs began after {first_s - start_s:.1f} s, and later ones "
        f"took {(last_s - second_s) / _FOLLOWED_JOBS:.2f} s each. Snakemake held {memory_mb:.0f} "
        f"MB. A dry run took {time.monotonic() - dry_start_s:.1f} s."
    )


if __name__ == "__main__":
    main()
