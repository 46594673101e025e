import functools

import pytest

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
