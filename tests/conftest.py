import ctypes
import functools
import os
import subprocess
import sys

import pytest
from builders import TESTS

from wattsweep import cli
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.measurement import discovery


@functools.cache
def survey():
    return discovery.survey()


def pytest_runtest_setup(item):
    # Only where there is no sign of one: a GPU whose frameworks are broken fails its tests.
    if item.get_closest_marker("gpu") and not discovery.sign_of_gpu():
        pytest.skip("needs an NVIDIA GPU, and this machine has none")


def opened(name, kind):
    return FRAMEWORKS[name](survey().view(name, survey().choose(kind)))


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(("opencl", "cpu"), id="opencl-cpu"),
        pytest.param(("opencl", "gpu"), id="opencl-gpu", marks=pytest.mark.gpu),
        pytest.param(("cuda", "gpu"), id="cuda-gpu", marks=pytest.mark.gpu),
    ],
)
def framework(request):
    return opened(*request.param)


@pytest.fixture(scope="session", params=["cuda", "opencl"])
def gpu_framework(request):
    return opened(request.param, "gpu")


@pytest.fixture(scope="session")
def cpu_framework():
    return opened("opencl", "cpu")


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    subprocess.run(
        ["cc", "-shared", "-fPIC", TESTS / "standins" / "driver.c", "-o", path], check=True
    )
    library = ctypes.CDLL(str(path))
    library.take_calls.restype = ctypes.c_char_p
    return library


@pytest.fixture
def nvml(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS / "standins"), prepend=os.pathsep)
    return lambda lacking: monkeypatch.setenv("NVML_LACKS", lacking)


@pytest.fixture
def wattsweep_command(monkeypatch, capsys):
    """Gives the exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wattsweep", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return run
