"""`wattsweep compare`: comparisons in a table that the user supplies."""

import math
import warnings
from collections.abc import Iterator, Sequence

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.verdicts.comparison import (
    RESULT_COLUMNS,
    ComparisonDesign,
    Criteria,
    compare,
)
from wattsweep.analysis.verdicts.pooling import conditions_to_hold
from wattsweep.axes import PARAMETER, ROUND_COLUMNS, axes_among
from wattsweep.errors import WattsweepError, unknown
from wattsweep.readers.tables import numbers
from wattsweep.readers.tables.cleanup import plain, spellings, without_pasted
from wattsweep.readers.tables.summary_rows import without_summary_rows
from wattsweep.readers.tables.table import Table, is_wattsweep_table, without_controls


def compare_table(
    table: Table,
    *,
    baseline: str,
    by: str,
    metrics: Sequence[str],
    within: Sequence[str] = (),
    paired: bool = True,
    criteria: Criteria,
    is_complete: bool = False,
) -> pd.DataFrame:
    """Return a comparison of each value in column `by` with `baseline`, for each metric.

    Rows are compared only where they agree in the `within` columns, and in any column of an axis,
    experiment, device, GPU model or other condition that `pooling` knows. With `paired`, a column
    `round` or `repeat` pairs the rows. With `is_complete`, a label gets a comparison without a test
    wherever only the baseline has rows.
    """
    table, by = without_pasted(without_summary_rows(table)), table.column(by)
    metrics = list(dict.fromkeys(map(table.column, metrics)))
    never_pooled = ("experiment", *axes_among(table.header), "device", *_gpu_model_column(table))
    held_equal = dict.fromkeys([*map(table.column, within), *filter(table.has, never_pooled)])
    within = [column for column in held_equal if column != by and column not in metrics]
    if by == "parameters":
        within = [column for column in within if not column.startswith(PARAMETER)]
    if by.startswith((PARAMETER, "parameters")) and any(table.texts(by)):  # other kernels lack it
        table = table.where(list(map(bool, table.texts(by))))
    for column in (by, *within):
        if column in (*RESULT_COLUMNS, "baseline", *metrics) or (column == "label" != by):
            raise WattsweepError(
                f"{table.path}: the results have a column {column!r} of their own. Rename it to "
                "group by it."
            )
    rounds = _round_columns(table, by, within) if paired else []

    text_columns = {by, *within, *rounds}
    if is_wattsweep_table(table):
        text_columns.update(filter(table.has, ("source", "flags", "role")))
        table = table if by == "role" else without_controls(table)
    within += conditions_to_hold(table, [by, *within], {*text_columns, *metrics})
    text_columns.update(within)
    runs = pd.DataFrame({column: table.texts(column) for column in text_columns}, index=table.lines)
    for metric in metrics:
        runs[metric] = table.numbers(metric)
    if ENERGY in metrics and TIME not in runs and table.has(TIME):
        runs[TIME] = [time_s if time_s > 0 else math.nan for time_s in table.numbers(TIME)]
    _check_rows(runs, table, by, metrics)
    for column in within:
        spellings(table.path, runs[column].unique())
    if rounds:
        _check_rounds(runs, table, [by, *within], rounds)
    baseline = _find_baseline(list(dict.fromkeys(runs[by])), baseline, table, by)

    experiments = runs.groupby("experiment", sort=False) if "experiment" in within else [("", runs)]
    results = []
    for name, experiment_runs in experiments:
        design = ComparisonDesign(
            experiment=str(name),
            baseline={by: baseline},
            within=within,
            rounds=rounds,
            metrics=metrics,
            label=lambda run: run[by],
        )
        absent = _absent_rows(experiment_runs, design) if is_complete else []
        results.append(compare(pd.concat([experiment_runs, *absent]), design, criteria))
    comparisons = pd.concat(results, ignore_index=True)
    if not comparisons["baseline_runs"].any():
        raise WattsweepError(
            f"{table.path}: no row can be compared with a value of {baseline!r}"
            + (
                f" with the same {', '.join(within)}. Rename the columns that may differ."
                if within
                else ". Fill in its values."
            )
        )
    return comparisons


def _absent_rows(runs: pd.DataFrame, design: ComparisonDesign) -> Iterator[pd.DataFrame]:
    """Yield a row without values for each label in each place that has only the baseline."""
    ((by, baseline),) = design.baseline.items()
    places = runs[runs[by] == baseline].drop_duplicates(design.key_columns)
    present = set(map(design.key, runs[design.key_columns].to_dict("records")))
    for name in runs[by].unique():
        rows = places.assign(**{by: name}, **dict.fromkeys(design.metrics, math.nan))
        yield rows.loc[[design.key(row) not in present for row in rows.to_dict("records")]]


def _gpu_model_column(table: Table) -> list[str]:
    """Return `["gpu"]` if that column holds names, and not a GPU's index or its utilisation."""
    cells = table.examples("gpu") if table.has("gpu") else []
    return [] if all(map(numbers.begins_as_number, cells)) else ["gpu"]


def _round_columns(table: Table, by: str, within: Sequence[str]) -> list[str]:
    """Return the columns that together name a round, or none if the rows cannot be paired."""
    number = next(filter(table.has, ("round", "repeat")), None)
    if number is None or number in (by, *within):
        return []
    return [c for c in (number, *ROUND_COLUMNS[1:]) if table.has(c) and c != by]


def _check_rows(runs: pd.DataFrame, table: Table, by: str, metrics: Sequence[str]) -> None:
    """Refuse rows without a label or with a value of zero or less, and warn of missing values."""
    if len(unlabelled := runs.index[runs[by] == ""]):
        raise WattsweepError(
            f"{table.path}, line {unlabelled[0]}: {by} is empty. Fill it in, or delete the row."
        )
    for metric in metrics:
        if len(lines := runs.index[runs[metric] <= 0]):
            raise WattsweepError(
                f"{table.path}, line {lines[0]}: {metric} is {runs[metric][lines[0]]:g}, and a "
                "ratio needs positive values. Empty the cell if the reading failed."
            )
        if len(lines := runs.index[runs[metric].isna()]):
            warnings.warn(
                f"{table.path}: {len(lines)} of {len(runs)} rows have no {metric} and are left "
                f"out, the first on line {lines[0]}.",
                stacklevel=2,
            )


def _check_rounds(runs: pd.DataFrame, table: Table, keys: list[str], rounds: list[str]) -> None:
    """Refuse rows without a round, and a configuration that appears twice in one."""
    if len(lines := runs.index[runs[rounds[0]] == ""]):
        raise WattsweepError(
            f"{table.path}, line {lines[0]}: {rounds[0]} is empty. Fill it in, or pass --unpaired."
        )
    if len(lines := runs.index[runs.duplicated([*keys, *rounds])]):
        run = runs.loc[lines[0]]
        raise WattsweepError(
            f"{table.path}, line {lines[0]}: {run[keys[0]]!r} appears twice in {rounds[0]} "
            f"{run[rounds[0]]}. Name the column that tells them apart with --within, or pass "
            "--unpaired."
        )


def _find_baseline(labels: list[str], given: str, table: Table, by: str) -> str:
    """Return the label that the user means, even if it is spelt a little differently."""
    alike = spellings(table.path, labels)
    matches = [given] if given in labels else alike.get(plain(given), [])
    if len(matches) != 1:
        raise WattsweepError(f"{table.path}, column {by}: {unknown('baseline', given, labels)}")
    if len(labels) == 1:
        raise WattsweepError(
            f"{table.path}: {by} is {labels[0]!r} in every row, so there is nothing to compare. "
            "Name another column with --by."
        )
    return matches[0]
