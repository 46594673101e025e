"""How well the energy ratios of one study agree between two cards.

Each pair of ratios gets Welch's test on their logarithms, with the standard errors that their
paired 95% intervals give.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import wattsweep
from wattsweep.analysis.energy.run_rows import ENERGY

TEST = ["experiment", "kernel", "label", "baseline"]


def energy_tests(pack: Path) -> pd.DataFrame:
    """Return a pack's paired tests of energy, with the mean and deviation of their log ratios."""
    comparisons = wattsweep.load(pack).comparisons
    tests = comparisons[(comparisons["metric"] == ENERGY) & (comparisons["test"] == "paired")]
    rounds = tests["pairs"]  # the table's `t` and `df` are those of the unpaired test
    error = np.log(tests["ci_high"] / tests["ci_low"]) / (2 * stats.t.ppf(0.975, rounds - 1))
    logs = {"log_mean": np.log(tests["ratio"]), "log_deviation": error * np.sqrt(rounds)}
    return tests.assign(**logs).set_index(TEST)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", nargs=2, type=Path)
    first, second = map(energy_tests, parser.parse_args().packs)
    first, second = first.align(second, join="inner", axis=0)
    difference = (first["log_mean"] - second["log_mean"]).abs()
    columns = ("log_mean", "log_deviation", "pairs")
    sides = (one[column].to_numpy() for one in (first, second) for column in columns)
    pairs = pd.DataFrame(
        {
            "flagged": (first["flags"].fillna("") + second["flags"].fillna("")) != "",
            "difference_pct": 100 * np.expm1(difference),
            "differs": stats.ttest_ind_from_stats(*sides, equal_var=False).pvalue < 0.05,
        }
    )
    summary = pairs.groupby("flagged").agg(
        tests=("differs", "size"),
        median_difference_pct=("difference_pct", "median"),
        differing=("differs", "sum"),
    )
    print(summary.round(1), end="\n\n")
    print(pd.crosstab(first["verdict"].rename("first"), second["verdict"].rename("second")))
    most = difference.idxmax()
    ratios = " and ".join(f"{one.loc[most, 'ratio']:.2f}" for one in (first, second))
    print(f"\nThe ratios differ most for {most[2]}: {ratios}.")


if __name__ == "__main__":
    main()
