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

TEST = ["experiment", "kernel", "label", "baseline"]


def energy_tests(pack: Path) -> pd.DataFrame:
    """Return a pack's paired tests of energy, with each log ratio's variance and its `df`."""
    comparisons = wattsweep.load(pack).comparisons
    tests = comparisons.query("metric == 'energy_per_launch_j' and test == 'paired'")
    df = tests["pairs"] - 1  # the table's own column is that of the unpaired test
    error = np.log(tests["ci_high"] / tests["ci_low"]) / (2 * stats.t.ppf(0.975, df))
    return tests.assign(variance=error**2, df=df).set_index(TEST)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", nargs=2, type=Path)
    first, second = map(energy_tests, parser.parse_args().packs)
    first, second = first.align(second, join="inner", axis=0)
    difference = np.log(first["ratio"] / second["ratio"]).abs()
    variance = first["variance"] + second["variance"]
    df = variance**2 / sum(one["variance"] ** 2 / one["df"] for one in (first, second))
    pairs = pd.DataFrame(
        {
            "flagged": (first["flags"].fillna("") + second["flags"].fillna("")) != "",
            "difference_pct": 100 * np.expm1(difference),
            "differs": 2 * stats.t.sf(difference / np.sqrt(variance), df) < 0.05,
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
