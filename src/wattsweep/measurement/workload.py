"""A kernel compiled in a framework, with its inputs on the device."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import Configuration
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.base import Framework
from wattsweep.kernels import KERNELS, inputs
from wattsweep.kernels.base import Check

_COPIED_ELEMENTS = 2**24  # at a time, so that the host needs little memory


class Program:
    def __init__(self, framework: Framework, configuration: Configuration) -> None:
        self.framework = framework
        self.configuration = configuration
        self.kernel = KERNELS[configuration.kernel]
        self._binaries: dict[str, Any] = {}

    def binary(self, size: int) -> Any:
        """Sizes that share a source share its build."""
        source = self.kernel.source(self.configuration, size) + inputs.fill_source()
        if source not in self._binaries:
            self._binaries[source] = self.framework.compile(source)
        return self._binaries[source]


class Workload:
    """One size of a program. Its device memory lives as long as it does.

    A `plain` one has one set of random inputs, whatever the configuration says.
    """

    def __init__(self, program: Program, size: int, seed: int, *, plain: bool = False) -> None:
        self._program, self._size, self._seed = program, size, seed
        framework, configuration = program.framework, program.configuration
        self.problem = problem = program.kernel.problem(configuration, size)
        self._inputs = inputs.inputs_for(inputs.RANDOM if plain else configuration.input, seed)
        self.buffers = {name: self._filled(name, n) for name, n in problem.buffer_elements.items()}
        self.sets = [self.buffers] + [
            self.buffers
            | {name: framework.duplicate(self.buffers[name]) for name in problem.inputs}
            for _ in range(0 if plain else problem.sets(configuration.input_sets) - 1)
        ]
        self._loop = framework.loop(
            program.binary(size), problem.launch, self.sets, configuration.sync
        )
        self.launches = 0

    def loop(self, passes: int) -> None:
        self._loop(passes)
        self.launches += passes * len(self.sets)

    def read(self, buffer: str, first: int, elements: int) -> NDArray[Any]:
        framework = self._program.framework
        return framework.read(self.buffers[buffer], first, elements, self.problem.dtype)

    def verify(self) -> Check:
        """Raise unless the output is what the launches so far should have left."""
        kernel, configuration = self._program.kernel, self._program.configuration
        check = kernel.check(
            configuration, self._size, self._inputs, self._seed, self.launches, self.read
        )
        if not check.worst_error <= 1:
            suspect = "the driver or the card"
            if isinstance(self._inputs, inputs.FileInputs):
                suspect = f"that the input's values overflow {configuration.precision}"
            raise WattsweepError(
                f"the output is wrong ({check.worst_error:.3g} times the tolerance off the "
                f"reference), so the run was not kept. If the kernel is unedited, suspect "
                f"{suspect}."
            )
        return check

    def _filled(self, name: str, elements: int) -> Any:
        framework, dtype = self._program.framework, self.problem.dtype
        buffer = framework.allocate(elements, dtype)
        if isinstance(self._inputs, inputs.RandomInputs):
            fill = self._inputs.fill_launch(name, elements)
            framework.loop(self._program.binary(self._size), fill, [{name: buffer}], "none")(1)
            return buffer
        pattern = self._inputs.pattern(name)[:elements].astype(dtype)
        chunk = np.tile(pattern, -(-min(elements, _COPIED_ELEMENTS) // len(pattern)))
        for first in range(0, elements, len(chunk)):
            framework.write(buffer, first, chunk[: elements - first])
        return buffer
