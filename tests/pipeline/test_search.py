"""Searches that run through Snakemake, on the CPU and on stand-ins for GPUs."""

import os
import signal
import sys
from itertools import groupby

import pandas as pd
import pytest
from standins import cards
from support import cluster
from support.builders import CPU, gpu
from support.projects import Project, eventually, extra

from wattsweep.axes import split_parameters
from wattsweep.samples.search_records import read_result, read_trials

QUICK = {"min_duration_s": 0.05, "max_duration_s": 0.1, "warmup": "none", "repeats": 2}
# WASTE repeats the work, so that the least of it wins. Each FAULT fails in another way.
SOURCE = """\
__kernel void scale(__global const float *x, __global float *y, int n)
{
#if FAULT == 1
#error no such variant
#endif
    int i = get_group_id(0) * BLOCK_X + get_local_id(0);
    volatile float sum = 0;
    for (int k = 0; k < 40 * WASTE; k++) sum += x[i];
    if (FAULT == 3 && i == 0 && y[0] == 2 * x[0]) y[n] = 0;  // from the second launch on
    y[i] = (FAULT == 2 ? 3 : 2) * x[i];
    if (FAULT == 4) y[(long)n << 32] = 0;
}
"""
SCALE = {
    "source": "k.cl",
    "arguments": "const float x[n], float y[n], int n",
    "threads": "n",
    "parameters": {"WASTE": [64, 16, 4, 1, 32], "FAULT": [0, 1, 2, 3, 4]},
    "constraints": ["FAULT == 0 or WASTE == 1"],
}
SEARCH = {"search": "energy", "sync": "none", "size": 4096, "block_size": 64}
WORK = """\
import ctypes, os

class OutOfResources(Exception):
    pass

def work(size, step):
    if step == -1:
        raise OutOfResources("shared memory")
    if step == -2:
        ctypes.PyDLL(None).sleep(1000)
    if step == -4:
        os._exit(0)
    return lambda: sum(range(1000 * abs(step))), lambda: step != -3

def library(size):
    return lambda: sum(range(5000))
"""


def prepared(folder, kernels, experiment=None, **settings):
    (folder / "k.cl").write_text(SOURCE)
    (folder / "w.py").write_text(WORK)
    (folder / "r.py").write_text("def reference(x):\n    return 2 * x\n")
    project = Project(folder)
    experiment = SEARCH | {"kernel": list(kernels)} | (experiment or {})
    project.configure(experiment, kernels=kernels, **QUICK | settings)
    project.skip_calibration(CPU)
    return project


def results_of(project):
    paths = sorted(project.results.glob("searches/*/*.json"), key=os.path.getmtime)
    return list(map(read_result, paths))


def noted(project):
    return [t for path in project.results.glob("searches/*/*.jsonl") for t in read_trials(path)]


def statuses(result):
    return {trial.configuration.parameters: trial.status for trial in result.trials}


def test_a_search_skips_what_fails_survives_a_kill_and_is_not_repeated(tmp_path):
    project = prepared(tmp_path, {"scale": SCALE})
    project.call("wattsweep", "init")
    first = project.start("snakemake", start_new_session=True)
    eventually(lambda: len(noted(project)) >= 2 or first.poll() is not None)
    os.killpg(first.pid, signal.SIGKILL)
    project.finish(first, status=-signal.SIGKILL)
    kept = noted(project)
    assert not results_of(project)
    assert (
        "To search: scale opencl n=4096, 25 combinations" in project.call("snakemake", "-n").stderr
    )

    said = project.call("snakemake").stderr
    (result,) = results_of(project)
    assert "Searching scale opencl n=4096: 9 variants." in said
    assert "Earlier trials that are used again" in said
    trying_s = sum(trial.cost_s for trial in result.trials)
    assert f"Tried 9 of 9 in {trying_s:.0f} s, of which 4 failed. Finalists: 3." in said
    assert said.count("Tried 9 of 9") == 1
    assert statuses(result) == {
        **{f"FAULT=0 WASTE={waste}": "ok" for waste in (64, 16, 4, 1, 32)},
        "FAULT=1 WASTE=1": "does_not_compile",
        "FAULT=2 WASTE=1": "wrong_output",
        "FAULT=3 WASTE=1": "wrong_output",
        "FAULT=4 WASTE=1": "crashed",
    }
    reasons = " ".join(trial.reason for trial in result.trials)
    for words in ("no such variant", "differs from that of the other", "y[4096], past the end"):
        assert words in reasons
    assert {(t.configuration, t.cost_s) for t in kept} <= {
        (t.configuration, t.cost_s) for t in result.trials
    }
    assert (result.ended_by, result.checked_by) == ("all_tried", "one_another")
    assert result.finalists[0].parameters == "FAULT=0 WASTE=1"
    assert not noted(project)
    runs = pd.read_csv(project.results / "runs.csv")
    assert {*runs.parameters} == {f"FAULT=0 WASTE={waste}" for waste in (1, 4, 64)}
    assert len(pd.read_csv(project.results / "search.csv")) == 9
    assert "Nothing to be done" in project.call("snakemake").stderr

    for lost in project.results.glob("samples/*WASTE=4-*/*.json"):
        lost.unlink()
    assert "Searching" not in project.call("snakemake").stderr
    (winner,) = pd.read_csv(project.results / "winners.csv").itertuples()
    assert (winner.parameters, winner.status) == ("FAULT=0 WASTE=1", "confirmed")
    (flags,) = project.results.glob("winners/*.flags")
    assert flags.read_text() == "-DFAULT=0 -DWASTE=1 -DBLOCK_X=64\n"


def test_a_larger_budget_goes_on_from_the_smaller_and_a_failed_baseline_is_replaced(tmp_path):
    kernel = SCALE | {"parameters": {"WASTE": [1, 8, 16, 32], "FAULT": [2, 0]}, "reference": "r.py"}
    for budget in (2, 4):
        project = prepared(tmp_path, {"scale": kernel}, {"budget": budget})
        project.call("wattsweep", "run", "searched")
    smaller, larger = results_of(project)
    assert [len(smaller.trials), len(larger.trials)] == [2, 4]
    assert [t.cost_s for t in larger.trials if t.time_s][:1] == [smaller.trials[1].cost_s]
    assert (larger.ended_by, larger.checked_by) == ("budget", "reference")
    assert statuses(larger)["FAULT=2 WASTE=1"] == "wrong_output"
    assert "The baseline FAULT=2 WASTE=1 is not valid (wrong output)" in larger.note
    assert split_parameters(larger.baseline.parameters)["FAULT"] == "0"


def test_only_a_space_without_a_valid_variant_is_an_error(tmp_path):
    kernel = SCALE | {"parameters": {"WASTE": [1, 2, 3], "FAULT": 1}, "constraints": []}
    project = prepared(tmp_path, {"scale": kernel}, {"budget": 1})
    said = project.call("wattsweep", "run", status=1).stderr
    assert "no variant is valid. 3 of 3 were tried: 3 did not compile." in said
    assert "no such variant" in said
    assert "cut short" not in said
    assert not noted(project)


def test_a_python_workload_is_searched_and_compared_with_another_kernel(tmp_path):
    kernels = {
        "library": {"source": "w.py"},
        "hopeless": {"source": "w.py", "entry": "work", "parameters": {"step": -1}},
        "work": {"source": "w.py", "parameters": {"step": [20, -1, -2, -3, -4, 1]}},
    }
    experiment = {"search": "time", "baseline": {"kernel": "library"}}
    project = prepared(tmp_path, kernels, experiment, timeout_s=2)
    said = project.call("wattsweep", "run", status=1).stderr
    assert "no variant is valid. 1 of 1 were tried: 1 did not fit the device." in said
    result = max(results_of(project), key=lambda one: one.variants)
    assert statuses(result) == {
        "step=20": "ok",
        "step=-1": "does_not_fit",
        "step=-2": "timed_out",
        "step=-3": "wrong_output",
        "step=-4": "crashed",
        "step=1": "ok",
    }
    verdicts = pd.read_csv(project.results / "comparisons.csv")
    assert {*verdicts.kernel} == {"work"}
    assert {*verdicts.parameters} == {"step=1", "step=20"}


def test_clocks_are_searched_with_few_changes_and_restored(gpus, tmp_path):
    gpus("nvidia")
    experiment = {"kernel": "gemm_naive", "framework": "hip", "precision": "f32", "size": 4}
    experiment |= {"block_size": [1, 4], "clock_mhz": [1500, 1000, 750]}
    project = prepared(tmp_path, {}, experiment, device="gpu", clock_control="nvml")
    project.skip_calibration(gpu(0))
    project.call("wattsweep", "run", "searched")
    (result,) = results_of(project)
    clocks = [trial.configuration.clock_mhz for trial in result.trials]
    assert len(clocks) == 6
    assert len(list(groupby(clocks))) == 3
    assert cards.are_untouched()
    powers_w = {t.configuration.clock_mhz: t.power_w for t in result.trials if t.is_raced}
    for clock_mhz, power_w in powers_w.items():
        assert power_w == pytest.approx(100 + 100 * (int(clock_mhz) / 1000) ** 3, rel=0.15)


@pytest.mark.parametrize("target", ["searched", *extra("measure")])
def test_on_slurm_a_search_is_an_allocation_before_the_rounds(tmp_path, target):
    kernels = {"work": {"source": "w.py", "parameters": {"step": [20, 1]}}}
    project = prepared(tmp_path, kernels, {"budget": "10min"}, repeats=1)
    project.call("wattsweep", "init")
    profile = tmp_path / "slurm" / "config.yaml"
    text = profile.read_text().replace("# slurm_partition: gpu", "slurm_partition: cards")
    profile.write_text(text.replace("status-checks: 5", "status-checks: 1"))
    with cluster.running() as slurm:
        project.python = (*slurm.prefix, sys.executable)
        project.call("snakemake", target, "--profile", "slurm")
        jobs = slurm.jobs("Comment", "TimeLimit", "State")
    rounds = ["round1-1"] if target == "measure" else []
    assert [job[0].split("_")[1] for job in jobs] == ["probe", "search", *rounds]
    assert list(jobs[1][1:]) == ["34:00", "COMPLETED"]
    assert results_of(project)[0].finalists[0].parameters == "step=1"
    assert len(project.samples()) == 2 * len(rounds)
