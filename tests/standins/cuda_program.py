"""What a test's program needs to use the stand-in of cupti.c, and NVTX as its headers call it."""

import ctypes
import os
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_double, c_int, c_long, c_uint, c_void_p

cuda = ctypes.CDLL("libcupti.so.13")  # as PyTorch loads its own
cuda.new_graph.restype = c_void_p
device, managed, host = (
    (c_int * 16).in_dll(cuda, f"{place}_memory") for place in ("device", "managed", "host")
)
work_counter = (c_int * 1).in_dll(cuda, "work_counter")


class Kernel(ctypes.Structure):
    _fields_ = (
        *(("name", c_char_p), ("power_w", c_double)),
        *(("idle_after", c_long), ("hangs_after", c_long), ("has_counter", c_long)),
        ("hidden_target", c_void_p),
    )

    def __call__(self, duration_s, memory=device, is_configured=False):
        target, duration = c_void_p(ctypes.addressof(memory)), c_double(duration_s)
        values = (c_void_p * 2)(ctypes.addressof(target), ctypes.addressof(duration))
        if is_configured:
            cuda.cuLaunchKernelEx((c_uint * 14)(64, 1, 1, 128, 1, 1), byref(self), values, None)
        else:
            cuda.cuLaunchKernel(byref(self), 64, 1, 1, 128, 1, 1, 0, None, values, None)


def pin_host_memory():
    cuda.cuMemHostAlloc(byref(c_void_p()), c_long(ctypes.sizeof(host)))


def graph_of(*nodes):
    """Return a function that launches a graph of kernels, durations and memories.

    A kernel of None makes a node that runs on the host. With no memory either, it allocates, and
    with the work counter it is a memset.
    """
    graph, executable = c_void_p(cuda.new_graph()), c_void_p()
    for kernel, duration_s, memory in nodes:
        cuda.add_node(graph, kernel and byref(kernel), memory, c_double(duration_s))
    cuda.cuGraphInstantiateWithFlags(byref(executable), graph, c_long(0))
    cuda.cuGraphDestroy(graph)
    return lambda: cuda.cuGraphLaunch(executable, None)


_functions = (c_void_p * 32)()
_table = (c_void_p * 32)(*(ctypes.addressof(_functions) + 8 * index for index in range(32)))


@ctypes.CFUNCTYPE(c_int, c_int, ctypes.POINTER(c_void_p), c_void_p)
def _table_of(module, table, _size):
    table[0] = ctypes.addressof(_table) + (0 if module == 1 else 128)
    return 1


_exported = (c_void_p * 2)(16, ctypes.cast(_table_of, c_void_p))
_export = ctypes.CFUNCTYPE(c_void_p, c_uint)(lambda _: ctypes.addressof(_exported))
ctypes.CDLL(os.environ["NVTX_INJECTION64_PATH"]).InitializeInjectionNvtx2(_export)


@contextmanager
def nvtx_range(name):
    ctypes.CFUNCTYPE(c_int, c_char_p)(_functions[9])(name.encode())
    yield
    ctypes.CFUNCTYPE(c_int)(_functions[11])()


cuda.cuInit(0)
