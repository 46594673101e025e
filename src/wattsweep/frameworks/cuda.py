"""CUDA, through CuPy and NVRTC."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Sync
from wattsweep.devices import Device, Limits, pci_address
from wattsweep.frameworks import builds, cuda_loops, native
from wattsweep.frameworks.base import Buffers, Framework, Loop, bind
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

IEEE_OPTIONS = ("--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--fmad=true")


class Cuda(Framework):
    name = "cuda"
    sync_modes = ("event", "none", "graph")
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
        self.compiler_options = (f"-arch={_architecture(cupy.cuda)}", *IEEE_OPTIONS)
        self._loops = native.load("cuda")

    def versions(self) -> dict[str, str]:
        cuda = self._cupy.cuda
        return {
            "cupy": self._cupy.__version__,
            "cuda_driver": _dotted(cuda.runtime.driverGetVersion()),
            "cuda_runtime": _dotted(cuda.runtime.runtimeGetVersion()),
            "nvrtc": ".".join(map(str, cuda.nvrtc.getVersion())),
        }

    def compile(self, source: str) -> Any:
        # Not through RawModule, which always adds -ftz=true.
        cuda, source, options = self._cupy.cuda, PRELUDE + source, self.compiler_options

        def build(path: Path) -> None:
            path.write_bytes(compile_with_nvrtc(cuda.nvrtc, source, options))

        module = cuda.Module()
        ingredients = (source, options, cuda.nvrtc.getVersion())
        with builds.cached(".bin", ingredients, build) as path:
            module.load(path.read_bytes())
        return module

    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        return self._cupy.empty(elements, dtype)

    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.asarray(buffer[first : first + elements].get(), dtype)

    def write(self, buffer: Any, first: int, values: NDArray[Any]) -> None:
        buffer[first : first + len(values)].set(values)

    def duplicate(self, buffer: Any) -> Any:
        copy = self.allocate(buffer.size, buffer.dtype)
        copy.data.copy_from_device(buffer.data, buffer.nbytes)
        return copy

    def loop(self, program: Any, launch: Launch, sets: Sequence[Buffers], sync: Sync) -> Loop:
        cuda, kernel = self._cupy.cuda, program.get_function(launch.entry)
        arguments = [bind(launch, buffers) for buffers in sets]
        if sync == "graph":
            return cuda_loops.replayed(cuda, kernel, launch, arguments)
        if self._loops is None:
            return cuda_loops.interpreted(cuda, kernel, launch, arguments, sync)
        return cuda_loops.compiled(self._loops, cuda, kernel, launch, arguments, sync)

    def is_interpreted(self, sync: Sync) -> bool:
        return self._loops is None and sync != "graph"


def compile_with_nvrtc(nvrtc: Any, source: str, options: tuple[str, ...]) -> bytes:
    """Machine code, or PTX for a virtual architecture."""
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        nvrtc.compileProgram(program, options)
        is_virtual = any(option.startswith("-arch=compute_") for option in options)
        return bytes((nvrtc.getPTX if is_virtual else nvrtc.getCUBIN)(program))
    except nvrtc.NVRTCError as error:
        raise RuntimeError(nvrtc.getProgramLog(program) or str(error)) from error
    finally:
        nvrtc.destroyProgram(program)


def _architecture(cuda: Any) -> str:
    """The card's own; for a card newer than NVRTC, PTX that the driver finishes."""
    capability, known = int(cuda.Device().compute_capability), cuda.nvrtc.getSupportedArchs()
    older = [architecture for architecture in known if architecture < capability]
    return f"compute_{max(older)}" if older and capability not in known else f"sm_{capability}"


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
