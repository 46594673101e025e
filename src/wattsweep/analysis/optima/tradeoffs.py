"""Ranks the ways to solve one problem: the best for each objective, its ties, and the fronts.

The best is always a point that was measured, and never comes from a fit. `tradeoff_table` gives the
rows of tradeoffs.csv.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import pandas as pd

from wattsweep.analysis import flags
from wattsweep.analysis.energy.run_rows import ENERGY, PEAK, TIME
from wattsweep.analysis.verdicts import decision
from wattsweep.analysis.verdicts.comparison import Criteria, Row
from wattsweep.analysis.verdicts.pairs import Comparison, PairVerdicts, Point, grouped
from wattsweep.analysis.verdicts.points import has_parts, levelled, with_points
from wattsweep.axes import AXES, ROUND_COLUMNS, given_axes

Means = Mapping[Point, Row]
"""The rows of `point_means` of the points that solve one problem."""

OBJECTIVES = {
    "energy": "energy",
    "edp": "energy-delay product",
    "time": "time",
    "peak_power": "peak power",
    "energy_within_limits": "energy, within the limits",
    "time_within_limits": "time, within the limits",
}
"""What can be minimised, each with its name in sentences."""

FRONTS = {"time": "time_front", "peak_power": "peak_power_front"}
"""The `objective` of each Pareto front in tradeoffs.csv, by what is traded against energy."""

_SCORES = {"energy": "energy_j", "edp": "edp_js", "time": "time_s", "peak_power": PEAK}
_PER_LAUNCH = {"energy_j": ENERGY, "time_s": TIME}  # the names that runs.csv and the tests have
_MEANS = ("energy_j", "time_s", "mean_power_w", PEAK)
_WITHOUT_REPEATS: Row = {"verdict": "inconclusive", "flags": flags.Flag.TOO_FEW_REPEATS}
_COLUMNS = ("experiment", *AXES, "objective", "standing", ENERGY, TIME, PEAK, "edp_js")
_COLUMNS += ("excess", "untested", "flags")


@dataclass(frozen=True)
class Limits:
    """What a configuration must keep to. None means no limit."""

    max_power_w: float | None = None  # on peak power, or on the mean if no peak is known
    max_slowdown: float | None = None  # as a share of the fastest's time

    @property
    def objectives(self) -> list[str]:
        """The objectives that these limits add.

        A limit on slowdown alone adds none for time, since the fastest is still the fastest.
        """
        if self.max_power_w:
            return ["energy_within_limits", "time_within_limits"]
        has_any = self.max_power_w is not None or self.max_slowdown is not None
        return ["energy_within_limits"] if has_any else []

    def __str__(self) -> str:
        parts = [f"power of at most {self.max_power_w:g} W"] if self.max_power_w else []
        if self.max_slowdown is not None:
            parts.append(f"at most {100 * self.max_slowdown:g}% slower than the fastest")
        return " and ".join(parts)


@dataclass(frozen=True)
class Choice:
    """The best point for one objective, and those that tie with it."""

    best: Any
    ties: dict[Any, float]  # points not shown to differ from it, each with its excess as a share
    untested: int  # how many other rivals could not be tested against the best


@dataclass(frozen=True)
class Tradeoffs:
    """The ranking of the points that solve one problem."""

    points: pd.DataFrame  # a row per point: its means, `edp_js`, `runs` and `flags`
    choices: dict[str, Choice]  # by objective, if any point has a value for it
    fronts: dict[str, list[Any]]  # the points on each front, by the keys of `FRONTS`


def find_tradeoffs(
    runs: pd.DataFrame, rounds: Sequence[str], criteria: Criteria, limits: Limits
) -> Tradeoffs:
    """Return the best point for each objective, and the Pareto fronts.

    `runs` has a row per run, with `point`, `role`, `flags`, the columns in `rounds`, and
    `energy_j`, `time_s`, `mean_power_w` and `peak_power_w`.
    """
    points, verdicts = point_means(runs), pair_verdicts(runs, rounds, criteria)
    means = points.to_dict("index")
    return Tradeoffs(
        points=points, choices=choose_all(means, verdicts, limits), fronts=fronts_of(means)
    )


def campaign_tradeoffs(runs: pd.DataFrame, criteria: Criteria, limits: Limits) -> Tradeoffs:
    """Return `find_tradeoffs` of rows of runs.csv that have a `point`."""
    return find_tradeoffs(runs, ROUND_COLUMNS, criteria, limits)


def point_means(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row per point: its levelled means, `edp_js`, and its `runs` and their `flags`.

    `runs` is as for `find_tradeoffs`, or has rows of runs.csv with a `point`.
    """
    runs = runs.rename(columns={column: name for name, column in _PER_LAUNCH.items()})
    counted = levelled(runs, _MEANS).groupby("point", sort=False)
    points = counted[list(_MEANS)].mean().assign(runs=counted["energy_j"].count())
    points["flags"] = counted["flags"].agg(flags.join)
    return points.assign(edp_js=points["energy_j"] * points["time_s"])


def pair_verdicts(runs: pd.DataFrame, rounds: Sequence[str], criteria: Criteria) -> PairVerdicts:
    """Return the verdicts on the points of `runs`, for any objective. See `point_means`."""
    runs = runs.rename(columns=_PER_LAUNCH)
    runs["edp_js"] = runs[ENERGY] * runs[TIME]
    point, on_one_level = itemgetter("point"), None
    if has_parts(runs) or (runs["role"] == "anchor").any():
        measures = [column for column in (ENERGY, TIME, "edp_js", *_MEANS) if column in runs]
        on_one_level = grouped(levelled(runs, measures), point)
    return PairVerdicts(grouped(runs, point), rounds, criteria, on_one_level)


def choose_all(means: Means, verdicts: PairVerdicts, limits: Limits) -> dict[str, Choice]:
    """Return the choice for each objective that any point has a value for."""
    contests = dict.fromkeys(_SCORES, means)
    contests |= dict.fromkeys(limits.objectives, means_within(means, limits))
    return {
        objective: choice
        for objective, rivals in contests.items()
        if (choice := choose(rivals, objective.removesuffix("_within_limits"), verdicts))
    }


def means_within(means: Means, limits: Limits) -> Means:
    """Return the points that keep to the limits. The slowdown is against the fastest of all."""
    fastest_s = min((row["time_s"] for row in _having(means, "time_s").values()), default=math.nan)
    if (most_w := limits.max_power_w) is not None:
        capped = PEAK if _having(means, PEAK) else "mean_power_w"
        means = {point: row for point, row in means.items() if row[capped] <= most_w}
    if limits.max_slowdown is not None:
        most = limits.max_slowdown + 1e-12
        means = {p: row for p, row in means.items() if row["time_s"] / fastest_s - 1 <= most}
    return means


def within(points: pd.DataFrame, limits: Limits) -> pd.DataFrame:
    """Return the rows of `point_means` that keep to the limits."""
    return points.loc[list(means_within(points.to_dict("index"), limits))]


def ranked(means: Means, objective: str, verdicts: PairVerdicts) -> list[Point]:
    """Return the points that have a value for this objective, the best first.

    They go by their means, and then by energy and time. Means and tests can disagree, as where
    some runs do not pair, so the first gives way to a rival that the tests show to be lower.
    """
    score = _SCORES[objective]

    def standing(point: Point) -> list[float]:
        values = (means[point][column] for column in (score, "energy_j", "time_s"))
        return [math.inf if math.isnan(value) else value for value in values]

    order = sorted(_having(means, score), key=standing)
    beaten = set()
    while order and order[0] not in beaten:
        beaten.add(order[0])
        if lower := verdicts.shown_lower(_rivals_of_first(order, score, verdicts)):
            order.insert(0, order.pop(order.index(lower[0])))
    return order


def choose(means: Means, objective: str, verdicts: PairVerdicts) -> Choice | None:
    """Return the best point for one objective with its ties, or None if no point has a value."""
    if not (order := ranked(means, objective, verdicts)):
        return None
    score, (best, *rivals) = _SCORES[objective], order
    family = _rivals_of_first(order, score, verdicts)
    verdicts.pick(family)
    tests = {pair[0]: verdicts.judged(*pair) for pair in family}
    ties, untested = {}, 0
    for rival in rivals:
        excess = means[rival][score] / means[best][score] - 1
        test = tests.get(rival, _WITHOUT_REPEATS)
        if decision.is_tied(test["verdict"], flags_cell=test["flags"], excess=excess):
            ties[rival] = float(excess)
        elif not decision.was_tested(test["flags"]):
            untested += 1
    return Choice(best=best, ties=ties, untested=untested)


def _rivals_of_first(
    order: Sequence[Point], score: str, verdicts: PairVerdicts
) -> list[Comparison]:
    """Return the comparison with the first point of each other one that was repeated."""
    metric = _PER_LAUNCH.get(score, score)
    return [(rival, order[0], metric) for rival in order[1:] if verdicts.is_repeated(rival)]


def _having(means: Means, score: str) -> Means:
    return {point: row for point, row in means.items() if not math.isnan(row[score])}


def fronts_of(means: Means) -> dict[str, list[Point]]:
    """Return the points on each Pareto front, by the keys of `FRONTS`."""
    return {
        name: _front({point: (row[_SCORES[name]], row["energy_j"]) for point, row in means.items()})
        for name in FRONTS
    }


def pareto_front(energy_j: pd.Series, other: pd.Series) -> list[Any]:
    """Return the indices of the points that no other dominates, from the lowest `other` on."""
    return _front({point: (other[point], value_j) for point, value_j in energy_j.items()})


def _front(places: Mapping[Point, tuple[float, float]]) -> list[Point]:
    """Return the points that no other dominates, given each one's other score and its energy."""
    front: list[Point] = []
    known = (point for point, place in places.items() if not math.isnan(sum(place)))
    for point in sorted(known, key=places.__getitem__):
        last = places[front[-1]] if front else places[point]
        if places[point] == last or places[point][1] < last[1]:
            front.append(point)
    return front


def tradeoff_table(
    runs: pd.DataFrame, criteria: Criteria, limits: Limits, verdicts: PairVerdicts | None = None
) -> pd.DataFrame:
    """Return the rows of tradeoffs.csv, from one experiment's rows of runs.csv.

    `verdicts` are the campaign's, if the runs have its numbers in `point`.
    """
    rows = []
    runs = with_points(runs)
    verdicts = verdicts or pair_verdicts(runs, ROUND_COLUMNS, criteria)
    names = runs.drop_duplicates("point").set_index("point")[["experiment", *AXES]].to_dict("index")
    for _, group_runs in runs.groupby(["kernel", *given_axes(runs.columns), "size"], sort=False):
        if group_runs["point"].nunique() > 1:
            means = point_means(group_runs).to_dict("index")
            standings = _standings(means, choose_all(means, verdicts, limits))
            rows += [names[point] | means[point] | standing for point, standing in standings]
    return pd.DataFrame(rows).rename(columns=_PER_LAUNCH).reindex(columns=list(_COLUMNS))


def _standings(
    means: Means, choices: Mapping[str, Choice]
) -> Iterator[tuple[Point, dict[str, Any]]]:
    """Yield each point with its standing, for every objective and front in which it has one."""
    for objective, choice in choices.items():
        yield choice.best, {"objective": objective, "standing": "best", "untested": choice.untested}
        for point, excess in choice.ties.items():
            yield point, {"objective": objective, "standing": "tied", "excess": excess}
    for name, front in fronts_of(means).items():
        for point in (*front, *(point for point in means if point not in front)):
            standing = "front" if point in front else "behind"
            yield point, {"objective": FRONTS[name], "standing": standing}
