"""One entry of the config's `experiments`, and the limit on how many runs they ask for."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from wattsweep import parsers
from wattsweep.axes import (
    AXIS_RECORDS,
    COMMON_AXES,
    DEFAULTS,
    PARAMETER,
    SETTINGS,
    Sync,
)
from wattsweep.errors import unknown
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.kernels import KERNELS
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.own.description import parameter_values
from wattsweep.parsers import AUTO
from wattsweep.samples.search_records import MOST_FINALISTS
from wattsweep.study.config import gpu_settings, values
from wattsweep.study.config.values import AXIS_PARSERS

MOST_RUNS = 250_000
SEARCH_KEYS = ("search", "budget")
SEARCHED_AXES = ("sync", "block_size", *SETTINGS)
"""The axes that a search ranges over, beside the kernel's parameters. Others split it."""


class StrictModel(BaseModel):
    """The base of the config's models, which refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _axis_field(name: str) -> tuple[Any, Any]:
    """Return the type and the default of the key that lists an axis's values."""
    default = AXIS_RECORDS[name].config_default or DEFAULTS.get(name)
    if name == "block_size":  # the one default that a kernel can refuse
        return tuple[str, ...], Field((default,), validate_default=True)
    return tuple[str, ...], (default,) if default else ...


if TYPE_CHECKING:

    class _AxisLists(StrictModel):
        def __getattr__(self, axis: str) -> tuple[Any, ...]: ...

else:
    _AxisLists = create_model(
        "_AxisLists", __base__=StrictModel, **{name: _axis_field(name) for name in COMMON_AXES}
    )


class Experiment(_AxisLists):
    """A tuple of values for each axis, and the experiment's other keys.

    Validate it with the study's kernels, by name, as the context.
    """

    parameters: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    size: tuple[int | Literal["auto"], ...] = Field(("auto",), validate_default=True)
    baseline: dict[str, str] = Field(default_factory=dict)
    search: Annotated[str, BeforeValidator(values.objective)] | None = None
    budget: Annotated[str, BeforeValidator(values.budget)] | None = None
    # For each of these, None takes the study's value.
    repeats: int | None = Field(None, ge=1, le=1000)
    anchor: bool | None = None
    control: bool | None = None
    occupancy: values.Switch | None = None
    max_power_w: values.Watts | None = None
    max_slowdown: values.Slowdown | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_parameters(cls, given: Any, info: ValidationInfo) -> Any:
        """Move a kernel's parameters that stand beside the other axes into `parameters`."""
        if not isinstance(given, dict) or not isinstance(given.get("parameters", {}), dict):
            return given
        names = {name for kernel in _catalogue(info).values() for name in kernel.parameters}
        # A kernel's parameter may be called `search` or `budget`, but never has an empty value.
        names -= {key for key in SEARCH_KEYS if given.get(key) is None}
        beside = {key: given[key] for key in given if key in names}
        if twice := [key for key in beside if key in given.get("parameters", {})]:
            raise ValueError(f"{twice[0]} is given twice, once in `parameters`. Keep one of them.")
        rest = {key: given[key] for key in given if key not in names}
        by_folded = {name.casefold(): name for name in names}
        for key in (key for key in rest if key not in cls.model_fields):
            if name := by_folded.get(str(key).casefold()):
                raise ValueError(f"unknown key {key!r}. Did you mean the parameter {name!r}?")
        return rest | {"parameters": given.get("parameters", {}) | beside}

    @field_validator(*COMMON_AXES, "size", mode="before")
    @classmethod
    def _parse_axis(cls, given: Any, info: ValidationInfo) -> tuple[Any, ...]:
        items = given if isinstance(given, list | tuple) else [given]
        if not items or None in items:
            raise ValueError("a value is missing. Give one, or leave the key out.")
        return tuple(dict.fromkeys(_each(_parser(str(info.field_name), info), items)))

    @field_validator("budget")
    @classmethod
    def _check_budget(cls, budget: str | None, info: ValidationInfo) -> str | None:
        if budget and not info.data.get("search", True):
            raise ValueError("only a search has a budget. Add `search: energy`, or leave it out.")
        return budget

    @field_validator("sync")
    @classmethod
    def _check_sync_modes(cls, modes: tuple[Sync, ...], info: ValidationInfo) -> tuple[Sync, ...]:
        names = info.data.get("framework", (AUTO,))
        for mode in modes:
            able = [name for name, framework in FRAMEWORKS.items() if mode in framework.sync_modes]
            if not {AUTO, *able}.intersection(names):
                raise ValueError(f"{mode} needs framework {' or '.join(able)}. Add it there.")
        return modes

    @field_validator("block_size")
    @classmethod
    def _check_block_sizes(
        cls, block_sizes: tuple[str, ...], info: ValidationInfo
    ) -> tuple[str, ...]:
        pairs = [(kernel, size) for kernel in _kernels(info) for size in block_sizes]
        _each(lambda pair: pair[0].block_shape(pair[1]), pairs)
        return block_sizes

    @field_validator("parameters", mode="before")
    @classmethod
    def _parse_parameters(cls, given: Any, info: ValidationInfo) -> dict[str, tuple[str, ...]]:
        if not isinstance(given, dict):
            raise ValueError("write each with its values, such as {UNROLL: [1, 2, 4]}.")
        if "kernel" not in info.data:  # that key has an error of its own
            return {}
        return {name: _parameter(name, listed, info) for name, listed in given.items()}

    @field_validator("size")
    @classmethod
    def _check_default_sizes(cls, sizes: tuple[Any, ...], info: ValidationInfo) -> tuple[Any, ...]:
        for kernel in _kernels(info):
            if AUTO in sizes and not kernel.default_sizes["gpu"]:
                raise ValueError(f"{kernel.name} has no sizes of its own. List some: [1024, 4096].")
        return sizes

    @field_validator("baseline", mode="before")
    @classmethod
    def _parse_baseline(cls, given: Any, info: ValidationInfo) -> dict[str, str]:
        if not isinstance(given, dict | None):
            raise ValueError("write it as axis and value, such as {framework: cuda}.")
        if "kernel" not in info.data:
            return {}
        own: dict[str, tuple[str, ...]] = {}
        for kernel in _kernels(info):
            for name, defaults in kernel.parameters.items():
                listed = info.data.get("parameters", {}).get(name, defaults)
                own[name] = (*own.get(name, ()), *listed)
        baseline = {}
        for key, value in (given or {}).items():
            name = str(key).removeprefix(PARAMETER)
            if name not in (*COMMON_AXES, *own):
                raise ValueError(unknown("baseline axis", name, [*COMMON_AXES, *own]))
            if name in baseline or PARAMETER + name in baseline:
                raise ValueError(f"{name} is given twice. Keep one of them.")
            if isinstance(value, list) and len(value) == 1:
                (value,) = value
            if value is None or isinstance(value, list):
                raise ValueError(f"{name} needs exactly one value.")
            if name in own:
                (baseline[PARAMETER + name],) = (chosen,) = _parameter(name, value, info)
            else:
                baseline[name] = chosen = _parser(name, info)(value)
            _refuse_unswept(name, chosen, own.get(name) or info.data.get(name) or ())
        return baseline


def _refuse_unswept(axis: str, value: str, swept: tuple[str, ...]) -> None:
    """Raise if a baseline's value is not among those swept.

    `swept` is empty where that axis has an error of its own.
    """
    if axis in SETTINGS and value.endswith("steps"):
        raise ValueError(f"{axis} needs exactly one value, such as max.")
    if axis in SETTINGS and any(map(gpu_settings.is_relative, [value, *swept])):
        return  # these are known only once the GPU has been probed
    if swept and AUTO not in swept and value not in swept:
        raise ValueError(
            f"{axis} {value} is not among this experiment's values ({', '.join(swept)}). Add it "
            "there, or choose one of them."
        )


def _parameter(name: str, given: Any, info: ValidationInfo) -> tuple[str, ...]:
    """Return the parsed values of one of the kernels' own parameters."""
    known = {own: kernel for kernel in _kernels(info) for own in kernel.parameters}
    if name not in known:
        raise ValueError(
            unknown("parameter", str(name), known)
            if known
            else f"no kernel of this experiment has a parameter {name}. Leave it out."
        )
    texts = parameter_values(name, given)
    return tuple(dict.fromkeys(known[name].parameter_value(name, text) for text in texts))


def _each(parse: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Return the parsed items, or raise one ValueError that lists every fault."""
    parsed, problems = [], []
    for item in items:
        try:
            parsed.append(parse(item))
        except ValueError as error:
            problems.append(str(error))
    if problems:
        raise ValueError("\n".join(problems))
    return parsed


def _parser(axis: str, info: ValidationInfo) -> Callable[[Any], Any]:
    return parsers.choice("kernel", _catalogue(info)) if axis == "kernel" else AXIS_PARSERS[axis]


def _catalogue(info: ValidationInfo) -> Mapping[str, Kernel]:
    return info.context or KERNELS


def _kernels(info: ValidationInfo) -> list[Kernel]:
    return [_catalogue(info)[name] for name in info.data.get("kernel", ())]


def refuse_too_many_runs(
    experiments: Mapping[str, Experiment], kernels: Mapping[str, Kernel], repeats: int
) -> None:
    """Raise ValueError if the study could have over `MOST_RUNS` runs. They are never listed."""
    lengths = [
        (name, _lengths(experiment, kernels[kernel]) | {"repeats": experiment.repeats or repeats})
        for name, experiment in experiments.items()
        for kernel in experiment.kernel
    ]
    if (runs := sum(math.prod(own.values()) for _, own in lengths)) > MOST_RUNS:
        name, largest = max(lengths, key=lambda pair: math.prod(pair[1].values()))
        factors = " x ".join(f"{count} {axis}" for axis, count in largest.items() if count > 1)
        raise ValueError(
            f"they ask for up to {runs:,} runs, and the limit is {MOST_RUNS:,}. A kernel of {name} "
            f"alone has {factors}. Sweep fewer values, split the study into campaigns, or "
            "add `search: energy` to look for the best without measuring them all."
        )


def _lengths(experiment: Experiment, kernel: Kernel) -> dict[str, int]:
    """Return the number of values on each axis, taking `auto` and steps at their largest."""
    lengths = {axis: len(getattr(experiment, axis)) for axis in COMMON_AXES if axis != "kernel"}
    if AUTO in experiment.framework:
        lengths["framework"] = len(FRAMEWORKS)
    for axis in SETTINGS:
        lengths[axis] = sum(map(gpu_settings.most_meanings, getattr(experiment, axis)))
    lengths |= dict.fromkeys(kernel.fixed, 1)
    for name, defaults in kernel.parameters.items():
        lengths[name] = len(experiment.parameters.get(name, defaults))
    if experiment.search:  # only the finalists, the fastest and the baseline get runs
        lengths |= dict.fromkeys([*SEARCHED_AXES, *kernel.parameters], 1)
        lengths["finalists"] = MOST_FINALISTS + 2
    own_sizes = max(map(len, kernel.default_sizes.values()))
    return lengths | {"size": sum(own_sizes if size == AUTO else 1 for size in experiment.size)}
