"""The tables of searches: their winners, and each one's parameters and failures."""

from collections.abc import Mapping, Sequence
from typing import Any

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.searches.finished import METRIC_OF
from wattsweep.axes import PARAMETER, axes_among, axis_title, label
from wattsweep.errors import shortened
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.search_results import (
    FEWEST_CASES,
    SearchResults,
    Winner,
    against,
    quantity_name,
    title_of,
)
from wattsweep.report.search_sentences import flag_cells
from wattsweep.samples.search_records import FAILURES

_LONGEST_REASON = 400  # characters
_STATUSES = {
    "confirmed": "confirmed",
    "runs_missing": "not confirmed: runs are missing",
    "untested": "not confirmed: not tested",
    "beyond_limits": "no finalist keeps to the limits",
    "invalid": "no finalist is valid",
}


def winner_grid(winners: Sequence[Winner]) -> Grid:
    """Return a row for each search, with its winner and what that saves."""
    suffix = ", estimated" if any(winner["estimated"] for winner in winners) else ""
    header = ["search", "by", "winner", "status", f"energy{suffix}", "time", "baseline"]
    header += ["saving against the baseline", "saving against the fastest", "flags"]
    rows = [
        [
            *(title_of(winner), quantity_name(winner), winner["label"]),
            _STATUSES[winner["status"]],
            formatting.mean_amount(winner, ENERGY, "J"),
            formatting.mean_amount(winner, TIME, "s"),
            *(winner["baseline"], _saving(winner, "baseline"), _saving(winner, "fastest")),
            formatting.flag_list(flag_cells(winner)),
        ]
        for winner in winners
    ]
    note = "Per launch. A saving is of what the search minimises, and holds only where it is lower."
    left = set(header) - set(header[4:6])
    return Grid(title="Winners", header=header, rows=rows, left=left, notes=[note])


def _saving(winner: Winner, reference: str) -> str:
    if (test := against(winner, reference))["verdict"]:
        return f"{formatting.saving(test)}, {formatting.verdict(test)}"
    return "itself" if winner["label"] and winner[reference] == winner["label"] else ""


def parameter_grid(search: SearchResults) -> Grid:
    """Return a search's dimensions, ranked by what their best value saves against their worst."""
    winner, objectives = search.winner, dict.fromkeys([search.winner["objective"], "time"])
    by_key = {(row["factor"], row["metric"]): row for row in search.factors.to_dict("records")}
    header = ["parameter", "the winner's value", "values tried"]
    header += [f"{quantity_name(winner, one)}: typical, greatest (cases)" for one in objectives]
    rows = [
        [
            axis_title(row["factor"]),
            winner.get(row["factor"], ""),
            f"{row['values_tried']} of {row['values']}",
            *(_cases(by_key[row["factor"], METRIC_OF[one]]) for one in objectives),
        ]
        for row in search.ranked_factors
    ]
    note = (
        "A case is a set of trials that differ in this parameter alone, and its saving is that of "
        "its best against its worst. The typical saving is their median. Trials are brief single "
        "readings, mostly of promising variants, so these figures describe that part of the space "
        "and carry no verdict. A variant too slow to win has no energy, so savings in energy tend "
        "to be understated."
    )
    return Grid(
        title="Which parameters matter", header=header, rows=rows, left={"parameter"}, notes=[note]
    )


def _cases(row: Mapping[Any, Any]) -> str:
    if row["cases"] < FEWEST_CASES:
        return f"too few cases ({row['cases']})"
    typical, greatest = (formatting.share(row[f"{c}_saving"]) for c in ("typical", "greatest"))
    return f"{typical}, {greatest} ({row['cases']:,})"


def failure_grid(search: SearchResults) -> Grid:
    """Return a row for each way in which variants failed, with the first of them and its reason."""
    trials, rows = search.trials, []
    searched = set(search.factors["factor"])
    axes = [a for a in axes_among(trials.columns) if a in searched or a.startswith(PARAMETER)]
    for status, failed in trials[trials["status"] != "ok"].groupby("status", sort=False):
        first = failed.iloc[0].to_dict()
        reason = shortened(first["reason"], _LONGEST_REASON)
        rows.append([f"{len(failed):,}", FAILURES[str(status)], label(first, axes), reason])
    header = ["variants", "what happened", "the first of them", "its reason"]
    return Grid(
        title="The variants that failed",
        header=header,
        rows=rows,
        left=set(header[1:]),
        notes=["search.csv has each of them, with its reason."],
    )
