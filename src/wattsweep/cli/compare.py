"""`wattsweep compare`: the pipeline's statistical tests on a user's table."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from wattsweep import files
from wattsweep.cli.options import (
    DecimalOption,
    JsonRowsOption,
    MarkdownOption,
    check_decimal,
    check_level,
    gating,
    parse_threshold,
    print_json,
)
from wattsweep.errors import WattsweepError


def compare(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV with a row per run.")],
    baseline: Annotated[
        str, typer.Option(metavar="LABEL", help="The label that the others are compared with.")
    ],
    by: Annotated[str, typer.Option(metavar="COLUMN", help="The column of labels.")] = "label",
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to test; repeatable.  [default: energy_j]"),
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Compare separately for each value of this column; repeatable."
        ),
    ] = None,
    unpaired: Annotated[
        bool, typer.Option("--unpaired", help="Do not pair rows by a `round` or `repeat` column.")
    ] = False,
    significance_level: Annotated[
        float, typer.Option(help="The significance level of the verdicts and intervals.")
    ] = 0.05,
    equivalence_margin: Annotated[
        float,
        typer.Option(help="The relative difference within which two labels count as equivalent."),
    ] = 0.01,
    decimal: DecimalOption = None,
    as_json: JsonRowsOption = False,
    fail_above: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="Exit with 1 if a label is shown to be higher by more than this, such as 2%, and "
            "with 3 if that is undecided.",
        ),
    ] = None,
    markdown: MarkdownOption = None,
) -> None:
    """Test each label of a table against a baseline label.

    Rows with the same `round` or `repeat` are paired. Rows that differ in experiment, device,
    batch size, model, data type or one of wattsweep's axes are never pooled. A warning names any
    other column that seems to be a setting and is pooled over.
    """
    from wattsweep.analysis.verdicts import regressions
    from wattsweep.analysis.verdicts.comparison import RESULT_COLUMNS, Criteria
    from wattsweep.analysis.verdicts.user_table import compare_table
    from wattsweep.readers.tables.table import read_table
    from wattsweep.report.terminal.campaign import print_comparisons, with_places
    from wattsweep.report.terminal.regressions import RegressionAnswer

    check_level(significance_level)
    if not 0 <= equivalence_margin < 0.5:
        raise WattsweepError(
            f"--equivalence-margin is {equivalence_margin:g}. Give a share below 0.5, such as 0.01 "
            "for 1%."
        )
    check_decimal(decimal)
    threshold = None if fail_above is None else parse_threshold("--fail-above", fail_above)
    if markdown and threshold is None:
        raise WattsweepError("--markdown writes the outcome of --fail-above. Add that option.")
    if markdown and markdown.resolve() == table.resolve():
        raise WattsweepError(f"--markdown would replace the table {table}. Name another file.")
    criteria = Criteria(level=significance_level, margin=equivalence_margin)
    metrics = metric or ["energy_j"]
    columns, remedy = [by, *metrics], "Name the columns to use with --by and --metric."
    with nullcontext() if threshold is None else gating(markdown):
        source = read_table(table, columns, decimal, remedy, unheaded=[columns])
        comparisons = compare_table(
            source,
            baseline=baseline,
            by=by,
            metrics=metrics,
            within=within or [],
            paired=not unpaired,
            criteria=criteria,
            is_complete=threshold is not None,
        )
        shown = {"label", "baseline", source.column(by), *RESULT_COLUMNS}
        settings = [column for column in comparisons.columns if column not in shown]
        if threshold is not None:
            comparisons = regressions.judged_once(comparisons, threshold, criteria.level)
        if as_json:
            print_json(comparisons.to_dict("records"))
        else:
            print_comparisons(comparisons, settings, criteria)
        if threshold is not None:
            answer = RegressionAnswer(with_places(comparisons, settings), threshold, baseline)
            if markdown:
                files.replace(markdown, answer.as_markdown())
            if not as_json:
                print("", *answer.sentences(), sep="\n")
            raise typer.Exit(regressions.exit_status(comparisons))
