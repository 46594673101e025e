"""`wattsweep best`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsweep.cli.options import Decimal, check_decimal, print_json

_QUANTITY = "COLUMN[:UNIT]"


def best(
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A CSV, or a Kernel Tuner cache file.")
    ],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="What names a configuration; repeatable."),
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Rank only rows that agree in it; repeatable."),
    ] = None,
    energy: Annotated[str | None, typer.Option(metavar=_QUANTITY, help="Such as E:mJ.")] = None,
    time: Annotated[str | None, typer.Option(metavar=_QUANTITY, help="Such as time:ms.")] = None,
    power: Annotated[str | None, typer.Option(metavar=_QUANTITY, help="Mean power.")] = None,
    decimal: Decimal = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print an object as JSON.")] = False,
) -> None:
    """The best configuration for energy, energy-delay product and time, and the Pareto front.

    Columns are found by their names unless they are given. Rows of one configuration are averaged.
    """
    from wattsweep.analysis.any_optima import find_best
    from wattsweep.report.optima_table import print_best
    from wattsweep.samples.configurations import read_configurations

    check_decimal(decimal)
    named = {"energy": energy, "time": time, "power": power}
    groups = find_best(read_configurations(table, named, by or [], within or [], decimal))
    if as_json:
        print_json({"groups": groups})
    else:
        print_best(groups)
