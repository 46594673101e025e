"""The answers with which the page opens and the terminal ends.

- `statement` is one answer or warning.
- `effects` says where an axis changes energy, and where it does not.
- `ratio_maps` arranges the tests behind those sentences as maps.
- `doubts` says what to distrust.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from wattsweep.report import formatting
from wattsweep.report.opening.doubts import doubts_of
from wattsweep.report.opening.effects import effect_statement
from wattsweep.report.opening.statement import Statement
from wattsweep.report.tables.tasks import short_names
from wattsweep.report.task_results import TaskResults

if TYPE_CHECKING:
    from wattsweep.report.contents import Contents

_MOST_TASKS = 3


@dataclass(frozen=True)
class Opening:
    """A campaign's answers, each list with its most important first. Searches have their own."""

    choices: list[Statement]
    effects: list[Statement]  # one for each axis
    tasks: list[Statement]  # one for each traced program
    doubts: list[Statement]


def of(contents: "Contents") -> Opening:
    """Return the answers of a campaign."""
    answers = contents.answers
    return Opening(
        choices=list(answers.statements()) if answers else [],
        effects=list(map(effect_statement, answers.effects_by_axis())) if answers else [],
        tasks=list(map(_costliest_tasks, contents.programs_with_traces)),
        doubts=list(doubts_of(contents)),
    )


def _costliest_tasks(program: TaskResults) -> Statement:
    """Return the tasks with the most energy or, if any task's is unknown, with the most time."""
    tasks = program.summary
    shares, lead = tasks["energy_share"], "the most energy"
    if shares.isna().any():
        shares = tasks["time_s"] / tasks["time_s"].sum()
        lead = "some tasks' power cannot be told apart, and the most time"
    elif program.estimated:
        lead = "the most estimated energy"
    shares = shares.nlargest(_MOST_TASKS)
    names = short_names(list(tasks["task"][shares.index]))
    named = [f"{n} ({formatting.share(share)})" for n, share in zip(names, shares, strict=True)]
    text = f"In {program.name}, {lead} goes to {', '.join(named)}."
    return Statement(text, anchor=f"program-{program.name}", emphasis="".join(named[:1]))
