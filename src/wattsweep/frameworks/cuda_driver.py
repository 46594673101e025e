"""The CUDA driver itself, for measuring programs that bring their own framework."""

import ctypes
import uuid
from functools import partial
from typing import Any, Self

from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.events import EventCalls

LIBRARY = "libcuda.so.1"


class CudaDriver:
    """It numbers devices as CuPy and PyTorch do, and creates no context of its own."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    @classmethod
    def load(cls) -> Self | None:
        """None where there is no driver, or it sees no GPU."""
        try:
            library = ctypes.CDLL(LIBRARY)
        except OSError:
            return None
        return None if library.cuInit(0) else cls(library)

    def devices(self) -> list[Identity]:
        count = ctypes.c_int()
        self._call("cuDeviceGetCount", ctypes.byref(count))
        return [self._identity(self._handle(index)) for index in range(count.value)]

    def is_in_use(self, index: int) -> bool:
        """Whether this process has that device's primary context, as every framework makes it."""
        flags, active = ctypes.c_uint(), ctypes.c_int()
        state = (ctypes.byref(flags), ctypes.byref(active))
        self._call("cuDevicePrimaryCtxGetState", self._handle(index), *state)
        return bool(active.value)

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
        """This opens the primary context, and keeps it for the life of the process."""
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
            "gpu", "nvidia", name.value.decode(), identifier, address.value.decode().lower()
        )

    def _call(self, function: str, *arguments: Any) -> None:
        if status := self._library[function](*arguments):
            raise WattsweepError(
                f"the CUDA driver's {function} ended with error {status}. Check that the code "
                "runs without wattsweep, and the card with `nvidia-smi`."
            )
