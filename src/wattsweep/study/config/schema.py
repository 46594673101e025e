"""The top-level keys of the config. Their defaults are those that config.yaml spells out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationInfo, field_validator

from wattsweep import parsers
from wattsweep.axes import DEFAULT, SETTINGS, Configuration
from wattsweep.kernels import KERNELS
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.own import own_kernel
from wattsweep.kernels.own.description import IDENTIFIER, Description
from wattsweep.parsers import AUTO
from wattsweep.samples.channels import ENERGY_METHODS
from wattsweep.samples.record import StoppingRule
from wattsweep.study.config import gpu_settings, values
from wattsweep.study.config.experiments import Experiment, StrictModel, refuse_too_many_runs
from wattsweep.study.config.traced_programs import LoadedProgram, TracedProgram

KEYS_WITHOUT_EFFECT = {"gpus", "timeout_s"}
"""The keys that cannot change a result, and so are in neither the report nor its stamp."""

NO_EXPERIMENTS = "expected named experiments, such as `experiments: {mine: {kernel: gemm_naive}}`."

_EXPERIMENTS = TypeAdapter(dict[str, Experiment])


def _one_of(what: str, *names: str) -> BeforeValidator:
    return BeforeValidator(parsers.choice(what, names))


def _catalogue(described: Mapping[str, Description]) -> dict[str, Kernel]:
    """Return the built-in kernels and the config's own, by name."""
    return KERNELS | {name: own_kernel(name, one) for name, one in described.items()}


class Study(StrictModel, StoppingRule):
    """A validated config. docs/configuration.md describes each key."""

    campaign: Annotated[str, BeforeValidator(values.campaign)] = "local"
    device: Annotated[Literal["auto", "gpu", "cpu"], _one_of("device", AUTO, "gpu", "cpu")] = "auto"
    repeats: int = Field(5, ge=1, le=1000)
    gpus: Annotated[int | Literal["all"], BeforeValidator(values.gpus)] = 1
    timeout_s: float = Field(600, ge=1, le=1e6)
    seed: int = Field(1, ge=0)
    warmup: Annotated[Literal["sitting", "run", "none"], BeforeValidator(values.warmup)] = "sitting"
    anchor: bool = False
    control: bool = False
    occupancy: values.Switch = AUTO
    clock_control: Annotated[str, BeforeValidator(values.clock_control)] = "none"
    energy_method: Annotated[str, _one_of("energy method", *ENERGY_METHODS)] = AUTO
    significance_level: float = Field(0.05, gt=0, lt=0.5)
    equivalence_margin: float = Field(0.01, ge=0, lt=0.5)
    max_power_w: values.Watts | None = None
    max_slowdown: values.Slowdown | None = None
    kernels: dict[str, Description] = Field(default_factory=dict)
    traces: dict[str, TracedProgram] = Field(default_factory=dict)
    experiments: dict[str, Experiment] = Field(default_factory=dict, validate_default=True)

    @field_validator("stop_precision", "equivalence_margin", "significance_level", mode="before")
    @classmethod
    def _parse_share(cls, given: Any) -> Any:
        return values.share(given)

    @field_validator("kernels")
    @classmethod
    def _check_names(cls, described: dict[str, Description]) -> Any:
        taken = set(map(parsers.folded, KERNELS))
        for name in described:
            if not IDENTIFIER.fullmatch(name) or parsers.folded(name) in taken:
                raise ValueError(
                    f"{name!r} cannot name a kernel. Use up to 48 letters, digits and _, and a "
                    "name that no other kernel has, such as my_stencil."
                )
            taken.add(parsers.folded(name))
        return described

    @field_validator("traces")
    @classmethod
    def _check_programs(cls, programs: dict[str, TracedProgram]) -> Any:
        for name in programs:
            if not IDENTIFIER.fullmatch(name):
                raise ValueError(f"{name!r} cannot name a folder. Use letters, digits and _.")
        return programs

    @field_validator("experiments", mode="wrap")
    @classmethod
    def _parse_experiments(cls, given: Any, _: Any, info: ValidationInfo) -> Any:
        if "kernels" not in info.data:  # that key has an error of its own
            return {}
        if not given and not info.data.get("traces", True):
            raise ValueError(NO_EXPERIMENTS)
        return _EXPERIMENTS.validate_python(given or {}, context=_catalogue(info.data["kernels"]))

    @field_validator("experiments")
    @classmethod
    def _check_clock_control(cls, experiments: dict[str, Experiment], info: ValidationInfo) -> Any:
        if (control := info.data.get("clock_control")) is None:  # that key has an error of its own
            return experiments
        for name, experiment in experiments.items():
            for axis in (axis for axis in SETTINGS if getattr(experiment, axis) != (DEFAULT,)):
                able = [one for one, axes in gpu_settings.CONTROL_AXES.items() if axis in axes]
                if control not in able:
                    raise ValueError(
                        f"{name} sets {axis}, and clock_control {control} cannot. Leave it at "
                        f"default, or allow changes to the card with clock_control: "
                        f"{' or '.join(able)}."
                    )
                if control == "slurm" and info.data.get("gpus", 1) != 1:
                    raise ValueError(
                        f"{name} sets {axis}, and SLURM sets the clocks of all of a job's GPUs at "
                        f"once, so clock_control slurm cannot go with gpus: {info.data['gpus']}. "
                        "Set `gpus: 1`. With `--profile slurm`, rounds still run in parallel."
                    )
        return experiments

    @field_validator("experiments")
    @classmethod
    def _limit_runs(cls, experiments: dict[str, Experiment], info: ValidationInfo) -> Any:
        if "kernels" in info.data:
            kernels = _catalogue(info.data["kernels"])
            refuse_too_many_runs(experiments, kernels, info.data.get("repeats", 1))
        return experiments

    @property
    def rule(self) -> StoppingRule:
        """The study's stopping rule."""
        return StoppingRule(**{key: getattr(self, key) for key in StoppingRule.model_fields})

    @property
    def changes_settings(self) -> bool:
        """Whether any experiment sets a clock or a power limit."""
        experiments = self.experiments.values()
        return any(getattr(one, axis) != (DEFAULT,) for one in experiments for axis in SETTINGS)

    @property
    def has_variants(self) -> bool:
        """Whether any kernel or experiment gives a parameter several values."""
        owners: list[Kernel | Experiment] = [*self.catalogue.values(), *self.experiments.values()]
        return any(len(values) > 1 for owner in owners for values in owner.parameters.values())

    @cached_property
    def catalogue(self) -> dict[str, Kernel]:
        """The kernels that its experiments name, by name."""
        named = {name for experiment in self.experiments.values() for name in experiment.kernel}
        return {name: kernel for name, kernel in _catalogue(self.kernels).items() if name in named}

    @cached_property
    def scripts(self) -> dict[str, LoadedProgram]:
        """The programs under `traces`, by name."""
        return {
            name: LoadedProgram(name, program, self.seed) for name, program in self.traces.items()
        }

    def process_of(self, configuration: Configuration) -> Configuration:
        """Return what the configurations that share a process with this one have in common."""
        own = self.kernels.get(configuration.kernel)
        if not configuration.parameters or (own and own.isolate):
            return configuration
        return replace(configuration, parameters="")

    def option(self, experiment: str, key: str) -> Any:
        """Return an experiment's value for a key, or the study's if the experiment has none."""
        own = getattr(self.experiments[experiment], key)
        return getattr(self, key) if own is None else own
