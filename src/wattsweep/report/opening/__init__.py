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
    tasks = program.summary.dropna(subset="energy_share").nlargest(_MOST_TASKS, "energy_share")
    shares = [
        f"{name} ({formatting.share(share)})"
        for name, share in zip(short_names(list(tasks["task"])), tasks["energy_share"], strict=True)
    ]
    energy = "estimated energy" if program.estimated else "energy"
    text = f"In {program.name}, the most {energy} goes to {', '.join(shares)}."
    if not shares:
        text = f"In {program.name}, the energy of no task could be found."
    return Statement(text, anchor=f"program-{program.name}", emphasis=shares[0] if shares else "")
