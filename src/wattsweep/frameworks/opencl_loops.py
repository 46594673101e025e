"""OpenCL's launch loops: in C, and in Python where nothing compiles C."""

import ctypes
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wattsweep.axes import Sync
from wattsweep.frameworks import native
from wattsweep.frameworks.base import Loop
from wattsweep.kernels.problems import Launch

_FUNCTIONS = ("clSetKernelArg", "clEnqueueNDRangeKernel", "clWaitForEvents", "clReleaseEvent")


@dataclass(frozen=True)
class Stride:
    """A kernel keeps its arguments, so only those that differ within a pass are set again."""

    first: tuple[Any, ...]
    places: list[int]
    buffers: list[list[Any]]  # for each launch of a pass, one per place; or a scalar of 64 bits

    @classmethod
    def of(cls, arguments: Sequence[tuple[Any, ...]]) -> Self:
        first = arguments[0]
        places = [i for i, one in enumerate(first) if any(row[i] != one for row in arguments)]
        return cls(first, places, [[row[i] for i in places] for row in arguments])


class _Plan(ctypes.Structure):
    """`struct plan` of loops/opencl.c."""

    _fields_ = (
        ("functions", ctypes.c_void_p * 5),
        ("kernel", ctypes.c_void_p),
        ("queue", ctypes.c_void_p),
        ("dimensions", ctypes.c_size_t),
        ("threads", ctypes.c_size_t * 3),
        ("block", ctypes.c_size_t * 3),
        ("places", ctypes.c_void_p),
        ("buffers", ctypes.c_void_p),
        ("width", ctypes.c_longlong),
        ("sets", ctypes.c_longlong),
    )


def compiled(
    loops: ctypes.CDLL,
    loader: ctypes.CDLL,
    queue: Any,
    kernel: Any,
    launch: Launch,
    stride: Stride,
    sync: Sync,
) -> Loop:
    places = np.array(stride.places, np.int64)
    handles = np.array([getattr(v, "int_ptr", v) for row in stride.buffers for v in row], np.uint64)
    plan = _Plan(
        functions=native.addresses(loader, *_FUNCTIONS, "clFinish"),
        kernel=kernel.int_ptr,
        queue=queue.int_ptr,
        dimensions=len(launch.block),
        threads=launch.threads,
        block=launch.block,
        places=places.ctypes.data,
        buffers=handles.ctypes.data,
        width=len(places),
        sets=len(stride.buffers),
    )
    return native.NativeLoop(loops, sync, plan, (kernel, queue, stride, places, handles))


def interpreted(
    enqueue: Any, queue: Any, kernel: Any, launch: Launch, stride: Stride, sync: Sync
) -> Loop:
    threads, block = launch.threads, launch.block
    sets = [list(zip(stride.places, row, strict=True)) for row in stride.buffers]

    def loop(passes: int) -> None:
        previous = None
        for changes in itertools.islice(itertools.cycle(sets), passes * len(sets)):
            for place, buffer in changes:
                kernel.set_arg(place, buffer)
            if previous is None:
                this = enqueue(queue, kernel, threads, block)
            else:
                this = enqueue(queue, kernel, threads, block, None, [previous])
                previous.wait()
            if sync == "event":
                previous = this
        queue.finish()

    return loop
