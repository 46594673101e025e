"""The CUDA framework, through CuPy and NVRTC."""

import ctypes
import math
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Sync
from wattsweep.devices import Chip, Device, DeviceLimits, pci_address
from wattsweep.framework_traits import CUDA
from wattsweep.frameworks import blas, builds, calls, chips, cuda_driver, cuda_loops, native
from wattsweep.frameworks.base import Blas, Buffers, CompileError, Framework, Loop, bind
from wattsweep.kernels.problems import Launch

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
    """CUDA on one NVIDIA GPU. Its buffers are CuPy arrays."""

    name = CUDA.name
    sync_modes = ("event", "none", "graph")
    has_views = True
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
        self.compiler_options = (f"-arch={_architecture(cupy.cuda)}", *IEEE_OPTIONS)
        self._loops = native.load(CUDA.name)

    def versions(self) -> dict[str, str]:
        cuda = self._cupy.cuda
        return {
            "cupy": self._cupy.__version__,
            "cuda_driver": _dotted(cuda.runtime.driverGetVersion()),
            "cuda_runtime": _dotted(cuda.runtime.runtimeGetVersion()),
            "nvrtc": ".".join(map(str, cuda.nvrtc.getVersion())),
        }

    def compile(self, source: str) -> Any:
        module = self._cupy.cuda.Module()
        module.load(self._image(source))
        return module

    def precompile(self, source: str) -> None:
        self._image(source)

    def _image(self, source: str) -> bytes:
        """Return a source's machine code or PTX, from the disk cache if it is there."""
        # CuPy's RawModule is avoided, because it always adds -ftz=true.
        cuda, source, options = self._cupy.cuda, PRELUDE + source, self.compiler_options

        def build(path: Path) -> None:
            headers = _header_options() if "#include" in source else ()
            path.write_bytes(compile_with_nvrtc(cuda.nvrtc, source, (*options, *headers)))

        ingredients = (source, options, cuda.nvrtc.getVersion())
        with builds.cached(".bin", ingredients, build) as path:
            return path.read_bytes()

    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        # CuPy's pool would hold on to one size's memory while the next size needs it. It is
        # bypassed only here, so that a user's callable keeps its own allocator.
        with self._cupy.cuda.using_allocator(None):
            return self._cupy.empty(elements, dtype)

    def pinned(self, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        cuda = self._cupy.cuda
        memory = cuda.PinnedMemoryPointer(cuda.PinnedMemory(elements * dtype.itemsize), 0)
        return np.frombuffer(memory, dtype, elements)

    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.asarray(buffer[first : first + elements].get(), dtype)

    def write(self, buffer: Any, first: int, values: NDArray[Any]) -> None:
        buffer[first : first + len(values)].set(values)

    def duplicate(self, buffer: Any) -> Any:
        copy = self.allocate(buffer.size, buffer.dtype)
        copy.data.copy_from_device(buffer.data, buffer.nbytes)
        return copy

    def view(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> Any:
        return buffer[first : first + elements]

    def loop(self, binary: Any, launch: Launch, sets: Sequence[Buffers], sync: Sync) -> Loop:
        cuda, kernel = self._cupy.cuda, binary.get_function(launch.entry)
        arguments = [
            tuple(np.uint64(_address(a)) if isinstance(a, np.ndarray) else a for a in row)
            for row in bind(launch, sets)
        ]
        if sync == "graph":
            return cuda_loops.replayed(cuda, kernel, launch, arguments)
        if self._loops is None:
            return cuda_loops.interpreted(cuda, kernel, launch, arguments, sync)
        return cuda_loops.compiled(self._loops, cuda, kernel, launch, arguments, sync)

    def copy_loop(self, pairs: Sequence[tuple[Any, Any]]) -> Loop:
        stream = self._cupy.cuda.get_current_stream()
        rows = [
            tuple(map(np.uint64, (_address(target), _address(source), source.nbytes, stream.ptr)))
            for source, target in pairs
        ]
        copy = ctypes.CDLL(cuda_driver.LIBRARY).cuMemcpyAsync
        return calls.repeated(copy, rows, stream.synchronize, pairs)

    def blas(self) -> Blas:
        cuda = self._cupy.cuda
        capability = int(cuda.Device().compute_capability)
        return blas.cublas(capability, _address, cuda.Stream.null.synchronize)

    def resident_blocks(self, binary: Any, launch: Launch) -> int | None:
        kernel, threads = binary.get_function(launch.entry), math.prod(launch.block)
        count = self._cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
        return int(count(kernel.ptr, threads, launch.dynamic_shared_bytes))

    def is_interpreted(self, sync: Sync) -> bool:
        return self._loops is None and sync != "graph"


def _address(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def _header_options() -> tuple[str, ...]:
    """Return the -I options for a user's source that includes cuda_fp16.h or the like."""
    from cuda.pathfinder import find_nvidia_header_directory

    folders = map(find_nvidia_header_directory, ("cudart", "cccl"))
    return tuple(f"-I{folder}" for folder in folders if folder)


def compile_with_nvrtc(nvrtc: Any, source: str, options: tuple[str, ...]) -> bytes:
    """Return a source's machine code, or its PTX if the options name a virtual architecture."""
    nvrtc_program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        nvrtc.compileProgram(nvrtc_program, options)
        is_virtual = any(option.startswith("-arch=compute_") for option in options)
        return bytes((nvrtc.getPTX if is_virtual else nvrtc.getCUBIN)(nvrtc_program))
    except nvrtc.NVRTCError as error:
        raise CompileError(nvrtc.getProgramLog(nvrtc_program) or str(error)) from error
    finally:
        nvrtc.destroyProgram(nvrtc_program)


def _architecture(cuda: Any) -> str:
    """Return the GPU's own architecture or, if the GPU is newer than NVRTC, a virtual one.

    A virtual architecture gives PTX, which the driver compiles when it is loaded.
    """
    capability, known = int(cuda.Device().compute_capability), cuda.nvrtc.getSupportedArchs()
    older = [architecture for architecture in known if architecture < capability]
    return f"compute_{max(older)}" if older and capability not in known else f"sm_{capability}"


def _describe(properties: Mapping[str, Any]) -> Device:
    # CuPy reads the UUID as a C string: it is cut short at a zero byte, or runs past 16 bytes.
    raw_uuid = properties.get("uuid", b"")[:16]
    address = pci_address(*(properties[f"pci{part}ID"] for part in ("Domain", "Bus", "Device")))
    return Device(
        kind="gpu",
        vendor="nvidia",
        name=properties["name"].decode(),
        uuid=str(uuid.UUID(bytes=raw_uuid)) if len(raw_uuid) == 16 else None,
        pci_address=address,
        limits=DeviceLimits(
            memory_bytes=properties["totalGlobalMem"],
            buffer_bytes=properties["totalGlobalMem"],
            shared_bytes=properties["sharedMemPerBlock"],
            block_threads=properties["maxThreadsPerBlock"],
            block_shape=tuple(properties["maxThreadsDim"]),
            grid_shape=tuple(properties["maxGridSize"]),
            fp64=True,
        ),
        chip=Chip(
            architecture=f"sm_{properties['major']}{properties['minor']}",
            units=properties["multiProcessorCount"],
            clock_mhz=properties.get("clockRate", 0) / 1e3,
            memory_clock_mhz=properties.get("memoryClockRate", 0) / 1e3,
            memory_bus_bits=properties.get("memoryBusWidth", 0),
            cache_bytes=properties.get("l2CacheSize", 0),
            warp_threads=properties.get("warpSize", 0),
            unit_threads=properties.get("maxThreadsPerMultiProcessor", 0),
            unit_blocks=properties.get("maxBlocksPerMultiProcessor", 0),
            unit_shared_bytes=properties.get("sharedMemPerMultiprocessor", 0),
            link_gb_per_s=chips.link_gb_per_s(address),
        ),
    )


def _dotted(version: int) -> str:
    """Return one of CUDA's version numbers as text: 12040 is `12.4`."""
    return f"{version // 1000}.{version % 1000 // 10}"
