"""A user's .cu or .cl file as a kernel."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattsweep.axes import NONE, Configuration, Precision, split_parameters
from wattsweep.framework_traits import CUDA_SUFFIX, traits_of
from wattsweep.kernels import floats
from wattsweep.kernels.base import DTYPES, DeviceKernel, source_text
from wattsweep.kernels.checks import Check, Subject, spot_read
from wattsweep.kernels.own import expressions, references
from wattsweep.kernels.own.base import OwnKernel
from wattsweep.kernels.own.description import Description
from wattsweep.kernels.own.functions import Function
from wattsweep.kernels.own.prepared import PreparedSource
from wattsweep.kernels.problems import Array, Launch, Problem, blocks_for
from wattsweep.parsers import ZEROS

Arrays = dict[str, NDArray[Any]]

# A run has lost its values if it leaves this much more of an output at zero, infinity or NaN than
# a single launch does.
_MOST_LOST_SHARE = 0.25
_MOST_KEPT_BYTES = 2**29  # of the reference's inputs and results, for the kernel's other variants
_HASHED_IF_USED = ("block", "constants", "compiler_options")  # an empty one changes no hash


@dataclass(frozen=True)
class _ReferenceResult:
    """What a reference returned for these scalars and arrays."""

    scalars: dict[str, object]
    before: Arrays
    expected: Arrays

    @property
    def size_bytes(self) -> int:
        return sum(array.nbytes for array in (*self.before.values(), *self.expected.values()))

    def is_for(self, scalars: dict[str, object], before: Arrays) -> bool:
        return scalars == self.scalars and all(
            array.dtype == self.before[name].dtype and np.array_equal(array, self.before[name])
            for name, array in before.items()
        )


class CompiledKernel(OwnKernel, DeviceKernel):
    """A user's kernel with a CUDA source, an OpenCL source, or one of each."""

    precisions = ("f64", "f32", "f16", "bf16")

    def __init__(self, name: str, description: Description) -> None:
        super().__init__(name, description)
        self.dimensions = max(map(len, (description.grid, description.threads, description.block)))
        self._paths = {Path(p).suffix.casefold(): description.path(p) for p in description.source}
        self._kept: dict[int, _ReferenceResult] = {}  # by size

    @property
    def fixed(self) -> dict[str, str]:
        fixed = {} if self.description.has_real else {"precision": NONE}
        return fixed | ({"block_size": NONE} if self.description.block else {})

    def block_shape(self, block_size: str) -> tuple[int, ...]:
        return () if self.description.block else super().block_shape(block_size)

    def runs_in(self, framework: str) -> bool:
        return traits_of(framework).source_suffix in self._paths

    def why_without(self, precision: Precision, framework: str) -> str | None:
        """Leave the 16-bit ones out in OpenCL, where many devices cannot compute in them.

        f16 needs its header in the source, since an experiment may list f16 for other kernels only.
        """
        if precision not in floats.NARROW.values():
            return None
        if traits_of(framework).source_suffix != CUDA_SUFFIX:
            return f"{self.name} has no {precision} in {framework}."
        if precision == "f16" and not self._sources[CUDA_SUFFIX].includes("cuda_fp16.h"):
            return f"{self.name} has no f16 unless its source includes cuda_fp16.h."
        return None

    def unfilled_constants(self, framework: str) -> tuple[str, ...]:
        return self._sources[traits_of(framework).source_suffix].unfilled_constants

    def definition(self) -> dict[str, object]:
        """Return what defines it, including whether it has a reference but not that one's text.

        So a reference can be fixed without measuring again, while adding one measures again.
        """
        initial, reference = self._functions
        if reference:
            _ = reference.texts  # read now, so that the sitting freezes what it imports too
        return {
            **self.description.model_dump(include={"arguments", "grid", "threads", "shared_bytes"}),
            **{key: value for key in _HASHED_IF_USED if (value := getattr(self.description, key))},
            "entry": self.entry,
            "sources": {k: re.sub(r"(?m)^#line .*", "", s.text) for k, s in self._sources.items()},
            "initial": initial and (initial.name, initial.texts),
            "is_checked": reference is not None,
            "words": source_text("fill_words"),
        }

    def check_definition(self) -> object:
        _, reference = self._functions
        return reference and (reference.name, reference.texts, self.description.tolerance)

    def source(self, configuration: Configuration, size: int) -> str:
        names = self.variables(configuration, size)
        return self._source(configuration).for_variant(configuration, names, self._block(names))

    def problem(self, configuration: Configuration, size: int) -> Problem:
        description, real = self.description, DTYPES.get(configuration.precision)
        source, names = self._source(configuration), self.variables(configuration, size)
        source.refuse_variant(configuration, names)
        block = self._block(names)
        given = [expressions.count(side, names) for side in description.grid or description.threads]
        sides = (*given, 1, 1)[: self.dimensions]
        shared_bytes = expressions.count(description.shared_bytes or "0", names, least=0)
        arguments = tuple(a.argument(real, names) for a in description.declared)
        constants = tuple(constant.name for constant in description.constant_arrays)
        launch = Launch(
            entry=source.function,
            grid=sides if description.grid else blocks_for(sides, block),
            block=block,
            # OpenCL's constant memory can be filled only through an argument.
            arguments=arguments if source.is_cuda else arguments + constants,
            dynamic_shared_bytes=shared_bytes,
            constants=constants if source.is_cuda else (),
        )
        shapes = self._shapes(names)
        arrays = {
            a.name: Array(math.prod(shapes[a.name]), a.dtype(real)) for a in description.arrays
        }
        initial = partial(self._initial, configuration, size) if description.initial else None
        return Problem(
            arrays=arrays,
            operation=launch,
            strided=tuple(name for name in arrays if name not in constants),
            shared_bytes=shared_bytes,
            initial=initial,
            is_guarded=True,
        )

    def needs_random_trial(self, configuration: Configuration) -> bool:
        """Ask for one only on zeros, and only if the kernel has no integer array.

        A file's values may be the only valid ones, and random integers are not valid indices.
        """
        has_integers = any(a.dtype(DTYPES["f64"]).kind in "iu" for a in self.description.arrays)
        return configuration.input == ZEROS and not has_integers

    @property
    def has_reference(self) -> bool:
        return self.description.reference is not None

    @property
    def has_unread_header(self) -> bool:
        return any(source.has_unread_header for source in self._sources.values())

    def setup(self, configuration: Configuration, size: int) -> object:
        offered = self._offered(configuration, size, seed=0)
        return [function.taken(offered) for function in self._functions if function]

    def check(self, configuration: Configuration, size: int, subject: Subject) -> Check:
        """Check one launch on fresh values, which is all that a reference describes."""
        (_, reference), shapes = self._functions, self._shapes(self.variables(configuration, size))

        def read_array(name: str) -> NDArray[Any]:
            return subject.read(name, 0, math.prod(shapes[name])).reshape(shapes[name])

        def lost_shares() -> NDArray[np.float64]:
            spots = (spot_read(subject, n, math.prod(shapes[n]))[1] for n in self.outputs)
            return np.array([np.mean(~np.isfinite(values) | (values == 0)) for values in spots])

        lost_in_run = lost_shares()
        subject.refill()
        before = {name: read_array(name) for name in shapes if reference}
        subject.loop(1)
        is_lost = bool((lost_in_run - lost_shares() > _MOST_LOST_SHARE).any())
        if reference is None:
            return Check(elements=0, worst_error=0.0, values_lost=is_lost)
        offered = self._offered(configuration, size, subject.seed)
        expected = self._shared_expected(reference, offered, before, size)
        tolerance = self.description.tolerance
        checks = [
            references.compared(n, read_array(n), array, tolerance) for n, array in expected.items()
        ]
        worst = checks[np.argmax([check.worst_error for check in checks])]
        return replace(worst, elements=sum(check.elements for check in checks), values_lost=is_lost)

    def _shared_expected(
        self, reference: Function, offered: dict[str, object], before: Arrays, size: int
    ) -> Arrays:
        """Return `_expected`, from another variant if that gave the reference the same values."""
        scalars = reference.taken(offered)
        if (kept := self._kept.pop(size, None)) is None or not kept.is_for(scalars, before):
            kept = _ReferenceResult(scalars, before, self._expected(reference, offered, before))
        kept_bytes = sum(result.size_bytes for result in (kept, *self._kept.values()))
        if self.parameters and kept_bytes <= _MOST_KEPT_BYTES:
            self._kept[size] = kept
        return kept.expected

    def _expected(self, reference: Function, offered: dict[str, object], before: Arrays) -> Arrays:
        """Return the reference's arrays. An output that it does not name must stay unchanged."""
        given = {
            n: v.astype(np.float64 if floats.is_float(v.dtype) else v.dtype)
            for n, v in before.items()
        }
        returned = reference(offered | given)
        if returned is None:  # it worked in place
            returned = {name: given[name] for name in self.outputs}
        elif not isinstance(returned, Mapping) and len(self.outputs) == 1:
            returned = {self.outputs[0]: returned}
        expected = references.named_arrays(
            reference, returned, {n: v.shape for n, v in before.items()}
        )
        return expected | {name: before[name] for name in self.outputs if name not in returned}

    @property
    def outputs(self) -> list[str]:
        """The names of the arrays that it may write to."""
        return [a.name for a in self.description.declared if a.shape and not a.is_const]

    def macros(self, configuration: Configuration, size: int) -> dict[str, str]:
        """Return the macros that make a variant: its parameters, and the sides that it uses."""
        source, names = self._source(configuration), self.variables(configuration, size)
        sides = {name: str(int(names[name.lower()])) for name in source.block_macros}
        return source.macros(configuration) | sides

    def _source(self, configuration: Configuration) -> PreparedSource:
        return self._sources[traits_of(configuration.framework).source_suffix]

    def _block(self, names: expressions.Variables) -> tuple[int, ...]:
        return tuple(int(names[side]) for side in expressions.BLOCK_NAMES[: self.dimensions])

    def _initial(self, configuration: Configuration, size: int, seed: int) -> Arrays:
        initial, _ = self._functions
        assert initial
        returned = initial(self._offered(configuration, size, seed))
        return references.named_arrays(
            initial, returned, self._shapes(self.variables(configuration, size))
        )

    def _offered(self, configuration: Configuration, size: int, seed: int) -> dict[str, object]:
        """Return the scalars that the user's `initial` and `reference` can take, by name."""
        names, real = self.variables(configuration, size), DTYPES.get(configuration.precision)
        declared = self.description.declared
        scalars = {a.name: a.scalar(real, names).item() for a in declared if not a.shape}
        return {**split_parameters(configuration.parameters), **names, "seed": seed, **scalars}

    def _shapes(self, names: expressions.Variables) -> dict[str, tuple[int, ...]]:
        return {
            argument.name: tuple(expressions.count(side, names) for side in argument.shape)
            for argument in self.description.arrays
        }

    @cached_property
    def _sources(self) -> dict[str, PreparedSource]:
        """The validated source for each file suffix."""
        initial, _ = self._functions
        return {
            suffix: PreparedSource(
                path, self.entry, self.description, initial.takes if initial else ()
            )
            for suffix, path in self._paths.items()
        }

    @cached_property
    def _functions(self) -> tuple[Function | None, Function | None]:
        """The user's `initial` and `reference` functions, each None if the config has none."""

        def function(key: str) -> Function | None:
            if (given := getattr(self.description, key)) is None:
                return None
            stem, _, name = given.rpartition(".py")
            return Function(self.description.path(f"{stem}.py"), name.lstrip(":") or key)

        return function("initial"), function("reference")
