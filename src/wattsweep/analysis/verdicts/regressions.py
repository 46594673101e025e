"""Whether a metric has risen by more than a threshold, for `check` and `compare --fail-above`.

A row of comparisons.csv has **regressed** if the least that its ratio can be is above the
threshold, and **passed** if the most that it can be is not. Otherwise it is **undecided**.
"""

import math

import pandas as pd
from scipy import special

from wattsweep.analysis import flags
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.verdicts import decision
from wattsweep.analysis.verdicts.pair_tests import Row

REGRESSED, PASSED, UNDECIDED = "regressed", "passed", "undecided"
NEW, UNCHANGED, INVALID = "new", "unchanged", "invalid"  # of what a check does not compare
FEWEST_ROUNDS = 3

_LEFT_OUT = {Flag.PARTLY_PAIRED, Flag.MISSING_VALUES}  # such runs could hide a regression
_SPREAD = 4  # the first look gets 1 / (1 + this) of the level


def judged(
    comparisons: pd.DataFrame, threshold: float, level: float, *, tail: float, tests: int
) -> pd.DataFrame:
    """Return the comparisons with `at_least`, `at_most`, `outcome` and `regressed`.

    `level` is that of their intervals. `tail` is the chance that `at_most` is too low. The chance
    that `at_least` is too high is that over the number of `tests`, since any can fail a check.
    """
    rows = comparisons.to_dict("records")
    at_least = [_bound(row, row["ci_low"], level, tail / tests) for row in rows]
    at_most = [
        math.nan
        if flags.split([row["flags"]]) & _LEFT_OUT
        else _bound(row, row["ci_high"], level, tail)
        for row in rows
    ]
    outcomes = [
        REGRESSED if least > 1 + threshold else PASSED if most <= 1 + threshold else UNDECIDED
        for least, most in zip(at_least, at_most, strict=True)
    ]
    regressed = [outcome == REGRESSED for outcome in outcomes]
    return comparisons.assign(
        at_least=at_least, at_most=at_most, outcome=outcomes, regressed=regressed
    )


def judged_once(comparisons: pd.DataFrame, threshold: float, level: float) -> pd.DataFrame:
    """Return the outcomes of a finished table. A row passes if its own interval does."""
    return judged(comparisons, threshold, level, tail=level / 2, tests=len(comparisons))


def tail_of_look(rounds: int, level: float, *, is_last: bool) -> float:
    """Return the share of the error rate that a look after so many rounds may spend.

    The shares of all looks sum to `level`, however many there are. The last gets all that is left.
    """
    left = level * _SPREAD / (_SPREAD + max(rounds - FEWEST_ROUNDS, 0))
    return left if is_last else left / (_SPREAD + rounds - FEWEST_ROUNDS + 1)


def is_decided(outcomes: pd.DataFrame) -> bool:
    """Return whether one configuration needs no further round."""
    return bool(outcomes["regressed"].any() or (outcomes["outcome"] == PASSED).all())


def exit_status(outcomes: pd.DataFrame) -> int:
    """Return 1 for a regression, or else 3 if anything is undecided or nothing was compared."""
    if outcomes["regressed"].any():
        return 1
    found = set(outcomes["outcome"])
    return 3 if UNDECIDED in found or not found & {PASSED, UNCHANGED} else 0


def _bound(row: Row, end: float, level: float, tail: float) -> float:
    """Return an end of a row's interval, moved to leave `tail` beyond it. NaN without a test."""
    if not decision.was_tested(row["flags"]) or not end > 0:
        return math.nan
    df = row["pairs"] - 1 if row["test"] == "paired" else row["df"]
    stretch = special.stdtrit(df, tail) / special.stdtrit(df, level / 2)
    return float(row["ratio"] * math.exp(min(stretch * math.log(end / row["ratio"]), 100)))
