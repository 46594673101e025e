"""An experiment on some hardware: its configurations, and what each is compared with."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from wattsweep.axes import (
    COMMON_AXES,
    NONE,
    PARAMETER,
    PYTHON,
    SETTINGS,
    Configuration,
    join_parameters,
    label,
)
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.kernels.base import Kernel
from wattsweep.parsers import AUTO
from wattsweep.study.campaign import Hardware
from wattsweep.study.config import gpu_settings
from wattsweep.study.config.experiments import Experiment
from wattsweep.study.config.schema import Study


@dataclass(frozen=True)
class ResolvedExperiment:
    """An experiment with every `auto`, `min`, `max` and count of steps resolved."""

    name: str
    sizes: dict[Configuration, tuple[int, ...]]
    swept: tuple[str, ...]  # the axes, size aside, with more than one value
    baseline: dict[str, str]  # the values, by axis, that make a configuration a baseline
    twins: dict[Configuration, Configuration]  # the baseline of each that has one
    note: str | None  # what was left out or changed, for the report
    repeats: int
    anchor: bool
    control: Configuration | None  # the baseline that each round runs a second time
    has_occupancy: bool
    is_search: bool = False  # its configurations are the finalists of searches
    baselines: dict[str, Configuration] = field(default_factory=dict)  # by finished search


def resolve(name: str, study: Study, hardware: Hardware) -> ResolvedExperiment:
    """Return an experiment's configurations on this hardware, and choose their baselines.

    If the baseline that the config names does not exist here, another is taken and the note says
    so.
    """
    experiment, kernels = study.experiments[name], study.catalogue
    hardware = as_controlled(hardware, study)
    sizes: dict[Configuration, tuple[int, ...]] = {}
    notes: dict[str, None] = {}
    for kernel in (kernels[one] for one in experiment.kernel):
        own_sizes, count = sizes_of(kernel, experiment, hardware), len(sizes)
        is_constrained = False
        for configuration in combinations(axis_values(kernel, experiment, hardware)):
            if obstacle := why_absent(kernel, configuration, experiment, hardware):
                notes[obstacle] = None
            elif allowed := tuple(n for n in own_sizes if kernel.allows(configuration, n)):
                sizes[configuration] = allowed
            else:
                is_constrained = True
        if is_constrained and len(sizes) == count:
            notes[f"No variant of {kernel.name} meets its constraints."] = None

    values: dict[str, dict[str, None]] = {axis: {} for axis in COMMON_AXES}
    # The values on each axis, counting only the kernels that the axis applies to.
    applicable: dict[str, dict[str, None]] = {}
    for configuration in sizes:
        for axis, value in configuration.values.items():
            values.setdefault(axis, {})[value] = None
        for axis, value in _free_values(configuration, kernels).items():
            applicable.setdefault(axis, {})[value] = None
    values["input"].pop(NONE, None)  # or else the default input would be in every label
    swept = tuple(axis for axis in values if len(values[axis]) > 1)
    firsts = {
        axis: next(iter(applicable[axis])) for axis in swept if len(applicable.get(axis, ())) > 1
    }

    def has(configuration: Configuration, wanted: Mapping[str, str]) -> bool:
        own = _free_values(configuration, kernels)
        return all(own.get(axis, value) == value for axis, value in wanted.items())

    asked, reason = asked_baseline(experiment, hardware), None
    baseline = {a: v if v in applicable[a] else firsts[a] for a, v in asked.items() if a in firsts}
    if asked.get("framework", AUTO) not in (AUTO, *_frameworks(experiment, hardware)):
        reason = f"{asked['framework']} does not run on this device"
    elif not any(has(c, {a: v for a, v in asked.items() if v != AUTO}) for c in sizes):
        reason = f"No configuration has {label(asked, asked)}"
    elif asked and not baseline:
        reason = f"Every configuration has {label(asked, asked)}"
    if not baseline or not any(has(c, baseline) for c in sizes):
        first = _free_values(next(iter(sizes)), kernels) if sizes else {}
        own_axes = [axis for axis in firsts if axis in first or "kernel" not in firsts]
        baseline = {a: first.get(a, firsts[a]) for a in baseline or own_axes}
    if reason and baseline:
        notes[f"{reason}, so the baseline is {label(baseline, baseline)}."] = None

    twins = _baseline_of_each(list(sizes), baseline, kernels)
    if baseline and not twins:
        notes["No configuration differs from another in the baseline's axes alone."] = None
    baselines = set(twins.values()) or {c for c in sizes if has(c, baseline)}

    occupancy = study.option(name, "occupancy")
    is_wanted = "block_size" in firsts if occupancy == AUTO else occupancy == "true"
    return ResolvedExperiment(
        name=name,
        sizes=sizes,
        swept=swept,
        baseline=baseline,
        twins=twins,
        note=" ".join(notes) or None,
        repeats=study.option(name, "repeats"),
        anchor=study.option(name, "anchor"),
        control=next((c for c in sizes if study.option(name, "control") and c in baselines), None),
        has_occupancy=is_wanted and hardware.device.kind == "gpu",
    )


def as_controlled(hardware: Hardware, study: Study) -> Hardware:
    """Return the hardware with only the GPU settings that the study's `clock_control` can make."""
    offered = gpu_settings.offered(hardware.supported, study.clock_control, hardware.device.vendor)
    return hardware.model_copy(update={"supported": offered})


def asked_baseline(experiment: Experiment, hardware: Hardware) -> dict[str, str]:
    """Return the baseline that the config names, with `min` and `max` as this GPU's numbers."""
    asked = dict(experiment.baseline)
    for axis in SETTINGS.keys() & asked:
        (asked[axis],) = gpu_settings.resolved([asked[axis]], hardware.supported.get(axis))
    return asked


def sizes_of(kernel: Kernel, experiment: Experiment, hardware: Hardware) -> tuple[int, ...]:
    """Return the experiment's sizes for one kernel, ascending."""
    defaults = kernel.default_sizes[hardware.device.kind]
    listed = (defaults if size == "auto" else [size] for size in experiment.size)
    return tuple(sorted(set(itertools.chain(*listed))))


def _frameworks(experiment: Experiment, hardware: Hardware) -> tuple[str, ...]:
    listed = (hardware.frameworks if name == AUTO else [name] for name in experiment.framework)
    return tuple(dict.fromkeys(itertools.chain(*listed)))


def axis_values(
    kernel: Kernel, experiment: Experiment, hardware: Hardware
) -> dict[str, Sequence[str]]:
    """Return the experiment's values for one kernel, by axis."""
    axes = {axis: getattr(experiment, axis) for axis in COMMON_AXES}
    axes |= {"kernel": [kernel.name], "framework": _frameworks(experiment, hardware)}
    for axis in SETTINGS:
        axes[axis] = gpu_settings.resolved(axes[axis], hardware.supported.get(axis))
    axes |= {axis: [value] for axis, value in kernel.fixed.items()}
    for name, defaults in kernel.parameters.items():
        axes[PARAMETER + name] = experiment.parameters.get(name, defaults)
    return axes


def combinations(axes: Mapping[str, Sequence[str]]) -> Iterator[Configuration]:
    """Yield the configuration of every combination of these values."""
    for point in itertools.product(*axes.values()):
        yield configuration_with(dict(zip(axes, point, strict=True)))


def configuration_with(values: Mapping[str, str]) -> Configuration:
    """Return the configuration whose `values` these are."""
    own = {a.removeprefix(PARAMETER): v for a, v in values.items() if a.startswith(PARAMETER)}
    return Configuration.of({**values, "parameters": join_parameters(own)})


def why_absent(
    kernel: Kernel, configuration: Configuration, experiment: Experiment, hardware: Hardware
) -> str | None:
    """Return why the combination does not exist, or None if it does."""
    framework, precision = configuration.framework, configuration.precision
    if "precision" not in kernel.fixed and precision not in (NONE, *kernel.precisions):
        return f"{kernel.name} has no {precision}."
    if framework == PYTHON:
        return None if "framework" in kernel.fixed else f"{kernel.name} is no Python workload."
    if not kernel.runs_in(framework):
        return f"{kernel.name} has no form for {framework}."
    if reason := kernel.why_without(precision, framework):
        return reason
    if configuration.sync not in FRAMEWORKS[framework].sync_modes:
        return f"{framework} has no sync={configuration.sync}."
    if kernel.needs_blas and (found := hardware.blas.get(framework)):
        if found.precisions and precision not in found.precisions:
            return f"{found.text} has no {precision} on this device."
        # If the config names the framework, the probe refuses the study instead.
        if not found.precisions and framework not in experiment.framework:
            return f"{kernel.name} goes without {framework}: {found.text}"
    return None


def _free_values(configuration: Configuration, kernels: Mapping[str, Kernel]) -> dict[str, str]:
    """Return the configuration's values on the axes that apply to its kernel."""
    fixed = kernels[configuration.kernel].fixed
    return {axis: value for axis, value in configuration.values.items() if axis not in fixed}


def _baseline_of_each(
    configurations: list[Configuration], baseline: Mapping[str, str], kernels: Mapping[str, Kernel]
) -> dict[Configuration, Configuration]:
    """Return the baseline of each configuration that has one.

    It is the same but for the baseline's values. Where the baseline is another kernel, that takes
    its own first value on any axis that the two do not share.
    """
    firsts = {c.kernel: c for c in reversed(configurations)}
    known, twins = set(configurations), {}
    had = {(c.kernel, axis, value) for c in configurations for axis, value in c.values.items()}
    for configuration in configurations:
        if first := firsts.get(baseline.get("kernel", configuration.kernel)):
            wanted = {
                axis: value
                for axis, value in _free_values(configuration, kernels).items()
                if not axis.startswith(PARAMETER) or (first.kernel, axis, value) in had
            } | dict(baseline)
            free = _free_values(first, kernels)
            base = configuration_with(first.values | {a: wanted.get(a, v) for a, v in free.items()})
            if base != configuration and base in known:
                twins[configuration] = base
    return twins
