"""What the bindings are asked to do, against stand-ins that note each call."""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from builders import gpu

from wattsweep.frameworks.cuda import Cuda
from wattsweep.frameworks.opencl import OpenCl
from wattsweep.kernels.base import Launch

LAUNCH = Launch("k", (2, 3), (16, 4), ())
UUID = bytes.fromhex("1e8fbc45b2a02879dedb7a540d168f88")


@pytest.fixture
def cupy(monkeypatch):
    standin = MagicMock()
    standin.cuda.runtime.getDeviceCount.return_value = 1
    standin.cuda.runtime.getDeviceProperties.return_value = {
        "name": b"NVIDIA H200",
        "uuid": UUID,
        "pciDomainID": 1,
        "pciBusID": 0xCB,
        "pciDeviceID": 0,
        **dict.fromkeys(["totalGlobalMem", "sharedMemPerBlock", "maxThreadsPerBlock"], 1024),
        **dict.fromkeys(["maxThreadsDim", "maxGridSize"], (1024, 1024, 64)),
    }
    monkeypatch.setitem(sys.modules, "cupy", standin)
    return standin


@pytest.mark.parametrize(
    ("raw", "uuid"), [(UUID + b"\x07more", "1e8fbc45-b2a0-2879-dedb-7a540d168f88"), (b"3", None)]
)
def test_a_uuid_that_cupy_cuts_or_overruns_still_identifies_the_card(cupy, raw, uuid):
    cupy.cuda.runtime.getDeviceProperties.return_value["uuid"] = raw
    (device,) = Cuda.devices()
    assert (device.uuid, device.pci_address) == (uuid, "0001:cb:00.0")
    assert device.is_same(
        gpu(uuid="1e8fbc45-b2a0-2879-dedb-7a540d168f88", pci_address="0001:cb:00.0")
    )
    assert not device.is_same(gpu())


@pytest.mark.parametrize(
    ("sync", "expected"),
    [
        ("none", "launch launch launch finish"),
        ("event", "launch rec0 wait0 launch rec1 wait1 host0 launch rec0 wait0 host1 finish"),
    ],
)
def test_cuda_keeps_the_host_one_event_behind(cupy, sync, expected):
    calls = []

    def note(text):
        return lambda *_: calls.append(text)

    cupy.cuda.Event.side_effect = [
        SimpleNamespace(n=n, record=note(f"rec{n}"), synchronize=note(f"host{n}")) for n in (0, 1)
    ]
    cupy.cuda.get_current_stream.return_value = SimpleNamespace(
        wait_event=lambda event: calls.append(f"wait{event.n}"), synchronize=note("finish")
    )
    program = SimpleNamespace(get_function=lambda _: note("launch"))
    Cuda(Cuda.devices()[0]).loop(program, LAUNCH, {}, sync)(3)
    assert " ".join(calls) == expected


@pytest.mark.parametrize(
    ("sync", "expected"),
    [("none", "0[] 1[] 2[] finish"), ("event", "0[] 1[0] host0 2[1] host1 finish")],
)
def test_opencl_keeps_the_host_one_event_behind(sync, expected):
    calls, numbers = [], iter(range(3))

    def enqueue(queue, kernel, threads, block, offset=None, wait_for=()):
        assert (threads, block) == ((32, 12), (16, 4))
        n = next(numbers)
        calls.append(f"{n}{[event.n for event in wait_for]}")
        return SimpleNamespace(n=n, wait=lambda: calls.append(f"host{n}"))

    framework = object.__new__(OpenCl)
    framework._cl = SimpleNamespace(Kernel=MagicMock(), enqueue_nd_range_kernel=enqueue)
    framework._queue = SimpleNamespace(finish=lambda: calls.append("finish"))
    framework.loop(None, LAUNCH, {}, sync)(3)
    assert " ".join(calls) == expected
