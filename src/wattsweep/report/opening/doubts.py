"""What to distrust in a campaign, a sentence or two for each cause."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from wattsweep.analysis import flags
from wattsweep.report import remarks
from wattsweep.report.formatting import counted
from wattsweep.report.opening.statement import Statement
from wattsweep.report.tables.flagged import flag_occurrences

if TYPE_CHECKING:
    from wattsweep.report.contents import Contents

_MOST_PLACES = 2


def doubts_of(contents: "Contents") -> Iterator[Statement]:
    """Yield the warnings: those on the whole campaign, then each flag, and last any drift."""
    yield from grave_doubts(contents)
    for results in contents.experiments:
        if notice := remarks.control_notice(results):
            yield Statement(f"In {results.name}, {notice}", anchor=f"experiment-{results.slug}")
    occurrences = flag_occurrences(contents.experiments, contents.programs)
    for one in sorted(occurrences, key=lambda one: -one.runs):
        if one.flag != flags.Flag.ESTIMATED:
            count = counted(one.runs, "run") if one.runs else counted(one.tests, "test")
            cause = flags.EXPLANATIONS[one.flag][0]
            text = f"{one.flag}, in {count} ({one.where(_MOST_PLACES)}). {cause}"
            yield Statement(text, anchor="flags", emphasis=one.flag)
    if drift := remarks.drift_summary(contents.experiments):
        yield Statement(drift, anchor="flags", emphasis="Drift")


def grave_doubts(contents: "Contents") -> Iterator[Statement]:
    """Yield the warnings that must be read before any answer."""
    if any(one.estimated for kind in (contents.experiments, contents.programs) for one in kind):
        lead = "Power and energy are estimated."
        yield Statement(
            f"{lead} The kernels ran on the CPU, and no sensor was read: watts come from CPU load "
            "and a nominal model. Times are measured.",
            emphasis=lead,
        )
    if notice := contents.missing_runs.notice:
        yield Statement(notice, anchor="missing")
    yield from map(Statement, contents.missing_runs.unsearched)
    for program in contents.programs:
        yield from (Statement(text, anchor=f"program-{program.name}") for text in program.notices)
