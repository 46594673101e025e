"""What a check compares: each configuration and size of the working tree, with its like before.

The experiments are the working tree's. Only the kernels are each revision's own.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wattsweep.axes import Configuration, join_parameters, label, split_parameters
from wattsweep.checking.revision import Revision
from wattsweep.errors import WattsweepError
from wattsweep.kernels.base import Kernel
from wattsweep.kernels.own import own_kernel
from wattsweep.kernels.own.compiled import CompiledKernel
from wattsweep.kernels.own.description import Description
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.loading import described_kernels
from wattsweep.study.config.schema import Study
from wattsweep.study.sweeps import resolve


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
        """Whether both revisions compile the same code. Python may import code from anywhere."""
        now, before = self.now, self.before
        return bool(
            before
            and isinstance(now.kernel, CompiledKernel)
            and before.configuration == now.configuration
            and before.kernel.definition() == now.kernel.definition()
        )


def find_cases(
    study: Study, configs: Sequence[Path], hardware: Hardware, revision: Revision
) -> tuple[list[CheckedCase], list[str]]:
    """Return the cases of the study's own kernels, and notes on what is left out."""
    earlier, notes = _earlier_kernels(study, configs, revision), []
    cases: dict[tuple[Configuration, int], CheckedCase] = {}
    for name, experiment in study.experiments.items():
        if not study.kernels.keys() & experiment.kernel:
            continue
        if experiment.search:
            notes.append(f"{name} is a search, and is left out. Give its winner an experiment.")
            continue
        sweep = resolve(name, study, hardware)
        notes += [f"{name}: {sweep.note}"] if sweep.note and not sweep.sizes else []
        for configuration, sizes in sweep.sizes.items():
            if configuration.kernel not in study.kernels:
                continue
            now = Version(study.catalogue[configuration.kernel], configuration)
            old = earlier[configuration.kernel]
            before = _before(now, old, experiment.parameters) if isinstance(old, Kernel) else None
            for size in sizes:
                axes = dict.fromkeys(["kernel", *sweep.swept, "size"])
                text = label(configuration.values | {"size": size}, axes)
                fault = old if isinstance(old, str) else ""
                case = CheckedCase(name, text, size, now, before, fault)
                cases.setdefault((configuration, size), case)
    return list(_distinctly_labelled(list(cases.values()))), notes


def _distinctly_labelled(cases: Sequence[CheckedCase]) -> Iterator[CheckedCase]:
    """Yield the cases, with the experiment before any label that another has too."""
    labels = [case.label for case in cases]
    for case in cases:
        is_shared = labels.count(case.label) > 1
        yield replace(case, label=f"{case.experiment}: {case.label}") if is_shared else case


def _before(now: Version, old: Kernel, listed: Mapping[str, Any]) -> Version:
    """Return the revision's version. A parameter that nothing sweeps keeps its own value there."""
    given, values = split_parameters(now.configuration.parameters), {}
    for name, own in old.parameters.items():
        is_swept = name in given and (name in listed or len(now.kernel.parameters[name]) > 1)
        values[name] = given[name] if is_swept or given.get(name) in own else own[0]
    changed: dict[str, Any] = {"parameters": join_parameters(values), **old.fixed}
    return Version(old, replace(now.configuration, **changed))


def _earlier_kernels(
    study: Study, configs: Sequence[Path], revision: Revision
) -> dict[str, Kernel | str | None]:
    """Return each own kernel at the revision: None if it is new, or text if it cannot be read."""
    names = study.kernels.keys() & study.catalogue.keys()
    paths = [revision.counterpart(path) for path in configs]
    is_committed = all(path.is_file() and path.is_relative_to(revision.copy) for path in paths)
    try:
        entries = described_kernels(paths if is_committed else configs)
    except WattsweepError as error:
        return dict.fromkeys(names, str(error))
    return {
        name: _earlier_kernel(name, entries[name], revision, is_committed)
        if name in entries
        else None
        for name in names
    }


def _earlier_kernel(
    name: str, entry: Any, revision: Revision, is_committed: bool
) -> Kernel | str | None:
    try:
        folder = revision.counterpart(Path(Description.model_validate(entry).folder))
        with chdir(revision.counterpart(Path.cwd())):
            description = Description.model_validate(entry | {"folder": str(folder)})
            sources = [description.path(source) for source in description.source]
            if not is_committed and not any(map(Path.exists, sources)):
                return None
            for source in sources:
                if not source.resolve().is_relative_to(revision.copy):
                    return f"{source} is outside it. Commit that file, and give it a relative path."
            (kernel := own_kernel(name, description)).definition()
            return kernel
    except ValidationError as error:
        return f"its entry in `kernels` is not valid: {error.errors()[0]['msg']}"
    except WattsweepError as error:
        return str(error)
