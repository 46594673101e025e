"""The config model. Its defaults are those that config.yaml spells out."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from wattsweep.analysis.methods import ENERGY_METHODS
from wattsweep.axes import AXES, CONFIGURATION_AXES, DEFAULT, DEFAULTS, SETTINGS, Precision, Sync
from wattsweep.errors import unknown
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.kernels import KERNELS
from wattsweep.samples.record import StoppingRule
from wattsweep.study import settings, values
from wattsweep.study.values import AUTO, AXIS_PARSERS


def _one_of(what: str, *names: str) -> BeforeValidator:
    return BeforeValidator(values.choice(what, names))


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Experiment(_Strict):
    kernel: tuple[str, ...]
    framework: tuple[str, ...] = (AUTO,)
    precision: tuple[Precision, ...] = ("f64",)
    sync: tuple[Sync, ...] = ("event",)
    block_size: tuple[str, ...] = Field(("256",), validate_default=True)
    clock_mhz: tuple[str, ...] = (DEFAULT,)
    memory_clock_mhz: tuple[str, ...] = (DEFAULT,)
    power_limit_w: tuple[str, ...] = (DEFAULT,)
    input: tuple[str, ...] = (DEFAULTS["input"],)
    input_sets: tuple[str, ...] = (DEFAULTS["input_sets"],)
    size: tuple[int | Literal["auto"], ...] = ("auto",)
    baseline: dict[str, str] = {}
    anchor: bool | None = None  # None: as the study says
    control: bool | None = None

    @field_validator(*AXES, mode="before")
    @classmethod
    def _parse_axis(cls, given: Any, info: ValidationInfo) -> tuple[Any, ...]:
        items = given if isinstance(given, list | tuple) else [given]
        if not items or None in items:
            raise ValueError("a value is missing. Give one, or leave the key out.")
        parsed, problems = [], []
        for item in items:
            try:
                parsed.append(AXIS_PARSERS[str(info.field_name)](item))
            except ValueError as error:
                problems.append(str(error))
        if problems:
            raise ValueError("\n".join(problems))
        return tuple(dict.fromkeys(parsed))

    @field_validator("sync")
    @classmethod
    def _fit_frameworks(cls, modes: tuple[Sync, ...], info: ValidationInfo) -> tuple[Sync, ...]:
        names = info.data.get("framework", (AUTO,))
        for mode in modes:
            able = [name for name, framework in FRAMEWORKS.items() if mode in framework.sync_modes]
            if not {AUTO, *able}.intersection(names):
                raise ValueError(f"{mode} needs framework {' or '.join(able)}. Add it there.")
        return modes

    @field_validator("block_size")
    @classmethod
    def _fit_kernels(cls, block_sizes: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        problems = []
        for kernel in info.data.get("kernel", ()):
            for block_size in block_sizes:
                try:
                    KERNELS[kernel].block_shape(block_size)
                except ValueError as error:
                    problems.append(str(error))
        if problems:
            raise ValueError("\n".join(problems))
        return block_sizes

    @field_validator("baseline", mode="before")
    @classmethod
    def _parse_baseline(cls, given: Any, info: ValidationInfo) -> dict[str, str]:
        if not isinstance(given, dict | None):
            raise ValueError("write it as axis and value, such as {framework: cuda}.")
        baseline = {}
        for axis, value in (given or {}).items():
            if axis not in CONFIGURATION_AXES:
                raise ValueError(unknown("baseline axis", str(axis), CONFIGURATION_AXES))
            if isinstance(value, list) and len(value) == 1:
                (value,) = value
            if value is None or isinstance(value, list):
                raise ValueError(f"{axis} needs exactly one value.")
            baseline[axis] = AXIS_PARSERS[axis](value)
            swept = info.data.get(axis)  # absent when that axis has an error of its own
            if axis in SETTINGS and baseline[axis].endswith("steps"):
                raise ValueError(f"{axis} needs exactly one value, such as max.")
            if axis in SETTINGS and any(
                map(settings.is_relative, [baseline[axis], *(swept or ())])
            ):
                continue  # only the card can tell
            if swept and AUTO not in swept and baseline[axis] not in swept:
                raise ValueError(
                    f"{axis} {baseline[axis]} is not among this experiment's values "
                    f"({', '.join(swept)}). Add it there, or choose one of them."
                )
        return baseline


class Study(_Strict, StoppingRule):
    campaign: Annotated[str, BeforeValidator(values.campaign)] = "local"
    device: Annotated[Literal["auto", "gpu", "cpu"], _one_of("device", AUTO, "gpu", "cpu")] = "auto"
    repeats: int = Field(5, ge=1, le=1000)
    seed: int = Field(1, ge=0)
    warmup: Annotated[Literal["sitting", "run", "none"], BeforeValidator(values.warmup)] = "sitting"
    anchor: bool = False
    control: bool = False
    clock_control: Annotated[str, BeforeValidator(values.clock_control)] = "none"
    energy_method: Annotated[str, _one_of("energy method", *ENERGY_METHODS)] = AUTO
    significance_level: float = Field(0.05, gt=0, lt=0.5)
    equivalence_margin: float = Field(0.01, ge=0, lt=0.5)
    experiments: dict[str, Experiment] = Field(min_length=1)

    @field_validator("stop_precision", "equivalence_margin", "significance_level", mode="before")
    @classmethod
    def _parse_share(cls, given: Any) -> Any:
        return values.share(given)

    @field_validator("experiments")
    @classmethod
    def _fit_control(cls, experiments: dict[str, Experiment], info: ValidationInfo) -> Any:
        if (control := info.data.get("clock_control")) is None:  # it has an error of its own
            return experiments
        for name, experiment in experiments.items():
            for axis in (axis for axis in SETTINGS if getattr(experiment, axis) != (DEFAULT,)):
                able = [one for one, axes in settings.CONTROL_AXES.items() if axis in axes]
                if control not in able:
                    raise ValueError(
                        f"{name} sets {axis}, and clock_control {control} cannot. Leave it at "
                        f"default, or allow changes to the card with clock_control: "
                        f"{' or '.join(able)}."
                    )
        return experiments

    @property
    def rule(self) -> StoppingRule:
        return StoppingRule(**{key: getattr(self, key) for key in StoppingRule.model_fields})
