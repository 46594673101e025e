"""Interleaved rounds of the two revisions, until each case is decided or the budget ends."""

import importlib
import math
import random
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY, TIME, run_row
from wattsweep.analysis.verdicts import regressions
from wattsweep.analysis.verdicts.comparison import (
    RESULT_COLUMNS,
    ComparisonDesign,
    Criteria,
    compare,
)
from wattsweep.analysis.verdicts.regressions import (
    FEWEST_ROUNDS,
    INVALID,
    NEW,
    UNCHANGED,
    UNDECIDED,
)
from wattsweep.axes import AXES, Configuration
from wattsweep.checking.cases import CheckedCase
from wattsweep.checking.revision import Revision
from wattsweep.checking.sides import FailedRun, Sides
from wattsweep.errors import WattsweepError
from wattsweep.kernels.own.python import PythonKernel
from wattsweep.study.config.schema import Study
from wattsweep.study.skipped_variants import has_own_variants

METRICS = (ENERGY, TIME)
COLUMNS = ["experiment", "label", "baseline", *RESULT_COLUMNS, *AXES]
COLUMNS += ["at_least", "at_most", "outcome", "regressed"]

_BEFORE, _NOW = "before", "now"
_DESIGN = ComparisonDesign("", {"side": _BEFORE}, [], ["repeat"], METRICS, lambda run: run["side"])
_MOST_ROUNDS = 1000


@dataclass(frozen=True, kw_only=True)
class CheckRule:
    """When a case has regressed, and how long it may be measured."""

    threshold: float
    budget_s: float  # for each case
    criteria: Criteria
    skips_unchanged: bool = True


def look(runs: list[dict[str, Any]], rule: CheckRule, cases: int, *, is_last: bool) -> pd.DataFrame:
    """Return the outcome of each metric of one case so far, in a check of `cases` cases.

    Each run has its `side`, `before` or `now`, and its `repeat`.
    """
    level = rule.criteria.level
    tail = regressions.tail_of_look(len(runs) // 2, level, is_last=is_last)
    comparisons = compare(pd.DataFrame(runs), _DESIGN, rule.criteria)
    tests = cases * len(METRICS)
    return regressions.judged(comparisons, rule.threshold, level, tail=tail, tests=tests)


@dataclass
class _Progress:
    """A case, its runs so far, and its rows once it has ended."""

    case: CheckedCase
    runs: list[dict[str, Any]] = field(default_factory=list)
    rows: pd.DataFrame | None = None


class RegressionCheck:
    """Measures cases until they are decided. `notes` says why any could not be."""

    def __init__(self, study: Study, revision: Revision, sides: Sides, rule: CheckRule) -> None:
        self._study, self._revision, self._sides, self._rule = study, revision, sides, rule
        self._measured_count = 0
        self.notes: list[str] = []

    def outcomes(self, cases: Sequence[CheckedCase]) -> pd.DataFrame:
        """Return the rows of comparisons.csv for the cases, with each one's outcome."""
        progress, groups = list(map(_Progress, cases)), dict[Configuration, list[_Progress]]()
        for one in progress:
            if one.case.fault:
                self._end_unmeasurable(one, one.case.fault)
            elif one.case.before is None:
                self._end_uncompared(one, NEW)
            elif self._rule.skips_unchanged and one.case.is_unchanged:
                self._end_uncompared(one, UNCHANGED)
            else:
                process = self._study.process_of(one.case.now.configuration)
                groups.setdefault(process, []).append(one)
        self._measured_count = sum(map(len, groups.values()))
        for group in groups.values():
            self._import_ahead(group[0].case)
            self._take_rounds(group)
        rows = [row for one in progress for row in self._named_rows(one)]
        return pd.DataFrame(rows, columns=COLUMNS)

    def _take_rounds(self, group: list[_Progress]) -> None:
        """Measure cases that share their processes, and so their budgets."""
        shuffler, end_s = random.Random(self._study.seed), math.inf
        for repeat in range(1, _MOST_ROUNDS + 1):
            if not (waiting := [one for one in group if one.rows is None]):
                return
            more = f" and {len(waiting) - 1} more" if len(waiting) > 1 else ""
            print(f"Round {repeat}: {waiting[0].case.label}{more}", file=sys.stderr, flush=True)
            start_s = time.monotonic()
            self._take_round(shuffler.sample(waiting, len(waiting)), repeat)
            # The first round compiles, calibrates and warms up, and so does not count.
            end_s = min(end_s, time.monotonic() + self._rule.budget_s * len(group))
            is_last = repeat == _MOST_ROUNDS or 2 * time.monotonic() - start_s > end_s
            for one in (one for one in waiting if one.rows is None and repeat >= FEWEST_ROUNDS):
                rows = look(one.runs, self._rule, self._measured_count, is_last=is_last)
                one.rows = rows if is_last or regressions.is_decided(rows) else None

    def _take_round(self, waiting: Sequence[_Progress], repeat: int) -> None:
        """Run each case on both sides. The side that goes first alternates, which cancels drift."""
        results = {}
        for side in (_NOW, _BEFORE) if repeat % 2 else (_BEFORE, _NOW):
            wanted = [(getattr(one.case, side), one.case.size) for one in waiting]
            results[side] = list(self._sides.measure(wanted, repeat, is_before=side == _BEFORE))
        for one, now, before in zip(waiting, results[_NOW], results[_BEFORE], strict=True):
            if isinstance(now, FailedRun):
                was_invalid = isinstance(before, FailedRun) and before.is_invalid
                if not (now.is_invalid and was_invalid and has_own_variants(one.case.now.kernel)):
                    raise WattsweepError(
                        f"{one.case.label} fails in the working tree: {now.reason}"
                    )
                self._end_uncompared(one, INVALID)
            elif isinstance(before, FailedRun):
                self._end_unmeasurable(one, before.reason)
            else:
                samples = {_BEFORE: before, _NOW: now}.items()
                method = self._study.energy_method
                one.runs += [run_row(sample, method) | {"side": side} for side, sample in samples]

    def _import_ahead(self, case: CheckedCase) -> None:
        """Import PyTorch once for all rounds, unless the workload sets variables for its import."""
        kernels = [version.kernel for version in (case.now, case.before) if version]
        texts = "".join(t for k in kernels if isinstance(k, PythonKernel) for t in k.function.texts)
        if "import torch" in texts and "environ" not in texts:
            with suppress(ImportError):
                importlib.import_module("torch")

    def _end_unmeasurable(self, one: _Progress, reason: str) -> None:
        reason = reason.replace(f"{self._revision.copy}/", "")
        note = f"{one.case.now.kernel.name} cannot be measured at {self._revision.name}: {reason}"
        if note not in self.notes:
            self.notes.append(note)
        self._end_uncompared(one, UNDECIDED)

    def _end_uncompared(self, one: _Progress, outcome: str) -> None:
        empty = dict.fromkeys(COLUMNS, math.nan) | {"outcome": outcome, "regressed": False}
        empty |= dict.fromkeys(("test", "verdict", "source", "flags"), "")
        empty |= dict.fromkeys(("runs", "baseline_runs", "pairs"), 0)
        one.rows = pd.DataFrame([empty | {"metric": metric} for metric in METRICS])

    def _named_rows(self, one: _Progress) -> list[dict[Any, Any]]:
        assert one.rows is not None
        case = one.case
        names = {"experiment": case.experiment, "label": case.label, "size": case.size}
        names |= {"baseline": self._revision.name, **asdict(case.now.configuration)}
        return [row | names for row in one.rows.to_dict("records")]
