"""OpenCL, through PyOpenCL."""

import ctypes
import re
import struct
import uuid
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Sync
from wattsweep.devices import Device, Limits, pci_address
from wattsweep.frameworks.base import Framework, Loop, bind
from wattsweep.kernels.base import Launch

PRELUDE = """\
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL __kernel
#define GLOBAL __global
#define SHARED __local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GROUP_X ((uint)get_group_id(0))
#define GROUP_Y ((uint)get_group_id(1))
#define LOCAL_X ((uint)get_local_id(0))
#define LOCAL_Y ((uint)get_local_id(1))
#define LOCAL_SIZE_X ((uint)get_local_size(0))
typedef ulong u64;
"""

_VENDORS = {0x10DE: "nvidia", 0x1002: "amd"}
_DEVICE_UUID_KHR = 0x106A
_DEVICE_PCI_BUS_INFO_KHR = 0x410F
_NVIDIA_GRID_SHAPE = (2**31 - 1, 65535, 65535)  # enforced, though OpenCL has no query for it


class OpenCl(Framework):
    name = "opencl"
    remedy = (
        "For an NVIDIA GPU, /etc/OpenCL/vendors/nvidia.icd must hold the line "
        "`libnvidia-opencl.so.1`. For the CPU, install PoCL (`pip install 'pyopencl[pocl]'`, or "
        "the system's pocl-opencl-icd) and `ld` from binutils."
    )

    @staticmethod
    def serves(device: Device) -> bool:
        return True

    @staticmethod
    def devices() -> list[Device]:
        return [device for device, _ in _handles()]

    def __init__(self, device: Device) -> None:
        import pyopencl

        self._cl: Any = pyopencl
        self._handle = next(handle for found, handle in _handles() if found == device)
        self._context = self._cl.Context([self._handle])
        self._queue = self._cl.CommandQueue(self._context)

    def versions(self) -> dict[str, str]:
        return {
            "pyopencl": self._cl.VERSION_TEXT,
            "opencl_platform": " ".join(self._handle.platform.version.split()),
            "opencl_driver": self._handle.driver_version,
        }

    def compile(self, source: str) -> Any:
        with warnings.catch_warnings():  # NVIDIA's compiler remarks on every kernel
            warnings.simplefilter("ignore", self._cl.CompilerWarning)
            return self._cl.Program(self._context, PRELUDE + source).build()

    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        flags = self._cl.mem_flags.READ_WRITE
        return self._cl.Buffer(self._context, flags, elements * dtype.itemsize)

    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        values = np.empty(elements, dtype)
        self._cl.enqueue_copy(self._queue, values, buffer, src_offset=first * dtype.itemsize)
        return values

    def loop(self, program: Any, launch: Launch, buffers: Mapping[str, Any], sync: Sync) -> Loop:
        kernel = self._cl.Kernel(program, launch.entry)
        kernel.set_args(*bind(launch, buffers))
        enqueue, queue, block = self._cl.enqueue_nd_range_kernel, self._queue, launch.block
        threads = tuple(blocks * side for blocks, side in zip(launch.grid, block, strict=True))

        def queued(launches: int) -> None:
            for _ in range(launches):
                enqueue(queue, kernel, threads, block)
            queue.finish()

        def chained(launches: int) -> None:
            previous = enqueue(queue, kernel, threads, block)
            for _ in range(launches - 1):
                this = enqueue(queue, kernel, threads, block, None, [previous])
                previous.wait()
                previous = this
            queue.finish()

        return {"event": chained, "none": queued}[sync]


def _handles() -> list[tuple[Device, Any]]:
    import pyopencl

    kinds = pyopencl.device_type.GPU | pyopencl.device_type.CPU
    # PoCL can list a GPU too, and the vendor's own driver goes before it.
    platforms = sorted(pyopencl.get_platforms(), key=lambda p: "pocl" in p.version.casefold())
    return [
        (_describe(handle, is_cpu=bool(handle.type & pyopencl.device_type.CPU)), handle)
        for platform in platforms
        for handle in platform.get_devices()
        if handle.type & kinds
    ]


def _describe(handle: Any, *, is_cpu: bool) -> Device:
    vendor = "other" if is_cpu else _VENDORS.get(handle.vendor_id, "other")
    raw_uuid = None if is_cpu else _query(handle, _DEVICE_UUID_KHR, 16)
    name = handle.name.strip()
    return Device(
        kind="cpu" if is_cpu else "gpu",
        vendor=vendor,
        # PoCL puts its own driver before the model, differently in each version.
        name=re.sub(r"^(pthread-|cpu-([a-z0-9_]+-)*)", "", name) if is_cpu else name,
        uuid=str(uuid.UUID(bytes=raw_uuid)) if raw_uuid else None,
        pci_address=None if is_cpu else _pci_address(handle),
        limits=Limits(
            memory_bytes=handle.global_mem_size,
            buffer_bytes=handle.max_mem_alloc_size,
            shared_bytes=handle.local_mem_size,
            block_threads=handle.max_work_group_size,
            block_shape=tuple(handle.max_work_item_sizes),
            grid_shape=_NVIDIA_GRID_SHAPE if vendor == "nvidia" else None,
            fp64="cl_khr_fp64" in handle.extensions.split(),
        ),
    )


def _pci_address(handle: Any) -> str | None:
    raw = _query(handle, _DEVICE_PCI_BUS_INFO_KHR, 16)
    return pci_address(*struct.unpack("4I", raw)) if raw else None


def _query(handle: Any, parameter: int, size_bytes: int) -> bytes | None:
    """clGetDeviceInfo for extensions that PyOpenCL does not wrap, through the loader it links."""
    import pyopencl._cl

    value = ctypes.create_string_buffer(size_bytes)
    status = ctypes.CDLL(pyopencl._cl.__file__).clGetDeviceInfo(
        ctypes.c_void_p(handle.int_ptr), parameter, ctypes.c_size_t(size_bytes), value, None
    )
    return value.raw if status == 0 else None
