"""StarPU's tasks.rec: a record per task, with times in milliseconds from StarPU's start."""

import re
import warnings
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wattsweep.errors import WattsweepError
from wattsweep.readers.tables.timestamps import TimeBase
from wattsweep.readers.tasks.base import TaskList
from wattsweep.samples.task_traces import Tasks

_SIGN = re.compile(r"^(JobId|StartTime):", re.MULTILINE)
# StarPU 1.4 writes no blank line after a record that ends in its end dependencies.
_BREAK = re.compile(r"\n(?:[ \t]*|EndDependencies:.*)\n")
_CHUNK_CHARACTERS = 2**22


def is_starpu(text: str) -> bool:
    return bool(_SIGN.search(text[:10_000]))


def read_starpu(path: Path, text: str) -> TaskList:
    """Return the tasks that ran. Each memory node is a device, and `node0` is the host."""
    names: dict[str, int] = {}
    places: dict[tuple[str, str, str], int] = {}
    kind, place, start_ms, end_ms = array("q"), array("q"), array("d"), array("d")
    unfinished = 0
    for record in _records(text):
        if not (start := _field(record, "\nStartTime:")):
            continue
        try:
            span_ms = (
                float(start.replace(",", ".")),
                float(_field(record, "\nEndTime:").replace(",", ".")),
            )
        except ValueError:
            span_ms = (1, 0)
        if not span_ms[0] <= span_ms[1] < 1e15:
            unfinished += 1
            continue
        name = _field(record, "\nName:") or _field(record, "\nModel:") or "unnamed"
        where = (
            _field(record, "\nMPIRank:"),
            _field(record, "\nMemoryNode:"),
            _field(record, "\nWorkerId:"),
        )
        kind.append(names.setdefault(name, len(names)))
        place.append(places.setdefault(where, len(places)))
        start_ms.append(span_ms[0])
        end_ms.append(span_ms[1])
    if not kind:
        raise WattsweepError(
            f"{path}: no record has a StartTime and an EndTime. Trace with STARPU_FXT_TRACE=1, and "
            "convert with starpu_fxt_tool."
        )
    if unfinished:
        warnings.warn(f"{path}: {unfinished} tasks have no end, and are left out.", stacklevel=2)
    has_ranks = len({rank for rank, _, _ in places} - {""}) > 1
    nodes = [
        (f"rank{rank}." if has_ranks else "") + (f"node{node}" if node else "")
        for rank, node, _ in places
    ]
    workers = [index if worker_id else -1 for index, (_, _, worker_id) in enumerate(places)]
    worker = np.array(workers)[np.array(place)]
    start_s, end_s = np.array(start_ms) / 1e3, np.array(end_ms) / 1e3
    tasks = Tasks(
        names=list(names), kind=np.array(kind), start_s=start_s, end_s=end_s, worker=worker
    )
    return TaskList.of(tasks, (np.array(place), nodes), TimeBase(), has_own_start=True)


def _records(text: str) -> Iterator[str]:
    """Yield each record with a line break at both ends. Splitting by chunks saves memory."""
    start = 0
    while start < len(text):
        gap = _BREAK.search(text, start + _CHUNK_CHARACTERS)
        end = gap.end() if gap else len(text)
        yield from (f"\n{record}\n" for record in _BREAK.split(text[start:end]))
        start = end


def _field(record: str, key: str) -> str:
    if (start := record.find(key)) < 0:
        return ""
    start += len(key)
    return record[start : record.find("\n", start)].strip()
