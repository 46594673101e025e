"""Direct calls to the CUDA driver, for measuring programs that bring their own framework."""

import ctypes
import uuid
from functools import partial
from typing import Any, Self

from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.events import EventCalls

LIBRARY = "libcuda.so.1"
_NOT_FOUND = 500


def find_variable(module: int, symbol: bytes) -> tuple[int, int] | None:
    """Return the address and the size in bytes of a loaded module's variable, or None."""
    address, size_bytes = ctypes.c_uint64(), ctypes.c_size_t()
    results = (ctypes.byref(address), ctypes.byref(size_bytes))
    status = ctypes.CDLL(LIBRARY).cuModuleGetGlobal_v2(*results, ctypes.c_void_p(module), symbol)
    if status not in (0, _NOT_FOUND):
        raise RuntimeError(f"looking up {symbol.decode()} ended with error code {status}")
    return None if status else (address.value, size_bytes.value)


def count_nodes(graph: int) -> int:
    """Return the number of nodes in the graph with this handle."""
    count = ctypes.c_size_t()
    ctypes.CDLL(LIBRARY).cuGraphGetNodes(ctypes.c_void_p(graph), None, ctypes.byref(count))
    return count.value


class CudaDriver:
    """The CUDA driver. It numbers GPUs as CuPy and PyTorch do, and has no context of its own."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    @classmethod
    def load(cls) -> Self | None:
        """Return the driver, or None if it is not installed or sees no GPU."""
        try:
            library = ctypes.CDLL(LIBRARY)
        except OSError:
            return None
        return None if library.cuInit(0) else cls(library)

    def devices(self) -> list[Identity]:
        count = ctypes.c_int()
        self._call("cuDeviceGetCount", ctypes.byref(count))
        return [self._identity(self._handle(index)) for index in range(count.value)]

    def cuda_major(self) -> int:
        """Return the newest major version of CUDA that the driver supports."""
        version = ctypes.c_int()
        self._call("cuDriverGetVersion", ctypes.byref(version))
        return version.value // 1000

    def is_in_use(self, index: int) -> bool:
        """Return whether this process holds the GPU's primary context, which all frameworks use."""
        flags, active = ctypes.c_uint(), ctypes.c_int()
        state = (ctypes.byref(flags), ctypes.byref(active))
        self._call("cuDevicePrimaryCtxGetState", self._handle(index), *state)
        return bool(active.value)

    def likely_indices(self) -> list[int]:
        """Return the GPUs that code may go on to use if it has used none yet, which is all."""
        return list(range(len(self.devices())))

    def synchronize(self, index: int) -> None:
        """Wait for all streams of a device, if it is in use."""
        if not self.is_in_use(index):
            return
        handle, context = self._handle(index), ctypes.c_void_p()
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), handle)
        try:
            self._call("cuCtxPushCurrent_v2", context)
            try:
                self._call("cuCtxSynchronize")
            finally:
                self._library.cuCtxPopCurrent_v2(ctypes.byref(context))
        finally:
            self._library.cuDevicePrimaryCtxRelease_v2(handle)

    def event_calls(self, index: int) -> EventCalls:
        """Return the GPU's event functions. This opens its primary context for good."""
        library, context, popped = self._library, ctypes.c_void_p(), ctypes.c_void_p()
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), self._handle(index))
        return EventCalls(
            enter=partial(library.cuCtxPushCurrent_v2, context),
            leave=partial(library.cuCtxPopCurrent_v2, ctypes.byref(popped)),
            wait=partial(self.synchronize, index),
            create=library.cuEventCreate,
            record=library.cuEventRecord,
            query=library.cuEventQuery,
            elapsed=library.cuEventElapsedTime,
            destroy=library.cuEventDestroy_v2,
        )

    def _handle(self, index: int) -> ctypes.c_int:
        handle = ctypes.c_int()
        self._call("cuDeviceGet", ctypes.byref(handle), index)
        return handle

    def _identity(self, handle: ctypes.c_int) -> Identity:
        name, address, raw = (ctypes.create_string_buffer(size) for size in (256, 32, 16))
        self._call("cuDeviceGetName", name, len(name), handle)
        self._call("cuDeviceGetPCIBusId", address, len(address), handle)
        self._call("cuDeviceGetUuid_v2", raw, handle)
        identifier = str(uuid.UUID(bytes=raw.raw))
        return Identity(
            kind="gpu",
            vendor="nvidia",
            name=name.value.decode(),
            uuid=identifier,
            pci_address=address.value.decode().lower(),
        )

    def _call(self, function: str, *arguments: Any) -> None:
        if status := self._library[function](*arguments):
            raise WattsweepError(
                f"the CUDA driver's {function} ended with error {status}. Check that the code "
                "runs without wattsweep, and the GPU with `nvidia-smi`."
            )
