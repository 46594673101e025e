"""The overdetermined system: an equation per update of the sensor, a column per type of task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wattsweep.analysis.attribution.timeline import Timeline
from wattsweep.analysis.step_response import search_timing
from wattsweep.analysis.traces import Trace
from wattsweep.analysis.updates import Array

_MOST_ROWS, _MOST_CELLS = 20_000, 5_000_000  # beyond them, neighbours are added up
_MOST_TIMED_ROWS, _MOST_TIMED_TYPES = 1500, 16
_LONGEST_LAG_S = 0.75
_REACH_S = 0.2  # of the lag, for choosing the rows that it is fitted to
_CLEAR_GAIN = 12  # in variances of a row, by which a fitted timing must beat the assumed one
_MARGIN_S, _MARGIN_UPDATES, _QUIET = 0.6, 3, 0.1


@dataclass(frozen=True)
class Timing:
    """A value tells of the window that ended `lag_s` before it came. A counter has no window."""

    lag_s: float
    window_s: float


@dataclass(frozen=True)
class Equations:
    start_s: Array
    duration_s: Array
    energy_j: Array
    task_s: Array  # a column per type

    def __len__(self) -> int:
        return len(self.energy_j)

    @property
    def power_w(self) -> Array:
        return self.energy_j / self.duration_s

    @property
    def design_s(self) -> Array:
        """The idle term, which draws throughout, and each type's rise above it."""
        return np.column_stack([self.duration_s, self.task_s])


@dataclass(frozen=True)
class System:
    """`during` lies within the tasks' span. `around` is the idle device just before and after."""

    members: dict[str, list[str]]  # each column's name, and the types in it
    counts: Array
    time_s: Array  # as the equations count it
    device_s: Array  # with each moment split among its tasks
    span_s: tuple[float, float]
    channel: str
    timing: Timing
    is_additive: bool  # tasks run at once, and each adds its power
    during: Equations
    around: Equations

    @property
    def names(self) -> list[str]:
        return list(self.members)

    def grouped(self, groups: Sequence[str]) -> "System":
        """With a new name for each column. Those that share one are added up."""
        members: dict[str, list[str]] = {}
        for group, types in zip(groups, self.members.values(), strict=True):
            members.setdefault(group, []).extend(types)
        into = np.array([[group == name for name in members] for group in groups], float)
        during, around = (replace(e, task_s=e.task_s @ into) for e in (self.during, self.around))
        sums = {name: getattr(self, name) @ into for name in ("counts", "time_s", "device_s")}
        return replace(self, members=members, during=during, around=around, **sums)


def build_system(timeline: Timeline, trace: Trace, *, shared: bool) -> System:
    timing = _fit_timing(timeline, trace, shared)
    trace = _retimed(trace, timing)
    inside = trace.inside(timeline.first_s, timeline.last_s)
    return System(
        members={name: [name] for name in timeline.names},
        counts=timeline.counts.astype(float),
        time_s=timeline.time_s(shared=shared),
        device_s=timeline.time_s(shared=True),
        span_s=(timeline.first_s, timeline.last_s),
        channel=trace.channel,
        timing=timing,
        is_additive=timeline.is_concurrent and not shared,
        during=_equations(timeline, inside, shared),
        around=_equations(timeline, _idle_margins(timeline, trace, inside), shared),
    )


def _retimed(trace: Trace, timing: Timing) -> Trace:
    to_s = trace.to_s - timing.lag_s
    from_s = trace.from_s - timing.lag_s if trace.is_counter else to_s - timing.window_s
    return replace(trace, from_s=from_s, to_s=to_s)


def _rows(trace: Trace, kept: NDArray[np.intp] | slice) -> Trace:
    return replace(
        trace, from_s=trace.from_s[kept], to_s=trace.to_s[kept], power_w=trace.power_w[kept]
    )


def _shares(timeline: Timeline, trace: Trace, shared: bool, types: Sequence[int] = ()) -> Array:
    to_s, from_s = (timeline.until_s(t, types, shared=shared) for t in (trace.to_s, trace.from_s))
    return np.asarray((to_s - from_s) / (trace.to_s - trace.from_s)[:, None])


def _equations(timeline: Timeline, trace: Trace, shared: bool) -> Equations:
    """A power reading stands for one period, whatever its window."""
    types = len(timeline.names)
    if not len(trace):
        return Equations(np.empty(0), np.empty(0), np.empty(0), np.empty((0, types)))
    period_s = np.full(len(trace), trace.response.period_s)
    duration_s = trace.to_s - trace.from_s if trace.is_counter else period_s
    block = -(-len(trace) // min(_MOST_ROWS, _MOST_CELLS // types))
    step = block * max(_MOST_CELLS // types // block, 1)
    parts = []
    for part in (slice(first, first + step) for first in range(0, len(trace), step)):
        task_s = _shares(timeline, _rows(trace, part), shared) * duration_s[part, None]
        parts.append(np.add.reduceat(task_s, range(0, len(task_s), block)))
    firsts = np.arange(0, len(trace), block)
    return Equations(
        ((trace.from_s + trace.to_s - duration_s) / 2)[firsts],
        np.add.reduceat(duration_s, firsts),
        np.add.reduceat(trace.power_w * duration_s, firsts),
        np.concatenate(parts),
    )


def _fit_timing(timeline: Timeline, trace: Trace, shared: bool) -> Timing:
    assumed = Timing(0.0, trace.response.window_s)
    near = trace.inside(timeline.first_s + _REACH_S, timeline.last_s)
    near = _rows(near, slice(None, None, -(-len(near) // _MOST_TIMED_ROWS) or 1))
    longest = np.argsort(-timeline.busy_s)[:_MOST_TIMED_TYPES].tolist()
    spare_rows = len(near) - len(longest) - 3
    if spare_rows < len(near) / 3:
        return assumed

    def residuals_w(window_s: float, lag_s: float) -> Array:
        shares = _shares(timeline, _retimed(near, Timing(lag_s, window_s)), shared, longest)
        design = np.column_stack([np.ones(len(near)), shares])
        gram = design.T @ design + 1e-9 * np.eye(design.shape[1])
        return np.asarray(near.power_w - design @ np.linalg.solve(gram, design.T @ near.power_w))

    window_s, lag_s = search_timing(
        residuals_w, trace.response.period_s, fixed_window=trace.is_counter
    )
    fitted_w2 = np.square(residuals_w(window_s, lag_s)).sum()
    assumed_w2 = np.square(residuals_w(assumed.window_s, assumed.lag_s)).sum()
    if lag_s > _LONGEST_LAG_S:  # a chance likeness
        return assumed
    is_clear = assumed_w2 - fitted_w2 > _CLEAR_GAIN * fitted_w2 / spare_rows + 1e-6
    return Timing(lag_s, window_s) if is_clear else assumed


def _idle_margins(timeline: Timeline, trace: Trace, inside: Trace) -> Trace:
    """The readings next to the tasks, if they are as low as any and so show no other load."""
    period_s, tail_s = trace.response.period_s, trace.tail_s
    reach_s = max(_MARGIN_S, _MARGIN_UPDATES * period_s)
    first_s, last_s = timeline.first_s - tail_s, timeline.last_s + tail_s
    before = (trace.to_s <= first_s) & (trace.to_s > first_s - reach_s)
    after = (trace.from_s >= last_s) & (trace.from_s < last_s + reach_s)
    near = np.flatnonzero(before | after)
    if len(near) and len(inside):
        lowest_w = min(np.percentile(trace.power_w[near], 25), np.percentile(inside.power_w, 2))
        near = near[trace.power_w[near] <= (1 + _QUIET) * lowest_w]
    return _rows(trace, near)
