"""The answers of a whole campaign: what to choose, and what matters most."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY
from wattsweep.analysis.optima.factors import UNMATCHED
from wattsweep.analysis.verdicts.decision import was_tested
from wattsweep.axes import DEFAULTS, axis_title, label, problem_axes, short_size
from wattsweep.errors import listed
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.opening.effects import AxisEffects, why_undecided
from wattsweep.report.opening.statement import Statement
from wattsweep.report.search_results import limits_in
from wattsweep.samples.result_tables import read_results

MOST_STATEMENTS = 4  # that are read before the table of all choices

_MOST_NAMED_TIES, _MOST_TIES_IN_A_SENTENCE = 3, 2


@dataclass(frozen=True)
class Answers:
    """The rows of choices.csv, factors.csv and effects.csv, as sentences and tables."""

    choices: pd.DataFrame
    factors: pd.DataFrame
    level: float  # of significance
    estimated: bool
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def read(cls, folder: Path, level: float, *, estimated: bool) -> "Answers":
        """Read them from a campaign's folder. One that an earlier release left has no effects."""
        choices, factors = (read_results(folder / f"{name}.csv") for name in ("choices", "factors"))
        path = folder / "effects.csv"
        effects = read_results(path) if path.exists() else pd.DataFrame()
        return cls(choices, factors, level, estimated, effects)

    @property
    def _energy(self) -> str:
        return formatting.energy_name(self.estimated)

    def headlines(self) -> Iterator[str]:
        """Yield the text of the first few `statements`."""
        return (one.text for one in islice(self.statements(), MOST_STATEMENTS))

    def statements(self) -> Iterator[Statement]:
        """Yield what to choose for each problem: unmet limits first, then the beaten baselines."""
        rows = self.choices.to_dict("records")
        for row in filter(_breaks_limits, rows):
            text = f"For {_problem(row)}, no configuration is known to keep to the limits."
            yield Statement(text, anchor="choices")
        kept = [row for row in rows if not _breaks_limits(row)]
        kept.sort(key=_importance)
        yield from map(self._choice_statement, kept)

    def effects_by_axis(self) -> list[AxisEffects]:
        groups = self.effects.groupby("factor", sort=False) if len(self.effects) else ()
        return [AxisEffects(str(axis), rows, self.estimated) for axis, rows in groups]

    def _choice_statement(self, row: Mapping[Any, Any]) -> Statement:
        """Return a problem's choice with its saving, or why no saving is shown."""
        name, reference, role = row["label"], row["reference"], f"the {row['reference_is']}"
        amount = formatting.mean_amount(row, ENERGY, "J")
        amount += " (estimated)" if self.estimated else ""
        equivalents = _names(row.get("equivalents", ""), but=reference)
        if row["verdict"] == "equivalent" and row["reference_is"] == "runner-up":
            equivalents.insert(0, reference)
        alike = listed(equivalents, _MOST_TIES_IN_A_SENTENCE)
        choose = f"choose {name} or the equivalent {alike}" if alike else f"choose {name}"
        least = (
            f"the least {self._energy}{' within the limits' if limits_in(row).objectives else ''}"
        )
        if not row["reference_is"]:
            emphasis = f"choose {name}" if name else amount
            text = (
                f"{emphasis}, since no other keeps to the limits. A launch takes {amount}."
                if name
                else f"the only configuration with a result takes {amount} a launch."
            )
        elif row["verdict"] == "lower":
            emphasis = choose
            text = (
                f"{emphasis}. It saves {formatting.saving(row)} of the {self._energy} of {role}, "
                f"{reference}, and its time is {formatting.higher_or_lower(1 + row['slowdown'])}."
            )
        elif row["verdict"] == "higher":  # a baseline beyond the limits can take less
            emphasis = choose
            text = (
                f"{emphasis}. It has {least}, but against {role}, {reference}, it saves nothing: "
                f"its {self._energy} is {formatting.higher_or_lower(1 - row['saving'])}."
            )
        elif reference in equivalents:
            emphasis = choose
            text = f"{emphasis}. A launch takes {amount}."
        elif row["verdict"] == "equivalent":
            emphasis = f"{name} is equivalent to {reference}"
            text = f"nothing is saved: {emphasis}, {role}, in {self._energy}."
        else:
            emphasis = "no saving is detected"
            text = (
                f"{emphasis}: {name} has {least}, but against {role}, {reference}, "
                f"{why_undecided(row)}. The saving would be {formatting.saving(row)}"
            )
            if was_tested(row["flags"]) and row["saving_ci_low"] > 0:
                text += ", which chance could give among so many tests"
            text += (
                ". A new campaign with more repeats would tell."
                if was_tested(row["flags"])
                else "."
            )
        if alike and emphasis != choose:
            text += f" It is equivalent to {alike}."
        if ties := [tie for tie in _names(row["ties"], but=reference) if tie not in equivalents]:
            separator = " or " if len(ties) <= _MOST_TIES_IN_A_SENTENCE else ", "
            named = listed(ties, _MOST_TIES_IN_A_SENTENCE, separator)
            text += f" The runs cannot tell it from {named}."
        if doubts := formatting.doubts([row["flags"]]):
            text += f" That is flagged {', '.join(doubts)}."
        if count := row.get("left_out"):
            others = "configuration has" if count == 1 else "configurations have"
            text += f" {count} more {others} no result at this size, and may be better."
        return Statement(f"For {_problem(row)}, {text}", anchor="choices", emphasis=emphasis)

    def choice_grid(self) -> Grid:
        """Return the configuration of least energy for each problem, and what it saves."""
        header = ["for", "choose", self._energy, "against", "saving", "time", "verdict"]
        header += ["tied with", "flags"]
        rows = [
            [
                *(_problem(row), _chosen(row)),
                formatting.mean_amount(row, ENERGY, "J"),
                *(_against(row) if row["reference_is"] else [""] * 4),
                _ties(row),
                formatting.flag_list([row["flags"]]),
            ]
            for row in self.choices.to_dict("records")
        ]
        note = (
            f"The least energy per launch that was measured, with "
            f"{formatting.confidence(self.level)} intervals. A saving holds only where the verdict "
            "is lower. Tied: equivalent to the best, or no significant difference from it. "
            "“From n”: it is at or near the best at that size and at every larger one."
        )
        left = {"for", "choose", "against", "verdict", "tied with", "flags"}
        spare = ["tied with", "time", "flags"]
        return Grid("What to choose", header, rows, left, [note], spare, numbers=self.choices)

    def factor_grid(self) -> Grid:
        """Return the swept axes, ranked by their typical saving."""
        suffix = ", estimated" if self.estimated else ""
        header = ["#", "factor", f"typical saving{suffix}", "typical case"]
        header += ["range (cases)", "greatest saving", "greatest case", "flags"]
        rows = []
        is_unmatched = self.factors["case"] == UNMATCHED
        by_factor = self.factors[~is_unmatched].groupby("factor", sort=False)
        for rank, (_, cases) in enumerate(by_factor, start=1):
            typical, greatest = cases.to_dict("records")
            rows.append(
                [
                    *(str(rank), axis_title(typical["factor"])),
                    *(*_case(typical), _spread(typical)),
                    *(*_case(greatest), formatting.flag_list(cases["flags"])),
                ]
            )
        rows += [
            [
                "",
                axis_title(axis),
                "not known",
                "no two configurations differ in it alone",
                *[""] * 4,
            ]
            for axis in self.factors["factor"][is_unmatched]
        ]
        note = (
            "A case is a factor's best value against its worst, with all else equal. The typical "
            "one is the median of those at each problem's largest size, whose range follows. The "
            "greatest is at any size."
        )
        if "kernel" in by_factor.groups:
            note += " On an axis that only one algorithm has, that one takes its best value."
        left = {"factor", "typical case", "greatest case", "flags"}
        spare = ["greatest case", "flags", "range (cases)", "typical case"]
        return Grid(
            title="What matters most",
            header=header,
            rows=rows,
            left=left,
            notes=[note],
            spare=spare,
            numbers=self.factors,
        )


def _importance(row: Mapping[Any, Any]) -> tuple[bool, bool, float]:
    """Return a key that puts shown savings first: those against a baseline, the greatest first."""
    saving = row["saving"] if row["reference_is"] else -math.inf
    return row["verdict"] != "lower", row["reference_is"] != "baseline", -saving


def _problem(row: Mapping[Any, Any]) -> str:
    """Return the name of a row's problem, with its size and any limits."""
    given = [axis for axis in problem_axes(row) if row[axis] != DEFAULTS.get(axis)]
    name, limits = f"{row['problem']} {label(row, [*given, 'size'])}", limits_in(row)
    return f"{name} ({limits})" if limits.objectives else name


def _breaks_limits(row: Mapping[Any, Any]) -> bool:
    """Return whether limits were set and the choice ignores them, since nothing meets them."""
    return bool(limits_in(row).objectives) and row["objective"] == "energy"


def _chosen(row: Mapping[Any, Any]) -> str:
    name = row["label"] or "(only one was measured)"
    if row["holds_from_size"] < row["size"]:
        name += f" (from n={short_size(int(row['holds_from_size']))})"
    return f"{name}, though none keeps to the limits" if _breaks_limits(row) else str(name)


def _names(cell: str, *, but: str) -> list[str]:
    return [name for name in cell.split("; ") if name not in ("", but)]


def _ties(row: Mapping[Any, Any]) -> str:
    return listed(filter(None, row["ties"].split("; ")), _MOST_NAMED_TIES)


def _against(row: Mapping[Any, Any]) -> list[str]:
    """Return the cells that compare a choice with its baseline or runner-up."""
    return [
        f"{row['reference']} ({row['reference_is']})",
        formatting.saving(row),
        formatting.change(1 + row["slowdown"]),
        formatting.verdict(row),
    ]


def _spread(row: Mapping[Any, Any]) -> str:
    """Return the range of a factor's savings and the number of cases, or "" for a single case."""
    least, most = (formatting.share(row[f"{end}_saving"]) for end in ("least", "most"))
    return f"{least[:-1]} to {most} ({row['cases']})" if row["cases"] > 1 else ""


def _case(row: Mapping[Any, Any]) -> tuple[str, str]:
    """Return a case's saving, and its description with any verdict other than `lower`."""
    caveat = "" if row["verdict"] == "lower" else f" ({formatting.verdict(row)})"
    return formatting.saving(row), f"{row['best']} against {row['worst']}, in {row['at']}{caveat}"
