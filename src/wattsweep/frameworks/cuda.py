"""The CUDA framework, through CuPy and NVRTC."""

import ctypes
import math
import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Sync
from wattsweep.devices import Chip, Device, DeviceLimits, pci_address
from wattsweep.framework_traits import CUDA
from wattsweep.frameworks import blas, builds, calls, chips, cuda_driver, cuda_loops, native
from wattsweep.frameworks.base import Blas, Buffers, CompileError, Framework, Loop, bind
from wattsweep.frameworks.modules import Constants, KernelResources, Module
from wattsweep.kernels import floats
from wattsweep.kernels.directives import Directives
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
        devices = self.devices()
        index = devices.index(device)
        cupy.cuda.Device(index).use()
        self.device = devices[index]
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

    def options_for(self, source: str) -> tuple[str, ...]:
        return overridden(self.compiler_options, Directives.of(source).options)

    def compile(self, source: str) -> Any:
        (image, instance), module = self._image(source), self._cupy.cuda.Module()
        module.load(image)
        return Module(handle=module, image=image, instance=instance)

    def precompile(self, source: str) -> None:
        self._image(source)

    def _image(self, source: str) -> tuple[bytes, str | None]:
        return cached_image(self._cupy.cuda.nvrtc, source, self.options_for(source))

    def fill_constants(self, binary: Any, constants: Constants) -> None:
        runtime = self._cupy.cuda.runtime

        def write(address: int, values: NDArray[Any]) -> None:
            runtime.memcpy(address, values.ctypes.data, values.nbytes, runtime.memcpyHostToDevice)
            runtime.deviceSynchronize()

        binary.fill(constants, partial(cuda_driver.find_variable, binary.handle.ptr), write)

    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        # CuPy's pool would hold on to one size's memory while the next size needs it. It is
        # bypassed only here, so that a user's callable keeps its own allocator.
        with self._cupy.cuda.using_allocator(None):
            return self._cupy.empty(elements, floats.storage(dtype))

    def pinned(self, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        cuda = self._cupy.cuda
        memory = cuda.PinnedMemoryPointer(cuda.PinnedMemory(elements * dtype.itemsize), 0)
        return np.frombuffer(memory, dtype, elements)

    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.asarray(buffer[first : first + elements].get()).view(dtype)

    def write(self, buffer: Any, first: int, values: NDArray[Any]) -> None:
        buffer[first : first + len(values)].set(floats.as_stored(values))

    def duplicate(self, buffer: Any) -> Any:
        copy = self.allocate(buffer.size, buffer.dtype)
        copy.data.copy_from_device(buffer.data, buffer.nbytes)
        return copy

    def view(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> Any:
        return buffer[first : first + elements]

    def loop(self, binary: Any, launch: Launch, sets: Sequence[Buffers], sync: Sync) -> Loop:
        cuda, kernel = self._cupy.cuda, self._kernel(binary, launch)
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
        kernel, threads = self._kernel(binary, launch), math.prod(launch.block)
        count = self._cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
        return int(count(kernel.ptr, threads, launch.dynamic_shared_bytes))

    def is_interpreted(self, sync: Sync) -> bool:
        return self._loops is None and sync != "graph"

    def _kernel(self, binary: Module, launch: Launch) -> Any:
        """Return the kernel, with its limit of dynamic shared memory raised for this launch."""
        driver = self._cupy.cuda.driver
        kernel = binary.handle.get_function(binary.instance or launch.entry)

        def attribute(code: int) -> int:
            return int(driver.funcGetAttribute(code, kernel.ptr))

        KernelResources(
            most_threads=attribute(driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            registers=attribute(driver.CU_FUNC_ATTRIBUTE_NUM_REGS),
            static_shared_bytes=attribute(driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        ).refuse(launch, self.device.limits.most_shared_bytes)
        allowance = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        if launch.dynamic_shared_bytes > attribute(allowance):  # never lowered: sizes share it
            driver.funcSetAttribute(kernel.ptr, allowance, launch.dynamic_shared_bytes)
        return kernel


def _address(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def _header_options() -> tuple[str, ...]:
    """Return the -I options for a user's source that includes cuda_fp16.h or the like."""
    from cuda.pathfinder import find_nvidia_header_directory

    folders = map(find_nvidia_header_directory, ("cudart", "cccl"))
    return tuple(f"-I{folder}" for folder in folders if folder)


def overridden(defaults: Sequence[str], own: Sequence[str]) -> tuple[str, ...]:
    """Return NVIDIA's options without the defaults that a user's own options override."""
    given = set(map(_option_name, own))
    if "use_fast_math" in given:
        given.update(map(_option_name, IEEE_OPTIONS))
    return (*(option for option in defaults if _option_name(option) not in given), *own)


def _option_name(option: str) -> str:
    return option.lstrip("-").partition("=")[0].replace("gpu-architecture", "arch")


def cached_image(nvrtc: Any, source: str, options: tuple[str, ...]) -> tuple[bytes, str | None]:
    """Return a source's machine code or PTX, and the symbol of its template's instance, if any."""
    # CuPy's RawModule is avoided, because it always adds -ftz=true.
    instance, source = Directives.of(source).instance, PRELUDE + source

    def build(path: Path) -> None:
        headers = _header_options() if "#include" in source else ()
        path.write_bytes(compile_with_nvrtc(nvrtc, source, (*options, *headers), instance))

    with builds.cached(".bin", (source, options, nvrtc.getVersion()), build) as path:
        if not instance:
            return path.read_bytes(), None
        symbol, _, image = path.read_bytes().partition(b"\n")
        return image, symbol.decode()


def compile_with_nvrtc(
    nvrtc: Any, source: str, options: tuple[str, ...], instance: str | None = None
) -> bytes:
    """Return a source's machine code, or its PTX if the options name a virtual architecture.

    For a template's `instance`, a line with its symbol comes first.
    """
    nvrtc_program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        if instance:
            nvrtc.addNameExpression(nvrtc_program, instance)
        nvrtc.compileProgram(nvrtc_program, options)
        is_virtual = any(_option_name(o) == "arch" and "=compute_" in o for o in options)
        symbol = f"{nvrtc.getLoweredName(nvrtc_program, instance)}\n" if instance else ""
        return symbol.encode() + bytes(
            (nvrtc.getPTX if is_virtual else nvrtc.getCUBIN)(nvrtc_program)
        )
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(nvrtc_program).rstrip("\0")
        raise CompileError(log or str(error)) from error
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
            opt_in_shared_bytes=properties.get("sharedMemPerBlockOptin", 0),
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
