"""A study of traces through Snakemake, on the CPU, and the Cholesky program itself."""

import runpy
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from support.builders import ROOT
from support.projects import EXPERIMENT, SETTINGS, Project

from wattsweep.errors import WattsweepError
from wattsweep.study.config.loading import load_study

STUDY = ROOT / "workflow" / "studies" / "cholesky.yaml"
SMALL = {"duration_s": 0.6, "alone_s": 0, "tile": 96, "tiles": 5, "pool": 40}
CHOLESKY = {"source": "workflow/studies/cholesky.py", "parameters": SMALL}


def configure(project, programs, **settings):
    config = SETTINGS | settings | {"traces": programs}
    (project.folder / "config.yaml").write_text(yaml.safe_dump(config))


def traces(project):
    return {p.name: p.read_bytes() for p in project.results.glob("samples/trace_cholesky-*/*")}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("traced"))
    project.call("wattsweep", "init")
    configure(project, {"cholesky": CHOLESKY})
    return project, project.call("wattsweep", "run")


@pytest.fixture
def project(first_run, tmp_path):
    return Project(shutil.copytree(first_run[0].folder, tmp_path / "moved"))


def test_the_study_ends_in_tables_figures_and_a_report(first_run):
    project, ended = first_run
    summary = pd.read_csv(project.results / "attribution" / "summary.csv", index_col="task")
    assert set(summary.index) == {"copy", "potrf", "trsm", "syrk", "gemm"}
    assert summary["count"]["trsm"] == summary["count"]["syrk"] > 0
    assert summary["flags"].str.contains("estimated").all()
    assert len(pd.read_csv(project.results / "attribution" / "validation.csv")) == 4
    each_trace = pd.read_csv(project.results / "attribution" / "tasks.csv")
    has_powers = each_trace["power_w"].notna().any()  # a busy host may leave none that is credible
    figures = {path.stem.split("-")[-1] for path in project.results.glob("figures/*.png")}
    assert figures == {"fit", "mape", *(["power"] if has_powers else [])}
    assert "Tasks:\n  In cholesky, " in ended.stdout
    assert "Power and energy are estimated." in ended.stdout
    assert "Power and energy are estimated" in (project.results / "report.html").read_text()


def test_a_pack_rebuilds_its_tables(project):
    project.call("wattsweep", "pack")
    project.call("wattsweep", "report", "results/my run.zip", "-o", "again")
    for table in project.results.glob("attribution/*"):
        assert (project.folder / "again/attribution" / table.name).read_text() == table.read_text()


def test_grouping_measures_nothing_even_without_the_probes_record(project):
    before = traces(project)
    (project.results / "device.json").unlink()
    configure(project, {"cholesky": CHOLESKY | {"groups": {"=update": ["syrk", "gemm"]}}})
    assert "Traces to make" not in project.call("snakemake").stderr
    assert traces(project) == before
    assert "'=update" in set(pd.read_csv(project.results / "attribution" / "summary.csv").task)


def test_only_a_broken_trace_is_made_again_and_a_wrong_result_is_not_kept(project):
    before = traces(project)
    next(project.results.glob("samples/*/r2*")).write_text("{")
    (project.folder / "wrong.py").write_text("def wrong():\n  return print, lambda: False\n")
    programs = {"cholesky": CHOLESKY, "wrong": {"source": "wrong.py"}}
    configure(project, programs, experiments={"e": EXPERIMENT | {"sync": "none", "size": 20}})
    ended = project.call("snakemake", status=1)
    after = traces(project)
    assert [after[name] == before[name] for name in sorted(before)] == [True, False]
    assert [path.read_text() for path in project.results.glob("set-aside/*/*/*")] == ["{"]
    assert "trace of wrong-r1 and 1 more" in ended.stderr
    assert "the output is wrong" in ended.stderr
    assert "wrong lacks the trace of repeat 1, 2" in (project.results / "report.html").read_text()
    assert len(pd.read_csv(project.results / "runs.csv")) == 2
    assert "the output is wrong" in (project.results / "attribution" / "missing.csv").read_text()


def test_a_file_of_traces_replaces_the_default_experiments():
    study = load_study([ROOT / "config.yaml", STUDY])
    assert list(study.traces) == ["cholesky"]
    assert study.experiments == {}
    assert load_study([STUDY, ROOT / "config.yaml"]).traces == {}


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ({"source": "absent.py"}, "traces.cholesky: .*absent.py"),
        ({"parameters": {"duration": 3}}, "Did you mean 'duration_s'"),
        ({"parameters": {"tiles": [3, 4]}}, "one value"),
        ({"tiles": 3}, "go in `parameters`"),
        ({"solver": "fast"}, "ols, bounded"),
        ({"entry": "main"}, "unknown function"),
    ],
)
def test_a_bad_program_is_refused_before_anything_runs(tmp_path, program, message):
    config = {"traces": {"cholesky": {"source": str(STUDY.with_suffix(".py"))} | program}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(WattsweepError, match=message):
        load_study([tmp_path / "config.yaml"])


@pytest.mark.parametrize("order", ["left_looking", "right_looking"])
@pytest.mark.parametrize("kind", ["Cpu", pytest.param("Gpu", marks=pytest.mark.gpu)])
def test_the_factor_is_numpys_and_the_check_sees_one_wrong_element(kind, order):
    program = runpy.run_path(STUDY.with_suffix(".py"))
    batch = program["Batch"](program[kind](32), side=32, tiles=4, pool=25, seed=1)
    batch.factorise(SimpleNamespace(task=lambda _: nullcontext()), 4, program[order])

    def whole(tile):
        rows = [
            [tile(i, j).tolist() if j <= i else np.zeros((32, 32)) for j in range(4)]
            for i in range(4)
        ]
        return np.tril(np.block([list(map(np.array, row)) for row in rows]))

    lower = whole(batch.original)
    expected = np.linalg.cholesky(lower + np.tril(lower, -1).T)
    assert whole(lambda i, j: batch.matrices[1][i, j]) == pytest.approx(expected, abs=1e-12)
    assert batch.is_right()
    batch.matrices[1][3, 1][5, 7] += 1e-6
    assert not batch.is_right()
