"""An experiment's configurations in order of energy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ABOVE_IDLE, ENERGY, HOST_ENERGY
from wattsweep.analysis.verdicts.points import has_parts, levelled_summary
from wattsweep.axes import AXES, label, short_size
from wattsweep.report import formatting, remarks
from wattsweep.report.formatting import QUANTITIES
from wattsweep.report.grid import Grid
from wattsweep.report.results import ExperimentResults

_MOST_LATEX_SIZES = 16
_REMARKS = (remarks.noise_floor, remarks.control_notice, remarks.gpu_notice, remarks.drift_notice)


@dataclass(frozen=True)
class RankingRow:
    """One configuration in a ranking, as text. A cell that does not apply is ""."""

    rank: str
    label: str
    amounts: list[str]  # in the order of QUANTITIES
    above_idle: str
    host: str  # the host's energy per launch, if that was recorded
    runs: str
    change: str  # in energy, against the baseline
    parts: str  # the changes in time and in power that make it up
    verdict: str
    repeats_needed: str
    flags: str


def ranking(results: ExperimentResults, size: int) -> list[RankingRow]:
    """Return the ranking at one size. Each problem has its own ranks and SI prefixes."""
    comparisons = results.comparisons
    energy = comparisons[(comparisons["metric"] == ENERGY) & (comparisons["size"] == size)]
    summary = results.summary[results.summary["size"] == size]
    on_one_level = summary
    if has_parts(runs := results.runs[results.runs["size"] == size]):
        on_one_level = levelled_summary(summary, runs)
    problems = summary.assign(standing=on_one_level[ENERGY]).groupby("problem", sort=False)
    return [entry for _, rows in problems for entry in _ranked(results, rows, energy)]


def largest_sizes(results: ExperimentResults) -> list[int]:
    """Return the distinct largest sizes of the kernels, in descending order."""
    return sorted(set(results.summary.groupby("kernel")["size"].max()), reverse=True)


def ranking_grid(results: ExperimentResults, size: int) -> Grid:
    """Return the ranking at one size, for the terminal and for LaTeX."""
    return _grid(results, size, ranking(results, size))


def page_ranking(results: ExperimentResults, size: int) -> Grid:
    """Return the ranking at one size with its verdicts early, and with two further energies."""
    entries = ranking(results, size)
    grid, suffix = _grid(results, size, entries), " (estimated)" if results.estimated else ""
    added = {f"energy above idle{suffix}": [entry.above_idle for entry in entries]}
    added["host's energy"] = [entry.host for entry in entries]
    table = pd.DataFrame(grid.rows, columns=grid.header).assign(**added)
    first = [*grid.header[:3], "energy vs baseline", "verdict", "to decide", "flags"]
    header = list(dict.fromkeys([*first, *table.columns]))
    return replace(
        grid,
        header=header,
        rows=table[header].to_numpy().tolist(),
        spare=[*added, *grid.spare],
        numbers=results.summary[results.summary["size"] == size],
    )


def _grid(results: ExperimentResults, size: int, entries: list[RankingRow]) -> Grid:
    facts = [results.fixed_label, f"n={short_size(size)}", f"on {results.device}"]
    suffix = " (estimated)" if results.estimated else ""
    amounts = [q.name if q.unit == "s" else q.name + suffix for q in QUANTITIES.values()]
    return Grid(
        title=f"{results.name}: {' '.join(filter(None, facts))}",
        header=[
            *("#", "configuration", *amounts, "runs", "energy vs baseline"),
            *("change in time, power", "verdict", "to decide", "flags"),
        ],
        rows=[
            [
                *(e.rank, e.label, *e.amounts, e.runs, e.change),
                *(e.parts, e.verdict, e.repeats_needed, e.flags),
            ]
            for e in entries
        ],
        left={"configuration", "verdict", "to decide", "flags"},
        spare=[amounts[2], "to decide", "change in time, power", amounts[1]],
        notes=[_legend(results)],
    )


def terminal_ranking(results: ExperimentResults) -> Iterator[Grid | str]:
    """Yield the ranking at each kernel's largest size, and then its legend and remarks as lines."""
    for size in largest_sizes(results):
        yield replace(ranking_grid(results, size), notes=())
    yield _legend(results)
    if len(results.comparisons):
        yield remarks.verdict_legend(results.criteria)
    yield from filter(None, (results.note, *(remark(results) for remark in _REMARKS)))


def _legend(results: ExperimentResults) -> str:
    baseline = f" Baseline: {results.baseline_label}." if results.baseline else ""
    return f"Per launch; ± and [ ] are {results.confidence} intervals over repeats.{baseline}"


def latex_rankings(results: ExperimentResults) -> dict[str, Grid]:
    """Return the ranking at each size by name, or at the largest ones if there are many."""
    sizes = sorted(set(results.summary["size"]))[-_MOST_LATEX_SIZES:]
    return {f"ranking-n{short_size(size)}": ranking_grid(results, size) for size in sizes}


def _ranked(
    results: ExperimentResults, rows: pd.DataFrame, energy: pd.DataFrame
) -> list[RankingRow]:
    """Rank one problem's `rows` of the summary. `energy` has the tests of energy at their size."""
    by_point = {_point(row): row for row in energy.to_dict("records")}
    typical = rows[list(QUANTITIES)].median()
    entries, baselines = [], set(energy["baseline"])
    in_order = rows.sort_values("standing", kind="stable")
    for rank, row in enumerate(in_order.to_dict("records"), start=1):
        comparison = by_point.get(_point(row))
        is_baseline = label(row, [*results.swept, "size"]) in baselines or (
            bool(results.baseline) and results.baseline.items() <= row.items()
        )
        untested = "baseline" if is_baseline else ""
        entries.append(
            RankingRow(
                rank=str(rank) if row[ENERGY] > 0 else "",
                label=results.label(row),
                amounts=[
                    formatting.mean_amount(row, metric, quantity.unit, typical[metric])
                    for metric, quantity in QUANTITIES.items()
                ],
                above_idle=formatting.mean_amount(row, ABOVE_IDLE, "J", typical[ENERGY]),
                host=formatting.mean_amount(row, HOST_ENERGY, "J") if row[HOST_ENERGY] > 0 else "",
                parts=formatting.parts(comparison) if comparison else "",
                repeats_needed=formatting.repeats_needed(comparison) if comparison else "",
                runs=formatting.run_count(row["runs"], comparison),
                change=formatting.change_with_interval(comparison) if comparison else "",
                verdict=formatting.verdict(comparison) if comparison else untested,
                flags=formatting.flag_list([row["flags"], (comparison or row)["flags"]]),
            )
        )
    return entries


def _point(row: Mapping[Any, Any]) -> tuple[object, ...]:
    return tuple(row[axis] for axis in AXES)
