"""The table of flags: which results to distrust, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wattsweep.analysis import flags
from wattsweep.analysis.energy.run_rows import ENERGY
from wattsweep.analysis.energy.steady_load import by_counter_and_power
from wattsweep.errors import listed
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.results import ExperimentResults, distinct_runs
from wattsweep.report.task_results import TaskResults

_MOST_PLACES = 6


@dataclass(frozen=True)
class FlagOccurrence:
    """How often and where one flag occurs in a campaign."""

    flag: str
    runs: int  # a flagged trace counts as a run
    tests: int
    places: list[str]
    remark: str  # a sentence on its worst run, or ""

    def where(self, most: int) -> str:
        return listed(self.places, most, "; ")


def flag_grid(experiments: Sequence[ExperimentResults], programs: Sequence[TaskResults]) -> Grid:
    """Return a row for each flag that occurs, with its counts, places, cause and remedy."""
    rows = []
    for one in flag_occurrences(experiments, programs):
        cause, remedy = flags.EXPLANATIONS[one.flag]
        texts = [one.where(_MOST_PLACES), f"{cause} {one.remark}".strip(), remedy]
        rows.append([one.flag, str(one.runs), str(one.tests), *texts])
    header = ["flags", "runs", "tests", "where", "cause", "remedy"]
    title = "Each flag, with its remedy"
    return Grid(title=title, header=header, rows=rows, left={header[0], *header[3:]})


def flag_occurrences(
    experiments: Sequence[ExperimentResults], programs: Sequence[TaskResults]
) -> Iterator[FlagOccurrence]:
    """Yield each flag that any run, trace or test has."""
    runs = distinct_runs(experiments)
    traced = [program for program in programs if len(program.fits)]
    for flag in flags.EXPLANATIONS:
        flagged = runs[_have(runs["flags"], flag)]
        traces = sum(sum(_have(program.flag_cells, flag)) for program in traced)
        tests = {
            results.name: sum(_have(results.comparisons["flags"], flag)) for results in experiments
        }
        places = [*_run_places(flagged), *_task_places(traced, flag)]
        if places := places or [f"tests of {name}" for name, count in tests.items() if count]:
            disagrees = flag == flags.Flag.SENSORS_DISAGREE and len(flagged)
            yield FlagOccurrence(
                flag=str(flag),
                runs=len(flagged) + traces,
                tests=sum(tests.values()),
                places=places,
                remark=_widest_disagreement(flagged) if disagrees else "",
            )


def _widest_disagreement(runs: pd.DataFrame) -> str:
    """Return a sentence with both energies of the run whose counter and power differ the most."""
    ratios = runs["counter_ratio"].to_numpy(float)
    run = runs.iloc[int(np.argmax(np.maximum(ratios, 1 / ratios)))]
    both_j = by_counter_and_power(run[ENERGY], run["source"], run["counter_ratio"])
    counter, integrated = (formatting.lone_amount(energy_j, "J") for energy_j in both_j)
    return (
        f"At worst, a launch of {run['kernel']} at n={formatting.sizes([run['size']])} takes "
        f"{counter} by the counter and {integrated} by power."
    )


def _have(cells: "Sequence[str] | pd.Series", flag: str) -> list[bool]:
    return [flag in cell.split(";") for cell in cells]


def _run_places(runs: pd.DataFrame) -> Iterator[str]:
    for kernel, rows in runs.groupby("kernel", sort=False) if len(runs) else ():
        yield f"{kernel} at n={formatting.sizes(sorted(rows['size']))}"


def _task_places(programs: Sequence[TaskResults], flag: str) -> Iterator[str]:
    for program in programs:
        for column, suffix in (("flags", ""), ("alone_flags", " run alone")):
            if len(names := program.tasks["task"][_have(program.tasks[column], flag)]):
                yield f"{listed(names, _MOST_PLACES)}{suffix} in {program.name}"
