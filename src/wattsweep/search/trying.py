"""Trying variants on the device: checking and timing each, and finding the power of some."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from wattsweep.analysis.energy.conditions import NEAR_THE_LIMIT
from wattsweep.analysis.energy.steady_load import run_power
from wattsweep.axes import POWER_LIMIT
from wattsweep.errors import NeedsNewProcess, Unwritable, WattsweepError
from wattsweep.measurement import deadline
from wattsweep.measurement.protocol.meter import Meter
from wattsweep.samples.record import StoppingRule
from wattsweep.samples.search_records import CheckedBy
from wattsweep.search import benches, segments
from wattsweep.search.agreement import Agreement
from wattsweep.search.benches import Bench, Variant
from wattsweep.search.compilers import Compilers, raise_if_refused
from wattsweep.search.logbook import Logbook
from wattsweep.search.space import Space
from wattsweep.search.strategy import Point

_SCREENING_TURNS, _RACE_TURNS = 2, 4  # segments for each variant
_FAR_OVER_THE_LIMIT = 1.15  # from here on, a segment says too little of the lasting power
# A variant counts as hung after this long, plus a multiple of the longest valid trial.
_LEAST_LIMIT_S, _LIMIT_FACTOR = 20, 10


@dataclass(frozen=True, kw_only=True)
class Equipment:
    """What a search measures with."""

    bench: Bench
    compilers: Compilers
    meter: Meter
    rule: StoppingRule
    timeout_s: float
    hold: Callable[[dict[str, str]], AbstractContextManager[object]]  # keeps the GPU at settings
    mark: Callable[[Point | None], None]  # says which variant is to blame if the process dies


class Tester:
    """Tries variants, and notes what it finds in the logbook. Close it to restore the GPU.

    After a failure that may have spoilt the process, it raises `NeedsNewProcess`.
    """

    def __init__(
        self, space: Space, logbook: Logbook, equipment: Equipment, tolerance: float | None
    ) -> None:
        self._space, self._logbook, self._equipment = space, logbook, equipment
        self._bench, self._meter = equipment.bench, equipment.meter
        self._agreement = Agreement[Point](tolerance)
        self._default_limit_w = equipment.meter.sampler.sensor.power_limit_w or math.inf
        self._holding = ExitStack()
        self._held: dict[str, str] | None = None
        self._under_way: Point | None = None
        self._longest_s = max((t.cost_s for t in logbook.trials.values() if t.time_s), default=None)

    def close(self) -> None:
        self._holding.close()

    def _is_held_at(self, point: Point) -> bool:
        """Return whether the GPU is at this variant's settings."""
        return self._space.configuration(point).settings == self._held

    @property
    def checked_by(self) -> CheckedBy:
        if self._bench.has_checked:
            return "reference"
        return "one_another" if self._agreement.has_compared else "nothing"

    def resume(self) -> None:
        """Let the first variants that are noted as valid vote again, to learn the right output."""
        for point in filter(self._is_valid, list(self._logbook.trials)):
            configuration, faults = self._space.configuration(point), {}
            if not self._agreement.knows(self._bench.outputs_to_compare(configuration)):
                with self._attempt(point, self._equipment.timeout_s):
                    faults = self._agreement.judge(point, self._bench.check(self._prepared(point)))
                self._note_wrong(faults)

    def try_variant(self, point: Point, compiled: Future[object]) -> None:
        """Time and check a variant. One that awaits a vote counts as valid until it loses."""
        self._hold_settings_of(point)
        now_s = self._meter.clock.monotonic
        start_s, faults = now_s(), {}
        with self._attempt(point, self._hang_limit_s()):
            raise_if_refused(compiled)
            variant = self._prepared(point)
            pass_s = segments.quick_pass_s(variant.workload.loop, now_s)
            # The check comes last, so that it sees what the timed launches wrote out of bounds.
            faults = self._agreement.judge(point, self._bench.check(variant))
            self._longest_s = max(self._longest_s or 0, now_s() - start_s)
            if point not in faults:
                self._logbook.note(point, time_s=pass_s / variant.workload.launches_per_pass)
        self._note_wrong(faults)

    def end_vote(self) -> None:
        """Decide on the variants whose output awaits the vote, however few they are."""
        self._note_wrong(self._agreement.close())

    def measure_power(self, points: Iterable[Point]) -> None:
        """Give timed variants a power from segments, or from the full protocol where they must.

        Segments end before the limiter acts. That is a few percent off near the limit, which the
        race mends, but says little of a variant that is far over it.
        """
        for group in self._by_settings(points):
            self._measure_in_segments(group, is_race=False)
            for point in group:
                is_lowered = POWER_LIMIT in self._space.configuration(point).settings
                if self._reaches(point, NEAR_THE_LIMIT if is_lowered else _FAR_OVER_THE_LIMIT):
                    self._measure_in_full(point, is_race=False)
            self._bench.drop_corrupt_arrays()

    def race(self, points: Sequence[Point]) -> None:
        """Measure variants closely and alike: all by the full protocol if one is near the limit."""
        raced = [point for point, trial in self._logbook.trials.items() if trial.is_raced]
        is_capped = any(self._reaches(point, NEAR_THE_LIMIT) for point in [*points, *raced])
        for group in self._by_settings(points):
            if not is_capped:
                self._measure_in_segments(group, is_race=True)
            for point in group:
                if self._is_valid(point) and (is_capped or self._reaches(point, NEAR_THE_LIMIT)):
                    self._measure_in_full(point, is_race=True)

    def _measure_in_segments(self, points: Sequence[Point], *, is_race: bool) -> None:
        light: dict[Point, Variant] = {}
        for point in points:
            variant = None
            with self._attempt(point, self._hang_limit_s()):
                variant = self._prepared(point)
            if variant and variant.is_light:
                light[point] = variant
            elif variant:
                self._interleave({point: variant}, is_race)
        if light:
            self._interleave(light, is_race)

    def _interleave(self, variants: dict[Point, Variant], is_race: bool) -> None:
        def marked(point: Point, passes: int) -> None:
            self._mark(point)
            variants[point].workload.loop(passes)
            self._mark(None)

        times_s = self._logbook.standings.times_s
        sets = {point: variant.workload.launches_per_pass for point, variant in variants.items()}
        loops = [segments.Timed(partial(marked, one), times_s[one] * sets[one]) for one in variants]
        turns, found = _RACE_TURNS if is_race else _SCREENING_TURNS, []
        with self._attempt(None, self._equipment.timeout_s):
            found = segments.interleaved(self._meter, loops, turns)
        for point in () if found else filter(self._is_valid, variants):
            self._measure_in_full(point, is_race=is_race)
        for point, (pass_s, power_w) in zip(variants, found, strict=False):
            figures = {"time_s": pass_s / sets[point], "power_w": power_w}
            self._logbook.note(point, method="segments", is_raced=is_race, **figures)

    def _measure_in_full(self, point: Point, *, is_race: bool) -> None:
        meter, rule, marks = self._meter, self._equipment.rule, None
        with self._attempt(point, self._equipment.timeout_s + rule.max_duration_s):
            workload = self._prepared(point).workload
            marks, readings = meter.run(workload.loop, rule, workload.launches_per_pass)
        if marks:
            power = run_power(readings, marks, "auto", meter.calibration, meter.sampler.sensor)
            if not power.mean_w > 0:
                raise WattsweepError(
                    "the sensor gave no power during a load. Check it with `wattsweep doctor`, "
                    "then run again: the search goes on where it stopped."
                )
            found = {"time_s": marks.launch_s, "power_w": power.mean_w}
            self._logbook.note(point, method="full_protocol", is_raced=is_race, **found)

    def _prepared(self, point: Point) -> Variant:
        configuration = self._space.configuration(point)
        try:
            return self._bench.prepare(configuration)
        except WattsweepError as error:  # the compilers of a Python workload hold memory too
            if not (benches.is_out_of_memory(error) and self._equipment.compilers.close()):
                raise
        return self._bench.prepare(configuration)

    @contextmanager
    def _attempt(self, point: Point | None, limit_s: float) -> Iterator[None]:
        """Limit the block's time, and note its error as the failure of the variant under way."""
        self._mark(point)
        try:
            with deadline.limited(limit_s):
                yield
        except (NeedsNewProcess, Unwritable):
            raise
        except Exception as error:
            if (failed := self._under_way) is None:
                raise
            is_ours = isinstance(error, WattsweepError)
            reason = str(error) if is_ours else f"{type(error).__name__}: {error}"
            self._logbook.note(failed, status=benches.status_of(error), reason=reason)
            if not self._bench.survives(error):
                raise NeedsNewProcess(reason) from error
        finally:
            self._mark(None)

    def _mark(self, point: Point | None) -> None:
        self._under_way = point
        self._equipment.mark(point)

    def _hang_limit_s(self) -> float:
        if self._longest_s is None:
            return self._equipment.timeout_s
        return min(self._equipment.timeout_s, _LEAST_LIMIT_S + _LIMIT_FACTOR * self._longest_s)

    def _note_wrong(self, faults: dict[Point, str]) -> None:
        for point, reason in faults.items():
            self._logbook.note(point, status="wrong_output", reason=reason)

    def _is_valid(self, point: Point) -> bool:
        return self._logbook.trials[point].status == "ok"

    def _reaches(self, point: Point, share: float) -> bool:
        """Return whether a variant is known to draw at least this share of its power limit."""
        trial = self._logbook.trials[point]
        limit_w = float(trial.configuration.settings.get(POWER_LIMIT, self._default_limit_w))
        return (trial.power_w or 0) >= share * limit_w

    def _by_settings(self, points: Iterable[Point]) -> Iterator[list[Point]]:
        """Yield the points in groups, with the GPU at each one's settings, as they are first."""
        groups: dict[object, list[Point]] = {}
        for point in sorted(points, key=lambda point: not self._is_held_at(point)):
            settings = self._space.configuration(point).settings
            groups.setdefault(tuple(settings.items()), []).append(point)
        for group in groups.values():
            self._hold_settings_of(group[0])
            yield group

    def _hold_settings_of(self, point: Point) -> None:
        if not self._is_held_at(point):
            self._holding.close()
            self._held = self._space.configuration(point).settings
            self._holding.enter_context(self._equipment.hold(self._held))
