"""An experiment with `search`: the searches that it means, and then the runs of their finalists.

A search ranges over a kernel's parameters and the `SEARCHED_AXES`. Each combination of the other
axes, size included, is a search of its own.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wattsweep.axes import COMMON_AXES, NONE, PARAMETER, SETTINGS, Configuration, label
from wattsweep.parsers import AUTO
from wattsweep.samples import paths
from wattsweep.samples.record import InvalidSample
from wattsweep.samples.search_records import SearchResult, read_result
from wattsweep.study import sweeps
from wattsweep.study.campaign import Campaign, Hardware
from wattsweep.study.config.experiments import SEARCHED_AXES
from wattsweep.study.config.schema import Study
from wattsweep.study.sweeps import ResolvedExperiment

DEFAULT_BUDGET_S = 150  # the longest that a search without a `budget` tries variants

_SPLITTING_AXES = [axis for axis in COMMON_AXES if axis not in SEARCHED_AXES]


@dataclass(frozen=True, kw_only=True)
class Search:
    """One search: its space, what it looks for, and where its files are."""

    first: Configuration  # with the first value on every dimension
    size: int
    dimensions: dict[str, tuple[str, ...]]  # the values of each axis and parameter that varies
    constraints: tuple[str, ...]
    tolerance: float | None
    baseline: dict[str, str]  # the values that the config names on its dimensions
    objective: str
    budget: str | None
    max_power_w: float | None
    max_slowdown: float | None
    folder: Path  # which all searches of the same kernel, input and protocol share

    @cached_property
    def name(self) -> str:
        """A hash of all that defines it. Like a sample's, it holds no version number."""
        own = {field: getattr(self, field) for field in self.__dataclass_fields__}
        key = self.first.key  # unlike the configuration itself, it stays when an axis is added
        return paths.definition_of(own | {"first": key, "folder": self.folder.name})

    @property
    def path(self) -> Path:
        """The file of its result."""
        return self.folder / f"n{self.size}-{self.name}.json"

    @cached_property
    def result(self) -> SearchResult | None:
        """Its result, or None if that is missing or corrupt, and so is to be made."""
        return self.read_result()

    def read_result(self) -> SearchResult | None:
        """Read `result` from its file again, since another process may have written it."""
        try:
            return read_result(self.path) if self.path in self.results() else None
        except InvalidSample:
            return None

    def results(self) -> list[Path]:
        """Return the results of every search whose trials it could use.

        The folder is listed, since a network file system remembers that a file was absent.
        """
        return sorted(self.folder.glob(f"n{self.size}-*.json"))

    def journal(self, sitting: str) -> Path:
        """Return the file in which it notes its trials during one sitting."""
        return self.folder / f"n{self.size}-{sitting}-{self.name}.jsonl"

    def journals(self) -> list[Path]:
        """Return the journals of every search whose trials it could use, the oldest first."""
        return sorted(self.folder.glob(f"n{self.size}-*.jsonl"))

    def has_written(self, journal: Path) -> bool:
        """Return whether a journal is this search's own, and not that of another in its folder."""
        return journal.stem.endswith(self.name)

    @property
    def title(self) -> str:
        """Its name in messages."""
        values = self.first.values | {"size": self.size}
        return label(values, ["kernel", "framework", "precision", "size"])

    @property
    def combinations(self) -> int:
        """The size of its space before the constraints."""
        return math.prod(map(len, self.dimensions.values()))

    @property
    def budget_s(self) -> int | None:
        """The seconds for which it may try variants, if its budget is a time."""
        return int(self.budget[:-1]) if self.budget and self.budget.endswith("s") else None

    @property
    def budget_trials(self) -> int | None:
        """The configurations that it may try, if its budget is a number."""
        return int(self.budget) if self.budget and self.budget.isdecimal() else None

    def configuration(self, values: Mapping[str, str]) -> Configuration:
        """Return its configuration with these values, and the first on any other dimension."""
        return sweeps.configuration_with(self.first.values | dict(values))

    def examples(self) -> list[Configuration]:
        """Return configurations that together have every GPU setting of its space."""
        settings = {axis: self.dimensions[axis] for axis in SETTINGS if axis in self.dimensions}
        others = (self.configuration({a: v}) for a, values in settings.items() for v in values[1:])
        return [self.first, *others]


def plan_searches(
    name: str, study: Study, hardware: Hardware, definition: Callable[[Configuration], str]
) -> tuple[list[Search], list[str]]:
    """Return an experiment's searches on this hardware, and notes on what does not exist here.

    `definition` gives the hash that a configuration's samples have.
    """
    experiment, hardware = study.experiments[name], sweeps.as_controlled(hardware, study)
    assert experiment.search
    asked = sweeps.asked_baseline(experiment, hardware)
    searches: list[Search] = []
    notes: list[str] = []
    for kernel in (study.catalogue[one] for one in experiment.kernel):
        axes, own = sweeps.axis_values(kernel, experiment, hardware), study.kernels.get(kernel.name)
        firsts = {axis: values[:1] for axis, values in axes.items() if axis not in _SPLITTING_AXES}
        for part in sweeps.combinations(axes | firsts):
            modes = {s: sweeps.configuration_with(part.values | {"sync": s}) for s in axes["sync"]}
            absent = {s: sweeps.why_absent(kernel, modes[s], experiment, hardware) for s in modes}
            notes += filter(None, absent.values())
            if not (syncs := [sync for sync in modes if not absent[sync]]):
                continue
            ranged = {axis: tuple(axes[axis]) for axis in firsts} | {"sync": tuple(syncs)}
            dimensions = {axis: values for axis, values in ranged.items() if len(values) > 1}
            folder = f"{kernel.name}-{definition(part)}"
            searches += [
                Search(
                    first=modes[syncs[0]],
                    size=size,
                    dimensions=dimensions,
                    constraints=own.constraints if own else (),
                    tolerance=own.tolerance if own else None,
                    baseline={a: v for a, v in asked.items() if v in dimensions.get(a, ())},
                    objective=experiment.search,
                    budget=experiment.budget,
                    max_power_w=study.option(name, "max_power_w"),
                    max_slowdown=study.option(name, "max_slowdown"),
                    folder=Campaign(study.campaign).root / paths.SEARCHES / folder,
                )
                for size in sweeps.sizes_of(kernel, experiment, hardware)
            ]
    return searches, notes


def resolve_finalists(
    name: str, study: Study, hardware: Hardware, searches: Sequence[Search], notes: Sequence[str]
) -> ResolvedExperiment:
    """Return the experiment that confirms what its finished searches have found."""
    results = [(search, search.result) for search in searches if search.result]
    asked = study.experiments[name].baseline
    named = {axis: asked[axis] for axis in _SPLITTING_AXES if asked.get(axis, AUTO) != AUTO}
    if not asked and searches:
        named = {axis: getattr(searches[0].first, axis) for axis in ("kernel", "framework")}
    sizes: dict[Configuration, set[int]] = {}
    twins: dict[Configuration, Configuration] = {}
    bases = []
    for search, result in results:
        rivals = [other.baseline for _, other in results if other.size == search.size]
        bases.append(base := _most_alike(rivals, search.first, named))
        for one in (base, *result.finalists, result.fastest):
            sizes.setdefault(one, set()).add(search.size)
            twins.setdefault(one, base)
    twins = {one: base for one, base in twins.items() if one not in bases}
    for one, base in twins.items():  # a configuration has one baseline, whatever the size
        sizes[base] |= {n for n in sizes[one] if study.catalogue[base.kernel].allows(base, n)}

    values: dict[str, set[str]] = {axis: set() for axis in COMMON_AXES}
    for configuration in sizes:
        for axis, value in configuration.values.items():
            values.setdefault(axis, set()).add(value)
    values["input"].discard(NONE)
    searched = {axis for search, _ in results for axis in search.dimensions}
    swept = tuple(
        axis
        for axis in values
        if len(values[axis]) > 1 or (axis in searched and axis.startswith(PARAMETER))
    )
    first = bases[0].values if twins else {}
    compared = (axis for axis in swept if axis in named or axis not in _SPLITTING_AXES)
    all_notes = dict.fromkeys([*notes, *(result.note for _, result in results if result.note)])
    return ResolvedExperiment(
        name=name,
        sizes={configuration: tuple(sorted(own)) for configuration, own in sizes.items()},
        swept=swept,
        baseline={axis: first[axis] for axis in compared if axis in first},
        twins=twins,
        note=" ".join(all_notes) or None,
        repeats=study.option(name, "repeats"),
        is_search=True,
        baselines={search.name: base for (search, _), base in zip(results, bases, strict=True)},
        anchor=True,  # a later search may choose a finalist that has runs from an earlier sitting
        control=bases[0] if bases and study.option(name, "control") else None,
        has_occupancy=study.option(name, "occupancy") == "true" and hardware.device.kind == "gpu",
    )


def _most_alike(
    baselines: Sequence[Configuration], own: Configuration, named: Mapping[str, str]
) -> Configuration:
    """Return the baseline that has the `named` values, and is otherwise most like `own`."""

    def likeness(one: Configuration) -> tuple[int, int]:
        return (
            sum(getattr(one, axis) == value for axis, value in named.items()),
            sum(getattr(one, axis) == getattr(own, axis) for axis in _SPLITTING_AXES),
        )

    return max(baselines, key=likeness)
