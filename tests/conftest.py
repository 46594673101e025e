"""Fixtures that all tests share: frameworks, mock GPUs and sensors, and the command line."""

import ctypes
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import machines
from support.builders import TESTS

from wattsweep import cli
from wattsweep.frameworks import FRAMEWORKS, cuda_driver
from wattsweep.measurement.api.station import close_stations
from wattsweep.measurement.machine import discovery
from wattsweep.measurement.protocol import step_load

# Whatever this machine allows, the CPU's power is estimated unless a test brings its own RAPL.
os.environ["WATTSWEEP_POWERCAP"] = os.devnull
# Without cached bytecode, each test project would compile every library again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_configure(config):
    # Each of pytest-xdist's workers has the CPU device to itself.
    if hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["WATTSWEEP_LOCKS"] = folder.name


@pytest.fixture(autouse=True)
def fresh_stations():
    """Keep a test from the sampler of the one before, which had other mock GPUs."""
    yield
    close_stations()


@functools.cache
def survey():
    return discovery.survey()


def pytest_runtest_setup(item):
    # Skip only if there is no sign of a GPU, so that one with broken frameworks fails its tests.
    if item.get_closest_marker("gpu") and not discovery.sign_of_gpu():
        pytest.skip("needs an NVIDIA GPU, and this machine has none")


def opened(name, kind):
    if name == "hip" and not survey().devices[name]:
        pytest.skip("needs HIP: hipcc, or nvcc and HIP's headers")
    return FRAMEWORKS[name](survey().view(name, survey().choose(kind)))


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(("opencl", "cpu"), id="opencl-cpu"),
        pytest.param(("opencl", "gpu"), id="opencl-gpu", marks=pytest.mark.gpu),
        pytest.param(("cuda", "gpu"), id="cuda-gpu", marks=pytest.mark.gpu),
        pytest.param(("hip", "gpu"), id="hip-gpu", marks=pytest.mark.gpu),
    ],
)
def framework(request):
    return opened(*request.param)


@pytest.fixture(scope="session", params=["cuda", "hip", "opencl"])
def gpu_framework(request):
    return opened(request.param, "gpu")


@pytest.fixture(scope="session")
def cpu_framework():
    return opened("opencl", "cpu")


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    """Compile the mock CUDA, HIP and hipBLAS libraries, and return their folder."""
    folder = tmp_path_factory.mktemp("drivers") / "lib"
    folder.mkdir()
    for name, build in {
        "libcuda.so.1": ["cc", "driver.c"],
        "libamdhip64.so": ["c++", "-w", "-x", "c++", "hip/include/hip/hip_runtime.h"],
        "libhipblas.so": ["cc", "hipblas.c"],
    }.items():
        command = [*build, "-shared", "-fPIC", "-o", folder / name]
        subprocess.run(command, cwd=machines.STANDINS, check=True)
    return folder


@pytest.fixture
def gpus(monkeypatch, tmp_path, libraries):
    """Return a function that installs mock GPUs, given a vendor and optionally the visible ones."""
    return lambda vendor, *visible: machines.install_gpus(
        monkeypatch, tmp_path, vendor, libraries, *visible
    )


@pytest.fixture
def rapl(monkeypatch, tmp_path):
    """Provide a mock RAPL, and yield its folder."""
    with machines.powercap(tmp_path / "powercap") as folder:
        monkeypatch.setenv("WATTSWEEP_POWERCAP", str(folder))
        yield folder


@pytest.fixture(scope="session")
def driver(libraries):
    """Return the mock CUDA driver, whose `take_calls` gives the calls made since the last time."""
    library = ctypes.CDLL(str(libraries / "libcuda.so.1"))
    library.take_calls.restype = ctypes.c_char_p
    return library


@pytest.fixture
def nvml(monkeypatch):
    """Install the mock NVML, and return a function that names the features it should lack."""
    monkeypatch.setenv("PYTHONPATH", str(TESTS / "standins"), prepend=os.pathsep)
    return lambda lacking: monkeypatch.setenv("NVML_LACKS", lacking)


@pytest.fixture
def two_gpus(driver, nvml, monkeypatch):
    """Provide two mock GPUs that draw 300 W and 600 W.

    Yield a function that sets which of them the process has used, such as "1" or "01".
    """
    monkeypatch.setattr(cuda_driver, "LIBRARY", driver._name)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path(driver._name).parent))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path(driver._name).parents[1] / "cache"))
    monkeypatch.setattr(step_load, "_STAGES_S", ((0.1,),))
    yield lambda used: monkeypatch.setenv("CUDA_IN_USE", used)
    driver.take_calls()


@pytest.fixture
def wattsweep_command(monkeypatch, capsys):
    """Return a function that runs the command here, and gives its exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wattsweep", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return run
