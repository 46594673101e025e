"""HIP: the real compiler for AMD GPUs, and whole studies on a mock of either vendor."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from conftest import opened, survey
from support.builders import every_source
from support.projects import Project, extra

from wattsweep.frameworks import hip_toolchains
from wattsweep.frameworks.base import CompileError

QUICK = {"device": "gpu", "warmup": "none", "repeats": 1, "min_duration_s": 0.2}
UUID = "55550000-1111-2222-3333-444444444444"
SLICE = "MIG-5555ffff-1111-2222-3333-444444444444"


@pytest.fixture
def hipcc():
    return hip_toolchains.amd() or pytest.skip("needs hipcc; Debian's package of that name will do")


@pytest.mark.parametrize("architecture", ["gfx908", "gfx90a"])
def test_every_kernel_compiles_for_amd(hipcc, architecture):
    source, entries = every_source("hip")
    image = hipcc.kernel(source, architecture)
    for text in (f"amdhsa--{architecture}", *(f"{entry}.kd" for entry in entries)):
        assert text.encode() in image


def test_the_runtime_builds_against_the_real_hip(hipcc):
    check = "import ctypes as c; from wattsweep.frameworks import hip_toolchains as t; "
    check += "r = t.amd().runtime(); print(r.count_devices(c.byref(c.c_int())), bool(r.chained))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "0 True\n"


def test_a_compiler_error_shows_its_message(hipcc):
    with pytest.raises(CompileError, match="undeclared identifier 'oops'"):
        hipcc.kernel("KERNEL void k() { oops; }", "gfx90a")


@pytest.mark.alone
def test_a_study_on_amd_checks_its_outputs_and_reads_its_gpu(gpus, rapl, tmp_path):
    gpus("amd", "3")
    project = Project(tmp_path)
    experiment = {"kernel": ["gemm_naive", "gemm_shared"], "framework": "HIP", "block_size": 16}
    project.configure(experiment | {"size": 6, "input_sets": 2}, **QUICK)
    project.measure_and_report()
    runs = pd.read_csv(project.results / "runs.csv")
    assert (len(runs), set(runs.device_uuid.str[:5])) == (4, {"AMD-3"})
    # A launch adds 337.5 W for 2/3 ms, however long a slow host takes over it.
    added_j = (runs.mean_power_w - 400) * runs.time_per_launch_s
    assert added_j.median() == pytest.approx(0.225, rel=0.1)
    host_w = runs.host_energy_per_launch_j / runs.time_per_launch_s
    assert host_w.median() == pytest.approx(220, rel=0.1)
    sample = json.loads(next(iter(project.samples().values())))
    assert "--offload-arch=gfx90a:sramecc+:xnack-" in sample["compiler_options"]
    assert (sample["checked_elements"], sample["versions"]["hip"]) == (36, "6.2.0")
    assert "Host&#39;s energy" in (project.results / "report.html").read_text()


@pytest.mark.parametrize("visible", [SLICE, *extra("5", f"GPU-{UUID}")])
@pytest.mark.alone
def test_the_visible_one_of_eight_gpus_is_charged(gpus, tmp_path, visible):
    gpus("nvidia", visible)
    project = Project(tmp_path)
    project.configure({"framework": "hip", "sync": "none", "size": 4}, **QUICK)
    project.call("wattsweep", "run", "measure")
    (path,) = project.samples()
    assert json.loads(path.read_text())["sensor"]["device_uuid"] == f"GPU-{UUID}"
    (run,) = json.loads(project.call("wattsweep", "energy", path, "--json").stdout)
    (program,) = json.loads(project.call("wattsweep", "exec", "--json", "sleep", "0.5").stdout)
    assert run["mean_power_w"] == pytest.approx(600 + 337.5, rel=0.1)
    assert program["mean_power_w"] == pytest.approx(600, rel=0.02)


@pytest.mark.alone
def test_exec_and_measure_find_an_amd_gpu(gpus, tmp_path):
    gpus("amd", "1")
    project = Project(tmp_path)
    (row,) = json.loads(project.call("wattsweep", "exec", "--json", "sleep", "0.5").stdout)
    assert (row["device_uuid"][:5], row["mean_power_w"]) == ("AMD-1", pytest.approx(200, rel=0.02))
    script = "import time, wattsweep\n"
    script += "print(wattsweep.measure(lambda: time.sleep(1), once=True).mean_power_w)"
    assert float(subprocess.check_output([sys.executable, "-c", script])) == pytest.approx(
        200, rel=0.02
    )


@pytest.mark.gpu
def test_cuda_hip_and_opencl_agree_on_a_real_gpu(tmp_path):
    opened("hip", "gpu")
    project = Project(tmp_path)
    project.configure({"sync": "none", "size": 1024}, device="gpu", min_duration_s=0.3)
    project.call("wattsweep", "run")
    runs = pd.read_csv(project.results / "runs.csv")
    energy_j = runs.groupby("framework").energy_per_launch_j.mean()
    assert set(energy_j.index) == survey().seeing(survey().choose("gpu"))
    assert runs.device_uuid.nunique() == 1
    assert energy_j.max() < 1.3 * energy_j.min()
