"""HIP, on AMD and NVIDIA GPUs, from the same source and with the same launch loops as CUDA."""

import ctypes
import uuid
import weakref
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Sync
from wattsweep.devices import Device, Limits
from wattsweep.frameworks import cuda_loops, hip_toolchains, native
from wattsweep.frameworks.base import Buffers, Framework, Loop, bind
from wattsweep.frameworks.hip_toolchains import Toolchain
from wattsweep.kernels.base import Launch

_LOOP_FUNCTIONS = ("launch_kernel", "record_event", "stream_wait", "host_wait", "finish_stream")


class _Description(ctypes.Structure):
    """`struct description` of loops/hip.cpp."""

    _fields_ = (
        ("name", ctypes.c_char * 256),
        ("architecture", ctypes.c_char * 256),
        ("pci_address", ctypes.c_char * 32),
        ("uuid", ctypes.c_ubyte * 16),
        ("memory_bytes", ctypes.c_longlong),
        ("shared_bytes", ctypes.c_longlong),
        ("block_threads", ctypes.c_longlong),
        ("block_shape", ctypes.c_longlong * 3),
        ("grid_shape", ctypes.c_longlong * 3),
    )


class _Runtime:
    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain, self.library = toolchain, toolchain.runtime()

    def call(self, function: str, *arguments: Any) -> None:
        if status := self.library[function](*arguments):
            raise RuntimeError(f"{function}: {self.text('error_text', status)}")

    def handle(self, function: str, *arguments: Any) -> int:
        """What a function leaves in its first argument."""
        made = c_void_p()
        self.call(function, byref(made), *arguments)
        return made.value or 0

    def text(self, function: str, *arguments: Any) -> str:
        bound = self.library[function]
        bound.restype = ctypes.c_char_p
        return str(bound(*arguments).decode())

    def descriptions(self) -> list[_Description]:
        count = ctypes.c_int()
        self.call("count_devices", byref(count))
        found = [_Description() for _ in range(count.value)]
        for index, description in enumerate(found):
            self.call("describe", index, byref(description))
        return found


@dataclass(frozen=True, eq=False)
class _Buffer:
    address: int
    size_bytes: int


class Hip(Framework):
    name = "hip"
    sync_modes = ("event", "none")
    remedy = (
        "For an AMD GPU, install ROCm and put hipcc on the PATH, or set ROCM_PATH. For an NVIDIA "
        "GPU, HIP needs nvcc and, in $HIP_PATH/include, headers that fit its CUDA version."
    )

    @staticmethod
    def serves(device: Device) -> bool:
        return device.kind == "gpu" and device.vendor in ("amd", "nvidia")

    @staticmethod
    def is_optional(device: Device) -> bool:
        return device.vendor == "nvidia"

    @staticmethod
    def devices() -> list[Device]:
        return [
            _device(toolchain.vendor, description)
            for toolchain in hip_toolchains.for_this_machine()
            for description in _Runtime(toolchain).descriptions()
        ]

    def __init__(self, device: Device) -> None:
        toolchain = next(t for t in hip_toolchains.for_this_machine() if t.vendor == device.vendor)
        self._runtime = runtime = _Runtime(toolchain)
        descriptions = runtime.descriptions()
        index = [_device(device.vendor, found) for found in descriptions].index(device)
        runtime.call("use_device", index)
        self._architecture = descriptions[index].architecture.decode()
        self.compiler_options = toolchain.kernel_options(self._architecture)
        self._events = [runtime.handle("create_event") for _ in range(2)]

    def versions(self) -> dict[str, str]:
        text = self._runtime.text
        return {"hip": text("hip_version"), "hip_compiler": text("compiler_version")}

    def compile(self, source: str) -> Any:
        image = self._runtime.toolchain.kernel(source, self._architecture)
        # AMD's runtime may read the image only when a kernel is first asked for.
        return self._runtime.handle("load_module", image), image

    def allocate(self, elements: int, dtype: np.dtype[Any]) -> Any:
        size_bytes = elements * dtype.itemsize
        buffer = _Buffer(self._runtime.handle("allocate", c_size_t(size_bytes)), size_bytes)
        release = weakref.finalize(buffer, self._runtime.library.release, c_void_p(buffer.address))
        release.atexit = False  # the runtime may be gone by then
        return buffer

    def read(self, buffer: Any, first: int, elements: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        values = np.empty(elements, dtype)
        self._copy(values.ctypes.data, buffer.address + first * dtype.itemsize, values.nbytes)
        return values

    def write(self, buffer: Any, first: int, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(values)
        self._copy(buffer.address + first * values.itemsize, values.ctypes.data, values.nbytes)

    def duplicate(self, buffer: Any) -> Any:
        copy = self.allocate(buffer.size_bytes, np.dtype("uint8"))
        self._copy(copy.address, buffer.address, buffer.size_bytes)
        return copy

    def loop(self, program: Any, launch: Launch, sets: Sequence[Buffers], sync: Sync) -> Loop:
        library, (module, _) = self._runtime.library, program
        handles = cuda_loops.Handles(
            functions=native.addresses(library, *_LOOP_FUNCTIONS),
            kernel=self._runtime.handle("find_kernel", c_void_p(module), launch.entry.encode()),
            stream=0,
            events=self._events,
            owners=(program, sets),
        )
        addresses = [{name: np.uint64(b.address) for name, b in one.items()} for one in sets]
        rows = [bind(launch, one) for one in addresses]
        return cuda_loops.planned(library, handles, launch, rows, sync)

    def is_interpreted(self, sync: Sync) -> bool:
        return False

    def _copy(self, to: int, source: int, size_bytes: int) -> None:
        self._runtime.call("copy", c_void_p(to), c_void_p(source), c_size_t(size_bytes))


def _device(vendor: str, found: _Description) -> Device:
    raw_uuid = bytes(found.uuid)
    return Device(
        kind="gpu",
        vendor=vendor,
        name=found.name.decode().strip() or found.architecture.decode(),
        uuid=str(uuid.UUID(bytes=raw_uuid)) if any(raw_uuid) else None,
        pci_address=found.pci_address.decode().lower(),
        limits=Limits(
            memory_bytes=found.memory_bytes,
            buffer_bytes=found.memory_bytes,
            shared_bytes=found.shared_bytes,
            block_threads=found.block_threads,
            block_shape=tuple(found.block_shape),
            grid_shape=tuple(found.grid_shape),
            fp64=True,
        ),
    )
