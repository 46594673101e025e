"""How whole rounds differ from each other, as the rows of drift.csv."""

import math

import numpy as np
import pandas as pd

from wattsweep.analysis.comparison import ROUND_COLUMNS, Criteria
from wattsweep.analysis.runs import ENERGY, POWER, TIME
from wattsweep.analysis.updates import Array
from wattsweep.axes import AXES, CONFIGURATION_AXES

RATIOS = {ENERGY: "energy_ratio", TIME: "time_ratio", POWER: "power_ratio"}
COLUMNS = (*ROUND_COLUMNS, "runs", "temperature_c", *RATIOS.values(), "p", "drifts")

_LEAST_SPREAD = 0.005  # below which drift is real enough, and of no consequence


def find_drift(runs: pd.DataFrame, criteria: Criteria) -> pd.DataFrame:
    """A row per round of one experiment, with its level as a ratio to the typical round's.

    `p` and `drifts` are the same in every row: they are of the rounds together.
    """
    runs = runs[runs.groupby(list(AXES))[ENERGY].transform("size") > 1]
    if runs.empty:
        return pd.DataFrame(columns=list(COLUMNS))
    rounds = runs.groupby(list(ROUND_COLUMNS))
    table = rounds.agg(runs=(ENERGY, "size"), temperature_c=("temperature_c", "median"))
    p_values, drifting = [], []
    for metric, column in RATIOS.items():
        logs = np.log(runs[metric].astype(float))
        departures = logs - logs.groupby([runs[axis] for axis in AXES]).transform("median")
        # The sizes of a job share a process, so they count as one.
        keys = [*ROUND_COLUMNS, *CONFIGURATION_AXES]
        jobs = departures.groupby([runs[key] for key in keys]).median().dropna()
        levels = _round_levels(jobs)
        table[column] = np.exp(levels)
        p_values.append(np.minimum(len(RATIOS) * _round_effect_p(jobs), 1))  # Bonferroni
        if p_values[-1] < criteria.level and np.ptp(levels) > _LEAST_SPREAD:
            drifting.append(metric)
    table["p"] = min((p for p in p_values if not math.isnan(p)), default=math.nan)
    table["drifts"] = ";".join(drifting)
    return table.reset_index()[list(COLUMNS)]


def _indicators(jobs: pd.Series) -> tuple[Array, Array]:
    """A row per job, and a column per round and per configuration."""
    rounds, configurations = (
        pd.get_dummies(jobs.groupby(level=list(levels)).ngroup()).to_numpy(float)
        for levels in (ROUND_COLUMNS, CONFIGURATION_AXES)
    )
    return rounds, configurations


def _round_levels(jobs: pd.Series) -> pd.Series:
    """By least squares, so that one anchor shows the whole shift between two sittings."""
    from scipy.sparse.csgraph import connected_components

    levels = jobs.groupby(level=list(ROUND_COLUMNS)).mean()
    if jobs.empty:
        return levels
    rounds, configurations = _indicators(jobs)
    levels[:] = np.linalg.lstsq(np.hstack([rounds, configurations]), jobs)[0][: len(levels)]
    # Sittings that share no configuration cannot be held against each other.
    took_part = rounds.T @ configurations
    _, linked = connected_components(took_part @ took_part.T)
    return levels - levels.groupby(linked).transform("median")


def _round_effect_p(jobs: pd.Series) -> float:
    """The F-test of rounds in a two-way analysis of variance by round and configuration."""
    from statsmodels.regression.linear_model import OLS

    rounds, configurations = _indicators(jobs)
    both = np.column_stack([configurations, rounds[:, 1:]])
    if not configurations.shape[1] < (np.linalg.matrix_rank(both) if len(jobs) else 0) < len(jobs):
        return math.nan
    full, plain = (OLS(jobs.to_numpy(), design).fit() for design in (both, configurations))
    if not np.ptp(jobs):
        return 1.0
    return float(full.compare_f_test(plain)[1]) if full.ssr else 0.0


def two_levels(ratios: pd.Series) -> pd.Series | None:
    """Which rounds are on the higher level, if they fall into two tight groups of two or more."""
    ordered = np.sort(ratios.dropna().to_numpy(float))
    if len(ordered) < 4:
        return None
    cut = int(np.argmax(np.diff(ordered))) + 1
    low, high = ordered[:cut], ordered[cut:]
    if min(len(low), len(high)) < 2 or high[0] - low[-1] < 4 * max(np.ptp(low), np.ptp(high)):
        return None
    return ratios >= high[0]
