"""The result of `wattsweep.compare`, and how a terminal and a notebook show it."""

import html
import math
from collections.abc import Iterator, Mapping

import pandas as pd

from wattsweep.analysis import flags
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.measurement.api.result import Measurement
from wattsweep.report import formatting
from wattsweep.report.grid import Grid, as_text
from wattsweep.report.terminal.fitting import wrap


class Comparison(Mapping[str, Measurement]):
    """Each function's `Measurement` by its name, with the verdicts on them.

    `table` has the columns of comparisons.csv. `best` is the name with the least mean energy, and
    `ties` are the names that are equivalent to it, or do not differ significantly from it.
    """

    def __init__(
        self,
        measurements: dict[str, Measurement],
        table: pd.DataFrame,
        *,
        best: str,
        ties: tuple[str, ...],
        baseline: str,
        criteria: Criteria,
        unit: str | None,
    ) -> None:
        self._measurements, self._criteria, self._unit = measurements, criteria, unit
        self.table, self.best, self.ties, self.baseline = table, best, ties, baseline

    def __getitem__(self, name: str) -> Measurement:
        return self._measurements[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._measurements)

    def __len__(self) -> int:
        return len(self._measurements)

    def __repr__(self) -> str:
        grid = self._grid()
        title, *notes = ("\n".join(wrap(text, may_cut=False)) for text in (grid.title, *grid.notes))
        return "\n".join([title, "", as_text(grid), "", *notes])

    def _repr_html_(self) -> str:
        grid = self._grid()
        table = pd.DataFrame(grid.rows, columns=grid.header).iloc[:, grid.filled]
        title, *notes = (f"<p>{html.escape(text)}</p>" for text in (grid.title, *grid.notes))
        with pd.option_context("display.max_colwidth", None):
            return "\n".join([title, table.to_html(index=False, border=0), *notes])

    def _grid(self) -> Grid:
        units = list(self[self.best].energy_per_unit_j)
        header = ["function", "energy", *(f"per {unit}" for unit in units), "change", "verdict"]
        header += ["time", "in a burst", "power"]
        rows = [self._row(name) for name in sorted(self, key=self._cost_j)]
        return Grid(self._answer(), header, rows, {"function", "verdict"}, list(self._notes()))

    def _cost_j(self, name: str) -> float:
        one = self[name]
        cost_j = one.energy_per_unit_j[self._unit] if self._unit else one.energy_j
        return cost_j if cost_j > 0 else math.inf

    def _row(self, name: str) -> list[str]:
        one, best = self[name], self[self.best]
        change, verdict = "", "baseline"
        if tests := self.table[self.table["label"] == name].to_dict("records"):
            energy = tests[0]
            change, verdict = formatting.change_with_interval(energy), formatting.verdict(energy)

        def amount(value: float, unit: str, like: float) -> str:
            return formatting.amount(value, math.nan, unit, like if like > 0 else None, digits=4)

        has_burst = math.isfinite(one.burst_time_s)
        return [
            name,
            amount(one.energy_j, "J", best.energy_j),
            *(amount(j, "J", best.energy_per_unit_j[u]) for u, j in one.energy_per_unit_j.items()),
            *(change, verdict, amount(one.time_s, "s", best.time_s)),
            amount(one.burst_time_s, "s", best.time_s) if has_burst else "",
            formatting.amount(one.mean_power_w, math.nan, "W", like=1),
        ]

    def _answer(self) -> str:
        best = self[self.best]
        energy = formatting.energy_name(Flag.ESTIMATED in best.flags)
        names = ", ".join(self.ties)
        tied = f" Tied (equivalent, or no significant difference): {names}." if names else ""
        return (
            f"{self.best} takes the least {energy} per {self._unit or 'call'} on {best.device}."
            f"{tied}"
        )

    def _notes(self) -> Iterator[str]:
        criteria = self._criteria
        yield (
            f"Changes are in energy per {self._unit or 'call'} against {self.baseline}, from "
            f"{len(self[self.best].run_energies_j)} interleaved rounds, with "
            f"{formatting.confidence(criteria.level)} intervals. Equivalent: within "
            f"±{formatting.percent(criteria.margin)}."
        )
        if any(math.isfinite(one.burst_time_s) for one in self.values()):
            yield "In a burst: the time over 0.1 s, as most benchmarks report it, to about 3%."
        cells = [*self.table["flags"], *(flag for one in self.values() for flag in one.flags)]
        for flag, text in flags.explained(cells).items():
            names = [name for name, one in self.items() if flag in one.flags]
            of = f" ({', '.join(names)})" if 0 < len(names) < len(self) else ""
            yield f"{flag}{of}: {text}"
