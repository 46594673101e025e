"""Optima and power models as text, for the terminal and the page alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from wattsweep.analysis import flags
from wattsweep.analysis.optima import OBJECTIVES
from wattsweep.analysis.runs import ENERGY, TIME
from wattsweep.axes import SETTINGS, label
from wattsweep.report import formatting
from wattsweep.report.results import Results
from wattsweep.report.text_table import explain_flags, print_table

SETTINGS_HEADER = (
    *("of", "best for", "setting", "energy", "time"),
    *("against", "saving", "slowdown", "verdict", "flags"),
)
TEXT_COLUMNS = {"of", "best for", "setting", "configuration", "against", "verdict", "flags"}


def setting_rows(results: Results, size: int | None = None) -> list[list[str]]:
    """Under SETTINGS_HEADER, at one size or at all."""
    others = [axis for axis in results.swept if axis not in SETTINGS]
    optima = results.optima if size is None else results.optima[results.optima["size"] == size]
    rows = []
    for row in optima.sort_values("size", ascending=False, kind="stable").to_dict("records"):
        test = row | {"ci_low": 1 - row["saving_ci_high"], "ci_high": 1 - row["saving_ci_low"]}
        low, high = (_share(row[f"saving_ci_{end}"]) for end in ("low", "high"))
        interval = f" [{low[:-1]}, {high[:-1]}]" * math.isfinite(row["saving_ci_low"])
        against = [row["reference"], _share(row["saving"]) + interval, _share(row["slowdown"])]
        rows.append(
            [
                label(row, [*others, "size"]),
                OBJECTIVES[row["objective"]],
                label(row, results.swept_settings),
                formatting.lone_amount(row[ENERGY], "J"),
                formatting.lone_amount(row[TIME], "s"),
                *(
                    [*against, formatting.verdict(test)]
                    if row["verdict"]
                    else ["itself", "", "", ""]
                ),
                formatting.flag_list([row["flags"]]),
            ]
        )
    return rows


def model_text(model: Mapping[str, Any]) -> str:
    text = f"{model['static_w']:.1f} W static + {model['dynamic_w_per_ghz']:.1f} W per GHz"
    if math.isfinite(model["ridge_mhz"]):
        text += (
            f", times the square of a voltage that rises by {model['voltage_rise_per_ghz']:.0%} "
            f"per GHz above {model['ridge_mhz']:.0f} MHz"
        )
    fit = f"R² {model['r2']:.4f}, rms error {model['rmse_w']:.1f} W, {model['clocks']} clocks"
    return f"{text} ({fit})"


def print_settings(results: Results, size: int) -> None:
    if rows := setting_rows(results, size):
        print()
        print_table(list(SETTINGS_HEADER), rows, TEXT_COLUMNS, spare=["time", "energy"])


def print_best(groups: Sequence[Mapping[str, Any]]) -> None:
    for group in groups:
        title = [_named(group["within"]), f"{group['configurations']} configurations"]
        print(": ".join(filter(None, title)))
        rows = [[OBJECTIVES[name], *_cells(point)] for name, point in group["best"].items()]
        header = ["best for", "configuration", "energy", "time", "power", "runs", "flags"]
        for row, point in zip(rows, group["best"].values(), strict=True):
            other = point["reference"]
            if other and other["configuration"] != point["configuration"]:
                row += [
                    _named(other["configuration"]),
                    _share(point["saving"]),
                    _share(point["slowdown"]),
                ]
            else:
                row += ["", "", ""]
        print_table(
            [*header, "against", "saving", "slowdown"], rows, TEXT_COLUMNS, ["power", "runs"]
        )
        if front := [_named(point["configuration"]) for point in group["pareto"]]:
            print(f"Pareto front of time and energy, fastest first: {'; '.join(front)}")
        if model := group["power_model"]:
            print(f"Fitted power: {model_text(model)}")
        print()
    print("These are the table's own means: whether a difference is real is not tested.")
    explain_flags(flags.split(p["flags"] for group in groups for p in group["best"].values()))


def _cells(point: Mapping[str, Any]) -> list[str]:
    units = {"energy_j": "J", "time_s": "s", "mean_power_w": "W"}
    return [
        _named(point["configuration"]),
        *(formatting.lone_amount(point[key], unit) for key, unit in units.items()),
        str(point["runs"]),
        formatting.flag_list([point["flags"]]),
    ]


def _named(values: Mapping[str, object]) -> str:
    return " ".join(f"{column}={value}" for column, value in values.items())


def _share(share: float) -> str:
    return f"{100 * share:.1f}%" if math.isfinite(share) else formatting.ABSENT
