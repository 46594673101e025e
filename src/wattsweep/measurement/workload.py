"""A kernel compiled in a framework, with its inputs on the device."""

from typing import Any

from numpy.typing import NDArray

from wattsweep.axes import Configuration
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.base import Framework
from wattsweep.kernels import KERNELS, inputs
from wattsweep.kernels.base import Check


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
    """One size of a program. Its device memory lives as long as it does."""

    def __init__(self, program: Program, size: int, seed: int) -> None:
        self._program, self._size, self._seed = program, size, seed
        framework, binary = program.framework, program.binary(size)
        self.problem = problem = program.kernel.problem(program.configuration, size)
        self.buffers = {}
        for name, elements in problem.buffer_elements.items():
            self.buffers[name] = framework.allocate(elements, problem.dtype)
            fill = inputs.fill_launch(name, elements, seed)
            framework.loop(binary, fill, self.buffers, "none")(1)
        self.loop = framework.loop(binary, problem.launch, self.buffers, program.configuration.sync)

    def read(self, buffer: str, first: int, elements: int) -> NDArray[Any]:
        framework = self._program.framework
        return framework.read(self.buffers[buffer], first, elements, self.problem.dtype)

    def verify(self, launches: int) -> Check:
        """Raise unless the output is what `launches` launches should have left."""
        kernel, configuration = self._program.kernel, self._program.configuration
        check = kernel.check(configuration, self._size, self._seed, launches, self.read)
        if not check.worst_error <= 1:
            raise WattsweepError(
                f"the output is wrong ({check.worst_error:.3g} times the tolerance off the "
                "reference), so the run was not kept. If the kernel is unedited, suspect the "
                "driver or the card."
            )
        return check
