"""`wattsweep check` in a git repository, and `compare --fail-above`."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import stats

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.verdicts import regressions
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.checking.cases import find_cases
from wattsweep.checking.revision import copied
from wattsweep.checking.rounds import CheckRule, look
from wattsweep.measurement.machine import discovery
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.loading import load_study

WORK = """\
import time
from mylib.pace import STEP_S
def work(n, {arguments}):
    print("noise")
    return lambda: time.sleep(STEP_S * {steps})
"""
SCALE = """\
__kernel void scale(__global const float *a, __global float *b, int n)
{
    const int i = get_global_id(0);
    if (i < n)
        b[i] = %s * a[i];
}
"""
COMPILED = {
    "source": "scale.cl",
    "arguments": ["const float a[n]", "float b[n]", "int n"],
    "threads": ["n"],
}


class Repository:
    """A repository with a study in `study/`, whose workload imports a package in `src/`."""

    def __init__(self, root):
        self.root, self.study = root, root / "study"
        self.git("init", "-q")
        self.write("src/mylib/pace.py", "STEP_S = 0.004")
        self.write("study/work.py", WORK.format(arguments="", steps=1))
        self.configure({"work": {"source": "work.py"}})
        self.environment = {"PYTHONPATH": str(root / "src")}

    def git(self, *arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def configure(self, kernels):
        experiments = {name: {"kernel": name, "size": 64} for name in kernels}
        study = {"device": "cpu", "min_duration_s": 0.1, "kernels": kernels}
        self.write("study/config.yaml", yaml.safe_dump(study | {"experiments": experiments}))

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Commit")

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.root.rglob("*")}

    def check(self, *options, status, against="HEAD"):
        command = [sys.executable, "-m", "wattsweep", "check", "--against", against]
        command += ["--threshold", "40%", *map(str, options)]
        environment = os.environ | self.environment
        ended = subprocess.run(
            command, cwd=self.study, env=environment, capture_output=True, text=True, timeout=120
        )
        assert ended.returncode == status, ended.stdout + ended.stderr
        assert "Traceback" not in ended.stderr
        return ended

    def rows(self, *options, status):
        rows = json.loads(self.check("--json", *options, status=status).stdout)
        return {(row["kernel"], row["metric"]): row for row in rows}


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def repository(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", cache)
    (root := tmp_path / "my repo").mkdir()
    return Repository(root)


def test_a_regression_in_an_imported_package_is_named_and_nothing_is_touched(repository, tmp_path):
    repository.commit()
    repository.write("src/mylib/pace.py", "STEP_S = 0.016")
    before = repository.files()
    ended = repository.check("--markdown", tmp_path / "comment.md", status=1)
    assert repository.files() == before
    assert "Regression of more than 40% against HEAD (" in ended.stdout
    assert "- work n=64: " in ended.stdout
    assert "estimated energy" in ended.stdout
    assert "noise" not in ended.stdout
    comment = (tmp_path / "comment.md").read_text()
    assert comment.startswith("### wattsweep: Regression of more than 40% against `HEAD (")
    assert "| `work n=64` | time | " in comment


def test_a_parameters_new_value_is_compared_with_its_old_one(repository):
    repository.write("study/work.py", WORK.format(arguments="STEPS", steps="STEPS"))
    repository.configure({"work": {"source": "work.py", "parameters": {"STEPS": [3]}}})
    repository.commit()
    repository.configure({"work": {"source": "work.py", "parameters": {"STEPS": [1]}}})
    row = repository.rows(status=0)["work", TIME]
    assert row["ratio"] < 0.8  # a third, on a quiet machine
    assert (row["regressed"], row["outcome"], row["test"]) == (False, "passed", "paired")


def test_a_compiled_kernel_is_measured_only_if_it_has_changed_and_is_not_new(repository):
    repository.write("study/scale.cl", SCALE % 2)
    repository.write("study/edited.cl", SCALE % 2)
    kernels = {"scale": COMPILED, "edited": COMPILED | {"source": "edited.cl", "entry": "scale"}}
    repository.configure(kernels)
    repository.commit()
    repository.write("study/edited.cl", SCALE % 3)
    repository.configure(kernels | {"work": {"source": "work.py"}})
    command = [sys.executable, "-m", "wattsweep", "check", "--against", "HEAD", "--json"]
    ended = subprocess.run([*command, "--budget", "1"], cwd=repository.study, capture_output=True)
    rows = {row["kernel"]: row for row in json.loads(ended.stdout)}
    assert (rows["scale"]["outcome"], rows["work"]["outcome"]) == ("unchanged", "new")
    assert rows["scale"]["ratio"] is None
    assert rows["edited"]["pairs"] == 3


def test_a_broken_working_tree_is_an_error_and_a_broken_revision_is_undecided(repository):
    repository.commit()
    repository.write("src/mylib/pace.py", "STEP_S = 1 / 0")
    (comment := repository.root.parent / "comment.md").write_text("No regression")
    assert "work n=64 fails in the" in repository.check("--markdown", comment, status=2).stderr
    assert comment.read_text().startswith("### wattsweep: The check ended with an error.")
    repository.commit()
    repository.write("src/mylib/pace.py", "STEP_S = 0.004")
    said = " ".join(repository.check(status=3).stdout.split())
    assert "work cannot be measured at HEAD" in said
    assert "study/work.py, line 2: ZeroDivisionError" in said


def test_a_revision_that_would_run_the_working_trees_code_never_passes(repository):
    path = f"import sys; sys.path.append({str(repository.root / 'src')!r})\n"
    repository.write("study/work.py", path + WORK.format(arguments="", steps=1))
    repository.environment = {}
    repository.commit()
    said = " ".join(repository.check(status=3).stdout.split())
    assert "it imports mylib.pace from" in said


@pytest.mark.parametrize("name", ["study/scale.cl", "study/work.py"])
def test_a_changed_file_that_is_named_by_its_absolute_path_never_passes(repository, name):
    header, is_python = repository.root / "factor.h", name.endswith(".py")
    header.write_text("#define FACTOR 2")
    if is_python:
        text = f"open({str(header)!r}).close()\n" + WORK.format(arguments="", steps=1)
    else:
        text = f'#include "{header}"\n' + SCALE % "FACTOR"
        repository.configure({"scale": COMPILED})
    repository.write(name, text)
    repository.commit()
    header.write_text("#define FACTOR 3")
    said = " ".join(repository.check(status=3).stdout.split())
    assert "factor.h from the working tree, where that has changed" in said


def cases_of(repository, monkeypatch, *configs):
    """Return the cases and notes of a check against HEAD, without measuring them."""
    monkeypatch.chdir(repository.study)
    monkeypatch.setenv("GIT_DIR", "elsewhere")  # as in a hook
    paths = [Path("config.yaml"), *configs]
    hardware = Hardware(device=discovery.survey().choose("cpu"), frameworks=("opencl",))
    with copied("HEAD") as revision:
        cases, notes = find_cases(load_study(paths), paths, hardware, revision)
        return [(case, case.is_unchanged) for case in cases], notes


@pytest.mark.parametrize(
    ("before", "now", "met"),
    [([1], [50], ["1"]), ([1], [50, 100], ["1", "1"]), ([1, 2], [2, 50], [None, "1"])],
)
def test_a_new_value_meets_the_one_it_replaced_also_beside_an_uncommitted_config(
    repository, monkeypatch, before, now, met
):
    repository.write("study/scale.cl", SCALE % "FACTOR")
    repository.configure({"scale": COMPILED | {"parameters": {"FACTOR": before}}})
    repository.commit()
    repository.configure({"scale": COMPILED | {"parameters": {"FACTOR": now}}})
    repository.write("study/ci.yaml", "seed: 2")
    cases, notes = cases_of(repository, monkeypatch, Path("ci.yaml"))
    found = [None if same else case.before.configuration.parameters[7:] for case, same in cases]
    assert (found, notes) == (met, [])
    assert cases[-1][0].label.endswith("(was FACTOR=1)")


def test_a_renamed_kernel_is_not_new_and_an_added_block_meets_the_old_one(repository, monkeypatch):
    repository.write("study/scale.cl", SCALE % 2)
    other = COMPILED | {"entry": "scale"}
    repository.configure({"scale": COMPILED, "first": other})
    repository.commit()
    repository.configure({"scale": COMPILED | {"block": [32]}, "second": other})
    ((blocked, _), (renamed, _)), notes = cases_of(repository, monkeypatch)
    assert blocked.before.configuration.block_size == "256"
    assert "it may have been first there" in renamed.fault
    assert notes == [
        "The experiments have changed. Both sides ran today's.",
        "Only the revision has first.",
    ]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ('#include "elsewhere/factor.h"', False),
        ('#\tinclude\t"elsewhere/factor.h"', False),
        ('#define HEADER "factor.h"\n#include HEADER', False),
        ('// #include "elsewhere/factor.h"', True),
        ("#include <stdint.h>", True),
    ],
)
def test_a_header_that_only_the_compiler_finds_may_have_changed(
    repository, monkeypatch, head, expected
):
    repository.write("study/scale.cl", f"{head}\n{SCALE % 2}")
    repository.configure({"scale": COMPILED})
    repository.commit()
    assert [is_unchanged for _, is_unchanged in cases_of(repository, monkeypatch)[0]] == [expected]


def test_a_study_that_is_all_new_is_undecided(repository):
    repository.git("commit", "-qm", "Nothing", "--allow-empty")
    assert {row["outcome"] for row in repository.rows(status=3).values()} == {"new"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--against", "nowhere"], "'nowhere' is no commit here"),
        (["--against=--all"], "'--all' is no commit here"),
        (["--against", "HEAD", "--threshold", "2"], "Write a percentage such as 2%"),
        (["--against", "HEAD", "--budget", "soon"], "Write a time from 1 s"),
        (["--against", "HEAD", "--markdown", "config.yaml"], "would replace config.yaml"),
        (["--against", "HEAD", "--markdown", "."], "it is a folder"),
        (["--against", "HEAD", "--markdown", "pipe"], "it is no ordinary file"),
    ],
)
def test_bad_options_are_refused(repository, wattsweep_command, monkeypatch, options, words):
    repository.commit()
    monkeypatch.chdir(repository.study)
    os.mkfifo("pipe")
    status, _, said = wattsweep_command("check", *options)
    assert status == 2
    assert words in said


def test_the_looks_share_the_error_rate_however_many_there_are():
    for last in (3, 4, 10, 200):
        tails = [regressions.tail_of_look(n, 0.05, is_last=n == last) for n in range(3, last + 1)]
        assert sum(tails) == pytest.approx(0.05)


def test_a_looks_bounds_are_students():
    logs, runs = np.array([0.03, 0.05, 0.04, 0.045]), []
    for repeat, log in enumerate(logs):
        for side, value in (("before", 1 + repeat), ("now", (1 + repeat) * math.exp(log))):
            runs.append({"side": side, "repeat": repeat, ENERGY: value, TIME: value})
    rule = CheckRule(threshold=0.02, budget_s=1, criteria=Criteria())
    row = look(runs, rule, cases=3, is_last=True).iloc[0]
    least = logs.mean() + stats.t.ppf(0.04 / 6, 3) * stats.sem(logs)
    most = logs.mean() + stats.t.ppf(0.96, 3) * stats.sem(logs)
    assert (row.at_least, row.at_most) == pytest.approx(np.exp([least, most]))
    assert row.outcome == "undecided"


@pytest.mark.parametrize(
    ("values", "status", "words"),
    [
        ((105, 105.5, 104.6, 105.2), 1, "energy_j +5.1%, and at least +4.5%."),
        ((101, 101.4, 100.6, 101.1), 0, "No regression of more than 2% against old."),
        ((80, 90, 70, 85), 0, "No regression"),
        ((99, 106, 101, 104), 3, "More runs would narrow that."),
        ((130,), 3, "without a valid test"),
    ],
)
def test_fail_above_gives_a_table_the_same_exit_codes(
    wattsweep_command, tmp_path, values, status, words
):
    lines = [f"old,{i},100\n`@all|new`,{i},{value}" for i, value in enumerate(values)]
    (table := tmp_path / "t.csv").write_text("\n".join(["label,round,energy_j", *lines]))
    command = ["compare", table, "--baseline", "old", "--fail-above", "2%"]
    ended, printed, _ = wattsweep_command(*command, "--markdown", tmp_path / "t.md")
    assert ended == status
    assert words in printed
    assert "| `'@all\\|new'` | `energy_j` |" in Path(tmp_path / "t.md").read_text()
    ended, printed, _ = wattsweep_command(*command, "--json")
    assert (ended, json.loads(printed)[0]["regressed"]) == (status, status == 1)


@pytest.mark.parametrize(
    "more",
    ["old,1,4,10\nnew,1,5,99\nold,1,6,10\nnew,1,7,99", "new,1,4,\nold,1,4,10", "old,2,1,20"],
    ids=["unpaired runs", "a missing value", "a missing size"],
)
@pytest.mark.filterwarnings("ignore:.*are left out")
def test_fail_above_does_not_pass_on_a_part_of_the_runs(wattsweep_command, tmp_path, more):
    lines = [f"old,1,{i},10\nnew,1,{i},10.0{i}" for i in range(3)]
    (table := tmp_path / "t.csv").write_text("\n".join(["label,size,round,energy_j", *lines, more]))
    assert wattsweep_command("compare", table, "--baseline", "old", "--fail-above", "2%")[0] == 3
