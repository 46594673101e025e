"""How a search's trials rank, and which of them deserve more measuring."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from wattsweep.samples.search_records import MOST_FINALISTS, Trial
from wattsweep.search.strategy import Point
from wattsweep.study.searches import Search

_EXPONENTS = {"time": (1, 0), "energy": (1, 1), "edp": (2, 1)}  # of time and of power in a score

# A variant that has only been timed is taken to draw at least a share of the lowest power among the
# faster ones. That share is the least that any variant has shown, or 0.95, times a margin.
_USUAL_POWER_SHARE, _POWER_MARGIN = 0.95, 0.95
_PEAK_OVER_MEAN = 1.02  # `max_power_w` bounds the peak, of which short segments say little
_PENALTY = 5  # the exponent by which a variant's score grows beyond a limit

# How far behind the best a variant may be, as a share: two or three times the error of its figure.
_TIMED_MARGIN, _RACE_MARGIN, _FINALIST_MARGIN = 0.02, 0.08, 0.02
_NEAREST_RACED, _FASTEST_RACED = 10, 2
_PROGRESS = 0.01  # the least gain that counts


@dataclass(frozen=True)
class Standings:
    """The trials of a search at one moment, in the order in which they were first made."""

    search: Search
    trials: Mapping[Point, Trial]

    @cached_property
    def times_s(self) -> dict[Point, float]:
        """The time per launch of each valid variant, the fastest first."""
        valid = ((point, trial.time_s) for point, trial in self.trials.items() if trial.time_s)
        return dict(sorted(valid, key=lambda item: item[1]))

    def scores(self) -> dict[Point, float]:
        """Return each trial's score for the strategy, with a typical power where none is known."""
        known_w: dict[object, list[float]] = {}
        for point, power_w in self._powers_w.items():
            known_w.setdefault(self._settings(point), []).append(power_w)
        typical_w = {settings: median(own_w) for settings, own_w in known_w.items()}
        overall_w = median(typical_w.values()) if typical_w else 1.0
        scores = dict.fromkeys(self.trials, math.inf)
        for point, time_s in self.times_s.items():
            power_w = self._powers_w.get(point) or typical_w.get(self._settings(point), overall_w)
            scores[point] = self._score(time_s, power_w) * self._excess(time_s, power_w) ** _PENALTY
        return scores

    def trials_since_progress(self) -> int:
        """Return how many trials have followed the first that is about as good as the best."""
        scores = list(self.scores().values())
        bound = min(scores) * (1 + _PROGRESS)
        return len(scores) - 1 - next(i for i, score in enumerate(scores) if score <= bound)

    def contenders(self) -> list[Point]:
        """Return the variants that have only been timed and could still win, the fastest first.

        With each setting of the GPU, the fastest is one, since nothing is known of its power.
        """
        allowed = (score for excess, score in self._ranks.values() if excess == 1)
        bound = next(allowed, math.inf) * (1 + _TIMED_MARGIN)
        faster_w, powers_w = self._lowest_faster_powers_w(), self._powers_w
        seen = (powers_w[point] / faster_w[point] for point in powers_w if faster_w[point])
        share = _POWER_MARGIN * min([_USUAL_POWER_SHARE, *seen])
        return [
            point
            for point, time_s in self.times_s.items()
            if point not in powers_w
            and self._excess(time_s, 0) <= 1 + _TIMED_MARGIN
            and self._score(time_s, share * faster_w[point]) <= bound
        ]

    def racers(self) -> list[Point]:
        """Return the variants of the final race: those near the best, and the fastest."""
        ranked = list(self._ranks)
        near = [*ranked[:2], *self._near_best(ranked, _RACE_MARGIN)[:_NEAREST_RACED]]
        return list(dict.fromkeys([*near, *list(self.times_s)[:_FASTEST_RACED]]))

    def finalists(self) -> list[Point]:
        """Return the best variants of the race, the best first. The runner-up is always one."""
        raced = [point for point in self._ranks if self.trials[point].is_raced]
        near = dict.fromkeys([*raced[:2], *self._near_best(raced, _FINALIST_MARGIN)])
        return list(near or [self.fastest()])[:MOST_FINALISTS]

    def fastest(self) -> Point:
        """Return the fastest variant of the race, in which times were taken under lasting load."""
        return min(self.times_s, key=lambda point: not self.trials[point].is_raced)

    @cached_property
    def _powers_w(self) -> dict[Point, float]:
        return {point: trial.power_w for point, trial in self.trials.items() if trial.power_w}

    @cached_property
    def _ranks(self) -> dict[Point, tuple[float, float]]:
        """The excess over the limits and the score of each variant with a power, the best first."""
        ranks = {
            point: (self._excess(self.times_s[point], w), self._score(self.times_s[point], w))
            for point, w in self._powers_w.items()
        }
        return dict(sorted(ranks.items(), key=lambda item: item[1]))

    def _lowest_faster_powers_w(self) -> dict[Point, float]:
        """Return for each variant the lowest known power of a faster one at its settings, or 0."""
        lowest_w: dict[object, float] = {}
        found = {}
        for point in self.times_s:
            found[point] = lowest_w.get(settings := self._settings(point), 0)
            if power_w := self._powers_w.get(point):
                lowest_w[settings] = min(power_w, lowest_w.get(settings, math.inf))
        return found

    def _near_best(self, ranked: list[Point], margin: float) -> list[Point]:
        """Return those that are within a margin of the first, in score and in keeping to limits."""
        if not ranked:
            return []
        most_excess, most_score = (value * (1 + margin) for value in self._ranks[ranked[0]])
        ranks = self._ranks
        return [
            one for one in ranked if ranks[one][0] <= most_excess and ranks[one][1] <= most_score
        ]

    def _settings(self, point: Point) -> object:
        return tuple(self.trials[point].configuration.settings.items())

    def _score(self, time_s: float, power_w: float) -> float:
        of_time, of_power = _EXPONENTS[self.search.objective]
        return time_s**of_time * power_w**of_power

    def _excess(self, time_s: float, power_w: float) -> float:
        """Return the factor by which a variant passes `max_power_w` or `max_slowdown`, or 1."""
        search, factors = self.search, [1.0]
        if search.max_power_w:
            factors.append(power_w * _PEAK_OVER_MEAN / search.max_power_w)
        if search.max_slowdown is not None:
            factors.append(time_s / self._least_s / (1 + search.max_slowdown))
        return max(factors)

    @cached_property
    def _least_s(self) -> float:
        return self.times_s[self.fastest()]
