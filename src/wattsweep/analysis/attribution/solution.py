"""Solves a system: each type's power and energy, with their intervals and flags."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wattsweep.analysis import FloatArray
from wattsweep.analysis.attribution import least_squares
from wattsweep.analysis.attribution.least_squares import Regression
from wattsweep.analysis.attribution.system import Equations, System
from wattsweep.analysis.flags import Flag

WIDE = 0.1
"""An interval is wide if its half-width is more than this share of its power."""

_LEAST_GAPS = 0.05  # the share of the time that gaps between tasks need to show idle power
_RARE = 0.05  # a type with a smaller share of the tasks' time is rare if its interval is wide
_VERY_RARE = 0.005  # a type with a smaller share is rare whatever its interval
_FEWEST_INTERVALS = 5  # a type that lies within fewer of the sensor's intervals is rare too
_INFLATED = 10  # the variance inflation above which a type with a wide interval is collinear
_SHORTEST_TASK_S = 1e-4  # in shorter tasks, the cost of timing them may show
_LEAST_RISE = 0.03  # the share of idle power by which some common type must exceed it
_LEAST_R2, _SMALL_RESIDUAL_PCT = 0.9, 2  # a fit is poor only if it misses both


@dataclass(frozen=True)
class Fit:
    """How well predicted energies match measured ones, over the sensor's intervals."""

    r2: float = math.nan
    rmsd_j: float = math.nan
    residual_norm_j: float = math.nan
    residual_pct: float = math.nan  # the residuals' norm over the measured energies' norm
    mape_pct: float = math.nan
    intervals: int = 0

    @classmethod
    def of(cls, measured_j: FloatArray, predicted_j: FloatArray, duration_s: FloatArray) -> "Fit":
        """Return the fit of these energies, which is all NaN if there are none.

        R² is against constant power, so that intervals of unequal length earn nothing. It is NaN if
        the measured power is constant.
        """
        if not len(measured_j):
            return cls()
        norm_j = float(np.linalg.norm(measured_j - predicted_j))
        steady_j = duration_s * (measured_j @ duration_s) / (duration_s @ duration_s)
        spread_j, whole_j = (float(np.linalg.norm(v)) for v in (measured_j - steady_j, measured_j))
        return cls(
            r2=1 - (norm_j / spread_j) ** 2 if spread_j > 1e-9 * whole_j else math.nan,
            rmsd_j=norm_j / math.sqrt(len(measured_j)),
            residual_norm_j=norm_j,
            residual_pct=100 * norm_j / whole_j,
            mape_pct=100 * float(np.mean(np.abs(predicted_j / measured_j - 1))),
            intervals=len(measured_j),
        )

    @property
    def flags(self) -> tuple[Flag, ...]:
        return Flag.POOR_FIT.when(self.r2 < _LEAST_R2 and self.residual_pct > _SMALL_RESIDUAL_PCT)


@dataclass(frozen=True)
class TaskPower:
    """The result for one type of task.

    `power_w` is the whole device's while one such task runs, idle power included. It is NaN if the
    equations do not determine it.
    """

    power_w: float
    ci_low_w: float
    ci_high_w: float
    energy_j: float  # of all tasks of the type; NaN where its power might be anything
    count: int
    time_s: float
    flags: tuple[Flag, ...]
    resembles: str | None  # the type whose time moves most like its own; None if it is alone

    @property
    def energy_per_task_j(self) -> float:
        return self.energy_j / self.count


@dataclass(frozen=True)
class Solution:
    """A system's idle power, and the result for each of its types by name."""

    system: System
    solver: str
    coefficients_w: FloatArray  # idle power, and each type's rise above it
    idle_power_w: float  # NaN where the device was never seen idle
    idle_half_width_w: float
    tasks: dict[str, TaskPower]
    is_steady: bool = False  # the mix of tasks changes too little to tell most types apart

    def predicted_j(self, equations: Equations) -> FloatArray:
        return equations.design_s @ self.coefficients_w

    @property
    def tasks_energy_j(self) -> float:
        """The energy of all types together, which is known even where their parts are not.

        It is then what was measured, less the idle energy between the tasks.
        """
        if all(math.isfinite(task.energy_j) for task in self.tasks.values()):
            return self.known_energy_j
        return max(self.system.measured_energy_j - float(np.nan_to_num(self.idle_energy_j)), 0)

    @property
    def known_energy_j(self) -> float:
        """The energy of the types that have one."""
        return float(np.nansum([task.energy_j for task in self.tasks.values()]))

    @property
    def idle_energy_j(self) -> float:
        """The energy of the gaps between the tasks, or NaN if idle power is unknown."""
        return self.idle_power_w * max(
            self.system.duration_s - float(self.system.device_s.sum()), 0
        )

    @cached_property
    def fit(self) -> Fit:
        during = self.system.during
        return Fit.of(during.energy_j, self.predicted_j(during), during.duration_s)

    @property
    def flags(self) -> tuple[Flag, ...]:
        """The flags that bear on every type."""
        common = [task for task in self.tasks.values() if Flag.RARE_TASK not in task.flags]
        rises = [task.power_w > (1 + _LEAST_RISE) * self.idle_power_w for task in common]
        is_known = bool(common) and np.isfinite([self.idle_power_w, *(t.power_w for t in common)])
        is_wrong = any({Flag.BELOW_IDLE, Flag.IMPOSSIBLE_POWER} & set(t.flags) for t in common)
        return (
            *Flag.STEADY_MIX.when(self.is_steady),
            *(() if self.is_steady else (*self.fit.flags, *Flag.POOR_FIT.when(is_wrong))),
            *Flag.NO_RISE.when(np.all(is_known) and not any(rises)),
        )


def solve(system: System, solver: str, level: float, highest_w: float = math.inf) -> Solution:
    """Return the solution of a system, with intervals at this significance level.

    The `bounded` solver keeps each type's rise above idle between 0 and `highest_w`. The intervals'
    widths always come from ordinary least squares.
    """
    design_s, measured_j, assumed_idle_w = _with_idle_term(system, level)
    regression = least_squares.ordinary(design_s, measured_j)
    coefficients_w, at_bound = regression.coefficients, np.zeros(design_s.shape[1], bool)
    if solver == "bounded":
        coefficients_w, at_bound = least_squares.bounded(design_s, measured_j, highest_w)
    types = len(system.names)
    contrasts = np.column_stack([np.ones(types + 1), np.eye(types + 1)[:, 1:]])
    if assumed_idle_w is None:
        half_w = regression.half_widths(contrasts, level)
    else:
        half_w = np.append(np.inf, regression.half_widths(np.eye(types), level))
        coefficients_w, at_bound = np.append(assumed_idle_w, coefficients_w), np.append(0, at_bound)
    power_w = np.where(np.isfinite(half_w), contrasts @ coefficients_w, np.nan)
    idle_w, rises_w = coefficients_w[0], coefficients_w[1:]
    energy_j = rises_w * system.time_s + idle_w * system.device_s
    tasks = {}
    by_type = _precision_flags(system, power_w[1:], half_w[1:])
    for term, (name, flags, resembles) in enumerate(by_type, start=1):  # term 0 is idle power
        is_short = system.time_s[term - 1] < _SHORTEST_TASK_S * system.counts[term - 1]
        flags += Flag.SHORT_TASK.when(is_short and system.gap_share >= _LEAST_GAPS)
        flags += Flag.AT_BOUND.when(at_bound[term])
        flags += Flag.BELOW_IDLE.when(
            power_w[term] < 0 or power_w[term] + half_w[term] < (1 - WIDE) * power_w[0]
        )
        tasks[name] = TaskPower(
            power_w=float(power_w[term]),
            ci_low_w=float(power_w[term] - half_w[term]),
            ci_high_w=float(power_w[term] + half_w[term]),
            energy_j=float(energy_j[term - 1]) if half_w[term] < power_w[term] else math.nan,
            count=int(system.counts[term - 1]),
            time_s=float(system.time_s[term - 1]),
            flags=flags,
            resembles=resembles,
        )
    if solver == "bounded":
        tasks = {name: _clipped_at_idle(task, idle_w) for name, task in tasks.items()}
    is_known = half_w[0] < abs(power_w[0])
    return Solution(
        system=system,
        solver=solver,
        coefficients_w=coefficients_w,
        idle_power_w=float(power_w[0]) if is_known else math.nan,
        idle_half_width_w=float(half_w[0]) if is_known else math.nan,
        tasks=tasks,
    )


def _clipped_at_idle(task: TaskPower, idle_w: float) -> TaskPower:
    return replace(task, ci_low_w=float(np.maximum(task.ci_low_w, idle_w)))


def _with_idle_term(system: System, level: float) -> tuple[FloatArray, FloatArray, float | None]:
    """Return the design matrix and the energies to solve, and any idle power that was assumed.

    That is None if the matrix has a column for idle power. The moments between two tasks that
    follow each other closely are not idle: their number follows the tasks, and a free idle term
    would absorb that.
    """
    during, around, gaps = system.during, system.around, system.gap_share
    if gaps >= _LEAST_GAPS and _determines_idle(
        least_squares.ordinary(*_design_and_target(during)), level
    ):
        return *_design_and_target(during), None
    if len(around):
        design_s, energy_j = map(
            np.concatenate, zip(_design_and_target(during), _design_and_target(around), strict=True)
        )
        return design_s, energy_j, None
    if gaps >= _LEAST_GAPS or system.is_additive:
        return *_design_and_target(during), None
    idle_w = float(during.power_w.min()) / 2
    return during.task_s, during.energy_j - idle_w * during.duration_s, idle_w


def _design_and_target(equations: Equations) -> tuple[FloatArray, FloatArray]:
    return equations.design_s, equations.energy_j


def _determines_idle(regression: Regression, level: float) -> bool:
    (half_w,) = regression.half_widths(np.eye(len(regression.coefficients))[:1], level)
    return bool(half_w < WIDE * regression.coefficients[0])


def _precision_flags(
    system: System, power_w: FloatArray, half_w: FloatArray
) -> Iterator[tuple[str, tuple[Flag, ...], str | None]]:
    """Yield each type's name, whether it is rare, collinear or imprecise, and what it resembles."""
    task_s, names = system.during.task_s, system.names
    inflation, imitation = least_squares.collinearity(task_s)
    shares = system.time_s / max(system.time_s.sum(), 1e-300)
    # The number of intervals, had its time been spread evenly over them.
    intervals = task_s.sum(axis=0) ** 2 / np.maximum(np.square(task_s).sum(axis=0), 1e-300)
    for column, name in enumerate(names):
        is_wide = not half_w[column] <= WIDE * abs(power_w[column])
        is_rare = shares[column] < (_RARE if is_wide else _VERY_RARE) or (
            intervals[column] < _FEWEST_INTERVALS
        )
        is_collinear = is_wide and inflation[column] > _INFLATED and task_s[:, column].any()
        flags = Flag.RARE_TASK.when(is_rare) + Flag.COLLINEAR.when(is_collinear)
        others = np.where(np.arange(len(names)) == column, -np.inf, imitation[column])
        resembles = names[int(np.argmax(others))] if len(names) > 1 else None
        yield name, flags or Flag.IMPRECISE.when(is_wide), resembles
