"""CUDA, through CuPy and NVRTC."""

import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Sync
from wattsweep.devices import Device, Limits, pci_address
from wattsweep.frameworks.base import Framework, Loop, bind
from wattsweep.kernels.base import Launch

PRELUDE = """\
#define KERNEL extern "C" __global__
#define GLOBAL
#define SHARED __shared__
#define BARRIER __syncthreads()
#define GROUP_X blockIdx.x
#define GROUP_Y blockIdx.y
#define LOCAL_X threadIdx.x
#define LOCAL_Y threadIdx.y
#define LOCAL_SIZE_X blockDim.x
typedef unsigned long long u64;
"""


class Cuda(Framework):
    name = "cuda"
    remedy = (
        "Install the CuPy that fits the CUDA version in `nvidia-smi`: `make setup` in a checkout, "
        "or else `pip install 'cupy-cuda12x[ctk]'` or `pip install 'cupy-cuda13x[ctk]'`."
    )

    @staticmethod
    def serves(device: Device) -> bool:
        return device.kind == "gpu" and device.vendor == "nvidia"

    @staticmethod
    def devices() -> list[Device]:
        import cupy

        runtime = cupy.cuda.runtime
        return [_describe(runtime.getDeviceProperties(i)) for i in range(runtime.getDeviceCount())]

    def __init__(self, device: Device) -> None:
        import cupy

        self._cupy = cupy
        cupy.cuda.Device(self.devices().index(device)).use()
        cupy.cuda.set_allocator(None)  # a pool would keep one size's memory from the next

    def versions(self) -> dict[str, str]:
        cuda = self._cupy.cuda
        return {
            "cupy": self._cupy.__version__,
            "cuda_driver": _dotted(cuda.runtime.driverGetVersion()),
            "cuda_runtime": _dotted(cuda.runtime.runtimeGetVersion()),
            "nvrtc": ".".join(map(str, cuda.nvrtc.getVersion())),
        }

    def compile(self, source: str) -> Any:
        module = self._cupy.RawModule(code=PRELUDE + source)
        module.compile()
        return module

    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        return self._cupy.empty(elements, dtype)

    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.asarray(buffer[first : first + elements].get(), dtype)

    def loop(self, program: Any, launch: Launch, buffers: Mapping[str, Any], sync: Sync) -> Loop:
        kernel = program.get_function(launch.entry)
        grid, block, arguments = launch.grid, launch.block, bind(launch, buffers)
        stream = self._cupy.cuda.get_current_stream()
        events = [self._cupy.cuda.Event(disable_timing=True) for _ in range(2)]

        def queued(launches: int) -> None:
            for _ in range(launches):
                kernel(grid, block, arguments)
            stream.synchronize()

        def chained(launches: int) -> None:
            this, previous = events
            for launched in range(launches):
                kernel(grid, block, arguments)
                this.record(stream)
                stream.wait_event(this)
                if launched:
                    previous.synchronize()
                this, previous = previous, this
            stream.synchronize()

        return {"event": chained, "none": queued}[sync]


def _describe(properties: Mapping[str, Any]) -> Device:
    # CuPy reads the UUID as a C string: it ends early at a zero byte, and else runs on.
    raw_uuid = properties.get("uuid", b"")[:16]
    return Device(
        kind="gpu",
        vendor="nvidia",
        name=properties["name"].decode(),
        uuid=str(uuid.UUID(bytes=raw_uuid)) if len(raw_uuid) == 16 else None,
        pci_address=pci_address(
            properties["pciDomainID"], properties["pciBusID"], properties["pciDeviceID"]
        ),
        limits=Limits(
            memory_bytes=properties["totalGlobalMem"],
            buffer_bytes=properties["totalGlobalMem"],
            shared_bytes=properties["sharedMemPerBlock"],
            block_threads=properties["maxThreadsPerBlock"],
            block_shape=tuple(properties["maxThreadsDim"]),
            grid_shape=tuple(properties["maxGridSize"]),
            fp64=True,
        ),
    )


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"
