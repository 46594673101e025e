"""Making one variant after another ready to be launched, and checking its output."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

from wattsweep.axes import Configuration
from wattsweep.devices import Identity
from wattsweep.errors import (
    DoesNotCompile,
    DoesNotFit,
    NeedsNewProcess,
    WattsweepError,
    WrongOutput,
)
from wattsweep.frameworks.base import Framework
from wattsweep.kernels.base import DeviceKernel
from wattsweep.kernels.own.compiled import CompiledKernel
from wattsweep.kernels.own.python import PythonKernel
from wattsweep.measurement.kernel_runs.fingerprints import inputs_hash
from wattsweep.measurement.kernel_runs.python_workload import PythonWorkload
from wattsweep.measurement.kernel_runs.workload import BuiltKernel, Workload
from wattsweep.measurement.machine import in_use
from wattsweep.samples.search_records import Status
from wattsweep.search.agreement import Output, Values, are_identical

_STATUSES: dict[type, Status] = {
    DoesNotCompile: "does_not_compile",
    DoesNotFit: "does_not_fit",
    WrongOutput: "wrong_output",
}
# The errors of Triton, PyTorch, CuPy and Numba, whose classes cannot be imported here.
_STATUSES_BY_NAME: dict[str, Status] = {
    "CompilationError": "does_not_compile",
    "CompileException": "does_not_compile",
    "CompileTimeAssertionFailure": "does_not_compile",
    "PTXASError": "does_not_compile",
    "TypingError": "does_not_compile",
    "OutOfResources": "does_not_fit",
    "OutOfMemoryError": "does_not_fit",
}


def status_of(error: BaseException) -> Status:
    """Return the status of a variant that has raised this error."""
    known = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return next(known, _STATUSES_BY_NAME.get(type(error.__cause__).__name__, "failed"))


def is_out_of_memory(error: BaseException) -> bool:
    return type(error.__cause__).__name__ == "OutOfMemoryError"


@dataclass(frozen=True)
class Variant:
    """A variant that is ready to be launched."""

    configuration: Configuration
    workload: Workload | PythonWorkload
    is_light: bool  # it has no arrays or state of its own, so that several can be ready at once


class Bench(ABC):
    """A kernel at one size on an open device."""

    has_checked = False  # some output has been compared with a reference

    @abstractmethod
    def prepare(self, configuration: Configuration) -> Variant:
        """Return a variant, which has been compiled or is loaded from the cache."""

    def check(self, variant: Variant) -> dict[Output, Values]:
        """Raise if a variant is wrong, and return the values of its `outputs_to_compare`."""
        return {}

    def outputs_to_compare(self, configuration: Configuration) -> list[Output]:
        """Return the outputs of a variant that only other variants can check."""
        return []

    def drop_corrupt_arrays(self) -> None:  # noqa: B027
        """Give up shared arrays whose bounds were overrun, so that no later variant is blamed."""

    @abstractmethod
    def survives(self, error: Exception) -> bool:
        """Return whether this process can still use the device after a variant's error."""


class DeviceBench(Bench):
    """A kernel that a framework runs. Its variants share their arrays where they can."""

    def __init__(self, framework: Framework, kernel: DeviceKernel, size: int, seed: int) -> None:
        self._framework, self._kernel, self._size, self._seed = framework, kernel, size, seed
        self._first: dict[bool, Workload] = {}  # which holds the arrays, by whether it is plain
        self._first_binaries: dict[str, Any] = {}
        self._passed: tuple[object, dict[str, Values]] | None = None  # a setup's right outputs
        self.has_checked = not isinstance(kernel, CompiledKernel) or kernel.has_reference

    def precompile(self, configuration: Configuration) -> None:
        BuiltKernel(self._framework, configuration, self._kernel).precompile(self._size)

    def prepare(self, configuration: Configuration) -> Variant:
        workload, is_light = self._workload(configuration, plain=False)
        workload.refill()
        return Variant(configuration, workload, is_light)

    def check(self, variant: Variant) -> dict[Output, Values]:
        kernel, workload = self._kernel, variant.workload
        assert isinstance(workload, Workload)
        if kernel.needs_random_trial(variant.configuration):
            workload, _ = self._workload(variant.configuration, plain=True)
        if not isinstance(kernel, CompiledKernel):
            workload.refill()
            workload.loop(1)
            workload.verify()
            return {}
        try:
            outputs = workload.results(kernel.outputs)
        except WrongOutput:
            self._first.clear()  # their guard bands are spoilt
            raise
        if not kernel.has_reference:
            return {
                one: outputs[one.name] for one in self.outputs_to_compare(variant.configuration)
            }
        setup = (workload.problem.arrays, kernel.setup(variant.configuration, self._size))
        right = self._passed[1] if self._passed and self._passed[0] == setup else {}
        if not (right and all(are_identical(outputs[name], right[name]) for name in right)):
            workload.verify()
            self._passed = setup, outputs
        return {}

    def outputs_to_compare(self, configuration: Configuration) -> list[Output]:
        if not isinstance(kernel := self._kernel, CompiledKernel) or kernel.has_reference:
            return []
        problem = kernel.problem(configuration, self._size)
        inputs = inputs_hash(kernel, configuration, self._size, problem)
        return [Output(name, problem.arrays[name].elements, inputs) for name in kernel.outputs]

    def drop_corrupt_arrays(self) -> None:
        if any(first.has_breaches for first in self._first.values()):
            self._first.clear()

    def survives(self, error: Exception) -> bool:
        return isinstance(error, WattsweepError)  # a driver's error may have ended the context

    def _workload(self, configuration: Configuration, *, plain: bool) -> tuple[Workload, bool]:
        """Return a variant's workload, and whether it has the shared arrays."""
        build = partial(BuiltKernel, self._framework, configuration, self._kernel)
        if (first := self._first.get(plain)) is None:
            built = build(self._first_binaries)
            self._first[plain] = Workload(built, self._size, self._seed, plain=plain)
            return self._first[plain], True
        built = build(dict(self._first_binaries))  # a copy, so that its binary is freed with it
        if shared := first.variant(built):
            return shared, True
        return Workload(built, self._size, self._seed, plain=plain), False


class PythonBench(Bench):
    """A Python workload. To prepare a variant is to call its entry function and its check."""

    def __init__(self, device: Identity, kernel: PythonKernel, size: int, seed: int) -> None:
        self.device, self._kernel, self._size, self._seed = device, kernel, size, seed
        self._first_parameters: str | None = None

    def precompile(self, configuration: Configuration) -> None:
        """Call a variant once, so that a compiler such as Triton's fills its cache on disk."""
        self._kernel.prepare(configuration, self._size, self._seed)[0]()
        if wait := in_use.wait_for(self.device):
            wait()

    def prepare(self, configuration: Configuration) -> Variant:
        self._first_parameters = self._first_parameters or configuration.parameters
        if self._kernel.description.isolate and self._first_parameters != configuration.parameters:
            raise NeedsNewProcess(f"{configuration.key} has `isolate`.")
        workload = PythonWorkload(self._kernel, configuration, self._size, self._seed, self.device)
        self.has_checked |= workload.verify().elements > 0
        return Variant(configuration, workload, is_light=False)

    def survives(self, error: Exception) -> bool:
        try:
            if wait := in_use.wait_for(self.device):
                wait()
        except WattsweepError:
            return False
        return isinstance(error, WattsweepError)
