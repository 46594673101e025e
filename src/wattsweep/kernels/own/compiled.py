"""A user's .cu or .cl file as a kernel."""

import math
import re
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import NONE, Configuration, unpack
from wattsweep.errors import WattsweepError, unknown
from wattsweep.kernels.base import DTYPES, DeviceKernel, definitions, source_text
from wattsweep.kernels.checks import Check, Subject, spot_read
from wattsweep.kernels.own import expressions, sources
from wattsweep.kernels.own.base import OwnKernel
from wattsweep.kernels.own.declarations import REAL
from wattsweep.kernels.own.description import CUDA, OPENCL, Description
from wattsweep.kernels.own.functions import Function
from wattsweep.kernels.problems import Array, Launch, Problem, blocks_for

Arrays = dict[str, NDArray[Any]]

_LANGUAGES = {"cuda": CUDA, "hip": CUDA, "opencl": OPENCL}
_TOLERANCES = {4: 1e-4, 8: 1e-10}  # by the size of a float
_MOST_LOST_SHARE = 0.25


class CompiledKernel(OwnKernel, DeviceKernel):
    def __init__(self, name: str, description: Description) -> None:
        super().__init__(name, description)
        self.dimensions = len(description.grid or description.threads)
        self._paths = {Path(p).suffix.casefold(): description.path(p) for p in description.source}

    @property
    def fixed(self) -> dict[str, str]:
        is_swept = any(argument.type_name == REAL for argument in self.description.declared)
        return {} if is_swept else {"precision": NONE}

    def runs_in(self, framework: str) -> bool:
        return _LANGUAGES.get(framework) in self._paths

    def definition(self) -> dict[str, object]:
        """A reference can be mended without measuring again, but not added."""
        initial, reference = self._functions
        return {
            **self.description.model_dump(include={"arguments", "grid", "threads", "shared_bytes"}),
            "entry": self.entry,
            "sources": {k: re.sub(r"(?m)^#line .*", "", text) for k, text in self._texts.items()},
            "initial": initial and (initial.name, initial.text),
            "is_checked": reference is not None,
            "words": source_text("fill_words"),
        }

    def source(self, configuration: Configuration, size: int) -> str:
        head = definitions(configuration, self.block_shape(configuration.block_size))
        return head + self._texts[_LANGUAGES[configuration.framework]]

    def problem(self, configuration: Configuration, size: int) -> Problem:
        given, real = self.description, DTYPES.get(configuration.precision)
        names, block = (
            self.variables(configuration, size),
            self.block_shape(configuration.block_size),
        )
        sides = tuple(expressions.count(side, names) for side in given.grid or given.threads)
        shared_bytes = expressions.count(given.shared_bytes or "0", names, least=0)
        launch = Launch(
            self.entry,
            sides if given.grid else blocks_for(sides, block),
            block,
            tuple(a.name if a.shape else a.scalar(real, names) for a in given.declared),
            dynamic_shared_bytes=shared_bytes,
        )
        shapes = self._shapes(names)
        arrays = {
            a.name: Array(math.prod(shapes[a.name]), a.dtype(real))
            for a in given.declared
            if a.shape
        }
        initial = partial(self._initial, configuration, size) if given.initial else None
        return Problem(arrays, launch, tuple(arrays), shared_bytes, initial)

    def check(self, configuration: Configuration, size: int, subject: Subject) -> Check:
        """One launch on fresh values, which is all that a reference describes."""
        arrays, (_, reference) = self.problem(configuration, size).arrays, self._functions
        shapes = self._shapes(self.variables(configuration, size))
        outputs = [a.name for a in self.description.declared if a.shape and not a.is_const]

        def whole(name: str) -> NDArray[Any]:
            values = subject.read(name, 0, arrays[name].elements).reshape(shapes[name])
            return values.astype(np.float64) if values.dtype.kind == "f" else values

        def lost_shares() -> NDArray[np.float64]:
            spots = (spot_read(subject, name, arrays[name].elements)[1] for name in outputs)
            return np.array([np.mean(~np.isfinite(values) | (values == 0)) for values in spots])

        lost_in_run = lost_shares()
        subject.refill()
        before = {name: whole(name) for name in arrays if reference}
        subject.loop(1)
        is_lost = bool((lost_in_run - lost_shares() > _MOST_LOST_SHARE).any())
        if reference is None:
            return Check(0, 0.0, is_lost)
        returned = reference(self._offered(configuration, size, subject.seed) | before)
        if returned is None:  # it worked in place
            returned = {name: before[name] for name in outputs}
        elif not isinstance(returned, Mapping) and len(outputs) == 1:
            returned = {outputs[0]: returned}
        errors = [
            self._error(whole(name), expected, arrays[name].dtype)
            for name, expected in _named_arrays(reference, returned, shapes).items()
        ]
        return Check(
            sum(arrays[name].elements for name in returned), float(np.max(errors)), is_lost
        )

    def _error(self, found: NDArray[Any], expected: NDArray[Any], dtype: np.dtype[Any]) -> float:
        """The tolerance is a share of the largest value expected."""
        if dtype.kind != "f":
            return Check.exact(found.size, np.array_equal(found, expected)).worst_error
        differs = (found != expected) & ~(np.isnan(found) & np.isnan(expected))
        if not differs.any():
            return 0.0
        largest = np.max(
            np.abs(expected), where=np.isfinite(expected), initial=np.finfo(dtype).tiny
        )
        tolerance = (self.description.tolerance or _TOLERANCES[dtype.itemsize]) * float(largest)
        return Check.of(found[differs], expected[differs], tolerance).worst_error

    def _initial(self, configuration: Configuration, size: int, seed: int) -> Arrays:
        initial, _ = self._functions
        assert initial
        returned = initial(self._offered(configuration, size, seed))
        return _named_arrays(initial, returned, self._shapes(self.variables(configuration, size)))

    def _offered(self, configuration: Configuration, size: int, seed: int) -> dict[str, object]:
        names, real = self.variables(configuration, size), DTYPES.get(configuration.precision)
        declared = self.description.declared
        scalars = {a.name: a.scalar(real, names).item() for a in declared if not a.shape}
        return {**unpack(configuration.parameters), **names, "seed": seed, **scalars}

    def _shapes(self, names: expressions.Variables) -> dict[str, tuple[int, ...]]:
        return {
            argument.name: tuple(expressions.count(side, names) for side in argument.shape)
            for argument in self.description.declared
            if argument.shape
        }

    @cached_property
    def _texts(self) -> dict[str, str]:
        given, texts = self.description, {}
        for language, path in self._paths.items():
            text = sources.exported(sources.read_source(path), path, self.entry, given.declared)
            code, texts[language] = sources.without_comments(text), text
            if re.search(r"\bextern\s+__shared__", code) and not given.shared_bytes:
                raise WattsweepError(f"{path}: it has dynamic shared memory. Give `shared_bytes`.")
            for name in (*self.parameters, "BLOCK_X", "BLOCK_Y", "BLOCK_Z"):
                is_guarded = re.search(rf"#\s*(ifndef\s|if\s*!\s*defined\W)\s*{name}\b", code)
                if re.search(rf"#\s*define\s+{name}\b", code) and not is_guarded:
                    raise WattsweepError(
                        f"{path}: it defines {name} itself, so no other value would take effect. "
                        f"Delete that line, or put it under `#ifndef {name}`."
                    )
        uses = " ".join([*texts.values(), *given.arguments, *given.grid, *given.threads])
        for name in self.parameters:
            if not re.search(rf"\b{name}\b", uses) and not given.initial:
                raise WattsweepError(
                    f"{', '.join(map(str, self._paths.values()))}: the parameter {name} is never "
                    "used, so its values would all be the same kernel. Check its spelling."
                )
        return texts

    @cached_property
    def _functions(self) -> tuple[Function | None, Function | None]:
        def function(key: str) -> Function | None:
            if (given := getattr(self.description, key)) is None:
                return None
            stem, _, name = given.rpartition(".py")
            return Function(self.description.path(f"{stem}.py"), name.lstrip(":") or key)

        return function("initial"), function("reference")


def _named_arrays(
    function: Function, returned: object, shapes: Mapping[str, tuple[int, ...]]
) -> Arrays:
    place = f"{function.path}: {function.name}"
    if not isinstance(returned, Mapping) or not returned:
        raise WattsweepError(
            f"{place} must return arrays by name, as in {{{list(shapes)[-1]!r}: values}}. In "
            "`arguments`, the arrays that the kernel only reads are const."
        )
    arrays = {}
    for name, values in returned.items():
        if name not in shapes:
            raise WattsweepError(f"{place} returned an {unknown('array', str(name), shapes)}")
        array, elements = np.asarray(values), math.prod(shapes[name])
        if array.size != elements or array.dtype.kind not in "biuf":
            raise WattsweepError(
                f"{place} returned {array.size} of {array.dtype} for {name}, which has {elements} "
                "real numbers. Correct it, or `arguments`."
            )
        arrays[name] = array.reshape(shapes[name])
    return arrays
