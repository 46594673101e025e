"""The runs that a study asks for on some hardware: which, in what order, and in which files."""

import hashlib
import itertools
import json
import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wattsweep.axes import CONFIGURATION_AXES, Configuration, label
from wattsweep.kernels import KERNELS, inputs
from wattsweep.study.campaign import Campaign, Hardware
from wattsweep.study.config import Experiment, Study
from wattsweep.study.values import AUTO


@dataclass(frozen=True)
class Sweep:
    """An experiment with every `auto` resolved."""

    name: str
    sizes: dict[Configuration, tuple[int, ...]]
    swept: tuple[str, ...]  # the axes, size aside, with more than one value
    baseline: dict[str, str]
    note: str | None


@dataclass(frozen=True)
class Run:
    configuration: Configuration
    size: int
    repeat: int
    path: Path


class Plan:
    """Experiments that have a configuration in common share its runs."""

    def __init__(self, study: Study, hardware: Hardware) -> None:
        self.study = study
        self.hardware = hardware
        self.campaign = Campaign(study.campaign)
        self.repeats = range(1, study.repeats + 1)
        self.sweeps = [_resolve(name, e, hardware) for name, e in study.experiments.items()]
        self.sizes: dict[Configuration, list[int]] = {}
        for sweep in self.sweeps:
            for configuration, sizes in sweep.sizes.items():
                self.sizes[configuration] = sorted({*self.sizes.get(configuration, ()), *sizes})
        self.by_key = {configuration.key: configuration for configuration in self.sizes}
        kernels = {configuration.kernel for configuration in self.sizes}
        self.definitions = {kernel: _definition_hash(kernel, study) for kernel in kernels}

    def run(self, configuration: Configuration, size: int, repeat: int) -> Run:
        folder = f"{configuration.key}-{self.definitions[configuration.kernel]}"
        path = self.campaign.samples / folder / f"n{size}-r{repeat}.json"
        return Run(configuration, size, repeat, path)

    def job(self, configuration: Configuration, repeat: int) -> list[Run]:
        """One process's runs. Sizes ascend, so that equal sweeps warm the device alike."""
        return [self.run(configuration, size, repeat) for size in self.sizes[configuration]]

    def order(self, repeat: int) -> list[Configuration]:
        """A round, shuffled anew from the seed. Experiments mix, since they can share runs."""
        order = sorted(self.sizes, key=lambda configuration: configuration.key)
        random.Random(f"{self.study.seed}/{repeat}").shuffle(order)
        return order

    @cached_property
    def jobs(self) -> list[tuple[Configuration, int]]:
        return [(c, repeat) for repeat in self.repeats for c in self.order(repeat)]

    @cached_property
    def runs(self) -> list[Run]:
        return [run for job in self.jobs for run in self.job(*job)]

    def missing(self) -> list[Run]:
        return [run for run in self.runs if not run.path.exists()]

    def runs_of(self, sweep: Sweep) -> list[Run]:
        return [
            self.run(configuration, size, repeat)
            for configuration, sizes in sweep.sizes.items()
            for size in sizes
            for repeat in self.repeats
        ]


def _definition_hash(kernel: str, study: Study) -> str:
    """Of all that defines a measurement and is not in its path. No version number belongs here."""
    definition = {
        "kernel": KERNELS[kernel].definition(),
        "inputs": inputs.fill_source(),
        "seed": study.seed,
        "warmup_s": study.warmup_s,
        "duration_s": study.duration_s,
    }
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:8]


def _resolve(name: str, experiment: Experiment, hardware: Hardware) -> Sweep:
    axes = {axis: getattr(experiment, axis) for axis in CONFIGURATION_AXES}
    frameworks = (hardware.frameworks if f == AUTO else [f] for f in experiment.framework)
    axes["framework"] = tuple(dict.fromkeys(itertools.chain(*frameworks)))
    sizes = {}
    for point in itertools.product(*axes.values()):
        configuration = Configuration(*point)
        defaults = KERNELS[configuration.kernel].default_sizes[hardware.device.kind]
        listed = (defaults if size == "auto" else [size] for size in experiment.size)
        sizes[configuration] = tuple(sorted(set(itertools.chain(*listed))))

    swept = tuple(axis for axis in axes if len(axes[axis]) > 1)
    asked = experiment.baseline
    baseline = {a: v if v in axes[a] else axes[a][0] for a, v in asked.items() if a in swept}
    note = None
    if asked.get("framework", AUTO) not in (AUTO, *axes["framework"]):
        note = f"{asked['framework']} does not run on this device"
    elif asked and not baseline:
        note = f"Every configuration has {label(asked, asked)}"
    baseline = baseline or {axis: axes[axis][0] for axis in swept}
    note = f"{note}, so the baseline is {label(baseline, baseline)}." if note and baseline else None
    return Sweep(name, sizes, swept, baseline, note)
