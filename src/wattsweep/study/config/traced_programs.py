"""One entry of the config's `traces`: a Python program whose tasks are traced."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, field_validator

from wattsweep import parsers
from wattsweep.analysis.attribution.options import OVERLAPS, SOLVERS, AttributionOptions
from wattsweep.errors import WattsweepError, unknown
from wattsweep.kernels.own.functions import Function
from wattsweep.parsers import AUTO
from wattsweep.samples import paths
from wattsweep.samples.channels import SOURCE_NAMES
from wattsweep.samples.task_traces import SUFFIX
from wattsweep.study.config.experiments import StrictModel

OFFERED = ("device", "seed", "repeat")
"""The arguments that a program's entry function may take, beside its parameters."""

TABLES = {
    name: Path("attribution", f"{name}.csv")
    for name in ("summary", "tasks", "fits", "validation", "intervals", "missing")
}
"""The tables that are made from a campaign's traces, with their paths in the campaign."""


class AttributionKeys(BaseModel):
    """The keys that say how a program's traces are analysed. Changing one measures nothing."""

    solver: Annotated[str, BeforeValidator(parsers.choice("solver", SOLVERS))] = "ols"
    overlap: Annotated[str, BeforeValidator(parsers.choice("overlap", OVERLAPS))] = AUTO
    reading: Annotated[
        str, BeforeValidator(parsers.choice("reading", [AUTO, *SOURCE_NAMES.values()]))
    ] = AUTO
    groups: dict[str, list[str]] | Literal["auto"] = {}

    @field_validator("groups", mode="before")
    @classmethod
    def _parse_groups(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            if given is None or str(given).strip().casefold() == AUTO:
                return AUTO if given else {}
            raise ValueError("write auto, or each with its types, such as {blas: [gemm, syrk]}.")
        listed = {name: own if isinstance(own, list) else [own] for name, own in given.items()}
        return {str(name): list(map(str, own)) for name, own in listed.items()}


class PlannedProgram(AttributionKeys):
    """A traced program as plan.json stores it."""

    name: str
    folder: str = Field(pattern=r"^\w[^/\x00]*$")

    def path(self, root: Path, repeat: int) -> Path:
        """Return the path of one repeat's trace in the campaign at `root`."""
        return root / paths.SAMPLES / self.folder / f"r{repeat}{SUFFIX}"

    def choices(self, level: float) -> AttributionOptions:
        """Return the options with which its traces are attributed."""
        groups = {} if self.groups == "auto" else self.groups
        return AttributionOptions(
            solver=self.solver,
            level=level,
            reading=self.reading,
            overlap=self.overlap,
            groups=groups,
            auto_group=self.groups == AUTO,
        )


class TracedProgram(StrictModel, AttributionKeys):
    """An entry of `traces`, as the config has it."""

    source: str
    entry: str | None = None  # by default, the program's name
    parameters: dict[str, str] = {}
    folder: str = "."  # of the config that names it

    @field_validator("parameters", mode="before")
    @classmethod
    def _parse_parameters(cls, given: Any) -> Any:
        given = {} if given is None else given
        if not isinstance(given, dict) or any(
            isinstance(v, list | dict | None) for v in given.values()
        ):
            raise ValueError(
                "give each one value, such as {tile: 1024}. For another, add an entry."
            )
        return {str(name): str(value) for name, value in given.items()}


class LoadedProgram:
    """A traced program whose source file is read on first use."""

    def __init__(self, name: str, program: TracedProgram, seed: int) -> None:
        self.name, self.program, self._seed = name, program, seed

    @cached_property
    def function(self) -> Function:
        """Its entry function, checked against the parameters in the config."""
        program = self.program
        function = Function(Path(program.folder, program.source), program.entry or self.name)
        takes = [name for name in function.takes if name not in OFFERED]
        for name in program.parameters:
            if name in OFFERED or not (name in takes or function.takes_any):
                raise WattsweepError(f"{function.path}: {unknown('parameter', name, takes)}")
        return function

    @cached_property
    def definition(self) -> str:
        """The hash in the name of its folder of traces."""
        parts = [self.function.name, self.function.texts, self.program.parameters, self._seed]
        return paths.definition_of(parts)

    @cached_property
    def traced(self) -> PlannedProgram:
        """The form of it that plan.json stores."""
        analysis = self.program.model_dump(include=set(AttributionKeys.model_fields))
        return PlannedProgram(
            name=self.name, folder=f"trace_{self.name}-{self.definition}", **analysis
        )
