"""The cases of a check: each configuration and size, in the working tree and at the revision.

The experiments are the working tree's. Only the kernels are each revision's own.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wattsweep.axes import Configuration, join_parameters, label, split_parameters
from wattsweep.checking.earlier import EarlierKernels
from wattsweep.checking.revision import Revision
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.own.compiled import CompiledKernel
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.experiments import Experiment
from wattsweep.study.config.schema import Study
from wattsweep.study.sweeps import axis_values, resolve


@dataclass(frozen=True)
class Version:
    """A kernel as one of the two revisions has it, in one configuration."""

    kernel: Kernel
    configuration: Configuration


@dataclass(frozen=True)
class CheckedCase:
    """One configuration at one size. `before` is None if the revision lacks its kernel."""

    experiment: str
    label: str
    size: int
    now: Version
    before: Version | None
    fault: str = ""  # why the revision's kernel cannot be read

    @property
    def is_unchanged(self) -> bool:
        """Whether both revisions surely compile and launch the same code.

        That is not known if Python is involved, or a header that only the compiler finds.
        """
        now, before = self.now, self.before
        if before is None or not isinstance(now.kernel, CompiledKernel):
            return False
        return (
            not (now.kernel.description.initial or now.kernel.has_unread_header)
            and before.kernel.definition() == now.kernel.definition()
            and replace(before.configuration, input=now.configuration.input) == now.configuration
        )


def find_cases(
    study: Study, configs: Sequence[Path], hardware: Hardware, revision: Revision
) -> tuple[list[CheckedCase], list[str]]:
    """Return the cases of the study's own kernels, and notes on what is not compared."""
    earlier = EarlierKernels(study, configs, revision)
    cases, notes = dict[tuple[Configuration, int], CheckedCase](), earlier.notes
    for name, experiment in study.experiments.items():
        if not study.kernels.keys() & experiment.kernel:
            continue
        if experiment.search:
            notes.append(f"{name} is a search, and is left out. Give its winner an experiment.")
            continue
        sweep = resolve(name, study, hardware)
        if sweep.note and not sweep.sizes:
            notes.append(f"{name}: {sweep.note}")
        for configuration, sizes in sweep.sizes.items():
            if configuration.kernel not in study.kernels:
                continue
            now = Version(study.catalogue[configuration.kernel], configuration)
            old = earlier.kernels[configuration.kernel]
            before = _before(now, old, experiment, hardware) if isinstance(old, Kernel) else None
            old_values = set(before.configuration.parameters.split() if before else ())
            old_values -= set(configuration.parameters.split())
            for size in sizes:
                axes = dict.fromkeys(["kernel", *sweep.swept, "size"])
                text = label(configuration.values | {"size": size}, axes)
                text += f" (was {' '.join(sorted(old_values))})" if old_values else ""
                case = CheckedCase(
                    name, text, size, now, before, old if isinstance(old, str) else ""
                )
                cases.setdefault((configuration, size), case)
    return list(_distinctly_labelled(list(cases.values()))), notes


def _distinctly_labelled(cases: Sequence[CheckedCase]) -> Iterator[CheckedCase]:
    """Yield the cases, with the experiment's name in front of any label that is not unique."""
    counts = Counter(case.label for case in cases)
    for case in cases:
        is_shared = counts[case.label] > 1
        yield replace(case, label=f"{case.experiment}: {case.label}") if is_shared else case


def _before(now: Version, old: Kernel, experiment: Experiment, hardware: Hardware) -> Version:
    """Return the revision's version. A new parameter value is paired with the one it replaced."""
    given, parameters = split_parameters(now.configuration.parameters), {}
    for name, own in old.parameters.items():
        values = now.kernel.parameters.get(name, ())
        gone, added = [v for v in own if v not in values], [v for v in values if v not in own]
        parameters[name] = given.get(name, own[0])
        if gone and given.get(name) in added and name not in experiment.parameters:
            parameters[name] = gone[min(added.index(given[name]), len(gone) - 1)]
    freed = now.kernel.fixed.keys() - old.fixed.keys()  # such as a block that it now sets itself
    offered = axis_values(old, experiment, hardware)
    changed: dict[str, Any] = {axis: offered[axis][0] for axis in freed} | old.fixed
    before = replace(now.configuration, parameters=join_parameters(parameters), **changed)
    if Path(before.input).suffix:  # both sides read the same file, though from different folders
        before = replace(before, input=str(Path(before.input).resolve()))
    return Version(old, before)
