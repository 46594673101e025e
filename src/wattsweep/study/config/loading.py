"""Loads config files into a validated study, or raises one error with all that is wrong."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from wattsweep.axes import AXES
from wattsweep.errors import WattsweepError, listed, shortened, unknown
from wattsweep.files import read_text
from wattsweep.kernels.inputs import inputs_for
from wattsweep.kernels.own.description import Description
from wattsweep.study.config.experiments import Experiment
from wattsweep.study.config.schema import NO_EXPERIMENTS, Study
from wattsweep.study.config.traced_programs import TracedProgram
from wattsweep.study.config.yaml_text import parse_yaml

# Keys that people try, with the key that they mean.
_OTHER_NAMES = {"alpha": "significance_level", "method": "energy_method", "dtype": "precision"}
_OTHER_NAMES |= {"duration_s": "min_duration_s", "inputs": "input", "stride": "input_sets"}
_OTHER_NAMES |= {"frequency": "clock_mhz", "power_cap": "power_limit_w"}
_OTHER_NAMES |= {"power_cap_w": "max_power_w", "slowdown": "max_slowdown"}
_OTHER_NAMES |= {"restrictions": "constraints", "tune_params": "parameters"}
_REPLACED_TOGETHER = {"experiments", "traces"}
_MOST_FAULTS = 20


def load_study(paths: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Study:
    """Return the study that the files and the overrides describe, or raise with every fault.

    Later sources replace earlier ones key by key, so `experiments` is never merged. `experiments`
    and `traces` are replaced together: a file with either is a study of its own.
    """
    sources = [(str(path), _with_folders(read_config(path), path)) for path in paths]
    sources.append(("--config", dict(overrides or {})))
    settings: dict[str, Any] = {}
    for _, content in sources:
        dropped = _REPLACED_TOGETHER if any(map(content.get, _REPLACED_TOGETHER)) else set()
        settings = {key: settings[key] for key in settings if key not in dropped} | content
    origin = {key: name for name, content in sources for key in content}
    try:
        study = Study.model_validate(settings)
    except ValidationError as error:
        lines = [
            f"{origin.get(problem['loc'][0], paths[-1])}: "
            f"{'.'.join(map(str, problem['loc']))}: {line}"
            for problem in error.errors()
            for line in _explain(problem).splitlines()
        ]
        raise WattsweepError(listed(lines, _MOST_FAULTS, "\n")) from None
    for name, experiment in study.experiments.items():
        for value in experiment.input:
            try:
                inputs_for(value, study.seed)  # reads the files, so that a bad one is refused now
            except WattsweepError as error:
                place = f"{origin['experiments']}: experiments.{name}.input"
                raise WattsweepError(f"{place}: {error}") from error
    for name in study.kernels.keys() & study.catalogue:
        try:
            study.catalogue[name].definition()
        except WattsweepError as error:
            raise WattsweepError(f"{origin['kernels']}: kernels.{name}: {error}") from error
    for name, script in study.scripts.items():
        try:
            _ = script.definition
        except WattsweepError as error:
            raise WattsweepError(f"{origin['traces']}: traces.{name}: {error}") from error
    return study


def last_value(paths: Sequence[Path], key: str) -> tuple[Path | None, Any]:
    """Return the last of these configs that has a key, and its value there without validation."""
    contents = ((path, _with_folders(read_config(path), path)) for path in reversed(paths))
    return next(
        ((path, content[key]) for path, content in contents if key in content), (None, None)
    )


def _with_folders(content: dict[Any, Any], path: Path) -> dict[Any, Any]:
    """Give each kernel and program the folder of its config, which its paths are relative to."""
    for key in ("kernels", "traces"):
        entries = content.get(key)
        if key in content and not entries:  # as when its only entry is commented out
            content[key] = {}
        for entry in entries.values() if isinstance(entries, dict) else ():
            if isinstance(entry, dict):
                entry["folder"] = os.path.relpath(path.parent / str(entry.get("folder") or ""))
    return content


def read_config(path: Path) -> dict[Any, Any]:
    """Return the keys of a YAML file, with every scalar as text."""
    content = parse_yaml(read_text(path), str(path))
    if not isinstance(content, dict | None):
        raise WattsweepError(f"{path}: expected lines of `key: value`, as `wattsweep init` writes.")
    return content or {}


def _explain(problem: ErrorDetails) -> str:
    """Return one of pydantic's errors as a message with a remedy."""
    kind, key = problem["type"], str(problem["loc"][-1])
    top_level = len(problem["loc"]) == 1
    in_kernels = problem["loc"][0] == "kernels"
    if problem["loc"][0] == "traces":
        if kind == "extra_forbidden":
            cause = unknown("key", key, TracedProgram.model_fields)
            return f"{cause} Its arguments go in `parameters`."
        if kind in ("model_type", "dict_type"):
            return "expected named programs, such as `traces: {mine: {source: mine.py}}`."
    if kind in ("model_type", "dict_type") and in_kernels:
        return "expected named kernels, such as `kernels: {mine: {source: mine.cu, ...}}`."
    if kind == "extra_forbidden":
        valid = (Study if top_level else Description if in_kernels else Experiment).model_fields
        if (top_level or in_kernels) and key in (*AXES, *Experiment.model_fields):
            is_for_stopping = top_level and key == "precision"
            hint = " For when a run ends, use stop_precision." if is_for_stopping else ""
            return f"{key} belongs inside an experiment. Move it there.{hint}"
        if not top_level and key in Study.model_fields:
            return f"{key} applies to the whole study. Move it to the top level."
        if _OTHER_NAMES.get(key) in valid:
            return f"unknown key {key!r}. Did you mean {_OTHER_NAMES[key]!r}?"
        return unknown("key", key, valid)
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind == "missing":
        return "this key is required. Add it."
    if kind in ("model_type", "dict_type"):
        return NO_EXPERIMENTS
    return f"{problem['msg']}, not {shortened(repr(problem['input']))}."
