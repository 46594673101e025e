"""Kills, hangs, crashes and a full disk lose no finished run."""

import hashlib
import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import pandas as pd
import psutil
import pytest
from support.builders import CPU
from support.projects import Project, eventually

from wattsweep.samples.record import read_sample

KILLS = int(os.environ.get("WATTSWEEP_KILLS", "3"))
QUICK = {"min_duration_s": 0.05, "max_duration_s": 0.1, "warmup": "none"}
VICTIMS = ("everything", "the measuring process", "snakemake", "the job", "the sampler")
# Writing takes half of the time, so that many kills fall into it. `finished` is the oracle.
SLOW_WRITES = """
import hashlib, os, pathlib, time

def write_text(path, text, encoding=None, plain=pathlib.Path.write_text):
    if "samples" in path.parts:
        plain(path, text[: len(text) // 2])
        time.sleep(0.06)
    return plain(path, text, encoding)

def link(part, path, plain=os.link):
    time.sleep(0.02)
    plain(part, path)
    if "samples" in str(path):
        with open("finished", "a") as log:
            log.write(f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path}\\n")
        time.sleep(0.02)

pathlib.Path.write_text, os.link = write_text, link
"""
FULL_DISK = """
import errno, glob, os

def fsync(descriptor):
    if len(glob.glob("results/*/samples/*/n*.json")) >= 3:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

os.fsync = fsync
"""
FAULTY = """
import ctypes, os, psutil, time

def work(size):
    if size == 2:
        if not os.fork():  # a worker that outlives the crash
            os.close(1)
            time.sleep(1000)
        ctypes.string_at(0)
    if size == 3:
        for sampler in psutil.Process().children():
            sampler.kill()
    if size >= 5:
        open("hangs", "a").write(str(size))
        ctypes.PyDLL(None).sleep(1000)  # which holds the interpreter's lock
    return lambda: sum(range(100))
"""


def prepared(folder, experiment, **settings):
    project = Project(folder)
    project.call("wattsweep", "init")
    project.configure(experiment, **QUICK | settings)
    project.skip_calibration(CPU)
    return project


def processes_in(folder):
    found = psutil.process_iter(["cwd", "cmdline"])
    return [p for p in found if p.info["cwd"] == str(folder) and p.info["cmdline"]]


def role_of(process):
    """The process that a job forks to measure is known by its sampler, and a standby is a job."""
    command = process.info["cmdline"]
    if "snakemake" in command:
        return "snakemake"
    if "wattsweep.sensors.polling" in command:
        return "the sampler"
    if "kernel_run" not in command:
        return None
    with suppress(psutil.Error):
        if any("wattsweep.sensors.polling" in child.cmdline() for child in process.children()):
            return "the measuring process"
    return "the job"


def kill(folder, role="everything"):
    victims = [p for p in processes_in(folder) if role in ("everything", role_of(p))]
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.send_signal(signal.SIGKILL)
    return victims


def test_kills_at_random_moments_lose_no_finished_run_and_admit_no_partial_one(tmp_path):
    repeats = KILLS + 1
    project = prepared(tmp_path, {"size": [8, 9, 10, 11, 12]}, repeats=repeats)
    project.inject(SLOW_WRITES)
    (tmp_path / "finished").touch()
    kept, torn = {}, set()
    for seed in range(KILLS):
        generator, victim = random.Random(seed), VICTIMS[seed % len(VICTIMS)]
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        with project.start("snakemake", **quiet) as pipeline:
            awaited = len(kept) + generator.randrange(4)
            eventually(lambda: len(project.samples()) >= awaited)  # noqa: B023
            time.sleep(generator.uniform(0, 0.5 if awaited > len(kept) else 5))
            eventually(lambda: kill(tmp_path, victim))  # noqa: B023
            time.sleep(0.3)  # for the survivors to do any harm
            eventually(lambda: not kill(tmp_path))
        assert pipeline.returncode
        torn |= set(project.results.glob("samples/*/.*.part"))
        assert kept.items() <= project.samples().items()
        kept = project.samples()
        assert all(read_sample(path).checked_elements for path in kept)

    project.measure_and_report()
    samples = project.samples()
    assert kept.items() <= samples.items()
    finished = [line.split(" ", 1) for line in (tmp_path / "finished").read_text().splitlines()]
    assert len(finished) == len({name for _, name in finished}) >= len(samples) - KILLS
    for digest, name in finished:
        assert hashlib.sha256(samples[tmp_path / name]).hexdigest() == digest
    assert len(pd.read_csv(project.results / "runs.csv")) == len(samples) == 10 * repeats
    assert not (project.results / "set-aside").exists()
    print(f"{KILLS} kills, {len(torn)} writes cut short; {len(samples)} runs")


def test_a_crash_a_dead_sampler_and_a_hang_cost_only_their_own_runs(tmp_path):
    (tmp_path / "w.py").write_text(FAULTY)
    experiment = {"kernel": "work", "size": [1, 2, 3, 4, 5, 6, 7]}
    kernels = {"work": {"source": "w.py"}}
    project = prepared(tmp_path, experiment, timeout_s=3, warmup="sitting", kernels=kernels)
    said = project.call("snakemake", status=1).stderr
    assert len(kill(tmp_path)) == 2
    assert sorted(pd.read_csv(project.results / "runs.csv")["size"]) == [1, 1, 4, 4]
    missing = pd.read_csv(project.results / "missing.csv")
    reasons = {2: "SIGSEGV", 3: "sampler process stopped", 5: "5 timed out", 6: "5 timed out"}
    reasons[7] = "timed out"
    assert sorted(missing["size"]) == sorted([*reasons] * 2)
    for size, reason in missing[["size", "reason"]].to_numpy():
        assert reasons[size] in reason
        assert reasons[size] in said
    assert (tmp_path / "hangs").read_text() == "75"  # the warm-up takes the largest


def test_a_kernel_that_hangs_in_the_probe_is_named(tmp_path):
    (tmp_path / "w.py").write_text("import time\ndef work(size):\n    time.sleep(1000)")
    kernels = {"work": {"source": "w.py"}}
    project = prepared(tmp_path, {"kernel": "work"}, timeout_s=1, kernels=kernels)
    assert "at size 20 timed out after 1 s" in project.call("snakemake", status=1).stderr


def test_a_full_disk_stops_the_measuring_at_once(tmp_path):
    project = prepared(tmp_path, {})
    project.inject(FULL_DISK)
    said = project.call("snakemake", "--keep-going", status=1).stderr
    assert "cannot write to results/my run: No space left on device. Free some space" in said
    assert said.count("error") == 1
    assert next(project.results.glob("sittings/*/output.txt")).read_text().count("Round ") == 2
    assert len(list(project.results.glob("samples/*/*"))) == 3
    project.environment.clear()
    assert "--touch cannot" in project.call("snakemake", "--touch", status=1).stderr
    assert len(project.newly_measured("measure")) == 5


STUCK = """
import ctypes, pathlib

def work(size):
    if size == 2:
        pathlib.Path("stuck").touch()
        ctypes.CDLL(None).signal(2, 1)  # as in a launch that hangs, Ctrl-C is not seen
        ctypes.PyDLL(None).sleep(1000)
    return lambda: None
"""


@pytest.mark.parametrize("moment", ["starting", "measuring", "stuck"])
def test_ctrl_c_ends_in_one_line_and_leaves_no_process(tmp_path, moment):
    (tmp_path / "w.py").write_text(STUCK)
    experiment = {"kernel": "work", "size": [1, 2]} if moment == "stuck" else {}
    project = prepared(tmp_path, experiment, repeats=50, kernels={"work": {"source": "w.py"}})
    pipeline = project.start("wattsweep", "run", process_group=0)
    eventually(
        {
            "starting": lambda: "snakemake" in psutil.Process(pipeline.pid).cmdline(),
            "measuring": lambda: len(project.samples()) > 2,
            "stuck": (tmp_path / "stuck").exists,
        }[moment]
    )
    os.killpg(pipeline.pid, signal.SIGINT)
    said = project.finish(pipeline, status=130).stderr
    assert said.endswith("\nInterrupted. Every finished run is kept: run again for the rest.\n")
    assert "rror" not in said
    assert eventually(lambda: not processes_in(tmp_path), limit_s=5)


def test_no_process_outlives_a_killed_snakemake(tmp_path):
    project = prepared(tmp_path, {"size": list(range(8, 40))}, repeats=1)
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with project.start("snakemake", "measure", **quiet) as pipeline:
        eventually(lambda: len(project.samples()) > 32)  # so that the standby has the second job
        pipeline.kill()
    eventually(lambda: not processes_in(tmp_path))
    assert len(project.samples()) < 64
