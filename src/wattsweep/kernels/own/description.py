"""One entry of the config's `kernels`."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from wattsweep.axes import AXES
from wattsweep.framework_traits import CUDA_SUFFIX, OPENCL_SUFFIX
from wattsweep.kernels.base import BLOCK_MACROS
from wattsweep.kernels.own import declarations, expressions, options
from wattsweep.kernels.own.constraints import Constraint
from wattsweep.kernels.own.declarations import REAL, Declaration

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,47}")
_PYTHON_SUFFIX = ".py"

_TAKEN_NAMES = {*AXES, *expressions.BUILT_IN_NAMES, "real", "seed", "baseline", "anchor", "control"}
_TAKEN_NAMES |= {"repeats", "occupancy", "max_power_w", "max_slowdown"}
_COMPILED_ONLY_KEYS = (
    "arguments",
    "constants",
    "compiler_options",
    "block",
    "grid",
    "threads",
    "shared_bytes",
    "initial",
    "reference",
    "tolerance",
)
_LIST_KEYS = ("constraints", "arguments", "constants", "block", "grid", "threads")
_ENTRY = re.compile(r"[A-Za-z_]\w*|([A-Za-z_]\w*::)*[A-Za-z_]\w* ?<[\w ,.:<>()*/%+-]*>", re.ASCII)
_SIZE_ALIASES = {"n": ["size"], "size": ["n"]}
_BOOLEANS = dict.fromkeys(("true", "yes", "on"), "true") | dict.fromkeys(
    ("false", "no", "off"), "false"
)


def parameter_values(name: str, given: Any) -> tuple[str, ...]:
    """Return a parameter's distinct values as text. Raises ValueError with a remedy."""
    items = given if isinstance(given, list | tuple) else [given]
    if not items or None in items:
        raise ValueError(f"{name} lacks a value. Give one, or several in brackets.")
    texts = (str(item).strip() for item in items)
    values = tuple(dict.fromkeys(_BOOLEANS.get(text.casefold(), text) for text in texts))
    for value in values:
        if not re.fullmatch(r"[A-Za-z0-9_.+-]{1,40}", value):
            raise ValueError(
                f"{value!r} is not a valid value for {name}. Write a number or a word; several go "
                "in brackets, with commas between them: [1, 2]."
            )
        if re.fullmatch(r"[+-]?0\d+", value):
            raise ValueError(
                f"{value!r} is not a valid value for {name}, since C reads a leading zero as "
                "octal. Write the number without it, and with no thousands separator."
            )
    return values


class Description(BaseModel):
    """One validated entry of the config's `kernels`. Building it reads none of its files."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    folder: str = "."  # the folder that its relative paths start from
    source: tuple[str, ...]
    entry: str | None = None
    block: tuple[str, ...] = ()  # in threads; without it, the axis block_size gives the block
    parameters: dict[str, tuple[str, ...]] = {}
    constraints: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()
    compiler_options: dict[str, tuple[str, ...]] = {}  # by framework
    grid: tuple[str, ...] = ()  # in blocks
    threads: tuple[str, ...] = ()  # the grid in threads, rounded up to whole blocks
    shared_bytes: str | None = None
    initial: str | None = None
    reference: str | None = None
    tolerance: float | None = Field(None, gt=0, lt=1)
    flops: str | None = None
    bytes: str | None = None
    isolate: bool = False  # each variant gets a process of its own

    @field_validator("source", *_LIST_KEYS, mode="before")
    @classmethod
    def _as_texts(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return tuple(map(str, given))
        if given is None or isinstance(given, dict):
            raise ValueError("give one value, or a list of them.")
        return (str(given),)

    @field_validator("shared_bytes", "flops", "bytes", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        return str(given) if isinstance(given, int | float) else given

    @field_validator("source")
    @classmethod
    def _one_per_language(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        kinds = sorted(Path(path).suffix.casefold() for path in paths)
        if kinds not in (
            [CUDA_SUFFIX],
            [OPENCL_SUFFIX],
            [OPENCL_SUFFIX, CUDA_SUFFIX],
            [_PYTHON_SUFFIX],
        ):
            raise ValueError("name a .cu file, a .cl file or one of each; or else a .py file.")
        return paths

    @field_validator("entry")
    @classmethod
    def _is_name(cls, entry: str | None) -> str | None:
        if entry is None:
            return None
        entry = " ".join(entry.split())
        if not _ENTRY.fullmatch(entry) or entry.count("<") != entry.count(">"):
            raise ValueError(
                f"{entry!r} is not a function's name. Give the name alone, or a template's "
                "instance, such as scale<float, TILE>; within braces, that needs quotes."
            )
        return entry

    @field_validator("compiler_options", mode="before")
    @classmethod
    def _parse_options(cls, given: Any) -> Any:
        return options.parse(given)

    @field_validator("initial", "reference")
    @classmethod
    def _names_function(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch(r".+\.py(:\w+)?", given):
            raise ValueError(f"{given!r} names no function. Write it as file.py:function.")
        return given

    @field_validator("parameters", mode="before")
    @classmethod
    def _parse_parameters(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            raise ValueError("write each with its values, such as {UNROLL: [1, 2, 4]}.")
        taken = set(_TAKEN_NAMES)
        block = info.data.get("block", ())
        # With `block`, BLOCK_SIZE is free, and so is the macro of a side that it gives itself.
        free = {macro for macro, side in zip(BLOCK_MACROS, block, strict=False) if macro == side}
        free |= {"BLOCK_SIZE"} if block else set()
        for name in map(str, given):
            if not IDENTIFIER.fullmatch(name) or (name.casefold() in taken and name not in free):
                raise ValueError(
                    f"{name!r} cannot name a parameter. Use letters, digits and _, and a name that "
                    "wattsweep or another parameter does not have. The block's sides are always "
                    "defined, as BLOCK_X, BLOCK_Y and BLOCK_Z."
                )
            taken.add(name.casefold())
        return {str(name): parameter_values(name, values) for name, values in given.items()}

    @field_validator(*_LIST_KEYS)
    @classmethod
    def _split(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        """Join the items and split them again, since YAML cuts `[max(a, b)]` at its comma."""
        return tuple(declarations.split(",".join(texts)))

    @field_validator("arguments", "constants")
    @classmethod
    def _are_declarations(cls, texts: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        names = [
            declarations.parse(text).name for text in (*info.data.get("arguments", ()), *texts)
        ]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]} is declared twice. Rename one.")
        return texts

    @model_validator(mode="after")
    def _keys_are_consistent(self) -> Self:
        if self.is_python:
            if extra := [key for key in _COMPILED_ONLY_KEYS if getattr(self, key)]:
                raise ValueError(f"a Python workload takes no {' or '.join(extra)}. Leave it out.")
        elif not any(argument.shape for argument in self.declared):
            raise ValueError("`arguments` needs an array, such as `float values[n]`.")
        elif bool(self.grid) == bool(self.threads) or len(self.grid + self.threads) > 3:
            raise ValueError(
                "give either `grid`, in blocks, or `threads`, with up to three sides, such as "
                "`threads: [n, n]`."
            )
        self._check_entry_block_and_constants()
        _ = self.conditions
        known = [*expressions.BUILT_IN_NAMES, *self.parameters]
        for scalar in (argument for argument in self.declared if not argument.shape):
            if scalar.value == scalar.name and scalar.name not in known:
                raise ValueError(
                    f"the argument {scalar.name} needs a value, as in `{scalar.type_name} "
                    f"{scalar.name} = n`, or a length, as in `{scalar.name}[n]`."
                )
            synonyms = [scalar.name, *_SIZE_ALIASES.get(scalar.name, ())]
            if scalar.name in known and scalar.value not in synonyms:
                raise ValueError(
                    f"{scalar.name} already has a value, so the argument cannot be {scalar.value}. "
                    "Give it another name here; it need not be the file's."
                )
            expressions.refuse_malformed(scalar.value, known)
            if scalar.name not in known:
                known.append(scalar.name)
        sides = (side for argument in self.arrays for side in argument.shape)
        for text in (*sides, *self.grid, *self.threads, self.shared_bytes, self.flops, self.bytes):
            if text is not None:
                expressions.refuse_malformed(text, known)
        return self

    def _check_entry_block_and_constants(self) -> None:
        has_cuda = any(path.casefold().endswith(CUDA_SUFFIX) for path in self.source)
        if "<" in (self.entry or "") and not has_cuda:
            raise ValueError("only a .cu file has templates. Give `entry` the name alone.")
        if len(self.block) > 3:
            raise ValueError("`block` has up to three sides, such as `block: [BX, BY]`.")
        names = [name for name in expressions.BUILT_IN_NAMES if name not in expressions.BLOCK_NAMES]
        for side in self.block:
            expressions.refuse_malformed(side, [*names, *self.parameters])
        for constant in self.constant_arrays:
            if not constant.shape:
                raise ValueError(
                    f"the constant {constant.name} needs a length, as in `{constant.name}[1]`. "
                    "`initial` can give its value."
                )
            if constant.name in self.parameters:
                raise ValueError(f"{constant.name} is a constant and a parameter. Rename one.")

    @property
    def has_real(self) -> bool:
        """Whether an argument or a constant has the type that the `precision` axis chooses."""
        return any(one.type_name == REAL for one in (*self.declared, *self.constant_arrays))

    @property
    def is_python(self) -> bool:
        return self.source[0].casefold().endswith(_PYTHON_SUFFIX)

    @cached_property
    def declared(self) -> tuple[Declaration, ...]:
        """The parsed `arguments`."""
        return tuple(map(declarations.parse, self.arguments))

    @cached_property
    def constant_arrays(self) -> tuple[Declaration, ...]:
        """The parsed `constants`."""
        return tuple(replace(declarations.parse(text), is_const=True) for text in self.constants)

    @cached_property
    def arrays(self) -> tuple[Declaration, ...]:
        """The arguments that are arrays, and the constants."""
        return (*(one for one in self.declared if one.shape), *self.constant_arrays)

    @cached_property
    def conditions(self) -> tuple[Constraint, ...]:
        """The parsed `constraints`."""
        return tuple(Constraint.of(text, self.parameters, self.block) for text in self.constraints)

    def path(self, name: str) -> Path:
        """Return a named file's path: beside the config file, or else in the working folder."""
        given = Path(name.replace("\\", "/")).expanduser()
        beside = Path(self.folder, given)
        return given if given.exists() and not beside.exists() else beside
