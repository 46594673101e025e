"""Capturing many calls of a function in a CUDA graph, through PyTorch or CuPy."""

import sys
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from wattsweep.errors import WattsweepError, shortened
from wattsweep.frameworks import cuda_driver
from wattsweep.measurement.machine.in_use import Wait

Call = Callable[[], object]

_GRAPH_S, _MOST_CALLS = 0.005, 200  # so that launching the graph costs next to nothing
_WARM_CALLS = 3


def captured(fn: Call, wait: Wait) -> tuple[Call, int]:
    """Return a function that launches a graph of calls of `fn`, and the number of those calls."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if not (has_torch := bool(torch and torch.cuda.is_initialized())) and not cupy:
        raise WattsweepError(
            "graph=True needs a function that uses the GPU through PyTorch, Triton or CuPy. Leave "
            "it out, or capture a graph yourself and measure its launch."
        )
    wait()
    start_s = time.monotonic()
    fn()
    wait()
    calls = min(max(round(_GRAPH_S / (time.monotonic() - start_s)), 1), _MOST_CALLS)

    def repeat(count: int) -> None:
        for _ in range(count):
            fn()

    try:
        if has_torch:
            return _with_torch(torch, cupy, repeat, calls), calls
        return _with_cupy(cupy, repeat, calls), calls
    except (RuntimeError, UserWarning) as error:
        first = error.__context__ or error  # ending a failed capture raises an error of its own
        cause = shortened(str(first).strip().partition("\n")[0], 200).rstrip(".")
        raise WattsweepError(
            f"the function cannot be captured in a graph: {cause}. It must queue its work on the "
            "current stream, and neither wait for it nor read a result. Leave out graph=True, and "
            "restart Python if CUDA now reports errors."
        ) from error


def _with_torch(torch: Any, cupy: Any, repeat: Callable[[int], None], calls: int) -> Call:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    shared = cupy.cuda.ExternalStream(stream.cuda_stream) if cupy else nullcontext()
    with torch.cuda.stream(stream), shared, warnings.catch_warnings():
        warnings.filterwarnings("error", ".*Graph is empty")
        repeat(_WARM_CALLS)  # libraries allocate their workspaces for each stream
        # A wait within a capture would leave PyTorch's allocator and random numbers unusable.
        mode = torch.cuda.get_sync_debug_mode()
        warnings.filterwarnings("ignore", "Synchronization debug mode")
        torch.cuda.set_sync_debug_mode("error")
        try:
            repeat(1)
        finally:
            torch.cuda.set_sync_debug_mode(mode)
        with torch.cuda.graph(graph, stream=stream):
            repeat(calls)
    return lambda: graph.replay()


def _with_cupy(cupy: Any, repeat: Callable[[int], None], calls: int) -> Call:
    with cupy.cuda.Stream(non_blocking=True) as stream:
        repeat(_WARM_CALLS)
        stream.begin_capture()
        try:
            repeat(calls)
        finally:
            graph = stream.end_capture()
    if not (cupy.cuda.runtime.is_hip or cuda_driver.count_nodes(graph.graph)):
        raise RuntimeError("the graph is empty")
    return lambda: graph.launch(stream)
