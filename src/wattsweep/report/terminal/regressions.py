"""The answer of `wattsweep check` and `compare --fail-above`, for a terminal or as Markdown."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from wattsweep.analysis import flags
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.verdicts.pair_tests import Row
from wattsweep.analysis.verdicts.regressions import (
    INVALID,
    NEW,
    REGRESSED,
    UNCHANGED,
    UNDECIDED,
    exit_status,
)
from wattsweep.errors import one_line, printable, shortened
from wattsweep.report import formatting
from wattsweep.report.grid import Grid, as_text
from wattsweep.report.terminal.fitting import wrap

Quote = Callable[[str], str]
"""Marks users' text as such."""

HEADING = "### wattsweep: "

_MOST_NAMED, _MOST_ROWS = 10, 100
_LONGEST_TEXT = 300
_ORDER = {REGRESSED: 0, UNDECIDED: 1}
_KEY = (
    "A row has regressed if `at least` is above the threshold, and passed if `at most` is not. "
    "Both allow for chance."
)
_UNCOMPARED = {
    NEW: "new: the revision has no kernel of this name, so there is nothing to compare with.",
    UNCHANGED: "unchanged: both revisions compile the same code, so it was not measured.",
    INVALID: "invalid: this variant does not compile, fit or pass its check in either revision.",
}


@dataclass(frozen=True)
class RegressionAnswer:
    """The rows that `regressions.judged` gives, in words."""

    outcomes: pd.DataFrame
    threshold: float
    against: str
    notes: Sequence[str] = ()  # sentences that may hold users' text

    def sentences(self, quote: Quote = printable) -> Iterator[str]:
        """Yield the answer, and then what has regressed or is undecided, and by how much."""
        where = f"{100 * self.threshold:g}% against {quote(self.against)}"
        is_measured = self.outcomes["at_most"].notna().any()
        yield {
            0: f"No regression of more than {where}."
            if is_measured
            else f"No kernel has changed since {quote(self.against)}, so none was measured.",
            1: f"Regression of more than {where}.",
            3: f"Undecided: a regression of more than {where} was neither shown nor ruled out.",
        }[exit_status(self.outcomes)]
        has_failed = self.outcomes["regressed"].any()
        rows = [r for r in self._rows() if r["outcome"] == (REGRESSED if has_failed else UNDECIDED)]
        for row in rows[:_MOST_NAMED]:
            yield f"- {quote(row['label'])}: {_finding(row, quote)}"
        if len(rows) > _MOST_NAMED:
            yield f"- and {len(rows) - _MOST_NAMED} more."

    def print(self) -> None:
        """Print the table and the notes, and last the answer."""
        grid = self._grid(printable)
        if grid.rows:
            print(as_text(grid))
        for text in (*self._notes(printable), "", *self.sentences()):
            print(*wrap(text, may_cut=False), sep="\n")

    def as_markdown(self) -> str:
        grid, (answer, *findings) = self._grid(_code), self.sentences(_code)
        header = [grid.header[index] for index in grid.filled]
        rule = ["---" if name in grid.left else "---:" for name in header]
        rows = [[row[index].replace("|", "\\|") for index in grid.filled] for row in grid.rows]
        table = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)] if rows else []
        parts = [HEADING + answer, "\n".join(findings), "\n".join(table)]
        return "\n\n".join(filter(None, [*parts, *self._notes(_code)])) + "\n"

    def _rows(self) -> list[Row]:
        rows: list[Row] = list(self.outcomes.to_dict("records"))
        return sorted(rows, key=lambda row: _ORDER.get(row["outcome"], len(_ORDER)))

    def _grid(self, quote: Quote) -> Grid:
        header = ["what", "metric", "before", "now", "change", "at least", "at most", "runs"]
        rows = [
            [
                *(quote(row["label"]), _metric(row, quote)),
                *(_amount(row, row[column]) for column in ("baseline_mean", "mean")),
                *(_change(row[column]) for column in ("ratio", "at_least", "at_most")),
                *(str(row["runs"] or ""), row["outcome"]),
            ]
            for row in self._rows()[:_MOST_ROWS]
        ]
        return Grid("", [*header, "outcome"], rows, {"what", "metric", "outcome"})

    def _notes(self, quote: Quote) -> Iterator[str]:
        if len(self.outcomes) > _MOST_ROWS:
            yield f"The table leaves out {len(self.outcomes) - _MOST_ROWS} rows, which --json has."
        if self.outcomes["at_least"].notna().any():
            yield _KEY
        yield from (
            text for name, text in _UNCOMPARED.items() if name in {*self.outcomes["outcome"]}
        )
        yield from map(quote, self.notes)
        for flag, text in flags.explained(self.outcomes["flags"]).items():
            yield f"{flag}: {text}"


def error_as_markdown(message: str) -> str:
    return f"{HEADING}The check ended with an error.\n\n{_code(message)}\n"


def _finding(row: Row, quote: Quote) -> str:
    if not math.isfinite(row["ratio"]):
        return f"{_metric(row, quote)} could not be compared."
    text = f"{_metric(row, quote)} {formatting.change(row['ratio'])}"
    if row["outcome"] == REGRESSED:
        return f"{text}, and at least {formatting.change(row['at_least'])}."
    if not math.isfinite(row["at_most"]):
        return f"{text}, without a valid test of all its runs."
    return f"{text}, and at most {formatting.change(row['at_most'])}. More runs would narrow that."


def _metric(row: Row, quote: Quote) -> str:
    if not (quantity := formatting.QUANTITIES.get(row["metric"])):
        return quote(row["metric"])
    is_estimate = Flag.ESTIMATED in flags.split([row["flags"]]) and quantity.unit != "s"
    return f"estimated {quantity.name}" if is_estimate else quantity.name


def _amount(row: Row, value: float) -> str:
    if not math.isfinite(value):
        return ""
    quantity = formatting.QUANTITIES.get(row["metric"])
    return formatting.lone_amount(value, quantity.unit) if quantity else formatting.number(value, 4)


def _change(ratio: float) -> str:
    return formatting.change(ratio) if math.isfinite(ratio) else ""


def _code(text: str) -> str:
    """Return users' text as a span of code, in which Markdown, HTML and mentions mean nothing."""
    text = shortened(one_line(text), _LONGEST_TEXT)
    return "`" + (text.replace("`", "'") or " ") + "`"
