"""The whole workflow, through Snakemake, on the CPU."""

import json
import re
import shutil
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support.builders import CPU, ROOT, plan
from support.projects import EXPERIMENT, PROTOCOL, Project


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("a folder's name"))
    project.call("wattsweep", "init")
    project.configure(gpus="all")
    return project, project.call("wattsweep", "run", "--cores", "8", "--resources", "card=4")


@pytest.fixture
def project(first_run, tmp_path):
    """A finished campaign, moved to another folder."""
    return Project(shutil.copytree(first_run[0].folder, tmp_path / "moved here"))


def test_a_study_ends_in_tables_figures_a_report_and_a_ranking(first_run):
    project, ended = first_run
    runs = pd.read_csv(project.results / "runs.csv")
    assert len(runs) == len(project.samples()) == 8
    assert set(project.results.glob("samples/*/*")) == set(project.samples())
    assert set(runs.source) == {"estimated"}
    assert list(runs.energy_per_launch_j) == pytest.approx(
        runs.mean_power_w * runs.time_per_launch_s
    )
    comparisons = pd.read_csv(project.results / "comparisons.csv")
    assert len(comparisons) == 6
    assert set(comparisons.test) == {"paired"}
    assert len(list(project.results.glob("figures/*.png"))) == 10
    assert "Power and energy are estimated." in ended.stdout
    assert ended.stdout.endswith("\nReport: results/my run/report.html\n")
    assert len(ended.stdout.splitlines()) <= 25
    assert max(map(len, ended.stdout.splitlines())) <= 100


def test_snakemakes_own_lines_stay_in_its_log(first_run):
    project, ended = first_run
    log = min(project.folder.glob(".snakemake/log/*")).read_text()
    for words in ("SNAKEMAKE", "Building DAG", "Job stats", "rule kernel_run", "Complete log"):
        assert words in log
        assert words not in ended.stderr
    assert ended.stderr.startswith("Runs to measure on")
    assert ended.stderr.count("Round ") == 2
    assert "`wattsweep doctor` says how to measure it.\n" in ended.stderr


def test_jobs_run_one_at_a_time_in_the_seeded_order(first_run):
    project, _ = first_run
    by_time = sorted(project.samples(), key=lambda path: path.stat().st_mtime_ns)
    expected = [run.path for run in plan(EXPERIMENT, CPU, campaign="my run", **PROTOCOL).runs]
    assert [path.relative_to(project.folder) for path in by_time] == expected


def test_compare_gives_the_pipelines_numbers_from_runs_csv(first_run):
    project, _ = first_run
    expected = pd.read_csv(project.results / "comparisons.csv")
    options = [f"--metric={metric}" for metric in expected.metric.unique()]
    options += ["--by=sync", "--baseline=event", "--json"]
    ended = project.call("wattsweep", "compare", project.results / "runs.csv", *options)
    columns = ["ratio", "ci_low", "ci_high", "t", "df", "p", "flags", "p_equivalence", "time_ratio"]
    found = pd.DataFrame(json.loads(ended.stdout))
    pd.testing.assert_frame_equal(found[columns], expected[columns])
    # The pipeline corrects a pair further if one of its answers has picked it.
    is_picked = expected.p_adjusted > found.p_adjusted + 1e-5
    pd.testing.assert_frame_equal(
        *(table.loc[~is_picked, ["p_adjusted", "verdict"]] for table in (found, expected))
    )


def test_snakemakes_own_report_holds_the_page_the_tables_and_the_figures(first_run, tmp_path):
    project, _ = first_run
    project.call("snakemake", "--report", tmp_path / "all.zip")
    names = {name.rpartition("/")[2] for name in zipfile.ZipFile(tmp_path / "all.zip").namelist()}
    assert {"report.html", "choices.csv", "e-energy-relative.png"} <= names


def test_a_second_run_does_nothing_but_repeat_the_answers(first_run):
    project, first = first_run
    with (project.folder / "config.yaml").open("a") as config:
        config.write("# a comment\n")
    before = {path: path.stat().st_mtime_ns for path in project.results.rglob("*")}
    again = project.call("snakemake", "--verbose")
    assert "Nothing to be done" in again.stderr
    assert "SNAKEMAKE" in again.stderr
    assert again.stdout == first.stdout
    tables = project.call("wattsweep", "run", "--tables")
    assert tables.stderr == "Nothing to be done.\n"
    assert "energy (estimated)" in tables.stdout
    assert before == {path: path.stat().st_mtime_ns for path in project.results.rglob("*")}


def test_the_graph_shows_a_job_for_each_configuration_and_repeat_that_lacks_a_sample(project):
    next(project.results.glob("samples/*-none-*/n33-r2.json")).unlink()
    project.configure({"size": [20, 33]}, repeats=3)
    before = set(project.results.rglob("*"))
    ended = project.call("snakemake", "--dry-run", "--jobs", "8")
    assert "Rounds: 2.\nExpect" in ended.stderr
    shown = re.findall(r"wildcards: (.*kernel=.*)", ended.stdout + ended.stderr)
    assert sorted(shown) == [
        f"repeat={repeat}, part=1, kernel=gemm_naive, framework=opencl, precision=f64, "
        f"sync={sync}, block_size=256, clock_mhz=default, others=default"
        for repeat, sync in ((2, "none"), (3, "event"), (3, "none"))
    ]
    graph = project.call("snakemake", "--dag").stdout
    assert len(re.findall(r'label = "kernel_run.*kernel: gemm_naive', graph)) == 3
    assert set(project.results.rglob("*")) == before


def test_until_stops_after_measuring_or_says_what_to_use(project):
    next(project.results.glob("samples/*/n33-r2.json")).unlink()
    said = project.call("snakemake", "--until", "kernel_run", status=2).stderr
    assert "Use the target `measure`" in said
    assert project.newly_measured("--until", "measured") == ["f64/n33-r2"]


def test_a_dry_run_on_an_unknown_device_says_what_the_study_holds(project):
    project.configure({"precision": ["f64", "f32"]}, campaign="new")
    said = project.call("snakemake", "--dry-run").stderr
    assert "Experiment e, repeats: 2\n  kernel: gemm_naive\n  framework: auto\n" in said
    assert "  precision: f64, f32\n  sync: event, none\n  block_size: 256\n  size: 20, 33\n" in said


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("utf-16", "repeats: 3"),
        ("cp1252", "repeats:\xa03\t# für später"),
        ("utf-8", "repeats: 3\t"),
    ],
)
def test_a_config_that_the_folder_takes_gets_through_configfile(project, encoding, line):
    text = f"{line}\r\nexperiments:\r\n  ?if x: {{kernel: gemm_shared}}\r\n"
    (project.folder / "my study.yaml").write_bytes(text.encode(encoding))
    arguments = ["--config", "campaign=new", "--configfile", "my study.yaml", "-n"]
    said = project.call("wattsweep", "run", *arguments).stderr
    assert "Experiment ?if x, repeats: 3\n  kernel: gemm_shared" in said


def test_a_new_size_axis_value_and_repeat_measure_only_themselves(project):
    project.configure(
        {"size": [20, 33, 40], "sync": "none", "precision": ["f64", "f32"]}, repeats=3
    )
    wanted = {f"{p}/n{n}-r{r}" for p in ("f64", "f32") for n in (20, 33, 40) for r in (1, 2, 3)}
    there = {f"f64/n{n}-r{r}" for n in (20, 33) for r in (1, 2)}
    assert project.newly_measured("measure") == sorted(wanted - there)


def test_an_anchor_and_a_control_are_measured_beside_an_added_configuration(project):
    np.save(project.folder / "my input.npy", np.arange(5))
    experiment = {"sync": "event", "size": 20, "input": ["random", "my input.npy"]}
    project.configure(experiment, anchor=True, control=True)
    kinds = Counter([*name.split("-"), "new"][2] for name in project.newly_measured())
    assert kinds == {"new": 2, "anchor": 2, "control": 2}
    for name in ("comparisons.csv", "control.csv"):
        assert set(pd.read_csv(project.results / name).pairs) == {2}
    assert "Nothing to be done" in project.call("snakemake").stderr


def test_the_sensor_is_calibrated_once_and_every_sample_carries_the_result(first_run):
    project, ended = first_run
    (kept,) = (json.loads(path.read_text()) for path in project.results.glob("calibration/*"))
    assert ended.stderr.count("Calibrating") == 1
    for content in project.samples().values():
        assert json.loads(content)["calibration"] == kept["calibration"]
        assert not json.loads(content)["interpreted"]


def test_without_a_compiler_python_launches_and_the_runs_say_so(project):
    project.inject("from wattsweep.frameworks import native; native.load = lambda name: None")
    project.configure({"sync": "none", "size": 21}, repeats=1)
    assert "No C compiler" in project.call("snakemake", "measure").stderr
    (path,) = project.results.glob("samples/*/n21-*")
    assert "python_loop" in project.call("wattsweep", "energy", path).stdout


def test_a_deleted_or_truncated_sample_is_measured_again_and_reaches_the_tables(project):
    next(project.results.glob("samples/*/n33-r2.json")).unlink()
    cut = next(project.results.glob("samples/*/n20-r2.json"))
    cut.write_bytes(remains := cut.read_bytes()[:500])
    before = project.samples()
    assert "Runs to measure on" in project.call("snakemake", "--dry-run").stderr
    assert project.samples() == before

    said = project.call("snakemake", "measure", "report").stderr
    assert (
        f"{cut.relative_to(project.folder)}: this sample file is truncated or corrupt. It is now"
        in said
    )
    del before[cut]
    assert before.items() <= project.samples().items()
    assert sorted(path.stem for path in project.samples().keys() - before) == ["n20-r2", "n33-r2"]
    assert ": 2 of 8. Rounds: 1.\nExpect about" in said
    assert [path.read_bytes() for path in project.results.glob("set-aside/*/*/*")] == [remains]
    assert sorted(pd.read_csv(project.results / "runs.csv").sitting.value_counts()) == [2, 6]


def test_a_new_significance_level_measures_nothing_even_without_snakemakes_memory(project):
    before = pd.read_csv(project.results / "comparisons.csv")
    shutil.rmtree(project.folder / ".snakemake")
    assert project.newly_measured("--config", "significance_level=0.2") == []
    after = pd.read_csv(project.results / "comparisons.csv")
    assert (after.ci_high < before.ci_high).all()
    assert "80% intervals" in (project.results / "report.html").read_text()


def test_report_rebuilds_everything_from_the_samples_alone(project):
    names = ["runs.csv", "summary.csv", "comparisons.csv", "drift.csv", "report.html"]
    before = [(project.results / name).read_bytes() for name in names]
    for path in project.results.iterdir():
        if path.name != "samples":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    project.inject("import sys; sys.modules.update(cupy=None, pyopencl=None, pynvml=None)")
    assert project.newly_measured("report") == []
    assert [(project.results / name).read_bytes() for name in names] == before


def test_snakemakes_forcing_and_cleaning_leave_the_samples(project):
    assert project.newly_measured("measure", "--forceall") == []
    assert project.newly_measured("--delete-all-output") == []
    assert not (project.results / "runs.csv").exists()


def test_a_wrong_output_is_not_kept_and_fails_the_run_after_the_report(project):
    project.inject(
        "from wattsweep.kernels import gemm\n"
        "text = gemm.Gemm.source\n"
        "gemm.Gemm.source = lambda *a: text(*a).replace('k < n', 'k < n - (n == 25)')"
    )
    project.configure({"size": [20, 25, 30]}, repeats=1)
    ended = project.call("snakemake", status=1)
    assert "size 25 and 1 more:\n  the output is wrong" in ended.stderr
    assert set(pd.read_csv(project.results / "runs.csv")["size"]) == {20, 30}
    html = (project.results / "report.html").read_text()
    assert "unfinished: 2 of 6" in html
    assert ">the output is wrong" in html


def test_a_warm_up_that_fails_costs_only_its_own_size(project):
    project.inject(
        "from wattsweep.errors import WattsweepError\n"
        "from wattsweep.measurement.rig import Rig\n"
        "def warm(rig, size, seed):\n"
        "    if size == 30: raise WattsweepError('out of memory')\n"
        "Rig.warm = warm"
    )
    project.configure({"sync": "none", "size": [21, 30]}, repeats=1)
    assert "size 30:\n  out of memory" in project.call("snakemake", "measure", status=1).stderr
    assert [len(list(project.results.glob(f"samples/*/n{n}-*"))) for n in (21, 30)] == [1, 0]


def test_bad_and_impossible_studies_are_refused_before_any_measurement(project):
    before = project.samples()
    project.configure({"precision": "f33"})
    assert "Did you mean 'f32'?" in project.call("wattsweep", "run", status=2).stderr
    project.configure({"size": [21, "512M"]})
    assert "Refused: gemm_naive-opencl" in project.call("wattsweep", "run", status=1).stderr
    project.configure({"sync": "graph"})
    assert "nothing that runs on" in project.call("wattsweep", "run", status=1).stderr
    assert project.samples() == before


def test_answers_that_are_out_of_date_are_not_repeated(project):
    ended = project.call("snakemake", "measure", "--config", "significance_level=0.2")
    assert ended.stdout == ""


@pytest.mark.parametrize(
    ("argument", "status", "message"),
    [
        ("reprot", 1, "error: unknown target 'reprot'. Did you mean 'report'?"),
        ("a.yaml", 1, "error: 'a.yaml' is no target. To use it as a config, write --configfile"),
        ("--config=a.yaml", 2, "error: --config takes KEY=VALUE, and got 'a.yaml'. For a file"),
        ("--bogus", 2, "error: unrecognized arguments: --bogus."),
    ],
)
def test_a_mistyped_argument_gets_one_line(first_run, argument, status, message):
    (line,) = first_run[0].call("wattsweep", "run", argument, status=status).stderr.splitlines()
    assert line.startswith(message)


def test_failed_analysis_jobs_get_their_cause_and_no_traceback(project):
    project.inject(
        "if sys.orig_argv[3:5] == ['wattsweep.pipeline', 'compare']: os.kill(os.getpid(), 9)\n"
        "if sys.orig_argv[3:5] == ['wattsweep.pipeline', 'aggregate']: sys.modules['pandas'] = None"
    )
    arguments = ["report", "--keep-going", "--forcerun", "aggregate", "compare"]
    said = project.call("wattsweep", "run", *arguments, status=1).stderr
    assert "error: compare: The process was ended by SIGKILL." in said
    assert re.search(r"error: aggregate: ModuleNotFoundError: .*\n.*\n.*/aggregate.log\n", said)
    assert said.count("rror") == 3


def test_init_keeps_what_is_there_and_run_needs_a_config(tmp_path):
    project = Project(tmp_path)
    assert "wattsweep init" in project.call("wattsweep", "run", status=2).stderr
    assert "no.yaml" in project.call("wattsweep", "run", "--configfile", "no.yaml", status=2).stderr
    (tmp_path / "no.yaml").write_text("repeats: 2\n\tseed: 1\n")
    assert "line 2" in project.call("wattsweep", "run", "--configfile=no.yaml", status=2).stderr
    (tmp_path / "config.yaml").write_text("mine")
    assert "kept  config.yaml" in project.call("wattsweep", "init").stdout
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_the_wheel_runs_in_an_empty_folder(tmp_path):
    Project(ROOT).call("hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist")
    shutil.unpack_archive(next(tmp_path.glob("dist/*.whl")), tmp_path / "site", "zip")
    (tmp_path / "empty").mkdir()
    project = Project(tmp_path / "empty", {"PYTHONPATH": str(tmp_path / "site")})
    project.call("wattsweep", "init")
    assert (project.folder / "config.yaml").read_text() == (ROOT / "config.yaml").read_text()
    project.configure({"sync": "none", "size": 20}, repeats=1)
    project.skip_calibration(CPU)
    project.call("wattsweep", "run")
    assert (
        str(tmp_path / "site/wattsweep/bundle")
        in next(tmp_path.glob("empty/.s*/log/*")).read_text()
    )
    assert (project.results / "report.html").exists()
    assert "Nothing to be done" in project.call("wattsweep", "run").stderr


@pytest.mark.gpu
def test_cuda_and_opencl_agree_on_a_real_gpu(tmp_path):
    project = Project(tmp_path)
    project.configure({"sync": "none", "size": 1024}, device="gpu", min_duration_s=0.3)
    project.call("wattsweep", "run")
    runs = pd.read_csv(project.results / "runs.csv")
    assert runs.device_uuid.nunique() == 1
    assert "estimated" not in set(runs.source)
    energy_j = runs.groupby("framework").energy_per_launch_j.mean()
    assert energy_j["opencl"] == pytest.approx(energy_j["cuda"], rel=0.3)
