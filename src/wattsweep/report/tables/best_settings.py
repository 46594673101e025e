"""The best clocks and power limits as a table, and a fitted power model as text."""

import math
from collections.abc import Mapping
from typing import Any

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.optima.tradeoffs import OBJECTIVES
from wattsweep.axes import SETTINGS, label
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.results import ExperimentResults
from wattsweep.report.tables.ranking import largest_sizes

_HEADER = (
    *("of", "best for", "setting", "energy", "time"),
    *("against", "saving", "slowdown", "verdict", "flags"),
)
_TEXT_COLUMNS = {"of", "best for", "setting", "against", "verdict", "flags"}


def settings_grid(results: ExperimentResults, size: int | None = None) -> Grid:
    """Return the best settings for each objective at one size, or at every size if that is None."""
    others = [axis for axis in results.swept if axis not in SETTINGS]
    optima = results.optima if size is None else results.optima[results.optima["size"] == size]
    rows = []
    for row in optima.sort_values("size", ascending=False, kind="stable").to_dict("records"):
        against = [row["reference"], formatting.saving(row), formatting.share(row["slowdown"])]
        rows.append(
            [
                label(row, [*others, "size"]),
                OBJECTIVES[row["objective"]],
                label(row, results.swept_settings),
                formatting.lone_amount(row[ENERGY], "J"),
                formatting.lone_amount(row[TIME], "s"),
                *(
                    [*against, formatting.verdict(row)]
                    if row["verdict"]
                    else ["itself", "", "", ""]
                ),
                formatting.flag_list([row["flags"]]),
            ]
        )
    energy = formatting.energy_name(results.estimated)
    return Grid(
        title="The best settings",
        header=[energy if name == "energy" else name for name in _HEADER],
        rows=rows,
        left=_TEXT_COLUMNS,
        spare=["time", energy],
    )


def largest_size_grids(results: ExperimentResults) -> list[Grid]:
    """Return a table of the best settings for each kernel's largest size."""
    return [settings_grid(results, size) for size in largest_sizes(results)]


def model_text(model: Mapping[str, Any]) -> str:
    """Return a row of power_model.csv in words, with the quality of its fit."""
    text = f"{model['static_w']:.1f} W static + {model['dynamic_w_per_ghz']:.1f} W per GHz"
    if math.isfinite(model["ridge_mhz"]):
        text += (
            f", times the square of a voltage that rises by {model['voltage_rise_per_ghz']:.0%} "
            f"per GHz above {model['ridge_mhz']:.0f} MHz"
        )
    fit = f"R² {model['r2']:.4f}, rms error {model['rmse_w']:.1f} W, {model['clocks']} clocks"
    return f"{text} ({fit})"
