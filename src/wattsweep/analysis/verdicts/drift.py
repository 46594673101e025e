"""Measures how whole rounds differ from each other, which gives the rows of drift.csv."""

import math

import numpy as np
import pandas as pd
from scipy import special

from wattsweep.analysis.energy.run_rows import ENERGY, POWER, TIME
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.axes import AXES, CONFIGURATION_AXES, ROUND_COLUMNS

RATIOS = {ENERGY: "energy_ratio", TIME: "time_ratio", POWER: "power_ratio"}
_CONDITIONS = ("temperature_c", "idle_power_w")
COLUMNS = (*ROUND_COLUMNS, "runs", *_CONDITIONS, *RATIOS.values(), "p", "drifts")

_LEAST_SPREAD = 0.005  # rounds whose levels differ by less are not reported, even if significant


def find_drift(runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    """Return a row per round of one experiment, with its level as a ratio to the typical round's.

    `p` and `drifts`, the metrics that drift, describe all rounds together and are the same in every
    row. The table is empty if nothing was repeated.
    """
    runs = runs[runs.groupby(list(AXES))[ENERGY].transform("size") > 1]
    if runs.empty:
        return pd.DataFrame(columns=list(COLUMNS))
    rounds = runs.groupby(list(ROUND_COLUMNS))
    table = rounds.agg(runs=(ENERGY, "size"), **{name: (name, "median") for name in _CONDITIONS})
    p_values, drifting = [], []
    for metric, column in RATIOS.items():
        logs = np.log(runs[metric].astype(float))
        departures = logs - logs.groupby([runs[axis] for axis in AXES]).transform("median")
        # The sizes of a job share a process, so they count as one.
        keys = [*ROUND_COLUMNS, *CONFIGURATION_AXES]
        jobs = departures.groupby([runs[key] for key in keys]).median().dropna()
        levels, p = _round_effects(jobs)
        table[column] = np.exp(levels)
        p_values.append(np.minimum(len(RATIOS) * p, 1))  # Bonferroni
        if p_values[-1] < criteria.level and np.ptp(levels) > _LEAST_SPREAD:
            drifting.append(metric)
    table["p"] = min((p for p in p_values if not math.isnan(p)), default=math.nan)
    table["drifts"] = ";".join(drifting)
    return table.reset_index()[list(COLUMNS)]


def _round_effects(jobs: pd.Series) -> tuple[pd.Series, float]:
    """Return each round's log level, and the p-value of an F-test that rounds differ, or NaN.

    `jobs` holds each process's log departure from its repeats. This is an analysis of variance by
    round and configuration, fitted by least squares so that one anchor shows the whole shift
    between two sittings. Taking each configuration's mean from both sides gives the same fit as a
    column per configuration would.
    """
    from scipy.sparse.csgraph import connected_components

    rounds = jobs.groupby(level=list(ROUND_COLUMNS))
    levels = rounds.mean()
    if jobs.empty:
        return levels, math.nan
    configuration = jobs.groupby(level=list(CONFIGURATION_AXES)).ngroup().to_numpy()
    values_and_rounds = pd.DataFrame(np.c_[jobs, pd.get_dummies(rounds.ngroup()).to_numpy(float)])
    centred = (
        values_and_rounds - values_and_rounds.groupby(configuration).transform("mean")
    ).to_numpy()
    values, design_matrix = centred[:, 0], centred[:, 1:]
    effects, _, rank, _ = np.linalg.lstsq(design_matrix, values, rcond=1e-9)
    levels[:] = effects
    # Sittings that share no configuration cannot be compared, so each gets its own zero.
    _, linked = connected_components(np.abs(design_matrix.T @ design_matrix) > 1e-9)
    levels -= levels.groupby(linked).transform("median")

    freedom = len(jobs) - (configuration.max() + 1) - rank
    fitted = design_matrix @ effects
    explained, unexplained = np.sum(fitted**2), np.sum((values - fitted) ** 2)
    if not rank or freedom < 1:
        return levels, math.nan
    if not unexplained:
        return levels, float(not explained)
    return levels, float(special.fdtrc(rank, freedom, (explained / rank) / (unexplained / freedom)))


def two_levels(ratios: pd.Series) -> pd.Series | None:
    """Return which rounds are on the higher of two levels.

    Return None unless the rounds fall into two tight groups of two or more.
    """
    ordered = np.sort(ratios.dropna().to_numpy(float))
    if len(ordered) < 4:
        return None
    cut = int(np.argmax(np.diff(ordered))) + 1
    low, high = ordered[:cut], ordered[cut:]
    if min(len(low), len(high)) < 2 or high[0] - low[-1] < 4 * max(np.ptp(low), np.ptp(high)):
        return None
    return ratios >= high[0]
