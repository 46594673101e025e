"""An experiment on some hardware: its configurations, and what each is compared with."""

import itertools
from dataclasses import dataclass, replace

from wattsweep.axes import CONFIGURATION_AXES, SETTINGS, Configuration, label
from wattsweep.frameworks import FRAMEWORKS
from wattsweep.kernels import KERNELS
from wattsweep.study import settings
from wattsweep.study.campaign import Hardware
from wattsweep.study.config import Study
from wattsweep.study.values import AUTO


@dataclass(frozen=True)
class Sweep:
    """An experiment with every `auto` resolved."""

    name: str
    sizes: dict[Configuration, tuple[int, ...]]
    swept: tuple[str, ...]  # the axes, size aside, with more than one value
    baseline: dict[str, str]
    note: str | None
    anchor: bool
    control: Configuration | None  # the baseline that each round runs a second time

    def twin(self, configuration: Configuration) -> Configuration | None:
        """Its baseline, unless it is one or that cannot run."""
        twin = replace(configuration, **self.baseline)  # type: ignore[arg-type]
        return twin if twin != configuration and twin in self.sizes else None


def resolve(name: str, study: Study, hardware: Hardware) -> Sweep:
    experiment = study.experiments[name]
    axes = {axis: getattr(experiment, axis) for axis in CONFIGURATION_AXES}
    frameworks = (hardware.frameworks if f == AUTO else [f] for f in experiment.framework)
    axes["framework"] = tuple(dict.fromkeys(itertools.chain(*frameworks)))
    for axis in SETTINGS:
        axes[axis] = settings.resolved(axes[axis], hardware.supported.get(axis))
    sizes = {}
    notes: dict[str, None] = {}
    for point in itertools.product(*axes.values()):
        configuration = Configuration(*point)
        if configuration.sync not in FRAMEWORKS[configuration.framework].sync_modes:
            notes[f"{configuration.framework} has no sync={configuration.sync}."] = None
            continue
        defaults = KERNELS[configuration.kernel].default_sizes[hardware.device.kind]
        listed = (defaults if size == "auto" else [size] for size in experiment.size)
        sizes[configuration] = tuple(sorted(set(itertools.chain(*listed))))

    values = {axis: list(dict.fromkeys(getattr(c, axis) for c in sizes)) for axis in axes}
    swept = tuple(axis for axis in axes if len(values[axis]) > 1)
    asked, reason = dict(experiment.baseline), None
    for axis in SETTINGS.keys() & asked:
        (asked[axis],) = settings.resolved([asked[axis]], hardware.supported.get(axis))
    baseline = {a: v if v in values[a] else values[a][0] for a, v in asked.items() if a in swept}
    if asked.get("framework", AUTO) not in (AUTO, *axes["framework"]):
        reason = f"{asked['framework']} does not run on this device"
    elif not any(_has(c, {a: v for a, v in asked.items() if v != AUTO}) for c in sizes):
        reason = f"No configuration has {label(asked, asked)}"
    elif asked and not baseline:
        reason = f"Every configuration has {label(asked, asked)}"
    if not baseline or not any(_has(c, baseline) for c in sizes):
        baseline = {axis: values[axis][0] for axis in baseline or swept}
    if reason and baseline:
        notes[f"{reason}, so the baseline is {label(baseline, baseline)}."] = None

    anchor = study.anchor if experiment.anchor is None else experiment.anchor
    has_control = study.control if experiment.control is None else experiment.control
    control = next((c for c in sizes if has_control and _has(c, baseline)), None)
    return Sweep(name, sizes, swept, baseline, " ".join(notes) or None, anchor, control)


def _has(configuration: Configuration, values: dict[str, str]) -> bool:
    return all(getattr(configuration, axis) == value for axis, value in values.items())
