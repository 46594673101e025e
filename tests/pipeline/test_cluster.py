"""Rounds on a real SLURM and on several cards. The cards are stand-ins."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from support import cluster
from support.builders import ROOT, gpu
from support.projects import Project, eventually, overlaps

from wattsweep import resources
from wattsweep.errors import WattsweepError
from wattsweep.pipeline import job_command
from wattsweep.study.campaign import Campaign
from wattsweep.study.config.loading import load_study
from wattsweep.study.plan import Plan

EXPERIMENT = {"framework": "hip", "sync": "none", "precision": ["f64", "f32"], "size": [4, 5, 6]}
QUICK = {"device": "gpu", "warmup": "none", "min_duration_s": 0.2, "max_duration_s": 0.3}
MODULES = 'module() { [ "$2" != absent ] && echo "$@" >>"$MODULESHOME/log" && export LOADED="$*"; }'


@pytest.fixture
def modules(tmp_path, monkeypatch):
    (tmp_path / "modules/init").mkdir(parents=True)
    (tmp_path / "modules/init/bash").write_text(MODULES)
    monkeypatch.setenv("MODULESHOME", str(tmp_path / "modules"))
    for name in [name for name in os.environ if name.startswith("BASH_FUNC_")]:
        monkeypatch.delenv(name)
    return tmp_path / "modules/log"


def on_cards(folder, experiment=None, **settings):
    folder.mkdir()
    project = Project(folder)
    project.call("wattsweep", "init")
    project.configure(EXPERIMENT | (experiment or {}), **QUICK | settings)
    for card in range(4):
        project.skip_calibration(gpu(card))
    return project


def test_two_rounds_on_slurm_take_four_cards_and_resume_after_scancel(
    gpus, modules, tmp_path, monkeypatch
):
    gpus("nvidia", "0,1,2,3")
    clocks = {"precision": "f64", "clock_mhz": ["default", "max"], "size": list(range(4, 12))}
    settings = {"repeats": 2, "clock_control": "slurm", "anchor": True}
    project = on_cards(tmp_path / "it's mine; ok", clocks, **settings)
    profile = project.folder / "slurm" / "config.yaml"
    text = re.sub(r"# (slurm_partition|gpu_model|runtime)", r"\1", profile.read_text())
    for old, new in {": gpu\n": ": cards\n", "a100": "standin", "24h": "16m"}.items():
        text = text.replace(old, new)
    # A profile from before `kernel_run` gives its settings to `measure_round` alone.
    text += "set-resources: {measure_round: {modules: gcc/13 cuda/12.6, mem_mb: 4321}}\n"
    text = re.sub(r"(?m)^jobs: 8", "jobs: 4", text)
    profile.write_text(text.replace("status-checks: 5", "status-checks: 1"))
    (tmp_path / "my python").symlink_to(sys.prefix)
    python = tmp_path / "my python" / Path(sys.executable).relative_to(sys.prefix)

    with cluster.running() as slurm:
        project.python = (*slurm.prefix, python)
        first = project.start("snakemake", "--profile", "slurm")
        eventually(lambda: slurm.ask("squeue", "-h").count(" R ") == 4 or first.poll(), limit_s=120)
        eventually(lambda: len(project.samples()) >= 4 or first.poll() is not None, limit_s=120)
        while first.poll() is None:
            slurm.cancel_all()
            time.sleep(0.5)
        said = project.finish(first, status=1).stderr
        assert "Measuring was cut short" in said
        assert re.search(r"error: round\S+: its allocation .* See \S", said)
        assert "Error in" not in said
        eventually(lambda: not slurm.ask("squeue", "-h"))
        kept, earlier_jobs = project.samples(), len(slurm.jobs("JobID"))
        assert 4 <= len(kept) < 32

        said = project.call("snakemake", "--profile", "slurm").stderr
        fields = ("Comment", "tres-per-job", "TimeLimit", "State", "MinMemory")
        jobs = slurm.jobs(*fields)[earlier_jobs:]
        assert "Nothing to be done" in project.call("snakemake", "--profile", "slurm").stderr

    runs = project.runs()
    assert f"Test GPU: {32 - len(kept)} of 32" in said
    assert "has been submitted with SLURM jobid" in said
    assert kept.items() <= project.samples().items()
    assert overlaps(runs) == 0
    resumed = runs[runs.sitting == runs.sitting.max()]
    assert resumed.card.nunique() == 4
    assert set(resumed.groupby(["repeat", "size"]).card.nunique()) == {1}
    comparisons = pd.read_csv(project.results / "comparisons.csv")
    assert set(zip(comparisons.test, comparisons.pairs, strict=True)) == {("paired", 2)}
    monkeypatch.chdir(project.folder)
    planned = Plan(load_study([Path("config.yaml")]), Campaign("my run").hardware()).runs
    positions = {run.path: position for position, run in enumerate(planned)}
    for _, on_card in runs.groupby(["sitting", "card"]):
        assert on_card.path.map(positions).dropna().is_monotonic_increasing

    parts = [f"rule_round{r}-{part}_kernel_run_measure_round" for r in (1, 2) for part in (1, 2)]
    assert sorted(job[0] for job in jobs) == ["rule_probe", *parts]
    assert [job[2] for job in jobs] == ["15:00", *["16:00"] * 4]
    assert [job[4] for job in jobs[1:]] == ["4321M"] * 4
    assert {(job[1][-13:], job[3]) for job in jobs} == {("gpu:standin:1", "COMPLETED")}
    assert set(modules.read_text().splitlines()) == {"load gcc/13 cuda/12.6"}
    assert "Measured on 4 cards" in (project.results / "report.html").read_text()


def test_a_checkout_has_the_profile_where_snakemake_looks():
    assert (ROOT / "slurm").resolve() == resources.PROFILES / "slurm"


def test_a_path_that_a_shell_would_misread_is_refused():
    job_command.refuse_unquotable("/a b/$HOME `x`", "/it's é", '/"a"')
    for path in ("/it's $HOME", "/it's `x`", "/a\\b", "/'a\""):
        with pytest.raises(WattsweepError, match="Rename that folder"):
            job_command.refuse_unquotable(path)


def test_modules_are_loaded_by_name_and_a_bad_one_is_named(modules, monkeypatch):
    monkeypatch.setattr(job_command, "JOB", ["printenv", "LOADED"])

    def run(names):
        command = job_command.device_job({"modules": names})
        return subprocess.run(command, capture_output=True, text=True)

    assert run("a/1, $(b) *").stdout == "load a/1 $(b) *\n"
    assert run("absent").returncode == 2
    assert "cannot load absent" in run("absent").stderr


def test_two_cards_take_rounds_at_once_and_comparisons_stay_within_a_card(gpus, rapl, tmp_path):
    gpus("nvidia", "0,1")
    project = on_cards(tmp_path / "p", {"size": [4, 5]}, repeats=3, gpus="all")
    assert "on 2 cards)" in project.measure_and_report("--cores", "4").stderr
    runs = project.runs()
    assert len(runs) == 12
    assert overlaps(runs) == 0
    assert runs.card.nunique() == 2
    rounds = runs.groupby(["repeat", "card"], as_index=False).agg(
        {"start_s": "min", "end_s": "max"}
    )
    assert len(rounds) == 3
    assert overlaps(rounds) == 0
    assert overlaps(rounds.assign(card="any"))
    assert not any("package_energy_j" in channels for channels in runs.channels)
    assert set(pd.read_csv(project.results / "comparisons.csv").pairs) == {3}


def test_pipelines_on_one_card_take_turns_and_repeat_nothing(gpus, tmp_path):
    gpus("nvidia")
    one, other = (on_cards(tmp_path / name, repeats=1) for name in ("one", "other"))
    started = [(p, p.start("snakemake", "measure")) for p in (one, one, other)]
    for project, process in started:
        project.finish(process)
    said = "".join(path.read_text() for path in tmp_path.glob("*/results/*/sittings/*/output.txt"))
    runs = pd.concat([one.runs(), other.runs()])
    assert len(runs) == 12
    assert overlaps(runs) == 0
    assert runs.card.nunique() == 1
    assert said.count("Round 1 of 1") == 4
