"""Occupancy, from the profiler or else from the hardware's limits."""

import os
import shutil
import sys

import pandas as pd
import pytest
from support import cluster
from support.builders import CPU, H200, gpu, plan
from support.machines import STANDINS
from support.projects import Project

from wattsweep.axes import Configuration
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.toolkits import find_executable
from wattsweep.measurement.kernel_runs import nsight, occupancy
from wattsweep.measurement.kernel_runs.workload import BuiltKernel

QUICK = {"device": "gpu", "warmup": "none", "repeats": 1, "min_duration_s": 0.1}
BLOCKS = {"kernel": "vector_add", "framework": "hip", "sync": "none", "block_size": [64, 256]}
LOG = """\
==WARNING== Note: Running with unmodified GPU clocks.
"ID","Kernel Name","gpu__time_duration.sum","{}","{}"
"","","ns","%","%"
"0","sort","3,000","80.00","20.00"
"1","sort","1,000","40.00","60.00"
"2","wattsweep_mark","900","1.56","1.00"
"3","wattsweep_mark","900","1.56","1.00"
"4","add","1,000","n/a","n/a"
"5","wattsweep_mark","900","1.56","1.00"
"6","unfinished","1,000","50.00","50.00"
"""


@pytest.fixture
def ncu(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    shutil.copy(STANDINS / "ncu", tmp_path / "bin")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))


def test_a_cases_kernels_are_weighted_by_time_and_a_failure_shifts_no_other():
    assert nsight.read_cases(LOG.format(*nsight._METRICS)) == [(70, 30), None, None]


def test_a_profiler_that_is_refused_or_absent_gives_the_remedy(ncu, monkeypatch):
    monkeypatch.delenv("CUDA_PATH", raising=False)
    monkeypatch.setenv("NCU_REFUSES", "1")
    with pytest.raises(WattsweepError, match="NVreg_RestrictProfilingToAdminUsers=0"):
        nsight.profile(["true"])
    monkeypatch.setattr(nsight, "find_executable", lambda *_: None)
    with pytest.raises(WattsweepError, match="not installed"):
        nsight.profile(["true"])


@pytest.mark.parametrize(
    ("block_size", "pct"), [(1, 50), (32, 50), (64, 100), (96, 98.44), (768, 75)]
)
def test_theoretical_occupancy_from_the_chips_limits(cpu_framework, monkeypatch, block_size, pct):
    monkeypatch.setattr(cpu_framework, "compile", lambda source: None)
    made = Configuration(
        kernel="stream_increment",
        framework="opencl",
        precision="f32",
        sync="none",
        block_size=str(block_size),
        clock_mhz="default",
    )
    assert occupancy.theoretical_pct(BuiltKernel(cpu_framework, made), 100, H200) == pct


def test_it_is_asked_for_where_block_sizes_are_swept_and_once_for_all_sync_modes():
    swept = {"framework": "cuda", "block_size": [64, 256], "sync": ["event", "none"], "size": 8}
    one = swept | {"block_size": 64}
    plans = [plan(swept), plan(one), plan(one, occupancy=True), plan(swept | {"occupancy": "no"})]
    plans += [plan(swept, CPU), plan(swept | {"kernel": "transfer"}, occupancy=True)]
    assert [len(one.profiled) for one in plans] == [2, 0, 1, 0, 0, 0]


def test_a_study_profiles_after_its_rounds_and_only_once(gpus, ncu, tmp_path):
    gpus("nvidia")
    project = Project(tmp_path)
    project.configure(BLOCKS | {"size": 100}, **QUICK)
    project.skip_calibration(gpu())
    err = project.call("wattsweep", "run").stderr
    assert err.index("Occupancy in hip") > err.rindex("Round 1")
    assert "several watts more" in err
    summary = pd.read_csv(project.results / "summary.csv")
    columns = ["block_size", "achieved_occupancy_pct", "theoretical_occupancy_pct"]
    assert summary[columns].to_numpy().tolist() == [[64, 8, 50], [256, 32, 100]]
    assert (project.results / "figures" / "e-vector_add-block-eligible-warps.png").exists()
    assert "Nothing to be done" in project.call("wattsweep", "run").stderr


def test_on_slurm_the_profiler_waits_for_the_rounds_though_a_gpu_is_free(gpus, ncu, tmp_path):
    gpus("nvidia", "0,1")
    project = Project(tmp_path)
    project.call("wattsweep", "init")
    project.configure(BLOCKS | {"size": 100}, **QUICK)
    profile = project.folder / "slurm" / "config.yaml"
    profile.write_text(
        profile.read_text().replace("# slurm_partition: gpu", "slurm_partition: cards")
    )
    for index in (0, 1):
        project.skip_calibration(gpu(index))
    with cluster.running() as slurm:
        project.python = (*slurm.prefix, sys.executable)
        project.call("snakemake", "measure", "--profile", "slurm")
        jobs = {name: times for name, *times in slurm.jobs("Comment", "SubmitTime", "EndTime")}
    assert (
        jobs["rule_profile_wildcards_hip"][0] >= jobs["rule_round1-1_kernel_run_measure_round"][1]
    )
    assert len(list(project.results.glob("occupancy/*/n100.json"))) == 2


def test_on_amd_the_other_kernels_run_and_occupancy_is_named_theoretical(gpus, tmp_path):
    gpus("amd")
    project = Project(tmp_path)
    kernels = {
        "kernel": ["gemm_blas", "transfer", "host_increment"],
        "precision": ["f16", "tf32", "f32"],
    }
    copies = {"direction": "d2h", "host_memory": "pinned", "block_size": 64, "size": 4}
    project.configure(BLOCKS | kernels | copies, occupancy=True, **QUICK)
    project.skip_calibration(gpu(vendor="amd"))
    out = project.measure_and_report().stdout
    summary = pd.read_csv(project.results / "summary.csv")
    assert list(summary.precision) == ["f16", "f32", "u8", "f32"]
    assert summary.achieved_occupancy_pct.count() == 0
    assert summary.peak_gflop_per_s[0] == pytest.approx(181_043, abs=1)
    for text in ("hipBLAS has no tf32", "theoretical occupancy", "profiles only NVIDIA's cards"):
        assert text in out


@pytest.mark.gpu
def test_achieved_occupancy_stays_under_the_theoretical_on_a_real_gpu(tmp_path):
    if not find_executable("ncu", ("CUDA_PATH",), "/usr/local/cuda") or os.geteuid():
        pytest.skip("needs Nsight Compute, and root for the GPU's counters")
    project = Project(tmp_path)
    project.configure(
        BLOCKS | {"framework": "cuda", "block_size": [32, 256], "size": "16M"}, **QUICK
    )
    project.call("wattsweep", "run")
    summary = pd.read_csv(project.results / "summary.csv")
    assert (
        (summary.achieved_occupancy_pct / summary.theoretical_occupancy_pct).between(0.01, 1).all()
    )
    assert summary.achieved_occupancy_pct.is_monotonic_increasing
