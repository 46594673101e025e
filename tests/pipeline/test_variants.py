"""A `kernel_run` job's process, which walks a kernel's variants and sizes."""

import json
import re
import sys
import threading
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support.builders import CPU, gpu, plan
from support.projects import Project, eventually

from wattsweep.kernels.own.functions import Function
from wattsweep.measurement.kernel_runs.precompiling import precompile
from wattsweep.study import anchors
from wattsweep.study.campaign import Campaign
from wattsweep.study.config.loading import load_study
from wattsweep.study.plan import Plan

QUICK = {"min_duration_s": 0.05, "max_duration_s": 0.1, "warmup": "none"}
LOGGING = """
import ctypes, os, pathlib

LOG = pathlib.Path(__file__).with_name("calls")
os.chdir("data")

def work(size, step):
    os.chdir("below")
    with LOG.open("a") as log:
        print(os.getpid(), step, size, os.environ.get("LEFT_BEHIND", "clean"), file=log)
    os.environ["LEFT_BEHIND"] = "other" if step == 9 else "usual"
    if (step, size) == (-1, 1):
        ctypes.string_at(0)
    if (step, size) == (-2, 2):
        ctypes.PyDLL(None).sleep(1000)
    return lambda: pathlib.Path("here").stat()
"""
SOURCE = """\
__kernel void scale(__global const float *x, __global float *y, int n)
{
#if FAULT == 1
#error no such variant
#endif
    int i = get_global_id(0);
    if (i < n) y[i] = (FAULT == 2 ? 3 : 2) * x[i];
}
"""
REFERENCE = "def reference(x):\n    open('calls', 'a').write(f'{len(x)} ')\n    return 2 * x\n"
SCALE = {
    "source": "k.cl",
    "arguments": "const float x[n], float y[n], int n",
    "threads": "n",
    "reference": "r.py",
}


def prepared(folder, files, kernels, experiment, **settings):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    project = Project(folder)
    project.configure({"kernel": list(kernels), **experiment}, kernels=kernels, **QUICK | settings)
    project.skip_calibration(CPU)
    return project


def pending(folder):
    """Return the parameters and sizes that a further sitting would measure."""
    with chdir(folder):
        study = load_study([Path("config.yaml")])
        runs = anchors.pending(Plan(study, Campaign(study.campaign).hardware()), "next")
    return {(run.configuration.parameters, run.size) for run in runs}


def logged(folder, steps, sizes, isolate=False, status=0, **settings):
    """Return the project, and the calls that its `kernel_run` jobs made."""
    kernels = {"work": {"source": "w.py", "parameters": {"step": steps}, "isolate": isolate}}
    files = {"w.py": LOGGING, "data/below/here": ""}
    project = prepared(folder, files, kernels, {"size": sizes}, **settings)
    project.call("wattsweep", "run", "measure", "integrate", status=status)
    calls = pd.read_csv(folder / "calls", sep=" ", names=["pid", "step", "size", "environment"])
    return project, calls[calls.pid != calls.pid[0]]  # the first process is the probe


def test_one_process_walks_a_rounds_variants_though_the_workload_changes_folder(tmp_path):
    project, calls = logged(tmp_path, [1, 2, 3, 4], [1, 2])
    assert list(calls.groupby("pid").size()) == [8, 8]
    assert list(calls["size"]) == [1, 2] * 8
    assert set(calls.environment[calls["size"] == 1]) == {"clean"}
    assert len(project.samples()) == 16
    assert [path.name for path in (tmp_path / "data").rglob("*")] == ["below", "here"]


def test_isolated_variants_get_a_process_each(tmp_path):
    _, calls = logged(tmp_path, [1, 2, 3], [1, 2], isolate=True, repeats=1)
    assert list(calls.groupby("pid").step.agg(["nunique", "size"]).stack()) == [1, 2] * 3


def test_a_variant_that_sets_a_variable_otherwise_shares_no_process(tmp_path):
    project, calls = logged(tmp_path, [1, 9, 2], [1, 2], repeats=1)
    measured = calls[calls["size"] == 2]
    assert list(measured.pid[measured.step == 9].isin(measured.pid[measured.step != 9])) == [False]
    assert len(project.samples()) == 6


def test_each_variant_finds_the_files_globals_and_its_helpers_set_up_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("MODE", "")
    (tmp_path / "set_up.py").write_text("import os\nos.environ['MODE'] += 'fast'\n")
    (tmp_path / "w.py").write_text(
        "import os\nkept = []\ndef work(width):\n    import set_up\n    kept.append(width)\n"
        "    return kept, os.environ['MODE']\n"
    )
    function = Function(tmp_path / "w.py", "work")
    for width in (1, 2, 3):
        function.start_afresh()
        assert function({"width": width}) == ([width], "fast")


def test_a_file_that_can_run_only_once_in_a_process_still_has_all_its_variants(tmp_path):
    once = "import sys\nassert not hasattr(sys, 'defined')\nsys.defined = True\n"
    files = {"w.py": once + "def work(size, step):\n    return int\n"}
    kernels = {"work": {"source": "w.py", "parameters": {"step": [1, 2, 3]}}}
    project = prepared(tmp_path, files, kernels, {"size": 1}, repeats=1)
    project.call("wattsweep", "run", "measure")
    assert len(project.samples()) == 3


def test_isolating_a_python_workload_measures_it_anew(tmp_path):
    (tmp_path / "w.py").write_text("def work(size):\n    return int\n")
    kernels = (
        {"work": {"source": str(tmp_path / "w.py"), "isolate": one}} for one in (False, True)
    )
    first, second = (plan({"kernel": "work", "size": 1}, kernels=one).runs[0] for one in kernels)
    assert first.folder != second.folder


def test_a_built_in_kernels_first_variant_that_fails_costs_no_other(tmp_path):
    project, adds = Project(tmp_path), {"kernel": "vector_add", "sync": "none", "size": 64}
    project.configure(adds | {"per_thread": [1, 2, 4]}, repeats=1, **QUICK)
    project.skip_calibration(CPU)
    first = plan(adds | {"per_thread": [1, 2, 4]}, CPU).runs[0].configuration.parameters
    project.inject(
        "from wattsweep.kernels.streaming import VectorAdd as Kernel\n"
        "plain = Kernel.source\n"
        f"Kernel.source = lambda k, c, n: '?' if c.parameters == {first!r} else plain(k, c, n)"
    )
    assert (
        f"{first} does not compile" in project.call("wattsweep", "run", "measure", status=1).stderr
    )
    assert len(project.samples()) == 2


def test_a_variant_that_crashes_or_hangs_costs_no_other_its_runs(tmp_path):
    project, _ = logged(tmp_path, [-1, -2, 1, 2], [1, 2, 3], status=1, timeout_s=2)
    missing = pd.read_csv(project.results / "missing.csv")
    lost = {("step=-1", 1): "SIGSEGV", ("step=-2", 2): "timed out", ("step=-2", 3): "timed out"}
    assert sorted(zip(missing.parameters, missing["size"], strict=True)) == sorted([*lost] * 2)
    assert all(lost[row.parameters, row.size] in row.reason for row in missing.itertuples())
    assert len(project.samples()) == 18


def test_a_variant_that_crashes_in_the_probe_or_alone_is_missing_stops_no_study(tmp_path):
    crash = "import ctypes\ndef work(size, step):\n"
    crash += "    return ctypes.string_at(0) if step > 1 else int"
    kernels = {"work": {"source": "w.py", "parameters": {"step": [1, 2, 3]}}}
    project = prepared(tmp_path, {"w.py": crash}, kernels, {"size": 1}, repeats=1)
    for _ in range(2):
        said = project.call("wattsweep", "run", "measure", status=1).stderr
        assert "Failures: 2." in said
        assert all(f"step={step}" in said.partition("error:")[2] for step in (2, 3))
        assert len(project.samples()) == 1
    project.configure({"kernel": "work", "size": 1, "step": [2, 3]}, kernels=kernels, **QUICK)
    said = project.call("wattsweep", "run", "measure", status=1).stderr
    assert "error: probe: work-python-none-none-step=2: The process was ended by SIGSEGV" in said


def test_each_variant_is_checked_and_they_share_the_references_result(tmp_path):
    kernels = {"scale": SCALE | {"parameters": {"FAULT": [0, 3, 4]}}}
    files = {"k.cl": SOURCE, "r.py": REFERENCE}
    experiment = {"sync": "none", "size": [300, 400]}
    project = prepared(tmp_path, files, kernels, experiment, repeats=1)
    project.call("wattsweep", "run", "measure")
    assert (tmp_path / "calls").read_text() == "300 400 "
    checked = [json.loads(text)["checked_elements"] for text in project.samples().values()]
    assert sorted(checked) == [300] * 3 + [400] * 3

    # The invalid ones are skipped, unless no variant of their space is valid.
    faulty = {"kernel": "scale", "sync": "none", "size": 300, "FAULT": [5, 1, 2]}
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    config["experiments"] = {"some": faulty, "none": faulty | {"size": 500, "FAULT": 2}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    said = project.call("wattsweep", "run", "measure", status=1).stderr
    assert len(project.samples()) == 7
    assert re.search(r"(?s)skipped \S+FAULT=1 at size 300:.*FAULT=1 does not compile", said)
    assert "FAULT=2 at size 300:\n  the output is wrong" in said
    assert "FAULT=2 in round 1, size 500:\n  the output is wrong" in said
    assert "Failures: 1." in said

    assert pending(tmp_path) == {("FAULT=2", 500)}
    (tmp_path / "r.py").write_text(REFERENCE + "# corrected")
    assert pending(tmp_path) == {("FAULT=1", 300), ("FAULT=2", 300), ("FAULT=2", 500)}


def test_a_sweep_without_a_reference_skips_invalid_variants_and_flags_one_that_differs(tmp_path):
    kernel = SCALE | {"reference": None, "parameters": {"FAULT": [1, 0, 2, 3, 9]}}
    kernel["block"] = "4 ^ FAULT"
    project = prepared(tmp_path, {"k.cl": SOURCE}, {"scale": kernel}, {"sync": "none", "size": 300})
    ended = project.measure_and_report()
    assert "FAULT=1 is a baseline of e, so nothing gets a verdict" in ended.stderr
    assert "2 variants were skipped" in ended.stdout
    assert "unfinished" not in ended.stdout
    runs = pd.read_csv(project.results / "runs.csv")
    assert sorted(runs.param_FAULT) == [0, 0, 2, 2, 3, 3]
    assert list(runs.param_FAULT[runs["flags"].str.contains("outputs_differ")]) == [2, 2]
    reasons = pd.read_csv(project.results / "missing.csv").groupby("param_FAULT").reason
    assert list(reasons.size()) == [2, 2]
    assert re.match("(?s)Skipped: .* does not compile", reasons.last()[1])
    assert re.match("Skipped: .* does not fit .* the block 262144 exceeds", reasons.last()[9])
    logs = sorted(project.results.glob("sittings/*/round*/*.log"))
    assert [log.read_text().count("does not") for log in logs] == [2, 0]  # each was tried once
    assert pending(tmp_path) == set()


def test_a_compiler_that_crashes_costs_only_its_variant(tmp_path):
    kernels = {"scale": SCALE | {"parameters": {"FAULT": [3, 4, 5]}}}
    files = {"k.cl": SOURCE, "r.py": REFERENCE}
    project = prepared(tmp_path, files, kernels, {"sync": "none", "size": 300}, repeats=1)
    project.inject(
        "from wattsweep.frameworks.opencl import OpenCl\n"
        "plain = OpenCl.compile\n"
        "OpenCl.compile = lambda cl, text: os.abort() if 'FAULT 4' in text else plain(cl, text)"
    )
    said = project.call("wattsweep", "run", "measure", status=1).stderr
    assert "FAULT=4 in round 1, size 300:\n  The process was ended by SIGABRT" in said
    assert len(project.samples()) == 2


def test_variants_are_compiled_at_once_and_each_source_once():
    planned = plan({"kernel": "vector_add", "framework": "cuda", "per_thread": [1, 2, 4]})
    together, sources = threading.Barrier(3, timeout=20), []

    class Compiler:
        def precompile(self, source):
            together.wait()
            sources.append(source)

    cases = [(run.configuration, run.size) for run in planned.runs]
    precompile(Compiler(), planned.kernel(cases[0][0]), cases, threads=3)
    assert len(sources) == len(set(sources)) == 3


def test_a_source_edited_in_mid_run_has_no_effect_and_is_named(tmp_path):
    files = {
        "w.py": "def work(size):\n    import helper\n    return helper.first\n",
        "helper.py": "import inspect\ndef first():\n    assert 'first' in inspect.getsource(first)",
        "k.cl": SOURCE,
        "r.py": "from factor import BY\ndef reference(x):\n    return BY * x\n",
        "factor.py": "BY = 2",
    }
    kernels = {"work": {"source": "w.py"}, "scale": SCALE | {"parameters": {"FAULT": 0}}}
    project = prepared(tmp_path, files, kernels, {"sync": "none", "size": 300})
    pipeline = project.start("wattsweep", "run", "measure", "integrate")
    eventually(lambda: list(project.results.glob("sittings/*/probe.json")))
    for name in files:
        (tmp_path / name).write_text("half an edit (")
    said = project.finish(pipeline).stderr
    assert len(pd.read_csv(project.results / "runs.csv")) == 4
    assert all(f"{name} was edited after this run began" in said for name in files)


def test_a_process_reads_idle_power_once_and_beside_variants_preheats_the_card(gpus, tmp_path):
    gpus("nvidia")
    project = Project(tmp_path)
    project.inject(
        "from wattsweep.measurement.protocol.meter import Meter\n"
        "Meter.warm = lambda *_: print('warm', file=open('loads', 'a')) or 1\n"
        "Meter.idle_power_w = lambda _: print('idle', file=open('loads', 'a')) or 100\n"
        "Meter.preheat = lambda _, loop, duration_s: print(duration_s, file=open('loads', 'a'))"
    )
    project.skip_calibration(gpu())
    adds = {"kernel": "vector_add", "framework": "hip", "sync": "none", "size": [4, 5]}
    for variants, loads in (([1], "idle warm idle"), ([2, 4], "idle warm idle 0.75")):
        settings = QUICK | {"device": "gpu", "warmup": "sitting"}
        project.configure(adds | {"per_thread": variants}, **settings)
        project.call("wattsweep", "run", "measure")
        assert (tmp_path / "loads").read_text().split() == loads.split()
        (tmp_path / "loads").unlink()


SWITCHING = """
import functools, torch

@functools.cache
def once():
    torch.backends.cudnn.benchmark = True

@torch.compile
def scaled(x, name):
    return x * len(name) + torch.compiler.is_compiling()

def work(tf32, name=""):
    once()
    if tf32:
        torch.backends.cuda.matmul.allow_tf32 = True
    is_compiled = bool(name and scaled(torch.zeros(1, device="cuda"), name))
    return torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.benchmark, is_compiled
"""


@pytest.mark.gpu
def test_a_pytorch_variant_finds_the_state_that_a_fresh_process_would(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path(tmp_path / "w.py").write_text(SWITCHING)
    function = Function(tmp_path / "w.py", "work")
    for tf32 in (False, True, False, True):
        function.start_afresh()
        assert function({"tf32": tf32}) == (tf32, True, False)
    for number in range(10):  # past the limit of eight recompilations
        function.start_afresh()
        assert function({"tf32": False, "name": f"{number}"}) == (False, True, True)
    function.start_afresh()


def test_when_every_run_fails_its_cause_is_the_only_error(tmp_path):
    files = {"k.cl": "#define FAULT 2\n" + SOURCE, "r.py": REFERENCE}
    project = prepared(
        tmp_path, files, {"scale": SCALE}, {"kernel": "scale", "size": 64}, repeats=1
    )
    said = project.call("wattsweep", "run", status=1).stderr
    assert "No run succeeded, so there is no report." in said
    assert said.count("error: ") == 1
    assert "wrong" in said.partition("error: ")[2]
