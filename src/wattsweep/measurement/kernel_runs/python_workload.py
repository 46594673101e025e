"""A Python callable as a loop of launches."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from wattsweep.axes import Configuration
from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError, WrongOutput
from wattsweep.kernels.checks import Check
from wattsweep.kernels.own.functions import Function
from wattsweep.kernels.own.python import PythonKernel
from wattsweep.measurement.machine import in_use
from wattsweep.measurement.machine.in_use import Wait

# Calls are host-bound if each is shorter than this, and waiting adds less than this share.
_HOST_BOUND_BELOW_S = 1e-4
_HOST_BOUND_WAIT_SHARE = 0.02
_LIBRARIES = ("cupy", "torch", "triton", "jax", "numba")


@dataclass
class Calls:
    """A callable as a loop, which adds up the time spent calling and waiting for the device."""

    fn: Callable[[], object]
    wait: Wait
    count: int = 0
    calling_s: float = 0.0
    waiting_s: float = 0.0

    def loop(self, calls: int) -> None:
        """Call the function so many times, then wait for the device."""
        fn, start_s = self.fn, time.monotonic()
        for _ in range(calls):
            fn()
        called_s = time.monotonic()
        self.wait()
        self.waiting_s += time.monotonic() - called_s
        self.calling_s += called_s - start_s
        self.count += calls

    @property
    def host_bound(self) -> bool:
        """Whether Python set the pace: the calls were short, and the device kept up with them.

        Long calls never count, since they may have waited for the device themselves.
        """
        is_short = self.calling_s < _HOST_BOUND_BELOW_S * self.count
        return is_short and self.waiting_s < _HOST_BOUND_WAIT_SHARE * self.calling_s


class PythonWorkload:
    """A user's Python kernel at one size, with the interface that a run needs of a `Workload`."""

    launches_per_pass = 1
    is_interpreted = False  # Python is the thing measured here, not a fallback for a loop in C

    def __init__(
        self,
        kernel: PythonKernel,
        configuration: Configuration,
        size: int,
        seed: int,
        device: Identity,
    ) -> None:
        self._function, self._is_on_gpu = kernel.function, device.kind == "gpu"
        call, self._check = kernel.prepare(configuration, size, seed)
        with self._function.blamed():
            call()  # compiles what it needs
        wait = in_use.wait_for(device)
        if wait is None:
            raise WattsweepError(
                f"{self._function.path}: {kernel.entry} has not used CUDA or HIP on {device.name}, "
                "whose power would be measured. Put its data there, or set `device: cpu`."
            )
        wait()
        self._calls = Calls(call, wait)

    def loop(self, passes: int) -> None:
        with self._function.blamed():
            self._calls.loop(passes)

    @property
    def is_host_bound(self) -> bool:
        return self._is_on_gpu and self._calls.host_bound

    def versions(self) -> dict[str, str]:
        return library_versions()

    def verify(self) -> Check:
        """Run the user's check, if there is one, and raise if it fails."""
        if self._check is None:
            return Check(0, 0.0)
        verify(self._function, self._check)
        return Check(1, 0.0)


def library_versions() -> dict[str, str]:
    """Return the versions of the GPU libraries that this process has imported, by name."""
    loaded = (name for name in _LIBRARIES if name in sys.modules)
    return {name: str(getattr(sys.modules[name], "__version__", "")) for name in loaded}


def verify(function: Function, check: Callable[[], object]) -> None:
    """Call a user's check, and raise if it returns a false value other than None."""
    with function.blamed():
        verdict = check()
        is_right = verdict is None or bool(verdict)
    if not is_right:
        raise WrongOutput(
            f"{function.path}: its check says that the output is wrong, so the run was not kept. "
            "Correct the workload or the check."
        )
