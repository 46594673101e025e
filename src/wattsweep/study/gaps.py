"""Why runs have no sample file."""

from collections.abc import Sequence
from pathlib import Path

from wattsweep.samples.rounds import all_rounds
from wattsweep.study.runs import Run

NOT_YET = "Not measured yet."
CUT_SHORT = "Its round was cancelled, ran out of time or space, or is still running."


def reasons(root: Path, runs: Sequence[Run]) -> list[str]:
    """For each run, what the latest sitting that took up its round has to say."""
    failures: dict[tuple[int, str, str, int], str] = {}
    is_finished: dict[int, bool] = {}
    for record in all_rounds(root) if runs else ():
        is_finished[record.repeat] = record.is_finished
        for failure in record.failures:
            for size in failure.sizes:
                failures[record.repeat, failure.folder, failure.key, size] = failure.reason
    return [
        failures.get((run.repeat, run.folder, run.entrant.key, run.size))
        or (NOT_YET if is_finished.get(run.repeat, True) else CUT_SHORT)
        for run in runs
    ]
