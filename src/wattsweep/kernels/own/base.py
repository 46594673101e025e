"""What all of users' kernels have in common."""

import math

from wattsweep.axes import Configuration
from wattsweep.kernels.base import Kernel, Work
from wattsweep.kernels.own import expressions
from wattsweep.kernels.own.declarations import REAL, TYPES
from wattsweep.kernels.own.description import Description


class OwnKernel(Kernel):
    def __init__(self, name: str, description: Description) -> None:
        super().__init__(name, gpu_sizes=(), cpu_sizes=())
        self.description, self.parameters = description, description.parameters
        self.entry = description.entry or name

    def variables(self, configuration: Configuration, size: int) -> dict[str, float]:
        """A scalar argument counts as one, unless its name is taken."""
        names = expressions.variables(configuration, size)
        for scalar in (argument for argument in self.description.declared if not argument.shape):
            names.setdefault(scalar.name, expressions.evaluate(scalar.value, names))
        return names

    def work(self, configuration: Configuration, size: int) -> Work:
        names = self.variables(configuration, size)
        flops, moved_bytes = (
            (expressions.count(text, names, least=0) if text else 0) or math.nan
            for text in (self.description.flops, self.description.bytes)
        )
        return Work(flops, moved_bytes, False, self.description.is_python, self._precision())

    def _precision(self) -> str | None:
        """Its widest array's, unless the axis says. Integers and halves have no known peak."""
        types = {TYPES[one.type_name] for one in self.description.declared if one.shape}
        if REAL in types or not types:
            return None
        return "f64" if "float64" in types else "f32" if "float32" in types else "other"
