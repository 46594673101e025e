"""Configurations in order of energy, as text for the terminal and the page alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wattsweep.analysis.runs import ABOVE_IDLE, ENERGY, HOST_ENERGY
from wattsweep.analysis.summary import interval_column
from wattsweep.axes import AXES
from wattsweep.report import formatting
from wattsweep.report.formatting import QUANTITIES
from wattsweep.report.results import Results


@dataclass(frozen=True)
class Entry:
    rank: str
    label: str
    amounts: list[str]  # in the order of QUANTITIES
    above_idle: str
    host: str  # its energy per launch, if that was recorded
    runs: str
    change: str  # of energy, against the baseline
    parts: str  # of that change: time and power
    verdict: str
    repeats_needed: str
    flags: str


def ranking(results: Results, size: int) -> list[Entry]:
    comparisons = results.comparisons
    energy = comparisons[(comparisons["metric"] == ENERGY) & (comparisons["size"] == size)]
    by_setting = {_setting(row): row for row in energy.to_dict("records")}
    rows = results.summary[results.summary["size"] == size].sort_values(ENERGY, kind="stable")
    typical = rows[list(QUANTITIES)].median()
    entries, baselines = [], set(energy["baseline"])
    for rank, row in enumerate(rows.to_dict("records"), start=1):
        comparison = by_setting.get(_setting(row))
        is_baseline = results.label(row) + f" n={size}" in baselines or (
            bool(results.baseline) and results.baseline.items() <= row.items()
        )
        entries.append(
            Entry(
                rank=str(rank) if row[ENERGY] > 0 else "",
                label=results.label(row),
                amounts=[
                    formatting.amount(
                        row[metric], row[interval_column(metric)], quantity.unit, typical[metric]
                    )
                    for metric, quantity in QUANTITIES.items()
                ],
                above_idle=formatting.amount(
                    row[ABOVE_IDLE], row[interval_column(ABOVE_IDLE)], "J", typical[ENERGY]
                ),
                host=formatting.amount(row[HOST_ENERGY], row[interval_column(HOST_ENERGY)], "J")
                * (row[HOST_ENERGY] > 0),
                parts=formatting.parts(comparison) if comparison else "",
                repeats_needed=formatting.repeats_needed(comparison) if comparison else "",
                runs=formatting.run_count(row["runs"], comparison),
                change=formatting.change_with_interval(comparison) if comparison else "",
                verdict=formatting.verdict(comparison) if comparison else "baseline" * is_baseline,
                flags=formatting.flag_list([row["flags"], (comparison or row)["flags"]]),
            )
        )
    return entries


def _setting(row: Mapping[Any, Any]) -> tuple[object, ...]:
    return tuple(row[axis] for axis in AXES)
