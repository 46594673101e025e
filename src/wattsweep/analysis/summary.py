"""Repeats aggregated into the rows of summary.csv."""

import pandas as pd

from wattsweep.analysis import flags, statistics
from wattsweep.analysis.runs import ABOVE_IDLE, HOST_ENERGY, METRICS, OBSERVED, PEAK
from wattsweep.axes import AXES


def interval_column(metric: str) -> str:
    """Where the half-width of a metric's interval is: `mean_power_ci_w` for `mean_power_w`."""
    quantity, _, unit = metric.rpartition("_")
    return f"{quantity}_ci_{unit}"


def summarise(runs: pd.DataFrame, level: float) -> pd.DataFrame:
    """One row per experiment, configuration and size. Anchors and controls change no mean."""
    keys = ["experiment", *AXES, "device"]
    rows = []
    for setting, group in runs[runs["role"] == "run"].groupby(keys, sort=False):
        row = {**dict(zip(keys, setting, strict=True)), "runs": len(group)}
        for metric in (*METRICS, PEAK, ABOVE_IDLE, HOST_ENERGY):
            values = group[metric].dropna()
            row[metric] = values.mean()
            row[interval_column(metric)] = statistics.half_width(values.to_numpy(float), level)
        for column in ("idle_power_w", "temperature_c", *OBSERVED.values()):
            row[column] = group[column].mean()
        rows.append(row | {name: flags.join(group[name]) for name in ("source", "flags")})
    return pd.DataFrame(rows)
