"""A Python callable as a workload."""

from collections.abc import Callable
from functools import cached_property

from wattsweep.axes import NONE, PYTHON, Configuration, block_sides, split_parameters
from wattsweep.errors import NeedsNewProcess, WattsweepError
from wattsweep.kernels.base import DTYPES
from wattsweep.kernels.own import expressions
from wattsweep.kernels.own.base import OwnKernel
from wattsweep.kernels.own.functions import Function

Call = Callable[[], object]


class PythonKernel(OwnKernel):
    """A user's Python workload.

    Its entry function prepares the data, and returns the callable to measure, with or without a
    check.
    """

    precisions = ("f64", "f32", "f16", "bf16")
    dimensions = 3
    has_occupancy = False
    _last_parameters = ""  # of the variant that this process prepared last
    _lasting_settings: object = None  # the first variant's `ProcessState.lasting`

    @cached_property
    def function(self) -> Function:
        """The entry function. Raises WattsweepError unless it takes the size and parameters."""
        function = Function(self.description.path(self.description.source[0]), self.entry)
        missing = self.parameters.keys() - function.takes
        missing |= set() if {"n", "size"} & set(function.takes) else {"n"}
        if missing and not function.takes_any:
            raise WattsweepError(
                f"{function.path}: {self.entry} does not take {min(missing)}, so sweeping that "
                "would change nothing. Add it as an argument."
            )
        return function

    @property
    def fixed(self) -> dict[str, str]:
        takes = set(self.function.takes)
        fixed = {"framework": PYTHON, "sync": "none", "input": NONE, "input_sets": "1"}
        names = {"precision": {"precision", "dtype"}, "block_size": {"block_size"}}
        return fixed | {axis: NONE for axis in names if not names[axis] & takes}

    def definition(self) -> dict[str, object]:
        isolation = {"isolate": True} if self.description.isolate else {}
        return {"entry": self.entry, "sources": self.function.texts, **isolation}

    def prepare(
        self, configuration: Configuration, size: int, seed: int
    ) -> tuple[Call, Call | None]:
        """Call the entry function, and return the callable to measure, and a check or None."""
        is_new = configuration.parameters != self._last_parameters
        state = self.function.start_afresh() if is_new else None
        self._last_parameters = configuration.parameters
        offered: dict[str, object] = {"n": size, "size": size, "seed": seed}
        if (precision := configuration.precision) != NONE:
            offered |= {"precision": precision, "dtype": DTYPES[precision].name}
        if configuration.block_size != NONE:
            sides = block_sides(configuration.block_size)
            offered["block_size"] = sides if len(sides) > 1 else sides[0]
        parameters = split_parameters(configuration.parameters)
        returned = self.function(offered | {k: expressions.typed(v) for k, v in parameters.items()})
        if state:
            self._lasting_settings = self._lasting_settings or state.lasting()
            if state.lasting() != self._lasting_settings:
                raise NeedsNewProcess(
                    f"{configuration.key} and an earlier variant differ in an environment "
                    "variable or in cudnn.benchmark, so it gets a new process."
                )
        return self.function.with_check(returned)
