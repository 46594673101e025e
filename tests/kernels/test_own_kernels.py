"""Users' own kernels, from .cu, .cl and .py files."""

import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from support.builders import CPU, ROOT, gpu, keys
from support.projects import SETTINGS, Project

from wattsweep.analysis.performance.achieved_rates import rates
from wattsweep.devices import Chip
from wattsweep.errors import WattsweepError
from wattsweep.measurement.kernel_runs.python_workload import PythonWorkload
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.loading import load_study
from wattsweep.study.feasibility import refuse_infeasible
from wattsweep.study.plan import Plan

EXAMPLE = ROOT / "workflow" / "examples"
SOURCE = """\
// __kernel void old(int x)
__kernel void scale(__global const float *x, __global float *y, float by, int n)
{
    int i = get_global_id(0);
    if (i < n) y[i] = by * x[i];
}
"""
SCALE = {
    "source": "k.cl",
    "arguments": "const float x[n], float y[n], float by = 0.5f, int n",
    "threads": "n",
    "reference": "r.py",
}
FILES = {"k.cl": SOURCE, "r.py": "def reference(x, by):\n    return by * x\n"}
WORK = """\
import numpy as np

def scale(size, dtype, step):
    values = np.zeros(size, dtype)
    return (lambda: np.add(values[:1], step, out=values[1:])), lambda: values[-1] == 2
"""
REALS = {"arguments": "const real x[n], real y[n], float by = 1e-3f, int n"}
PYTHON = {"source": "w.py", "parameters": {"step": [2, 3]}}


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """Return a function that plans a study whose config is not in the working folder."""
    monkeypatch.chdir(tmp_path)

    def make(kernel=None, files=None, experiment=None, base=SCALE, device=CPU):
        folder = Path("my study")
        folder.mkdir(exist_ok=True)
        for name, text in (FILES | (files or {})).items():
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        described = {k: v for k, v in (base | (kernel or {})).items() if v is not None}
        experiments = {"e": {"kernel": "scale", "size": 300, **(experiment or {})}}
        config = {"repeats": 1, "kernels": {"scale": described}, "experiments": experiments}
        (folder / "c.yaml").write_text(yaml.safe_dump(config))
        frameworks = ("opencl",) if device is CPU else ("cuda", "hip", "opencl")
        return Plan(load_study([folder / "c.yaml"]), Hardware(device=device, frameworks=frameworks))

    return make


def checked(plan, framework, passes=1):
    run = next(run for run in plan.runs if run.configuration.framework == framework.name)
    built = BuiltKernel(framework, run.configuration, plan.kernel(run.configuration))
    workload = Workload(built, run.size, seed=1)
    workload.loop(passes)
    return workload.verify()


def test_the_example_is_right_in_every_framework(framework):
    study = load_study([EXAMPLE / "stencil.yaml"])
    plan = Plan(study, Hardware(device=gpu(), frameworks=(framework.name,)))
    for member in list(plan.sizes)[1:3]:
        built = BuiltKernel(framework, member.configuration, study.catalogue["stencil"])
        assert Workload(built, 131, seed=1).verify().elements == 131**2
    work = study.catalogue["stencil"].work(member.configuration, 12)
    assert (len(plan.sizes), work.flops, work.moved_bytes) == (4, 400, 244 * 4)


CUDA = """\
#include <cuda_runtime.h>
#include <cstdint>
#include "factor.h"
static __global__ void __launch_bounds__(256) scale(const float *x, float *y, float by, int32_t n)
{
    extern __shared__ float kept[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    kept[threadIdx.x] = i < n ? x[i] : 0;
    if (i < n) y[i] = by * kept[threadIdx.x] * FACTOR;
}
"""
WITH_LOCAL = SOURCE.replace("int n)", "int n, __local float *kept)").replace(
    "y[i] = by * x[i]", "y[i] = by * (kept[get_local_id(0)] = x[i])"
)


def test_a_file_as_people_write_it_runs(planned, framework):
    files = {"k.cu": CUDA, "factor.h": "#pragma once\n#define FACTOR 1", "k.cl": WITH_LOCAL}
    kernel = {"source": ["k.cu", "k.cl"], "shared_bytes": "4 * block_x"}
    assert checked(planned(kernel, files, device=gpu()), framework).elements == 300


def test_a_source_serves_the_frameworks_of_its_language(planned):
    plan = planned({"source": "k.cu", "shared_bytes": 4096}, {"k.cu": CUDA}, device=gpu())
    assert keys(plan) == ["scale-cuda-none-event-b256", "scale-hip-none-event-b256"]
    assert plan.sweeps[0].note == "scale has no form for opencl."


def test_editing_what_is_computed_measures_anew_and_nothing_else_does(planned):
    files = {"k.cl": '#include "h.h"\n' + SOURCE, "h.h": "// one"}

    def path(kernel=None, **changed):
        return (
            planned(kernel, files | {f"{k[0]}.{k[1:]}": v for k, v in changed.items()}).runs[0].path
        )

    first = path()
    as_on_windows = ("\ufeff" + files["k.cl"].replace("\n", "\r\n")).encode("utf-16-le")
    same = [path(kcl=as_on_windows), path({"flops": "n"}), path(rpy=FILES["r.py"] + "# fixed")]
    other = [path(kcl=files["k.cl"] + "//"), path(hh="// two"), path({"threads": "2 * n"})]
    assert (set(same), len({first, *other, path({"reference": None})})) == ({first}, 5)


def test_a_compile_error_has_the_compilers_message_and_the_files_own_line(planned, cpu_framework):
    plan = planned(files={"k.cl": SOURCE.replace("x[i]", "oops")})
    with pytest.raises(WattsweepError, match=r"(?s)does not compile.*k\.cl:5:.*'oops'"):
        checked(plan, cpu_framework)


@pytest.mark.parametrize(
    ("kernel", "reference", "message"),
    [
        ({"threads": "n / 2"}, None, "output is wrong"),
        ({}, "def reference(x):\n    return x[1:]", "returned 299 of float64 for y"),
        ({}, "def reference(x):\n    return {'z': x}", "unknown array 'z'"),
        ({}, "def reference(x):\n    return x / nothing", r"r\.py, line 2: NameError"),
        ({}, "def reference(a):\n    return a", "missing 1 required.*It can take .*by, seed, x, y"),
        ({}, "def reference(x):\n    pass", "output is wrong"),
        ({}, "def reference(x):\n    return x * float('nan')", "output is wrong"),
    ],
)
def test_a_wrong_kernel_or_reference_is_named(planned, cpu_framework, kernel, reference, message):
    with pytest.raises(WattsweepError, match=message):
        checked(planned(kernel, reference and {"r.py": reference}), cpu_framework)


@pytest.mark.parametrize(
    ("body", "reference", "message"),
    [
        ("y[i] = i ? 0 : 1e9", "y = x.copy(); y[0] = 1e9; return y", r"y\[\d+\] is 0.0, not"),
        ("y[i] = x[i] = 1", "return {'y': 1}", r"x\[\d+\] is 1.0, not"),
        ("y[i] = x[i] = 1", "return {'y': 1, 'x': None}", None),
    ],
)
def test_no_output_hides_from_the_check(planned, cpu_framework, body, reference, message):
    source = SOURCE.replace("y[i] = by * x[i]", body).replace("const ", "")
    kernel = {"arguments": SCALE["arguments"].removeprefix("const " * ("x[i]" in body))}
    plan = planned(kernel, {"k.cl": source, "r.py": f"def reference(x):\n    {reference}"})
    with pytest.raises(WattsweepError, match=message) if message else nullcontext():
        assert checked(plan, cpu_framework).elements == 300


def test_switches_and_passed_parameters_take_effect(planned, cpu_framework):
    source = SOURCE.replace("    if (i", "#if TWICE\n    by *= 2;\n#endif\n    if (i")
    files = {"k.cl": source, "r.py": "def reference(x):\n    return 6 * x"}
    kernel = {
        "parameters": {"TWICE": True, "by": 3},
        "arguments": SCALE["arguments"].replace(" = 0.5f", ""),
    }
    assert checked(planned(kernel, files), cpu_framework).worst_error < 1
    with pytest.raises(WattsweepError, match="output is wrong"):
        checked(planned(kernel, files, {"TWICE": "off"}), cpu_framework)


def test_a_python_workload_gets_true_values_and_its_helpers_count(planned):
    work = "from own_helper import N\ndef scale(n, fused):\n"
    work += "    return (lambda: N), lambda: fused is False"
    base = {"source": "w.py", "parameters": {"fused": False}}
    one, two = (
        planned(files={"w.py": work, "own_helper.py": f"N = {n}"}, base=base).runs[0]
        for n in (1, 2)
    )
    assert one.path != two.path
    kernel = planned(base=base).kernel(two.configuration)
    assert [part() for part in kernel.prepare(two.configuration, 1, 1)] == [2, True]
    with pytest.raises(WattsweepError, match="does not take n"):
        planned(files={"w.py": "def scale(fused, N=64): ..."}, base=base)


def test_a_kernel_that_wears_its_values_out_is_noticed(planned, cpu_framework):
    files = {"k.cl": SOURCE.replace("x[i]", "y[i]"), "r.py": "def reference(y):\n    y /= 2"}
    found = [checked(planned(files=files), cpu_framework, passes) for passes in (3, 200)]
    assert [(check.values_lost, check.elements) for check in found] == [(False, 300), (True, 300)]


def test_indices_come_from_the_users_function(planned, cpu_framework):
    source = (
        "kernel void scale(global const int *at, global double *y) { y[at[get_global_id(0)]]++; }"
    )
    functions = (
        "def initial(n):\n    return {'at': range(n - 1, -1, -1)}\n"
        "def reference(y):\n    return y + 1"
    )
    kernel = {"arguments": ["const int at[n]", "double y[n]"], "initial": "r.py"}
    plan = planned(kernel, {"k.cl": source, "r.py": functions}, {"size": 512})
    assert checked(plan, cpu_framework).elements == 512


@pytest.mark.parametrize(
    ("kernel", "source", "message"),
    [
        ({"source": "none.cl"}, None, "none.cl: No such file"),
        ({"source": "k.c"}, None, "name a .cu file"),
        ({"entry": "scales"}, None, "Did you mean 'scale'. Valid: scale"),
        ({"entri": "scale"}, None, "kernels.scale.entri: .*Did you mean 'entry'"),
        ({"grid": "n"}, None, "either `grid`"),
        ({"threads": "m"}, None, "unknown name 'm'"),
        ({"flops": "2n"}, None, "not a valid expression"),
        ({"flops": "n / (n - 300)"}, None, "gives no number at n=300"),
        ({"threads": "n - 300"}, None, "must be at least 1"),
        ({"arguments": "float *x"}, None, "Write an array with its length"),
        ({"arguments": "floot x[n]"}, None, "Did you mean 'float'"),
        ({"arguments": "float x[n], float by"}, None, "by needs a value"),
        ({"arguments": "float x[n], float y[n], int n"}, None, "takes 4 arguments.* gives 3"),
        (
            {},
            SOURCE.replace("int n)", "ulong n)"),
            "takes `ulong n` where the config's n is one int",
        ),
        ({}, "typedef double T;\n" + SOURCE.replace("float *y", "T *y"), "y is an array of float"),
        (
            {"arguments": "float x[n], float y[n], float by = 1, int m = n^4"},
            None,
            "does not fit int",
        ),
        ({"parameters": {"TILE": [1, 2]}}, None, "TILE is never used"),
        ({"parameters": {"T": [0, 1]}}, f"// T\n#ifdef T\n#endif\n{SOURCE}", "write `#if T`"),
        ({"parameters": {"T": ["a", "b"]}}, f"#if T == a\n#endif\n{SOURCE}", "value [ab] for 0"),
        ({"arguments": "float x[n], int size = n * n"}, None, "size already has a value"),
        ({"arguments": "float y[n], float x[n], float by = 1, int n"}, None, "takes x where"),
        (REALS, "#define T float4\n" + SOURCE.replace("float *", "T *"), "x is an array of real"),
        (REALS, "#define real float\n" + SOURCE, "defines `real` itself"),
        ({}, WITH_LOCAL, "`shared_bytes` must give its size"),
        ({"parameters": {"TILE": [1, 2]}}, "#define TILE 4\n" + SOURCE, "defines TILE itself"),
        ({"parameters": {"sync": [1]}}, None, "cannot name a parameter"),
        ({"parameters": {"T": ["$(x)"]}}, None, "not a valid value for T"),
        ({"reference": "r.py:other"}, None, "unknown function 'other'"),
    ],
)
def test_a_fault_in_the_description_is_refused_before_any_run(planned, kernel, source, message):
    def check():
        plan = planned(kernel, source and {"k.cl": source})
        refuse_infeasible(plan, plan.runs, {"opencl": CPU})

    with pytest.raises(WattsweepError, match=message):
        check()


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        ({"size": "auto"}, "scale has no sizes of its own"),
        ({"block_size": "8x8"}, "1-dimensional grid.*use 64"),
        ({"direction": "to_host"}, "no kernel of this experiment has a parameter direction"),
        ({"kernel": "transfer", "direction": "up"}, "unknown direction 'up'"),
        ({"kernel": "vector_add", "baseline": {"per_thread": 4}}, "4 is not among"),
    ],
)
def test_a_fault_in_its_experiment_is_refused(planned, experiment, message):
    with pytest.raises(WattsweepError, match=message):
        planned(experiment=experiment)


def test_a_python_workload_has_the_axes_that_it_takes_and_is_checked(planned):
    axes = {"precision": ["f64", "f32"], "block_size": [64, 256], "sync": ["event", "none"]}
    plan = planned(files={"w.py": WORK}, experiment=axes, base=PYTHON, device=gpu())
    assert keys(plan)[:2] == ["scale-python-f64-none-step=2", "scale-python-f64-none-step=3"]
    right, wrong = (
        PythonWorkload(plan.study.catalogue["scale"], member.configuration, 9, 1, CPU)
        for member in list(plan.sizes)[2:]
    )
    assert right.verify().elements == 1
    with pytest.raises(WattsweepError, match="output is wrong"):
        wrong.verify()
    with pytest.raises(WattsweepError, match="has not used CUDA or HIP on Test GPU"):
        PythonWorkload(plan.study.catalogue["scale"], plan.runs[0].configuration, 9, 1, gpu())


def test_own_kernels_are_swept_like_built_in_ones(tmp_path, wattsweep_command):
    for path in EXAMPLE.glob("stencil.*"):
        shutil.copy(path, tmp_path)
    (tmp_path / "w.py").write_text("def idle(n):\n    return lambda: sum(range(n))")
    config = yaml.safe_load((tmp_path / "stencil.yaml").read_text()) | SETTINGS
    config["kernels"]["idle"] = {"source": "w.py"}
    config["experiments"]["stencil"] |= {"size": 64, "block_size": "16x16"}
    config["experiments"]["python"] = {"kernel": "idle", "size": 1000}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    project = Project(tmp_path)
    project.skip_calibration(CPU)
    project.measure_and_report()
    runs = pd.read_csv(project.results / "runs.csv")
    assert sorted(runs.param_ROWS.dropna()) == [1, 1, 4, 4]
    assert set(runs.kernel[runs["flags"].str.contains("unchecked")]) == {"idle"}
    tests = pd.read_csv(project.results / "comparisons.csv")
    assert {*zip(tests.label, tests.baseline, strict=True)} == {("ROWS=4 n=64", "ROWS=1 n=64")}
    arguments = ("--by", "param_ROWS", "--baseline", 1, "--metric", "time_per_launch_s")
    runs.dropna(subset="param_ROWS").astype({"param_ROWS": int}).to_csv(tmp_path / "t.csv")
    assert wattsweep_command("compare", tmp_path / "t.csv", *arguments)[0] == 0

    before, source = project.samples(), tmp_path / "stencil.cl"
    source.write_text(source.read_text().replace("/ 4", "/ oops"))
    assert "'oops'" in project.call("wattsweep", "run", status=1).stderr
    assert project.samples() == before


def test_a_helper_in_a_plain_folder_counts(planned):
    Path("my study/own_tools").mkdir(parents=True)
    files = {"w.py": "from own_tools.sizes import N\ndef scale(n): ..."}
    one, two = (
        planned(files=files | {"own_tools/sizes.py": f"N = {n}"}, base={"source": "w.py"}).runs[0]
        for n in (1, 2)
    )
    assert one.path != two.path


def test_an_input_that_overflows_is_refused_beside_initial_values(planned, cpu_framework):
    np.save("large.npy", np.array([1e60]))
    kernel = {"arguments": "const float x[n], float y[n], float by = 2, int n", "initial": "r.py"}
    files = {"r.py": FILES["r.py"] + "def initial(n):\n    return {'y': [0] * n}"}
    with pytest.raises(WattsweepError, match="overflows f32"):
        checked(planned(kernel, files, {"input": "large.npy"}), cpu_framework)


def test_a_kernel_of_integers_is_not_held_against_a_floating_point_peak(planned):
    kernel = {"arguments": "const int x[n], int y[n], float by = 2, int n", "flops": "n"}
    plan = planned(kernel, {"k.cl": SOURCE.replace("float *", "int *")})
    configuration = plan.runs[0].configuration
    work = plan.kernel(configuration).work(configuration, 300)
    found = rates(
        work,
        1,
        configuration.precision,
        Chip(architecture="sm_90", units=132, clock_mhz=1980),
        1,
        1,
    )
    assert found["flops_per_launch"] == 300
    assert np.isnan(found["compute_share"])
