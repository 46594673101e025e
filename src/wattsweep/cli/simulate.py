"""`wattsweep simulate`: the search's strategy on a recorded space."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsweep.cli.best import ByOption, EnergyOption, PowerOption, TimeOption
from wattsweep.cli.options import DecimalOption, JsonObjectOption, check_decimal, parsed, print_json
from wattsweep.errors import WattsweepError

if TYPE_CHECKING:
    from wattsweep.search.simulation import SimulatedRun, SpaceReplay

_MOST_SEEDS = 1000
_UNITS = {"energy": "J", "time": "s", "edp": "J s"}


def simulate(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE", help="A CSV, a Kernel Tuner cache, T4 results or a search.csv."
        ),
    ],
    objective: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="energy, time or edp. The default is energy if the table has it."
        ),
    ] = None,
    budget: Annotated[
        int, typer.Option(metavar="N", help="How many configurations each search evaluates.")
    ] = 200,
    seeds: Annotated[
        int, typer.Option(metavar="K", help="How many searches to run, with the seeds 0 to K-1.")
    ] = 5,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Use only the rows with this value; repeatable."),
    ] = None,
    by: ByOption = None,
    energy: EnergyOption = None,
    time: TimeOption = None,
    power: PowerOption = None,
    decimal: DecimalOption = None,
    as_json: JsonObjectOption = False,
) -> None:
    """Run the search on a recorded space, without a GPU.

    It shows how many configurations the search must evaluate to come near the table's best. The
    search sees a row's result only once it has chosen that row. Failed rows count too.
    """
    from wattsweep.readers.results.spaces import read_space
    from wattsweep.search.simulation import SpaceReplay
    from wattsweep.study.config import values

    check_decimal(decimal)
    objective = parsed("--objective", values.objective, objective)
    if budget < 1:
        raise WattsweepError(f"--budget is {budget}. Give a number of configurations, such as 200.")
    if not 1 <= seeds <= _MOST_SEEDS:
        raise WattsweepError(f"--seeds is {seeds}. Give a number from 1 to {_MOST_SEEDS}.")
    conditions = list(map(_condition, where or ()))
    columns = {"energy": energy, "time": time, "power": power}
    replay = SpaceReplay(read_space(table, columns, by or (), conditions, decimal), objective)
    runs = [replay.run(seed, budget) for seed in range(seeds)]
    if as_json:
        print_json(_content(replay, runs))
    else:
        _print_runs(replay, runs)


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise WattsweepError(f"--where is {text!r}. Give COLUMN=VALUE, such as experiment=tune.")
    return column.strip(), value.strip()


def _content(replay: "SpaceReplay", runs: Sequence["SimulatedRun"]) -> dict[str, Any]:
    from wattsweep.search.simulation import NEAR

    space = replay.space
    return {
        "objective": replay.objective,
        "estimated": replay.is_estimated,
        "configurations": len(space.rows),
        "best": space.parameters(int(replay.values.argmin())),
        "runs": [
            {
                "seed": run.seed,
                "best": None if run.best is None else space.parameters(run.best),
                "excess": float(run.excess[-1]),
                "evaluations_to_near_best": run.evaluations_to(NEAR),
                "evaluated": space.rows[run.evaluated].tolist(),
            }
            for run in runs
        ],
    }


def _print_runs(replay: "SpaceReplay", runs: Sequence["SimulatedRun"]) -> None:
    from wattsweep.report import formatting
    from wattsweep.report.grid import print_table
    from wattsweep.search.simulation import NEAR

    space, best = replay.space, int(replay.values.argmin())
    varied = [name for name, values in space.levels.items() if len(values) > 1] or space.levels

    def named(index: int | None) -> str:
        if index is None:
            return "none has a result"
        return " ".join(f"{name}={space.parameters(index)[name]}" for name in varied)

    def counted(evaluations: float) -> str:
        return f"{evaluations:g}" if math.isfinite(evaluations) else f"over {budget}"

    budget, near = len(runs[0].evaluated), f"within {formatting.percent(NEAR)}"
    failed = int(((replay.values == math.inf) & ~replay.is_only_timed).sum())
    least = formatting.lone_amount(replay.values[best], _UNITS[replay.objective])
    print(f"{len(space.rows)} configurations, of which {failed} failed.")
    quantity = f"estimated {replay.objective}" if replay.is_estimated else replay.objective
    print(f"The least {quantity} is {least}, at {named(best)}.\n")
    counts = [run.evaluations_to(NEAR) for run in runs]
    header = ["seed", f"{near} after", "excess", f"best of {budget} evaluations"]
    rows = [
        [str(run.seed), counted(count), formatting.share(run.excess[-1]), named(run.best)]
        for run, count in zip(runs, counts, strict=True)
    ]
    print_table(header, rows, {header[-1]}, [])
    print(
        f"\n{sum(map(math.isfinite, counts))} of {len(runs)} searches came {near} of the best. "
        f"The median number of evaluations for that is {counted(statistics.median(counts))}."
    )
