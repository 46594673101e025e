"""A kernel compiled in a framework, with its inputs on the device."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import DEFAULT, Configuration, Sync
from wattsweep.errors import DoesNotCompile, DoesNotFit, WattsweepError, WrongOutput, listed
from wattsweep.frameworks import calls
from wattsweep.frameworks.base import Blas, Buffers, CompileError, Framework, LaunchRefused, Loop
from wattsweep.kernels import KERNELS, inputs
from wattsweep.kernels.base import DeviceKernel, Kernel
from wattsweep.kernels.checks import Check
from wattsweep.kernels.problems import Array, Copy, Launch, Product
from wattsweep.measurement.kernel_runs.guard_bands import GuardBands
from wattsweep.parsers import RANDOM

_COPIED_ELEMENTS = 2**24  # per write to the device, to spare the host's memory
_SHOWN_LINES = 24  # how much of a compiler's message an error quotes
_SHOWN_BREACHES = 4
_BOUNDS_REMEDY = (
    "Check its indices and the lengths in `arguments`. The grid is rounded up to whole blocks, and "
    "a run launches it many times without resetting any counter."
)
_OWN_REMEDY = (
    "Check the kernel, its grid, the reference and `tolerance`. Outputs start from random values "
    "too, unless `initial` gives others; for scratch arrays the reference returns None."
)


class BuiltKernel:
    """One configuration's kernel in a framework, compiled on demand for each size.

    `kernel` must be given if the configuration names a user's kernel and not a built-in one.
    `binaries` holds the builds by source, and can be shared within a framework's context.
    """

    def __init__(
        self,
        framework: Framework,
        configuration: Configuration,
        kernel: Kernel | None = None,
        binaries: dict[str, Any] | None = None,
    ) -> None:
        kernel = kernel or KERNELS[configuration.kernel]
        assert isinstance(kernel, DeviceKernel)
        self.framework, self.configuration, self.kernel = framework, configuration, kernel
        self._binaries = {} if binaries is None else binaries

    def binary(self, size: int) -> Any:
        """Return the compiled kernel for this size. Sizes with the same source share a build."""
        with self._compiling():
            return self._compiled(self.kernel.source(self.configuration, size))

    def precompile(self, size: int) -> None:
        """Do as much of `binary` as needs no context, in any thread or forked process."""
        if source := self.source(size):
            with self._compiling():
                self.framework.precompile(source)

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        try:
            yield
        except CompileError as error:
            message = "\n".join(str(error).strip().splitlines()[:_SHOWN_LINES])
            raise DoesNotCompile(
                f"{self.configuration.key} does not compile. Correct its source, and leave any "
                f"host code out of it:\n{message}"
            ) from error

    def source(self, size: int) -> str | None:
        """Return the text that this size compiles, or None for a copy or a library's call."""
        is_launch = isinstance(self.kernel.problem(self.configuration, size).operation, Launch)
        return self.kernel.source(self.configuration, size) if is_launch else None

    def compiler_options(self, size: int) -> tuple[str, ...]:
        """Return the options that this size is compiled with."""
        return self.framework.options_for(self.source(size) or "")

    def filler(self, dtype: np.dtype[Any]) -> Any:
        """Return the compiled kernel that fills an array of this type with random values."""
        return self._compiled(inputs.fill_source(dtype))

    @cached_property
    def blas(self) -> Blas:
        return self.framework.blas()

    def _compiled(self, source: str) -> Any:
        if source not in self._binaries:
            self._binaries[source] = self.framework.compile(source)
        return self._binaries[source]


class Workload:
    """A built kernel at one size, with its inputs filled and ready to be launched.

    Its device memory lives as long as it does. A `plain` workload has one set of random inputs,
    whatever the configuration says. `launches` counts the launches that have written to the first
    input set's output since it was filled.

    A kernel with guard bands is launched once on creation, which raises if it writes into them.
    """

    def __init__(self, program: BuiltKernel, size: int, seed: int, *, plain: bool = False) -> None:
        self._built, self._size, self.seed = program, size, seed
        framework, configuration = program.framework, program.configuration
        self.problem = problem = program.kernel.problem(configuration, size)
        self.inputs = inputs.inputs_for(RANDOM if plain else configuration.input, seed)
        self._initial = problem.initial(seed) if problem.initial else {}
        if isinstance(self.inputs, inputs.FileInputs):  # planning cannot tell what `initial` fills
            for name in problem.arrays.keys() - self._initial.keys():
                if overflow := self.inputs.overflow(name, problem.arrays[name].dtype):
                    raise WattsweepError(f"{configuration.input} {overflow}")
        self._bands: GuardBands | None = None
        if problem.is_guarded and framework.has_views:
            self._bands = GuardBands(framework, problem.arrays)
            self.buffers = self._bands.buffers
            self._check_first_launch(self._bands)
        else:
            self.buffers = {name: self._allocated(array) for name, array in problem.arrays.items()}
        self.refill()
        self.sets = [self.buffers] + [
            self.buffers | {name: self._duplicated(name) for name in problem.strided}
            for _ in range(0 if plain else problem.sets(configuration.input_sets) - 1)
        ]
        self.launches_per_pass = len(self.sets)
        self._loop = self._operation_loop(self.sets)

    def variant(self, built: BuiltKernel) -> "Workload | None":
        """Return another variant of the kernel on these arrays, or None if it needs others."""
        kernel, size = built.kernel, self._size
        problem, setup = kernel.problem(built.configuration, size), kernel.setup
        is_alike = setup(built.configuration, size) == setup(self._built.configuration, size)
        if problem.arrays != self.problem.arrays or not is_alike:
            return None
        other = copy.copy(self)
        other._built, other.problem = built, problem
        other._loop = other._operation_loop(self.sets)
        return other

    def results(self, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Return these arrays after one launch from fresh values. Raise if it leaves its bounds."""
        self.refill()
        self.loop(1)
        self._refuse_breaches()
        return {name: self.read(name, 0, self.problem.arrays[name].elements) for name in names}

    def loop(self, passes: int) -> None:
        """Launch the kernel `passes` times on each input set, and wait for the device."""
        self._loop(passes)
        shares_output = self.problem.arrays.keys() - self.problem.strided
        self.launches += passes * (len(self.sets) if shares_output else 1)

    def read(self, buffer: str, first: int, elements: int) -> NDArray[Any]:
        """Return `elements` values of an array of the first input set, from index `first` on."""
        array, held = self.problem.arrays[buffer], self.buffers[buffer]
        if array.place != "device":
            return np.array(held[first : first + elements])
        return self._built.framework.read(held, first, elements, array.dtype)

    def refill(self) -> None:
        """Reset the first input set to its initial values."""
        self.launches = 0
        for name, array in self.problem.arrays.items():
            if array.place == "device":
                self._fill(name, array, self.buffers[name])
            else:
                framework = self._built.framework
                staged = framework.allocate(array.elements, array.dtype)
                self._fill(name, array, staged)
                self.buffers[name][:] = framework.read(staged, 0, array.elements, array.dtype)

    @property
    def is_interpreted(self) -> bool:
        """Whether Python makes the launches, because no loop in C could be compiled."""
        if isinstance(self.problem.operation, Launch):
            return self._built.framework.is_interpreted(self._built.configuration.sync)
        return calls.is_interpreted()

    def versions(self) -> dict[str, str]:
        library = self._built.blas.versions if isinstance(self.problem.operation, Product) else {}
        return self._built.framework.versions() | library

    def verify(self) -> Check:
        """Check the output against the reference and return the result.

        Raise if it is wrong, or if any launch so far has written out of bounds.
        """
        kernel, configuration = self._built.kernel, self._built.configuration
        check = kernel.check(configuration, self._size, self)
        self._refuse_breaches()
        if not check.worst_error <= 1:
            remedy = "If the kernel is unedited, suspect the driver or the device."
            if kernel.name not in KERNELS:
                remedy = f"{check.worst}. {_OWN_REMEDY}"
            elif isinstance(self.inputs, inputs.FileInputs):
                remedy = f"Suspect that the input's values overflow {configuration.precision}."
            extent = "it differs from the reference"
            if np.isfinite(check.worst_error):
                extent += f" by {check.worst_error:.3g} times the tolerance"
            raise WrongOutput(f"the output is wrong ({extent}), so the run was not kept. {remedy}")
        return check

    @property
    def has_breaches(self) -> bool:
        """Whether any launch on these arrays has written into their guard bands."""
        return bool(self._bands and self._bands.breaches())

    def _check_first_launch(self, bands: GuardBands) -> None:
        """Check the bands after a single launch, and leave them with other values for the run.

        That also catches a write that the next launch undoes, or that equals the band's own value.
        """
        self.refill()
        bands.fill(inverted=False)
        self._operation_loop([self.buffers])(1)
        self._refuse_breaches()
        bands.fill(inverted=True)

    def _refuse_breaches(self) -> None:
        if self._bands and (places := self._bands.breaches()):
            raise WrongOutput(
                f"{self._built.configuration.key} writes out of bounds at size {self._size}: "
                f"{listed(places, _SHOWN_BREACHES, '; ')}. {_BOUNDS_REMEDY}"
            )

    def _duplicated(self, name: str) -> Any:
        if self._bands:
            return self._bands.duplicate(name)
        return self._built.framework.duplicate(self.buffers[name])

    def _operation_loop(self, sets: Sequence[Buffers]) -> Loop:
        built, operation = self._built, self.problem.operation
        if isinstance(operation, Copy):
            pairs = [(buffers[operation.source], buffers[operation.target]) for buffers in sets]
            return built.framework.copy_loop(pairs)
        if isinstance(operation, Product):
            return built.blas.loop(operation, sets)
        binary = built.binary(self._size)
        try:
            loop = built.framework.loop(binary, operation, sets, built.configuration.sync)
        except LaunchRefused as error:
            raise DoesNotFit(f"{built.configuration.key} does not fit: {error}") from error
        if not operation.constants:
            return loop
        constants = {
            name: self.read(name, 0, self.problem.arrays[name].elements)
            for name in operation.constants
        }

        def with_constants(passes: int) -> None:
            # Another workload may have used the same binary since, with other values.
            built.framework.fill_constants(binary, constants)
            loop(passes)

        return with_constants

    def _allocated(self, array: Array) -> Any:
        framework = self._built.framework
        allocators = {"device": framework.allocate, "pinned": framework.pinned}
        return allocators.get(array.place, np.empty)(array.elements, array.dtype)

    def _fill(self, name: str, array: Array, buffer: Any) -> None:
        """Fill a device buffer from the kernel's initial values, or else from the inputs."""
        framework, elements = self._built.framework, array.elements
        if name in self._initial:
            pattern = self._initial[name].ravel()
        elif isinstance(self.inputs, inputs.RandomInputs):
            fill = self.inputs.fill_launch(name, elements)
            framework.loop(self._built.filler(array.dtype), fill, [{name: buffer}], "none")(1)
            return
        else:
            pattern = self.inputs.pattern(name)[:elements]
        copies = -(-min(elements, _COPIED_ELEMENTS) // len(pattern))
        chunk = np.tile(pattern.astype(array.dtype), copies)
        for first in range(0, elements, len(chunk)):
            framework.write(buffer, first, chunk[: elements - first])


def plain_kernel(framework: Framework, sync: Sync, block_size: str = "64") -> BuiltKernel:
    """Return a GEMM that any device runs, for uses where any load will do."""
    configuration = Configuration(
        kernel="gemm_naive",
        framework=framework.name,
        precision="f32",
        sync=sync,
        block_size=block_size,
        clock_mhz=DEFAULT,
    )
    return BuiltKernel(framework, configuration)
