"""Prints a campaign's report, and the results of `wattsweep compare` and `wattsweep attribute`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.axes import label
from wattsweep.report import formatting, remarks, sections
from wattsweep.report.contents import Contents
from wattsweep.report.grid import Grid, explain_flags, print_grid, print_table
from wattsweep.report.missing_runs import MissingRuns
from wattsweep.report.results import ExperimentResults
from wattsweep.report.tables.ranking import largest_sizes, ranking
from wattsweep.report.tables.tasks import device_grid, shown_flags
from wattsweep.report.task_results import TaskResults
from wattsweep.report.terminal.searches import print_searches, wrapped

_MOST_ROWS, _MOST_EXPERIMENTS = 50, 3


def print_contents(contents: Contents) -> None:
    """Print each experiment and traced program, the campaign-wide sections, and last the searches.

    If there are many experiments, only their warnings are printed. The page has the rest.
    """
    is_brief = len(contents.sweeps) > _MOST_EXPERIMENTS
    if not is_brief:
        for results in contents.sweeps:
            print_ranking(results)
    for program in contents.programs:
        print_program(program)
    _print_all(sections.for_terminal(sections.CAMPAIGN_SECTIONS, contents))
    if is_brief:
        if answers := contents.answers:
            explain_flags([*answers.choices["flags"], *answers.factors["flags"]])
        _print_warnings(contents.sweeps)
    print_missing_runs(contents.missing_runs, wrapped if contents.searches else str)
    print_searches(contents)


def _print_all(items: Iterable[Grid | str]) -> None:
    for item in items:
        if isinstance(item, Grid):
            print_grid(item, _MOST_ROWS)
        else:
            print(item)


def _print_warnings(experiments: Sequence[ExperimentResults]) -> None:
    for lines in remarks.warnings(experiments):
        print()
        for results, text in lines:
            print(f"{results.name}. {text}" if results else text)


def print_ranking(results: ExperimentResults) -> None:
    """Print an experiment's sections, its ranking first, and explain the ranking's flags."""
    _print_all(sections.for_terminal(sections.EXPERIMENT_SECTIONS, results))
    rows = (row for size in largest_sizes(results) for row in ranking(results, size))
    explain_flags(row.flags.replace(", ", ";") for row in rows)


def print_attribution(record: Mapping[str, Any], models: Mapping[str, str], level: float) -> None:
    """Print the tasks on each device of one trace. `models` has each device's model, or ""."""
    flag_cells = []
    for name, device in record["devices"].items():
        title = f"Tasks on {name} ({models[name]})" if models[name] else f"Tasks on {name}"
        print_grid(device_grid(f"{title}, over {device['duration_s']:.4g} s", device, level))
        for task in device["tasks"].values():
            flag_cells += shown_flags(task)
    explain_flags(flag_cells)


def print_program(results: TaskResults) -> None:
    """Print a traced program's sections, explain their flags, and name the traces that it lacks."""
    if len(results.fits):
        _print_all(sections.for_terminal(sections.PROGRAM_SECTIONS, results))
        tasks = results.summary.to_dict("records")
        explain_flags(cell for task in tasks for cell in shown_flags(task))
    for notice in results.notices:
        print(f"\n{notice}")


def print_missing_runs(missing_runs: MissingRuns, layout: Callable[[str], str] = str) -> None:
    """Say how many runs the campaign lacks, and which sample files are invalid."""
    if missing_runs.notice:
        notice = f"{missing_runs.notice} The report and missing.csv say why each is missing."
        print(f"\n{layout(notice)}")
    for fault in missing_runs.invalid_files[:_MOST_ROWS]:
        print(layout(f"Left out: {fault}"))


def print_comparisons(comparisons: pd.DataFrame, within: Sequence[str], criteria: Criteria) -> None:
    """Print a row per test. Those columns of `within` that vary say where each test was made."""
    varying = _varying(comparisons, within)
    rows = [
        [
            *(row["label"], _place(row, varying), row["metric"]),
            *(formatting.number(row[column], 5) for column in ("mean", "baseline_mean")),
            formatting.run_count(row["runs"], row),
            formatting.change_with_interval(row),
            *(formatting.number(row[column]) for column in ("t", "df", "p")),
            *(row["test"], formatting.number(row["p_adjusted"]), formatting.verdict(row)),
            formatting.repeats_needed(row),
            formatting.flag_list([row["flags"]]),
        ]
        for row in comparisons.to_dict("records")
    ]
    header = ["label", "at", "metric", "mean", "baseline", "runs", "change", "t", "df", "p"]
    header += ["test", "p adjusted", "verdict", "to decide", "flags"]
    left = {"label", "at", "metric", "test", "verdict", "to decide", "flags"}
    print_table(header, rows, left, spare=["baseline", "mean"])
    print(
        f"Against {comparisons['baseline'].iloc[0]}. t, df and p are Welch's. The "
        f"{formatting.confidence(criteria.level)} interval and Holm's adjusted p come from the "
        "test named."
    )
    print(remarks.verdict_legend(criteria))
    explain_flags(comparisons["flags"])


def with_places(comparisons: pd.DataFrame, within: Sequence[str]) -> pd.DataFrame:
    """Return the comparisons with labels that also have those columns of `within` that vary."""
    varying = _varying(comparisons, within)
    rows = comparisons.to_dict("records")
    return comparisons.assign(label=[f"{r['label']} {_place(r, varying)}".strip() for r in rows])


def _varying(comparisons: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    return [column for column in columns if comparisons[column].nunique() > 1]


def _place(row: Mapping[Any, Any], columns: Sequence[str]) -> str:
    """Return a row's values in these columns as a label, in which a bare number has its name."""
    parts = ((column, label(row, [column])) for column in columns)
    return " ".join(
        f"{name}={text}" if text[:1].isdigit() else text for name, text in parts if text
    )
