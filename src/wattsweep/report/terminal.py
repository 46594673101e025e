"""Tables for the terminal. Cells are plain text, never markup."""

import sys
from collections.abc import Iterable, Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wattsweep.analysis import flags
from wattsweep.axes import label
from wattsweep.report import formatting
from wattsweep.report.formatting import QUANTITIES
from wattsweep.report.ranking import ranking
from wattsweep.report.results import Results

_VERDICT_STYLES = {"lower": "green", "higher": "red"}
_UNBOUNDED_WIDTH = 10_000


def print_ranking(results: Results) -> None:
    """At the largest size; the report has the others."""
    size = int(results.summary["size"].max())
    entries = ranking(results, size)
    facts = [results.fixed_label, f"n={size}", f"on {results.device}"]
    print(f"\n{results.name}: {' '.join(filter(None, facts))}")
    suffix = " (estimated)" if results.estimated else ""
    amounts = [q.name + suffix * (q.unit != "s") for q in QUANTITIES.values()]
    _print_table(
        ["#", "configuration", *amounts, "runs", "energy vs baseline", "verdict", "flags"],
        [[e.rank, e.label, *e.amounts, e.runs, e.change, e.verdict, e.flags] for e in entries],
        left={"configuration", "verdict", "flags"},
        spare=amounts[:0:-1],
    )
    baseline = f" Baseline: {results.baseline_label}." if results.baseline else ""
    print(f"Per launch; ± and [ ] are {results.confidence} intervals over repeats.{baseline}")
    if results.note:
        print(results.note)
    _explain(entry.flags.replace(", ", ";") for entry in entries)


def print_comparisons(comparisons: pd.DataFrame, within: Sequence[str], level: float) -> None:
    varying = [column for column in within if comparisons[column].nunique() > 1]
    rows = [
        [
            *(row["label"], label(row, varying), row["metric"]),
            *(formatting.number(row[column], 5) for column in ("mean", "baseline_mean")),
            formatting.run_count(row["runs"], row),
            formatting.change_with_interval(row),
            *(formatting.number(row[column]) for column in ("t", "df", "p")),
            *(row["test"], formatting.number(row["p_adjusted"]), formatting.verdict(row)),
            formatting.flag_list([row["flags"]]),
        ]
        for row in comparisons.to_dict("records")
    ]
    header = ["label", "at", "metric", "mean", "baseline", "runs", "change", "t", "df", "p"]
    header += ["test", "p adjusted", "verdict", "flags"]
    left = {"label", "at", "metric", "test", "verdict", "flags"}
    _print_table(header, rows, left, spare=["baseline", "mean"])
    print(
        f"Against {comparisons['baseline'].iloc[0]}. t, df and p are Welch's. The "
        f"{100 * (1 - level):g}% interval and Holm's adjusted p come from the test named."
    )
    _explain(comparisons["flags"])


def _print_table(
    header: list[str], rows: list[list[str]], left: set[str], spare: Sequence[str]
) -> None:
    """Empty columns are left out, and `spare` ones in turn while the terminal is too narrow."""
    console = Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH)
    shown = [index for index in range(len(header)) if any(row[index] for row in rows)]
    for name in spare:
        if sum(max(len(row[i]) for row in [header, *rows]) + 2 for i in shown) > console.width:
            shown.remove(header.index(name))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index in shown:
        justify_left = header[index] in left
        table.add_column(
            header[index], justify="left" if justify_left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(row[i], style=_style(header[i], row[i])) for i in shown))
    console.print(table)


def _style(column: str, cell: str) -> str:
    return _VERDICT_STYLES.get(cell, "") if column == "verdict" else ""


def _explain(cells: Iterable[str]) -> None:
    for flag in sorted(flags.split(cells) & flags.EXPLANATIONS.keys()):
        print(f"{flag}: {' '.join(flags.EXPLANATIONS[flag])}")
