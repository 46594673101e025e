"""How much each axis of a campaign matters for energy: the rows of factors.csv.

A case of an axis is a set of points that differ on that axis alone. Its saving is that of its best
point against its worst.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY
from wattsweep.analysis.optima.savings import SAVING_COLUMNS, CampaignRuns, saving_of
from wattsweep.analysis.verdicts.comparison import Row
from wattsweep.axes import AXIS_RECORDS, DEFAULTS, PARAMETER, axes_among, given_axes, label

UNMATCHED = "unmatched"
"""The `case` in the only row of an axis that varies, but never with all else equal."""

_COLUMNS = [
    "factor",
    "case",
    "cases",
    "least_saving",
    "most_saving",
    "best",
    "worst",
    "at",
    *SAVING_COLUMNS,
]


@dataclass(frozen=True)
class _Case:
    """Points that are alike but for one axis."""

    best: Row
    worst: Row
    pairs: int  # how many pairs those two were picked from

    @classmethod
    def of(cls, levels: list[list[Row]]) -> "_Case":
        """Build it from the points at each value of the axis, where each competes with its best."""
        leaders = sorted((min(level, key=_energy_j) for level in levels), key=_energy_j)
        pairs = sum(len(one) * len(other) for one, other in combinations(levels, 2))
        return cls(best=leaders[0], worst=leaders[-1], pairs=pairs)


def factor_table(campaign: CampaignRuns) -> pd.DataFrame:
    """Return the rows of factors.csv, the axis with the greatest typical saving first."""
    axes, by_factor, unmatched = axes_among(campaign.points.columns), [], []
    points = campaign.points.reset_index().to_dict("records")
    for axis in swept_axes(points, axes):
        if cases := list(map(_Case.of, alike_points(points, axis, axes))):
            by_factor.append(list(_rows(campaign, axis, axes, cases)))
        else:
            unmatched.append({"factor": axis, "case": UNMATCHED, "cases": 0})
    ranked = sorted(by_factor, key=lambda rows: -rows[0]["saving"])
    return pd.DataFrame([*(row for rows in ranked for row in rows), *unmatched], columns=_COLUMNS)


def _rows(
    campaign: CampaignRuns, axis: str, axes: list[str], cases: list[_Case]
) -> Iterator[dict[str, Any]]:
    """Yield the rows of an axis's typical case and of its greatest.

    The typical case is the median at each problem's largest size. The greatest may be at any size.
    """
    cases = sorted(cases, key=lambda case: case.worst[ENERGY] / case.best[ENERGY])
    by_size = sorted((case.best["size"], case.best["problem"]) for case in cases)
    largest_size = {problem: size for size, problem in by_size}
    largest = [case for case in cases if case.best["size"] == largest_size[case.best["problem"]]]
    pairs, telling = sum(case.pairs for case in cases), telling_axes(campaign.points)
    for name, candidates, case in (
        ("typical", largest, largest[(len(largest) - 1) // 2]),
        ("greatest", cases, cases[-1]),
    ):
        best, worst = case.best, case.worst
        differing = [other for other in axes if best[other] != worst[other]]
        locating = [a for a in telling(best) if a not in differing]
        # Tests pair the runs, so they may rank two close cases differently from their means.
        ends = (case, candidates[0], candidates[-1])
        tests = (campaign.verdicts.test(e.best["point"], e.worst["point"], ENERGY) for e in ends)
        savings = [saving_of(test)["saving"] for test in tests]
        yield {
            "factor": axis,
            "case": name,
            "cases": len(candidates),
            "least_saving": min(savings),
            "most_saving": max(savings),
            "best": label(best, differing),
            "worst": label(worst, differing),
            "at": label(best, locating),
            **campaign.saving(best["point"], worst["point"], pairs),
        }


def swept_axes(points: list[Row], axes: list[str]) -> list[str]:
    """Return the axes, other than size, on which any problem was measured with two values."""
    return [axis for axis in axes if axis != "size" and _varies(points, axis)]


def telling_axes(points: pd.DataFrame) -> Callable[[Row], list[str]]:
    """Return a function that gives the axes needed to tell a point from the others."""
    axes = axes_among(points.columns)
    varies = (points.groupby("problem")[axes].nunique() > 1).to_dict("index")
    return lambda point: [
        axis
        for axis in axes
        if axis in ("kernel", "size")
        or (varies[point["problem"]][axis] and point[axis] != DEFAULTS.get(axis))
    ]


def alike_points(points: list[Row], axis: str, axes: list[str]) -> Iterator[list[list[Row]]]:
    """Yield each case of an axis, as the points at each of its values."""
    # Not every kernel has a block size or a given parameter, so `_alike_kernels` matches those.
    own = [a for a in axes if a == "block_size" or a.startswith(PARAMETER)]
    own = [a for a in own if axis == "kernel" and a not in given_axes(axes)]
    held = ["problem", *(other for other in axes if other != axis and other not in own)]
    for group in _by(points, held).values():
        levels = list(_by(group, [axis]).values())
        for alike in _alike_kernels(levels, own) if own else [levels]:
            if len(alike) > 1:
                yield alike


def _alike_kernels(kernels: list[list[Row]], own_axes: list[str]) -> Iterator[list[list[Row]]]:
    """Yield, by kernel, each set of points that agree on every axis that two of the kernels have.

    `kernels` has each kernel's points. An axis that only one of them has is part of that algorithm.
    """
    shared = [axis for axis in own_axes if sum(_has(rows[0], axis) for rows in kernels) > 1]
    their_axes = [[axis for axis in shared if _has(rows[0], axis)] for rows in kernels]
    by_values = [_by(rows, axes) for rows, axes in zip(kernels, their_axes, strict=True)]
    for point, *_ in _by([row for rows in kernels for row in rows], shared).values():
        matches = (
            groups.get(tuple(point[axis] for axis in axes))
            for groups, axes in zip(by_values, their_axes, strict=True)
        )
        yield [rows for rows in matches if rows]


def _by(points: list[Row], axes: list[str]) -> dict[tuple[object, ...], list[Row]]:
    """Return the points grouped by their values on these axes."""
    groups: dict[tuple[object, ...], list[Row]] = {}
    for point in points:
        groups.setdefault(tuple(point[axis] for axis in axes), []).append(point)
    return groups


def _has(point: Row, axis: str) -> bool:
    """Return whether an axis applies to the point's kernel."""
    return bool(point[axis]) and (
        axis not in AXIS_RECORDS or AXIS_RECORDS[axis].applies(point[axis])
    )


def _varies(points: list[Row], axis: str) -> bool:
    """Return whether any problem was measured with two values on this axis."""
    values = {(point["problem"], point[axis]) for point in points if _has(point, axis)}
    return len(values) > len(dict(values))


def _energy_j(point: Row) -> float:
    return float(point[ENERGY])
