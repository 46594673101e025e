"""One search's results, as the page, the terminal and the figures take them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.optima.tradeoffs import OBJECTIVES, Limits
from wattsweep.analysis.searches.finished import METRIC_OF
from wattsweep.analysis.searches.winners import AGAINST
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.axes import DEFAULTS, label
from wattsweep.samples.result_tables import read_results

Winner = Mapping[Any, Any]
"""A row of winners.csv."""

SEARCH_FILES = ("winners.csv", "search.csv", "search_factors.csv")
FEWEST_CASES = 3  # from which a parameter's typical saving is given


@dataclass(frozen=True, kw_only=True)
class SearchResults:
    """A search's rows of each result table."""

    winner: Winner
    trials: pd.DataFrame  # search.csv
    factors: pd.DataFrame  # search_factors.csv
    device: str
    criteria: Criteria

    @property
    def name(self) -> str:
        """The stem of its files."""
        return str(self.winner["search"])

    @property
    def title(self) -> str:
        return title_of(self.winner)

    def means_by_role(self) -> dict[str, pd.DataFrame]:
        """Return the row of means of the baseline, the fastest and the winner, if it has energy."""
        winner = self.winner
        rows = {
            role: winner if winner[role] == winner["label"] else against(winner, role)
            for role in ("baseline", "fastest")
        }
        rows["winner"] = winner
        return {role: pd.DataFrame([row]) for role, row in rows.items() if row[ENERGY] > 0}

    @cached_property
    def ranking_metric(self) -> str:
        """The metric by which its parameters are ranked.

        That is the objective, unless time has enough cases for a parameter that the objective has
        not, as where few variants had their power measured.
        """
        own = METRIC_OF[self.winner["objective"]]
        known = self.factors["metric"][self.factors["cases"] >= FEWEST_CASES]
        return own if (known == own).sum() >= (known == TIME).sum() else TIME

    @property
    def ranked_factors(self) -> list[dict[Any, Any]]:
        """Its factors' rows for the `ranking_metric`, the greatest first and the unknown last."""
        rows = self.factors[self.factors["metric"] == self.ranking_metric].to_dict("records")
        return sorted(rows, key=lambda r: -r["typical_saving"] if r["cases"] >= FEWEST_CASES else 1)


def read_searches(folder: Path, device: str, criteria: Criteria) -> list[SearchResults]:
    """Return the results of each search that the report shows, from the tables in `folder`."""
    winners, trials, factors = (read_results(folder / name) for name in SEARCH_FILES)
    return [
        SearchResults(
            winner=winner,
            trials=trials[trials["search"] == winner["search"]],
            factors=factors[factors["search"] == winner["search"]],
            device=device,
            criteria=criteria,
        )
        for winner in shown_winners(winners)
    ]


def shown_winners(winners: pd.DataFrame) -> list[Winner]:
    """Return the rows of winners.csv, except a kernel of one variant that is others' baseline."""
    has_others = winners.groupby(["experiment", "size"])["variants"].transform("max") > 1
    is_baseline = (winners["label"] == winners["baseline"]) & (winners["label"] != "")
    only_serves = has_others & is_baseline & (winners["variants"] == 1)
    return list(winners[~only_serves].to_dict("records"))


def title_of(winner: Winner) -> str:
    """Return a search's experiment and problem, such as `tune: sgemm cuda f32 n=2048`."""
    given = [axis for axis in ("input", "input_sets") if winner[axis] != DEFAULTS[axis]]
    problem = label(winner, ["kernel", "framework", "precision", *given, "size"])
    return f"{winner['experiment']}: {problem}"


def quantity_name(winner: Winner, objective: str | None = None) -> str:
    """Return the name of a search's objective, or of another, labelled if it is estimated."""
    objective = objective or winner["objective"]
    is_estimated = winner["estimated"] and objective != "time"
    return f"estimated {OBJECTIVES[objective]}" if is_estimated else OBJECTIVES[objective]


def limits_in(row: Mapping[Any, Any]) -> Limits:
    """Return the limits in a row of winners.csv or choices.csv."""
    return Limits(**{f.name: row[f.name] for f in fields(Limits) if not pd.isna(row[f.name])})


def against(winner: Winner, reference: str) -> dict[str, Any]:
    """Return the cells that compare a winner with one of its references, by their bare names."""
    return {column: winner[f"{reference}_{column}"] for column in AGAINST}
