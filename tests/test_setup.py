import os
import re
import runpy
import subprocess
import sys
import tomllib

import pytest
import yaml
from support.builders import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "setup_venv.py"))
cupy_extra, sync_options = SCRIPT["cupy_extra"], SCRIPT["sync_options"]
TOOLS = {"import-linter", "mypy", "playwright", "pytest", "pytest-xdist", "ruff", "snakefmt"}


def planned_changes(target, environment):
    """Return the packages that `make TARGET` would add to an environment, and remove from it."""
    make = ["make", "--dry-run", target]
    recipe = subprocess.check_output(make, cwd=ROOT, text=True, env={"PATH": os.environ["PATH"]})
    (setup,) = (line.split() for line in recipe.splitlines() if "setup_venv.py" in line)
    options = sync_options(None, [], dev="--dev" in setup)
    uv = [sys.executable, "-m", "uv", "sync", "--dry-run", "--offline", "--python", sys.executable]
    variables = os.environ | {"UV_PROJECT_ENVIRONMENT": str(environment), "NO_COLOR": "1"}
    plan = subprocess.run(
        [*uv, *options], cwd=ROOT, env=variables, capture_output=True, text=True, check=True
    ).stderr
    return [set(re.findall(rf"(?m)^ {sign} ([\w-]+)", plan)) for sign in (r"\+", "-")]


@pytest.mark.parametrize("target", ["run", "setup"])
def test_running_installs_no_test_tools(target, tmp_path):
    added, _ = planned_changes(target, tmp_path / "venv")
    assert "snakemake" in added
    assert added & TOOLS == set()


@pytest.mark.parametrize("target", ["test", "lint", "dev"])
def test_testing_and_linting_install_their_tools(target, tmp_path):
    added, _ = planned_changes(target, tmp_path / "venv")
    assert TOOLS - added == set()


def test_running_leaves_the_test_tools_installed():
    added, removed = planned_changes("run", sys.prefix)
    assert (added | removed) & TOOLS == set()


def test_another_cupy_is_removed():
    assert "--inexact" in sync_options("cuda13", ["cupy_cuda13x"], dev=False)
    assert "--inexact" not in sync_options("cuda13", ["cupy_cuda12x"], dev=False)


@pytest.mark.parametrize(
    ("asked", "driver", "installed", "extra"),
    [
        ("", None, [], None),
        ("", 12080, [], "cuda12"),
        ("", 13000, ["cupy_cuda12x"], "cuda13"),
        ("", None, ["cupy_cuda12x"], "cuda12"),
        ("13", None, [], "cuda13"),
        ("none", 13000, [], None),
    ],
)
def test_cupy_is_chosen_from_the_driver(asked, driver, installed, extra):
    assert cupy_extra(asked, driver, installed) == extra


def test_a_driver_too_old_for_cupy_is_named():
    with pytest.raises(SystemExit, match=r"CUDA 11.*Update the driver"):
        cupy_extra("", 11080, [])


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_the_conda_environments_hold_every_dependency(name):
    *conda, pip = yaml.safe_load((ROOT / "envs" / f"{name}.yaml").read_text())["dependencies"]
    listed = {re.sub(r"-base| ", "", entry) for entry in conda + pip["pip"]}
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {entry for entry in needed if "[pocl]" not in entry} <= listed
