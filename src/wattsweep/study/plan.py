"""The runs that a study asks for on some hardware: which, in what order, and in which files."""

import random
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from wattsweep.axes import DEFAULT, SETTINGS, Configuration
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.inputs import inputs_for
from wattsweep.samples import paths
from wattsweep.samples.paths import definition_of
from wattsweep.study.campaign import Campaign, Hardware
from wattsweep.study.config.schema import Study
from wattsweep.study.runs import RoundMember, Run
from wattsweep.study.searches import Search, plan_searches, resolve_finalists
from wattsweep.study.skipped_variants import skipped_runs
from wattsweep.study.sweeps import ResolvedExperiment, resolve


class Plan:
    """Every run of a study on known hardware. Experiments share a common configuration's runs."""

    def __init__(self, study: Study, hardware: Hardware) -> None:
        self.study = study
        self.hardware = hardware
        self.campaign = Campaign(study.campaign)
        self._definitions: dict[tuple[str, str], str] = {}
        self.searches: dict[str, list[Search]] = {}  # of the experiments that have `search`
        self.sweeps = list(map(self._resolved, study.experiments))
        self.repeats = range(1, max((sweep.repeats for sweep in self.sweeps), default=0) + 1)
        self.sizes: dict[RoundMember, list[int]] = {}
        self._last_rounds: dict[tuple[RoundMember, int], int] = {}
        for sweep in self.sweeps:
            for member in _members(sweep):
                sizes = sweep.sizes[member.configuration]
                self.sizes[member] = sorted({*self.sizes.get(member, ()), *sizes})
                for case in ((member, size) for size in sizes):
                    self._last_rounds[case] = max(self._last_rounds.get(case, 0), sweep.repeats)
        self._folders: dict[Configuration, Path] = {}

    def _resolved(self, name: str) -> ResolvedExperiment:
        if not self.study.experiments[name].search:
            return resolve(name, self.study, self.hardware)
        self.searches[name], notes = plan_searches(name, self.study, self.hardware, self.definition)
        return resolve_finalists(name, self.study, self.hardware, self.searches[name], notes)

    @cached_property
    def unsearched(self) -> dict[str, Search]:
        """The searches that have no result yet, by name. Experiments share a common one."""
        searches = (search for own in self.searches.values() for search in own)
        return {search.name: search for search in searches if search.result is None}

    @property
    def empty_sweeps(self) -> list[ResolvedExperiment]:
        """The experiments that have nothing to run or to search on this hardware."""
        return [one for one in self.sweeps if not (one.sizes or self.searches.get(one.name))]

    def kernel(self, configuration: Configuration) -> Kernel:
        return self.study.catalogue[configuration.kernel]

    def bench_framework(self, configuration: Configuration) -> str:
        """Return the framework that opens the device, which a Python workload has to borrow."""
        return self.hardware.bench_framework(configuration)

    def definition(self, configuration: Configuration) -> str:
        """Return the hash of all that defines a measurement and is not spelled out in its path."""
        key = (configuration.kernel, configuration.input)
        if key not in self._definitions:
            self._definitions[key] = definition_hash(*key, self.study)
        return self._definitions[key]

    def run(self, member: RoundMember, size: int, repeat: int) -> Run:
        return member.run(self.folder(member.configuration), size, repeat)

    def job(self, member: RoundMember, repeat: int) -> list[Run]:
        """Return a member's runs in a round. Sizes ascend, so that all warm the device alike."""
        return [self.run(member, size, repeat) for size in self._sizes_in(member, repeat)]

    def _sizes_in(self, member: RoundMember, repeat: int) -> list[int]:
        return [n for n in self.sizes[member] if repeat <= self._last_rounds[member, n]]

    def order(self, repeat: int) -> list[RoundMember]:
        """Return a round's members, shuffled by the seed and the repeat. Experiments are mixed.

        The variants of a kernel run stay together, and are shuffled among themselves.
        """
        generator, order = random.Random(f"{self.study.seed}/{repeat}"), list(self._variants)
        generator.shuffle(order)
        members = (one for own in order for one in generator.sample(own, len(own)))
        return [member for member in members if self._sizes_in(member, repeat)]

    @cached_property
    def _variants(self) -> list[list[RoundMember]]:
        """The members of each kernel run, which differ only in their kernel's parameters."""
        found: dict[RoundMember, list[RoundMember]] = {}
        for member in sorted(self.sizes, key=lambda member: member.key):
            found.setdefault(member.without_parameters, []).append(member)
        return list(found.values())

    @cached_property
    def jobs(self) -> list[tuple[RoundMember, int]]:
        """Each member with each of its repeats, in the order of measuring."""
        return [(member, repeat) for repeat in self.repeats for member in self.order(repeat)]

    @cached_property
    def runs(self) -> list[Run]:
        """Every run but the anchors, in the order of measuring."""
        return [run for job in self.jobs for run in self.job(*job)]

    @cached_property
    def traces(self) -> dict[tuple[str, int], Path]:
        """The file of each program and repeat."""
        return {
            (name, repeat): script.traced.path(self.campaign.root, repeat)
            for repeat in range(1, self.study.repeats + 1)
            for name, script in self.study.scripts.items()
        }

    def untraced(self) -> list[tuple[str, int]]:
        """Return the programs and repeats that have no trace yet."""
        return [which for which, path in self.traces.items() if not path.exists()]

    def occupancy_path(self, configuration: Configuration, size: int) -> Path:
        folder = self.folder(_as_profiled(configuration)).name
        return occupancy_path(self.campaign.root, folder, size)

    @cached_property
    def profiled(self) -> list[tuple[Configuration, int]]:
        """The configurations and sizes whose occupancy the study asks for."""
        cases = (
            (_as_profiled(configuration), size)
            for sweep in self.sweeps
            for configuration, sizes in sweep.sizes.items()
            if sweep.has_occupancy and self.kernel(configuration).has_occupancy
            for size in sizes
        )
        return list(dict.fromkeys(cases))

    def unprofiled(self) -> list[tuple[Configuration, int]]:
        """Return the configurations and sizes whose occupancy is still missing."""
        missing = [case for case in self.profiled if not self.occupancy_path(*case).exists()]
        if not missing:
            return []
        skipped = {(_as_profiled(r.configuration), r.size) for r in self.skipped()}
        return [case for case in missing if case not in skipped]

    def skipped(self) -> list[Run]:
        """Return the runs of the invalid variants, unless their check has changed."""
        swept = {one for sweep in self.sweeps if not sweep.is_search for one in sweep.sizes}
        return [
            run
            for run, failure in skipped_runs(self.campaign.root, self.runs, swept).items()
            if failure.invalid_under == check_hash(self.kernel(run.configuration))
        ]

    def folder(self, configuration: Configuration) -> Path:
        """Return the folder of a configuration's samples."""
        if configuration not in self._folders:
            name = f"{configuration.key}-{self.definition(configuration)}"
            self._folders[configuration] = self.campaign.samples / name
        return self._folders[configuration]


def occupancy_path(root: Path, folder: str, size: int) -> Path:
    return root / paths.OCCUPANCY / folder / f"n{size}.json"


def _as_profiled(configuration: Configuration) -> Configuration:
    """Return the configuration that is profiled in its place: plain launches, default settings."""
    settings = dict.fromkeys(SETTINGS, DEFAULT)
    return Configuration.of(asdict(configuration) | settings | {"sync": "none", "input_sets": "1"})


def _members(sweep: ResolvedExperiment) -> Iterator[RoundMember]:
    yield from map(RoundMember, sweep.sizes)
    if sweep.control:
        yield RoundMember(sweep.control, is_control=True)


def check_hash(kernel: Kernel) -> str:
    """Return the hash of what can make a wrong output right without changing a sample's path."""
    return definition_of(kernel.check_definition())


def definition_hash(kernel: str, input_values: str, study: Study) -> str:
    """Return the hash in the name of a folder of samples.

    No version number belongs in it, or else an upgrade would measure everything again.
    """
    definition = {
        "kernel": study.catalogue[kernel].definition(),
        "inputs": inputs_for(input_values, study.seed).definition(),
        "seed": study.seed,
        "warmup": study.warmup,
        **study.rule.model_dump(),
    }
    return definition_of(definition)
