"""The runs that a study asks for on some hardware: which, in what order, and in which files."""

import hashlib
import json
import random
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from wattsweep.axes import DEFAULT, PYTHON, SETTINGS, Configuration
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.inputs import inputs_for
from wattsweep.samples.record import Role
from wattsweep.study.campaign import Campaign, Hardware
from wattsweep.study.config import Study
from wattsweep.study.sweeps import Sweep, resolve


@dataclass(frozen=True)
class Entrant:
    """What has a place in each round: a configuration, or its second run as a control."""

    configuration: Configuration
    is_control: bool = False

    @property
    def key(self) -> str:
        return self.configuration.key + "+control" * self.is_control


@dataclass(frozen=True)
class Run:
    entrant: Entrant
    size: int
    repeat: int
    path: Path
    is_anchor: bool = False

    @property
    def configuration(self) -> Configuration:
        return self.entrant.configuration

    @property
    def role(self) -> Role:
        return "control" if self.entrant.is_control else "anchor" if self.is_anchor else "run"


class Plan:
    """Experiments that have a configuration in common share its runs."""

    def __init__(self, study: Study, hardware: Hardware) -> None:
        self.study = study
        self.hardware = hardware
        self.campaign = Campaign(study.campaign)
        self.repeats = range(1, study.repeats + 1)
        self.sweeps = [resolve(name, study, hardware) for name in study.experiments]
        self.sizes: dict[Entrant, list[int]] = {}
        for sweep in self.sweeps:
            for entrant in _entrants(sweep):
                sizes = sweep.sizes[entrant.configuration]
                self.sizes[entrant] = sorted({*self.sizes.get(entrant, ()), *sizes})
        self.by_key = {entrant.key: entrant for entrant in self.sizes}
        self._definitions: dict[tuple[str, str], str] = {}

    def kernel(self, configuration: Configuration) -> Kernel:
        return self.study.catalogue[configuration.kernel]

    def bench_framework(self, configuration: Configuration) -> str:
        """The one that finds the device, and calibrates its sensor."""
        own = configuration.framework
        return self.hardware.frameworks[0] if own == PYTHON else own

    def definition(self, configuration: Configuration) -> str:
        """A hash of all that defines a measurement and is not in its path."""
        key = (configuration.kernel, configuration.input)
        if key not in self._definitions:
            self._definitions[key] = _definition_hash(*key, self.study)
        return self._definitions[key]

    def run(self, entrant: Entrant, size: int, repeat: int) -> Run:
        folder = self._folder(entrant.configuration)
        name = f"n{size}-r{repeat}{'-control' * entrant.is_control}.json"
        return Run(entrant, size, repeat, self.campaign.samples / folder / name)

    def job(self, entrant: Entrant, repeat: int) -> list[Run]:
        """One process's runs. Sizes ascend, so that equal sweeps warm the device alike."""
        return [self.run(entrant, size, repeat) for size in self.sizes[entrant]]

    def order(self, repeat: int) -> list[Entrant]:
        """A round, shuffled anew from the seed. Experiments mix, since they can share runs."""
        order = sorted(self.sizes, key=lambda entrant: entrant.key)
        random.Random(f"{self.study.seed}/{repeat}").shuffle(order)
        return order

    @cached_property
    def jobs(self) -> list[tuple[Entrant, int]]:
        return [(entrant, repeat) for repeat in self.repeats for entrant in self.order(repeat)]

    @cached_property
    def runs(self) -> list[Run]:
        return [run for job in self.jobs for run in self.job(*job)]

    def missing(self) -> list[Run]:
        return [run for run in self.runs if not run.path.exists()]

    def runs_of(self, sweep: Sweep) -> list[Run]:
        return [
            self.run(entrant, size, repeat)
            for entrant in _entrants(sweep)
            for size in sweep.sizes[entrant.configuration]
            for repeat in self.repeats
        ]

    def occupancy_path(self, configuration: Configuration, size: int) -> Path:
        folder = self._folder(_as_profiled(configuration))
        return self.campaign.root / "occupancy" / folder / f"n{size}.json"

    @cached_property
    def profiled(self) -> list[tuple[Configuration, int]]:
        """The cases whose occupancy is asked for. Copies and Python workloads have none."""
        cases = (
            (_as_profiled(configuration), size)
            for sweep in self.sweeps
            for configuration, sizes in sweep.sizes.items()
            if sweep.has_occupancy and self.kernel(configuration).has_occupancy
            for size in sizes
        )
        return list(dict.fromkeys(cases))

    def unprofiled(self) -> list[tuple[Configuration, int]]:
        return [case for case in self.profiled if not self.occupancy_path(*case).exists()]

    def _folder(self, configuration: Configuration) -> str:
        return f"{configuration.key}-{self.definition(configuration)}"


def _as_profiled(configuration: Configuration) -> Configuration:
    """Single launches, on the card as it is."""
    settings = dict.fromkeys(SETTINGS, DEFAULT)
    return Configuration.of(asdict(configuration) | settings | {"sync": "none", "input_sets": "1"})


def _entrants(sweep: Sweep) -> Iterator[Entrant]:
    yield from map(Entrant, sweep.sizes)
    if sweep.control:
        yield Entrant(sweep.control, is_control=True)


def _definition_hash(kernel: str, input_values: str, study: Study) -> str:
    """No version number belongs here."""
    definition = {
        "kernel": study.catalogue[kernel].definition(),
        "inputs": inputs_for(input_values, study.seed).definition(),
        "seed": study.seed,
        "warmup": study.warmup,
        **study.rule.model_dump(),
    }
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:8]
