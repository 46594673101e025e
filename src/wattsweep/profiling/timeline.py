"""A program's launches on one GPU: the window to profile, and the kinds of launch in it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsweep.analysis import FloatArray
from wattsweep.profiling import exchange
from wattsweep.profiling.exchange import Exchange, ProcessLog
from wattsweep.samples.profile_record import Kind, Operation, Range

# By CUPTI's number for a copy's direction. Any other stays within the GPU.
_COPIES: dict[int, tuple[Operation, str]] = {
    **dict.fromkeys((1, 3), ("host_copy", "copy from the host")),
    **dict.fromkeys((2, 4), ("host_copy", "copy to the host")),
    9: ("host_copy", "copy within the host"),
    10: ("peer_copy", "copy between GPUs"),
}
_COLUMNS = ["start_s", "end_s", "gpu", "pid", "operation", "signature", "ranges"]
# A signature's launches are of two kinds if their durations leave a gap as wide as both of these.
_GAP_FACTOR, _GAP_S = 1.3, 20e-6


@dataclass(frozen=True, kw_only=True)
class WantedWindow:
    """Which part of a program to profile.

    It begins `skip_s` after the first launch, or the first in an NVTX range of this name, and ends
    after `duration_s` or with the last such launch.
    """

    range_name: str | None = None
    skip_s: float = 0.0
    duration_s: float = math.inf

    def bounds_s(self, launches: pd.DataFrame) -> tuple[float, float] | None:
        """Return when its launches may begin, from and to, or None if none has come yet."""
        if self.range_name is not None:
            named = [path for path in launches["ranges"].unique() if self.range_name in path]
            launches = launches[launches["ranges"].isin(named)]
        if launches.empty:
            return None
        start_s = launches["start_s"].min() + self.skip_s
        return start_s, min(start_s + self.duration_s, launches["start_s"].max())


@dataclass(frozen=True)
class FoundKind:
    """A kind, and how to find one of its launches again."""

    kind: Kind
    signature: str
    launches_before: int  # its process's launches of that signature before a typical one
    least_s: float  # the durations that tell it from the other kinds of its signature
    most_s: float


def read_launches(folder: Exchange) -> pd.DataFrame:
    """Return a row for each kernel, copy and memset of all processes, in order of their starts."""
    parts = [_launches_of(log, records) for log, records in folder.records()]
    launches = pd.concat([part for part in parts if len(part)] or [pd.DataFrame(columns=_COLUMNS)])
    return launches.sort_values("start_s", kind="stable", ignore_index=True)


def _launches_of(log: ProcessLog, records: NDArray[np.void]) -> pd.DataFrame:
    table, paths = pd.DataFrame(records), {0: tuple[str, ...]()}
    for number, text in log.texts("range").items():
        outer, _, name = text.partition(" ")
        paths[number] = (*paths[int(outer)], name)
    is_range = table["type"] == exchange.RANGE
    range_of = table[is_range].drop_duplicates("correlation").set_index("correlation")["id"]
    table, signatures = table[~is_range], log.texts("kernel")

    def described(kind: int, number: int) -> tuple[Operation, str]:
        if kind == exchange.COPY:
            return _COPIES.get(number, ("device_copy", "copy within the GPU"))
        return ("memset", "memset") if kind == exchange.MEMSET else ("kernel", signatures[number])

    keys = table["type"].astype(np.int64) * 2**32 + table["id"]
    known = {key: described(*divmod(int(key), 2**32)) for key in keys.unique()}
    columns = {
        "start_s": table["start_ns"] / 1e9,
        "end_s": table["end_ns"] / 1e9,
        "gpu": table["device"].map(log.texts("gpu")).astype("string").str.lower(),
        "pid": log.pid,
        "operation": keys.map({key: one[0] for key, one in known.items()}),
        "signature": keys.map({key: one[1] for key, one in known.items()}),
        "ranges": table["correlation"].map(range_of).fillna(0).map(pd.Series(paths)),
    }
    return pd.DataFrame(columns)


class LaunchTimeline:
    """The launches that begin within some bounds, on the GPU that they keep busiest."""

    def __init__(self, launches: pd.DataFrame, bounds_s: tuple[float, float]) -> None:
        launches = launches.assign(time_s=launches["end_s"] - launches["start_s"])
        launches["ordinal"] = launches.groupby(["pid", "signature"]).cumcount()
        inside = launches[launches["start_s"].between(*bounds_s)]
        busy_s = inside.groupby("gpu")["time_s"].sum().sort_values(ascending=False)
        self.gpu, *self.other_gpus = map(str, busy_s.index)
        own = inside[inside["gpu"] == self.gpu].copy()
        self.start_s, self.end_s = float(own["start_s"].min()), float(own["end_s"].max())
        own["own_time_s"] = _own_times_s(own["start_s"].to_numpy(), own["end_s"].to_numpy())
        found = sorted(_kinds_of(own), key=lambda pair: -pair[0].kind.own_time_s)
        self.kinds = [kind for kind, _ in found]
        """The kinds, the one with the most time first."""
        own["kind"] = pd.concat(pd.Series(i, rows) for i, (_, rows) in enumerate(found))
        self.ranges = list(_ranges_of(own))


def _own_times_s(start_s: FloatArray, end_s: FloatArray) -> FloatArray:
    """Return each launch's duration, with every moment split among all that run in it."""
    edges_s = np.concatenate([start_s, end_s]) - start_s.min()
    order = np.argsort(edges_s, kind="stable")
    running = np.cumsum(np.where(order < len(start_s), 1, -1))[:-1]
    shares_s = np.zeros(len(edges_s))
    shares_s[order[1:]] = np.cumsum(np.diff(edges_s[order]) / np.maximum(running, 1))
    return np.clip(shares_s[len(start_s) :] - shares_s[: len(start_s)], 0, end_s - start_s)


def _kinds_of(launches: pd.DataFrame) -> Iterator[tuple[FoundKind, pd.Index]]:
    """Yield each kind with its rows. A persistent GEMM has one signature for many sizes."""
    for (operation, signature), alike in launches.groupby(["operation", "signature"]):
        is_kernel = operation == "kernel"
        shape, _, name = signature.partition(" ") if is_kernel else ("", "", signature)
        times_s = np.sort(alike["time_s"].to_numpy())
        shorter_s, longer_s = times_s[:-1], times_s[1:]
        is_gap = is_kernel & (longer_s > np.maximum(_GAP_FACTOR * shorter_s, shorter_s + _GAP_S))
        edges_s = [0.0, *np.sqrt(shorter_s * longer_s)[is_gap], 1e9]
        for index, rows in alike.groupby(np.searchsorted(edges_s, alike["time_s"], "right")):
            kind = Kind(
                operation=operation,
                name=name,
                shape=shape,
                launches=len(rows),
                time_s=rows["time_s"].sum(),
                own_time_s=rows["own_time_s"].sum(),
            )
            # Choose a typical launch past the first steps, which a second run surely reaches.
            early = rows.iloc[len(rows) // 4 : len(rows) // 2 + 1]
            deviation_s = (early["time_s"] - rows["time_s"].median()).abs().round(9)
            ordinal = int(early["ordinal"][deviation_s.idxmin()])
            yield FoundKind(kind, signature, ordinal, *edges_s[index - 1 : index + 1]), rows.index


def _ranges_of(launches: pd.DataFrame) -> Iterator[Range]:
    codes, paths = pd.factorize(launches["ranges"])
    for code, rows in launches.groupby(codes):
        if path := list(paths[code]):
            by_kind = rows.groupby("kind")["time_s"]
            yield Range(
                path=path, launches=by_kind.size().to_dict(), time_s=by_kind.sum().to_dict()
            )
