"""A Chrome trace, as the PyTorch profiler writes it."""

import json
import re
import warnings
from array import array
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wattsweep import limits
from wattsweep.errors import WattsweepError, unknown
from wattsweep.readers.tables.timestamps import EPOCH_S, TimeBase
from wattsweep.readers.tasks.base import TaskList
from wattsweep.samples.task_traces import Tasks

_ON_THE_GPU = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
_ANNOTATIONS = "gpu_user_annotation"
_ROCM = re.compile(r'"(?:roctracer|hip_runtime)_version"|"(?:AMD Instinct|AMD Radeon|hip\w*Launch)')
_BASE = re.compile(r'"baseTimeNanoseconds"\s*:\s*(\d+)')


class _Events:
    """Collects the few fields needed of each event as it is parsed, to save memory.

    Event `i` has the `key[i]`th of `keys`, and starts at `start_us[i]`.
    """

    def __init__(self) -> None:
        self.keys: dict[tuple[str, str, str, str], int] = {}  # category, name, process, thread
        self.key, self.start_us, self.length_us = array("q"), array("d"), array("d")
        self._begun: dict[tuple[str, str], list[dict[str, Any]]] = {}

    def take(self, event: dict[str, Any]) -> None:
        """Record a complete event (X), or pair a begin (B) with its end (E). Ignore the rest."""
        phase = event.get("ph")
        if phase not in ("X", "B", "E"):
            return
        place = (str(event.get("pid")), str(event.get("tid")))
        if phase == "B":
            self._begun.setdefault(place, []).append(event)
        elif phase == "X":
            self._add(event, place, float(event.get("dur", 0)))
        elif self._begun.get(place):
            first = self._begun[place].pop()
            self._add(first, place, float(event["ts"]) - float(first["ts"]))

    def unended_categories(self) -> list[str]:
        return [_category(event) for events in self._begun.values() for event in events]

    def _add(self, event: dict[str, Any], place: tuple[str, str], length_us: float) -> None:
        self.start_us.append(float(event["ts"]))
        self.length_us.append(length_us)
        key = (_category(event), str(event.get("name", "unnamed")), *place)
        self.key.append(self.keys.setdefault(key, len(self.keys)))


def _category(event: dict[str, Any]) -> str:
    return str(event.get("cat", "")).lower()


def read_chrome(path: Path, text: str, categories: Sequence[str]) -> TaskList:
    """Return the events of the given categories as tasks.

    The default is the GPU's kernels and copies, or else the CPU's operators, or else all events.
    """
    events = _parsed(path, text)
    wanted = _categories(path, list(dict.fromkeys(key[0] for key in events.keys)), categories)
    key, start_us, length_us = map(np.array, (events.key, events.start_us, events.length_us))
    kept = np.array([category in wanted for category, *_ in events.keys])[key]
    begun = kept.sum() + sum(category in wanted for category in events.unended_categories())
    kept &= np.isfinite(start_us + length_us) & (length_us >= 0)
    if not kept.any():
        raise WattsweepError(f"{path}: none of its events has a length. Profile again.")
    if lost := begun - kept.sum():
        warnings.warn(
            f"{path}: {lost} of its events have no end after their start, and are left out.",
            stacklevel=2,
        )
    key, start_us, length_us = key[kept], start_us[kept], length_us[kept]
    base = _BASE.search(text)
    zero_s = start_us.min() / 1e6 + (int(base[1]) / 1e9 if base else 0)
    is_dated = EPOCH_S[0] < zero_s < EPOCH_S[1]
    start_s = (start_us - start_us.min() * is_dated) / 1e6
    threads = [(process, thread) for _, _, process, thread in events.keys]
    workers = {thread: index for index, thread in enumerate(dict.fromkeys(threads))}
    worker = np.array([workers[thread] for thread in threads])[key]
    names = [name for _, name, _, _ in events.keys]
    tasks = Tasks(
        names=names, kind=key, start_s=start_s, end_s=start_s + length_us / 1e6, worker=worker
    )
    gpus = [
        process if category in (*_ON_THE_GPU, _ANNOTATIONS) else ""
        for category, _, process, _ in events.keys
    ]
    time_base = TimeBase("epoch", zero_s) if is_dated else TimeBase()
    listing = TaskList.of(tasks, (key, gpus), time_base, has_own_start=not is_dated)
    # roctracer numbers the CPU's sockets before the GPUs, so that GPU 0 is often device 2.
    return replace(listing, has_own_numbers=bool(_ROCM.search(text)))


def _parsed(path: Path, text: str) -> _Events:
    limits.refuse_deep_json(path, text)
    events = _Events()
    try:
        json.loads(text, object_hook=events.take, strict=False)
    except json.JSONDecodeError as error:
        is_truncated = text.find("}", error.pos) < 0 or not text[error.pos :].strip("]}, \n")
        if not is_truncated or not events.key:
            raise WattsweepError(
                f"{path}, line {error.lineno}: broken JSON ({error.msg}). Export the trace again."
            ) from None
        warnings.warn(
            f"{path}, line {error.lineno}: the trace is cut off, so tasks may be missing anywhere "
            "in it.",
            stacklevel=2,
        )
    except (KeyError, TypeError, ValueError):
        raise WattsweepError(
            f"{path}: event {len(events.key) + 1} has no numbers for `ts` and `dur`. Export the "
            "trace again."
        ) from None
    if not events.key:
        raise WattsweepError(
            f"{path}: this JSON has no events of a Chrome trace. Write one with the profiler's "
            "export_chrome_trace, or give a CSV or a tasks.rec."
        )
    return events


def _categories(path: Path, present: list[str], given: Sequence[str]) -> set[str]:
    for name in given:
        if name.lower() not in present:
            raise WattsweepError(f"{path}: {unknown('--category', name, present)}")
    usual = (set(_ON_THE_GPU), {"cpu_op"}, set(present))
    return {name.lower() for name in given} or next(
        group for group in usual if group & set(present)
    )
