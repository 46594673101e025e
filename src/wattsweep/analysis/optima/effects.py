"""Where each axis changes energy, and where it does not: the rows of effects.csv.

A row tests one value of an axis against the axis's reference value, at one size and with all else
equal. The rows that differ only in size form a line.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY
from wattsweep.analysis.optima.choices import ExperimentGoal
from wattsweep.analysis.optima.factors import alike_points, swept_axes, telling_axes
from wattsweep.analysis.optima.savings import CampaignRuns
from wattsweep.analysis.verdicts.comparison import Row
from wattsweep.axes import axes_among, label

_TEST_COLUMNS = ["ratio", "ci_low", "ci_high", "time_ratio", "power_ratio", "pairs"]
_TEST_COLUMNS += ["p_adjusted", "verdict", "flags"]
_COLUMNS = ["factor", "label", "reference", "problem", "kernel", "at", "size", "cases"]
_COLUMNS += _TEST_COLUMNS
_MOST_LINES = 48  # of an axis

_Item = TypeVar("_Item")


class _Line(NamedTuple):
    """The cells that the rows of a line have in common."""

    label: str
    reference: str
    problem: str
    kernel: str
    at: str


@dataclass(frozen=True)
class _Contrast:
    """A point, and the one that has the reference value and is otherwise the same."""

    point: Row
    reference: Row
    candidates: int  # how many pairs those two were picked from

    @property
    def comparison(self) -> tuple[int, int, str]:
        return self.point["point"], self.reference["point"], ENERGY

    @property
    def log_ratio(self) -> float:
        return math.log(self.point[ENERGY] / self.reference[ENERGY])


def effect_table(campaign: CampaignRuns, goals: Sequence[ExperimentGoal]) -> pd.DataFrame:
    """Return the rows of effects.csv. The axes that baselines name come first, in their order."""
    points = campaign.points.reset_index().to_dict("records")
    axes, named = axes_among(campaign.points.columns), [a for goal in goals for a in goal.baseline]
    factors = sorted(swept_axes(points, axes), key=[*named, *axes].index)
    rows: list[dict[str, Any]] = []
    for axis in factors:
        # Two kernels that lack a parameter meet again at each value that other kernels give it.
        distinct = {one.comparison: one for one in _contrasts(points, axis, axes, goals)}
        rows += _rows(campaign, axis, list(distinct.values()))
    return pd.DataFrame(rows, columns=_COLUMNS)


def spread_over(items: Sequence[_Item], key: Callable[[_Item], float], most: int) -> list[_Item]:
    """Return at most so many items in their order, evenly from the greatest `key` to the least."""
    ranked = sorted(range(len(items)), key=lambda index: -key(items[index]))
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[index] for index in sorted(ranked[place] for place in places)]


def _contrasts(
    points: list[Row], axis: str, axes: list[str], goals: Sequence[ExperimentGoal]
) -> Iterator[_Contrast]:
    """Yield each value against the one that a baseline names, or else against the first."""
    for levels in alike_points(points, axis, axes):
        by_value = {level[0][axis]: level for level in levels}
        kernels = {level[0]["kernel"] for level in levels}
        named = (goal.baseline.get(axis) for goal in goals if goal.kernels & kernels)
        references = by_value.pop(next(filter(by_value.__contains__, named), levels[0][0][axis]))
        for level in by_value.values():
            point, reference = (min(one, key=lambda p: p[ENERGY]) for one in (level, references))
            yield _Contrast(point, reference, len(level) * len(references))


def _rows(
    campaign: CampaignRuns, axis: str, contrasts: list[_Contrast]
) -> Iterator[dict[str, Any]]:
    """Yield an axis's rows. Those that no experiment planned are corrected as one family."""
    axes, verdicts = axes_among(campaign.points.columns), campaign.verdicts
    telling, lines = telling_axes(campaign.points), dict[_Line, list[_Contrast]]()
    for one in contrasts:
        point, problem = one.point, one.point["problem"]
        differing = [other for other in axes if point[other] != one.reference[other]]
        rest = [other for other in telling(point) if other not in (*differing, "size")]
        pair = (label(point, differing), label(one.reference, differing))
        kernel = problem if axis == "kernel" else point["kernel"]
        lines.setdefault(_Line(*pair, problem, kernel, label(point, rest)), []).append(one)
    kept = _thinned({names: [one.log_ratio for one in line] for names, line in lines.items()})
    unplanned = [one for one in contrasts if not verdicts.is_planned(one.comparison)]
    tested = [one.comparison for names in kept for one in lines[names]]
    verdicts.pick(
        [comparison for comparison in tested if not verdicts.is_planned(comparison)],
        sum(one.candidates for one in unplanned),
    )
    for names in kept:
        for one in sorted(lines[names], key=lambda one: one.point["size"]):
            test = verdicts.judged(*one.comparison)
            cells = (axis, *names, one.point["size"], len(contrasts))
            yield dict(zip(_COLUMNS, (*cells, *map(test.get, _TEST_COLUMNS)), strict=True))


def _thinned(log_ratios: Mapping[_Line, list[float]]) -> list[_Line]:
    """Return the lines to test: each kernel's greatest saving and rise, and a spread of others."""
    kept = set()
    for kernel in {line.kernel for line in log_ratios}:
        own = [line for line in log_ratios if line.kernel == kernel]
        kept.add(min(own, key=lambda line: min(log_ratios[line])))
        kept.add(max(own, key=lambda line: max(log_ratios[line])))
    rest, room = [line for line in log_ratios if line not in kept], max(_MOST_LINES - len(kept), 0)
    kept.update(spread_over(rest, lambda line: max(map(abs, log_ratios[line])), room))
    return [line for line in log_ratios if line in kept]
