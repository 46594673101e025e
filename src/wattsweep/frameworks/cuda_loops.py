"""CUDA's launch loops: in C, from graphs, and in Python where nothing compiles C."""

import ctypes
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from wattsweep.axes import Sync
from wattsweep.frameworks import cuda_driver, native
from wattsweep.frameworks.base import Loop
from wattsweep.kernels.base import Launch

Arguments = Sequence[tuple[Any, ...]]  # a tuple for each input set

_FUNCTIONS = ("cuLaunchKernel", "cuEventRecord", "cuStreamWaitEvent")
_WAITS = ("cuEventSynchronize", "cuStreamSynchronize")
_MOST_GRAPH_LAUNCHES = 256
_SLOT_BYTES = 8


class _Plan(ctypes.Structure):
    """`struct plan` of loops/cuda.c."""

    _fields_ = (
        ("functions", ctypes.c_void_p * 5),
        ("function", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
        ("events", ctypes.c_void_p * 2),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("arguments", ctypes.c_void_p),
        ("width", ctypes.c_longlong),
        ("sets", ctypes.c_longlong),
    )


def compiled(
    loops: ctypes.CDLL, cuda: Any, kernel: Any, launch: Launch, arguments: Arguments, sync: Sync
) -> Loop:
    events = [cuda.Event(disable_timing=True) for _ in range(2)]
    values = np.frombuffer(b"".join(_slot(a) for row in arguments for a in row), np.uint64)
    pointers = values.ctypes.data + _SLOT_BYTES * np.arange(len(values), dtype=np.uint64)
    plan = _Plan(
        functions=native.addresses(ctypes.CDLL(cuda_driver.LIBRARY), *_FUNCTIONS, *_WAITS),
        function=kernel.ptr,
        stream=cuda.get_current_stream().ptr,
        events=tuple(event.ptr for event in events),
        grid=(*launch.grid, 1, 1)[:3],
        block=(*launch.block, 1, 1)[:3],
        arguments=pointers.ctypes.data,
        width=len(launch.arguments),
        sets=len(arguments),
    )
    return native.NativeLoop(loops, sync, plan, (kernel, events, arguments, values, pointers))


def _slot(argument: Any) -> bytes:
    value = argument if isinstance(argument, np.generic) else np.uint64(argument.data.ptr)
    return value.tobytes().ljust(_SLOT_BYTES, b"\0")


def replayed(cuda: Any, kernel: Any, launch: Launch, arguments: Arguments) -> Loop:
    """Graphs of 1, 2, 4, ... passes add up to any count, so none is recorded during a run."""
    stream, recorder = cuda.get_current_stream(), cuda.Stream(non_blocking=True)
    graphs = {}
    for doublings in reversed(range(max(_MOST_GRAPH_LAUNCHES // len(arguments), 1).bit_length())):
        recorder.begin_capture()
        for row in list(arguments) * 2**doublings:
            kernel(launch.grid, launch.block, row, stream=recorder)
        graphs[2**doublings] = graph = recorder.end_capture()
        graph.upload(stream)

    def replay(passes: int, _owners: object = (kernel, arguments)) -> None:
        for length, graph in graphs.items():
            times, passes = divmod(passes, length)
            for _ in range(times):
                graph.launch(stream)
        stream.synchronize()

    return replay


def interpreted(cuda: Any, kernel: Any, launch: Launch, arguments: Arguments, sync: Sync) -> Loop:
    grid, block, stream = launch.grid, launch.block, cuda.get_current_stream()
    events = [cuda.Event(disable_timing=True) for _ in range(2)]

    def queued(passes: int) -> None:
        for row in itertools.islice(itertools.cycle(arguments), passes * len(arguments)):
            kernel(grid, block, row)
        stream.synchronize()

    def chained(passes: int) -> None:
        this, previous = events
        for launched, row in zip(range(passes * len(arguments)), itertools.cycle(arguments)):
            kernel(grid, block, row)
            this.record(stream)
            stream.wait_event(this)
            if launched:
                previous.synchronize()
            this, previous = previous, this
        stream.synchronize()

    return {"event": chained, "none": queued}[sync]
