"""The course of a search: which variants are compiled and tried when, and when it ends."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent import futures

import numpy as np

from wattsweep.axes import label
from wattsweep.errors import InvalidVariant
from wattsweep.measurement import deadline
from wattsweep.samples.search_records import FAILURES, Ending, SearchResult
from wattsweep.search.compilers import Compilers
from wattsweep.search.logbook import Logbook
from wattsweep.search.space import Space
from wattsweep.search.strategy import Point, Strategy
from wattsweep.search.strategy_process import StrategyProcess
from wattsweep.search.trying import Tester
from wattsweep.study.searches import DEFAULT_BUDGET_S, Search

# Without a budget, a search ends after this many trials without progress, or after a multiple of
# the square root of its space's size if that is more.
_LEAST_PATIENCE, _PATIENCE_FACTOR = 100, 4
_MOST_FAILURES_AT_FIRST = 500  # for which a search that has no valid variant outlasts its budget

_BATCH = 8  # the variants that are tried between two looks at the model, or at one GPU setting
# Most early contenders are soon beaten, so power gets only a share of the time until the end.
_SCREENING_SHARE, _SCREENING_INTERVAL = 0.25, 32  # and the trials between two screenings
_MOST_INTERLEAVED = 12
_LAST_SCREENINGS = 6  # after the budget is spent
_MOST_RACED = 16
_LONGEST_WAIT_S = 120  # for a compiler, after which the search compiles under its own time limit


def start_strategy(space: Space, seed: int) -> StrategyProcess:
    strategy = Strategy(space.levels, space.rows, seed, None if space.is_counted else space.allows)
    return StrategyProcess(strategy, needs_model=space.variants > _BATCH)


class Tuner:
    """Runs a search from where its logbook ends.

    With `overlaps`, the compilers work on while variants are measured. That suits a GPU whose host
    has cores to spare.
    """

    def __init__(
        self,
        search: Search,
        space: Space,
        logbook: Logbook,
        compilers: Compilers,
        strategy: StrategyProcess,
        *,
        overlaps: bool,
    ) -> None:
        self._search, self._space, self._logbook = search, space, logbook
        self._compilers, self._overlaps = compilers, overlaps and not space.has_settings
        self._strategy = strategy
        self._pending: dict[Point, futures.Future[object]] = {}
        self._baseline = space.first_baseline()
        self._screening_s = 0.0
        self._last: Point | None = None  # the variant that was tried last

    def begin(self) -> None:
        """Start compiling, if that can go on beside the rest of the start-up."""
        if not self._overlaps:
            self._strategy.wait_until_idle()
        elif not self._ending():
            self._submit()

    def run(self, tester: Tester, on_progress: Callable[[], object]) -> Ending:
        """Try variants until the search ends, race the best, and return why it ended."""
        tester.resume()
        screened = len(self._logbook.trials)
        while not (ending := self._ending()):
            self._submit()
            if not self._pending:
                ending = "all_tried" if self._space.is_counted else "no_progress"
                break
            for point in self._compiled():
                tester.try_variant(point, self._pending.pop(point))
                self._last = point
                if self._is_out_of_time():
                    break
            is_due = len(self._logbook.trials) >= screened + _SCREENING_INTERVAL
            if is_due or self._space.has_settings:  # while the GPU is still at their settings
                screened = len(self._logbook.trials)
                while self._has_time_to_screen() and self._screen(tester):
                    pass
            on_progress()
        self._compilers.close()
        tester.end_vote()
        for _ in range(_LAST_SCREENINGS):
            self._screen(tester)
        self._race(tester)
        return ending

    def left_s(self) -> float | None:
        """Return how long it will try variants unless it stops improving, or None if unknown."""
        logbook = self._logbook
        if not logbook.spent_trials:
            return None
        untried = self._space.variants - len(logbook.trials)
        trials = min(untried, self._most_trials() - logbook.spent_trials)
        by_pace_s = trials * logbook.elapsed_s / logbook.spent_trials
        return max(min(by_pace_s, self._most_s() - logbook.elapsed_s), 0)

    def _ending(self) -> Ending | None:
        """Return why the search ends now, or None if it goes on."""
        search, space, logbook = self._search, self._space, self._logbook
        if space.is_counted and len(logbook.trials) >= space.variants:
            return "all_tried"
        if self._baseline not in logbook.trials:
            return None
        if self._is_out_of_time() or logbook.spent_trials >= self._most_trials():
            return "budget"
        if not search.budget and (standings := logbook.standings).times_s:
            patience = max(_LEAST_PATIENCE, _PATIENCE_FACTOR * math.sqrt(space.variants))
            if min(standings.trials_since_progress(), logbook.spent_trials) >= patience:
                return "no_progress"
        return None

    def _has_valid_variant(self) -> bool:
        return any(trial.time_s for trial in self._logbook.trials.values())

    def _most_trials(self) -> float:
        most = self._search.budget_trials or math.inf
        return most if self._has_valid_variant() else max(most, _MOST_FAILURES_AT_FIRST)

    def _most_s(self) -> float:
        return self._search.budget_s or (math.inf if self._search.budget else DEFAULT_BUDGET_S)

    def _is_out_of_time(self) -> bool:
        if self._logbook.elapsed_s < self._most_s():
            return False
        return self._has_valid_variant() or self._logbook.elapsed_s >= DEFAULT_BUDGET_S

    def _submit(self) -> None:
        """Hand the compilers the most promising variants, if they have room for enough of them."""
        count, tried = self._compilers.count, self._logbook.trials
        taken = set(self._pending)
        room = (2 * count if self._overlaps else max(count, _BATCH)) - len(self._pending)
        if self._pending and room < min(count, _BATCH):
            return
        left = (self._search.budget_trials or math.inf) - self._logbook.spent_trials - len(taken)
        if left <= 0 and not self._pending and not self._has_valid_variant():
            left = room
        points = [] if self._baseline in tried or self._baseline in taken else [self._baseline]
        if (room := int(min(room, left)) - len(points)) > 0:
            scores = self._logbook.standings.scores()
            points += self._strategy.propose(scores, {*taken, *points}, room)
        if self._space.has_settings and points:
            points = [point for point in self._at_one_setting(points) if point not in taken]
        for point in points:
            self._pending[point] = self._compilers.submit(self._space.configuration(point))

    def _at_one_setting(self, points: list[Point]) -> list[Point]:
        """Return the points moved to one setting of the GPU: the present one if any has it."""
        move, last = self._space.with_settings_of, self._last
        model = next((one for one in points if last and move(one, last) == one), points[0])
        moved = dict.fromkeys(move(point, model) for point in points)
        return [point for point in moved if point not in self._logbook.trials]

    def _compiled(self) -> list[Point]:
        """Wait for the compilers, and return the variants to try next."""
        until = futures.FIRST_COMPLETED if self._overlaps else futures.ALL_COMPLETED
        with deadline.lifted():
            done = futures.wait(self._pending.values(), _LONGEST_WAIT_S, until).done
        if self._overlaps and done:
            return [point for point, future in self._pending.items() if future in done][:_BATCH]
        if len(done) < len(self._pending):
            self._compilers.close()
        return list(self._pending)

    def _has_time_to_screen(self) -> bool:
        is_within_share = self._screening_s <= _SCREENING_SHARE * self._logbook.elapsed_s
        return not self._is_out_of_time() and (is_within_share or self._space.has_settings)

    def _screen(self, tester: Tester) -> bool:
        """Measure the power of the next variants that could still win. Return if there were any."""
        contenders = self._logbook.standings.contenders()[:_MOST_INTERLEAVED]
        start_s = self._logbook.elapsed_s
        tester.measure_power(contenders)
        self._screening_s += self._logbook.elapsed_s - start_s
        return bool(contenders)

    def _race(self, tester: Tester) -> None:
        """Measure the best again, and then any that their new figures bring near the best."""
        trials = self._logbook.trials
        while (room := _MOST_RACED - sum(trial.is_raced for trial in trials.values())) > 0:
            racers = [one for one in self._logbook.standings.racers() if not trials[one].is_raced]
            if not racers:
                break
            tester.race(racers[:room])


def conclude(search: Search, space: Space, logbook: Logbook, **known: object) -> SearchResult:
    """Return a search's result, with the fields that are `known`. Some variant must be valid."""
    standings, trials = logbook.standings, logbook.trials
    baseline = space.baseline_among(np.array(list(standings.times_s), np.int64))
    wanted, note = space.wanted_baseline, ""
    if baseline != wanted and (search.baseline or wanted in trials):
        why = trials[wanted].status.replace("_", " ") if wanted in trials else "constraints"
        asked, taken = (
            label(space.configuration(one).values, list(search.dimensions))
            for one in (wanted, baseline)
        )
        note = f"The baseline {asked} is not valid ({why}), so {taken} takes its place."
    return SearchResult.model_validate(
        {
            "objective": search.objective,
            "size": search.size,
            "dimensions": search.dimensions,
            "constraints": search.constraints,
            "variants": max(space.variants, len(trials)),
            "is_counted": space.is_counted,
            "trials": list(trials.values()),
            "finalists": list(map(space.configuration, standings.finalists())),
            "fastest": space.configuration(standings.fastest()),
            "baseline": space.configuration(baseline),
            "note": note,
            **known,
        }
    )


def nothing_valid(search: Search, space: Space, logbook: Logbook) -> InvalidVariant:
    """Return the error of a search whose trials have all failed."""
    trials = list(logbook.trials.values())
    counts = Counter(trial.status for trial in trials).most_common()
    example = next(trial for trial in trials if trial.status == counts[0][0])
    kinds = ", ".join(f"{count:,} {FAILURES[status]}" for status, count in counts)
    return InvalidVariant(
        f"{search.title}: no variant is valid. {len(trials):,} of {space.variants:,} were tried: "
        f"{kinds}. The first of the commonest kind:\n{example.reason}"
    )
