"""The one verdict of each pair of configurations, which every table of a campaign asks for.

A pair can belong to several families of tests: those that an experiment plans against its baseline,
and those from which a table picks it after the data. Each family has its own correction. The pair
gets the largest of its adjusted p-values, so its verdict holds in all of them.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from wattsweep.analysis.verdicts import decision, statistics
from wattsweep.analysis.verdicts.pair_tests import Criteria, Row, compare_pair

Point = Any
"""What names a configuration at a size."""

Comparison = tuple[Point, Point, str]
"""A point, the point that it is compared with, and the metric."""

_Tables = TypeVar("_Tables")


def grouped(runs: pd.DataFrame, point_of: Callable[[Row], Point]) -> dict[Point, list[Row]]:
    """Return the runs of each point, as plain rows."""
    groups: dict[Point, list[Row]] = {}
    names = list(runs.columns)  # `to_dict` takes several times as long
    for cells in runs.to_numpy(object).tolist():
        run = dict(zip(names, cells, strict=True))
        groups.setdefault(point_of(run), []).append(run)
    return groups


class _PlannedFamily:
    """The p-values of the tests that one experiment planned."""

    def __init__(self, p_values: Sequence[float]) -> None:
        self._p_values = np.sort([p for p in p_values if not math.isnan(p)])
        self._adjusted = np.r_[0, statistics.holm(self._p_values, len(self._p_values) + 1)]

    def adjusted_as_one_more(self, p: float) -> float:
        """Return what Holm's correction would make of `p`, had its test been planned too."""
        smaller = int(np.searchsorted(self._p_values, p))
        step = p * (len(self._p_values) + 1 - smaller)
        return min(max(step, float(self._adjusted[smaller])), 1)


class PairVerdicts:
    """Tests pairs of points, and gives each pair one verdict per metric, in either direction.

    Enter the families with `plan` and then with `pick`, and ask for a verdict with `judged`.
    Two points that share no round are compared on their `levelled` runs, if those are given.
    """

    def __init__(
        self,
        runs: Mapping[Point, list[Row]],
        rounds: Sequence[str],
        criteria: Criteria,
        levelled: Mapping[Point, list[Row]] | None = None,
    ) -> None:
        self.criteria, self._levelled = criteria, levelled
        self._runs, self._rounds = runs, rounds
        self._tests: dict[Comparison, Row] = {}
        self._p_adjusted: dict[Hashable, float] = {}
        self._p_equivalence: dict[Hashable, float] = {}
        self._planned: set[Hashable] = set()
        self._families_of: dict[Point, list[_PlannedFamily]] = {}
        self._given: dict[Comparison, decision.Verdict] = {}

    def is_repeated(self, point: Point) -> bool:
        """Return whether a point has more than one run, without which it has no test."""
        return len(self._runs[point]) > 1

    def is_planned(self, comparison: Comparison) -> bool:
        """Return whether an experiment has planned this test, in either direction."""
        return _unordered(comparison) in self._planned

    def test(self, point: Point, reference: Point, metric: str) -> Row:
        """Return the columns of comparisons.csv that need no correction, so without a verdict."""
        if (comparison := (point, reference, metric)) not in self._tests:
            row = self._compared(self._runs, comparison)
            if self._levelled and not row["pairs"]:
                row = self._compared(self._levelled, comparison)
            self._tests[comparison] = row
        return self._tests[comparison]

    def _compared(self, runs: Mapping[Point, list[Row]], comparison: Comparison) -> Row:
        point, reference, metric = comparison
        sides = runs.get(point, []), runs.get(reference, [])
        return compare_pair(*sides, metric, self._rounds, self.criteria)

    def plan(self, family: Sequence[Comparison]) -> None:
        """Enter tests that were named before the data, with Holm's correction over them."""
        p_values = self._p_values(family)
        for comparison, p_adjusted in zip(family, statistics.holm(np.array(p_values)), strict=True):
            _keep_largest(self._p_adjusted, comparison, p_adjusted)
            # The margin is a share of the baseline, and experiments may differ in which that is.
            _keep_largest(self._p_equivalence, comparison, self.test(*comparison)["p_equivalence"])
        self._planned.update(map(_unordered, family))
        planned = _PlannedFamily(p_values)
        for point in {point for comparison in family for point in comparison[:2]}:
            self._families_of.setdefault(point, []).append(planned)

    def pick(self, family: Sequence[Comparison], among: int = 0) -> None:
        """Enter tests that were picked after the data, from `among` candidates if there were more.

        A pair that no experiment planned is also corrected as if those that test either of its
        points had. It therefore never has an easier test than a planned pair.
        """
        p_values = self._p_values(family)
        adjusted = statistics.holm(np.array(p_values), among)
        for comparison, p, p_adjusted in zip(family, p_values, adjusted, strict=True):
            if (pair := _unordered(comparison)) not in self._p_adjusted:
                self._p_equivalence[pair] = self.test(*comparison)["p_equivalence"]
                for point in comparison[:2]:
                    for planned in self._families_of.get(point, ()):
                        _keep_largest(self._p_adjusted, comparison, planned.adjusted_as_one_more(p))
            _keep_largest(self._p_adjusted, comparison, p_adjusted)

    def judged(self, point: Point, reference: Point, metric: str) -> Row:
        """Return the `test` of a pair that has been entered, with `p_adjusted` and `verdict`."""
        row = self._judged(comparison := (point, reference, metric))
        self._given.setdefault(comparison, row["verdict"])
        return row

    def settled(self, make_tables: Callable[[], _Tables]) -> _Tables:
        """Return the tables of a function that picks pairs, with the final verdict on each.

        The function is called again if a later pick took back a verdict that it had been given.
        It must pick the same pairs then.
        """
        tables = make_tables()
        is_final = all(self._judged(one)["verdict"] == given for one, given in self._given.items())
        return tables if is_final else make_tables()

    def shown_lower(self, family: Sequence[Comparison]) -> list[Point]:
        """Return the points that are `lower` than their references within this family alone.

        The family is not entered. Once it is, no other point can be `lower`.
        """
        adjusted = statistics.holm(np.array(self._p_values(family)))
        return [
            comparison[0]
            for comparison, p_adjusted in zip(family, adjusted, strict=True)
            if self._verdict({**self.test(*comparison), "p_adjusted": p_adjusted}) == "lower"
        ]

    def _p_values(self, family: Sequence[Comparison]) -> list[float]:
        return [self.test(*comparison)["p_test"] for comparison in family]

    def _judged(self, comparison: Comparison) -> Row:
        pair = _unordered(comparison)
        row = {
            **self.test(*comparison),
            "p_adjusted": self._p_adjusted[pair],
            "p_equivalence": self._p_equivalence[pair],
        }
        return row | {"verdict": self._verdict(row)}

    def _verdict(self, row: Row) -> decision.Verdict:
        return decision.verdict(
            ratio=row["ratio"],
            p_adjusted=row["p_adjusted"],
            p_equivalence=row["p_equivalence"],
            flags_cell=row["flags"],
            level=self.criteria.level,
        )


def _unordered(comparison: Comparison) -> Hashable:
    return frozenset(comparison[:2]), comparison[2]


def _keep_largest(p_values: dict[Hashable, float], comparison: Comparison, p: float) -> None:
    """Note `p` for this pair, unless it has a larger one. A pair without a test gets NaN."""
    pair = _unordered(comparison)
    p_values[pair] = max(float(p), p_values.get(pair, 0.0))
