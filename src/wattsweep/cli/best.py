"""`wattsweep best`: the best configurations in a user's table."""

from pathlib import Path
from typing import Annotated

import typer

from wattsweep.cli.options import DecimalOption, JsonObjectOption, check_decimal, parsed, print_json

_QUANTITY = "COLUMN[:UNIT]"
ByOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column that identifies a configuration; repeatable."),
]
EnergyOption = Annotated[
    str | None, typer.Option(metavar=_QUANTITY, help="The column of energy, such as E:mJ.")
]
TimeOption = Annotated[
    str | None, typer.Option(metavar=_QUANTITY, help="The column of time, such as time:ms.")
]
PowerOption = Annotated[
    str | None, typer.Option(metavar=_QUANTITY, help="The column of mean power.")
]


def best(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE", help="A CSV, Zeus's log, a Kernel Tuner cache or T4 results."
        ),
    ],
    by: ByOption = None,
    within: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Rank separately for each value of this column; repeatable."
        ),
    ] = None,
    energy: EnergyOption = None,
    time: TimeOption = None,
    power: PowerOption = None,
    peak_power: Annotated[
        str | None, typer.Option(metavar=_QUANTITY, help="The column of peak power.")
    ] = None,
    max_power_w: Annotated[
        str | None,
        typer.Option(
            "--max-power-w",
            "--power-cap",
            metavar="W",
            help="Also find the best among those whose peak power is at most this.",
        ),
    ] = None,
    max_slowdown: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="Also find the best among those at most this much slower than the "
            "fastest, such as 5%.",
        ),
    ] = None,
    decimal: DecimalOption = None,
    as_json: JsonObjectOption = False,
) -> None:
    """Find the best configurations in a table of results.

    It gives the best for energy, energy-delay product, time and peak power, and the Pareto fronts.
    Columns are recognised by their names unless options name them. Several rows of one
    configuration are its repeats, which show whether it is tied with the best.
    """
    from wattsweep.analysis.optima.tradeoffs import Limits
    from wattsweep.analysis.optima.user_table import find_best
    from wattsweep.analysis.verdicts.comparison import Criteria
    from wattsweep.readers.results.configurations import read_configurations
    from wattsweep.report.terminal.best import print_best
    from wattsweep.study.config import values

    check_decimal(decimal)
    limits = Limits(
        max_power_w=parsed("--max-power-w", values.watts, max_power_w),
        max_slowdown=parsed("--max-slowdown", values.slowdown, max_slowdown),
    )
    columns = {"energy": energy, "time": time, "power": power, "peak_power": peak_power}
    configurations = read_configurations(table, columns, by or [], within or [], decimal)
    groups = find_best(configurations, Criteria(), limits)
    if as_json:
        print_json({"groups": groups})
    else:
        print_best(groups, limits)
