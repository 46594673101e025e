"""The rules that decide a verdict or a tie. The report only words what is decided here.

`pairs` gives each pair its one adjusted p-value and asks `verdict`. A tie follows from that verdict
alone. `level` is the significance level, and `flags_cell` the comparison's `flags` column.
"""

from typing import Literal

from wattsweep.analysis import flags
from wattsweep.analysis.flags import Flag

Verdict = Literal["lower", "higher", "equivalent", "inconclusive"]
"""How a configuration compares with its baseline. `inconclusive` does not show equality."""

DIFFERENCES = ("lower", "higher")
"""The verdicts that show a difference."""


def verdict(
    *, ratio: float, p_adjusted: float, p_equivalence: float, flags_cell: str, level: float
) -> Verdict:
    """Return the verdict on one comparison, whose p-values are NaN if it had no test.

    A pair that was not interleaved is inconclusive, since drift could explain any difference.
    Equivalence comes before a difference, so a significant one inside the margin is `equivalent`.
    """
    if Flag.NOT_INTERLEAVED in flags.split([flags_cell]):
        return "inconclusive"
    if p_equivalence < level:
        return "equivalent"
    if p_adjusted < level:
        return "lower" if ratio < 1 else "higher"
    return "inconclusive"


def was_tested(flags_cell: str) -> bool:
    """Return whether a comparison had a valid test, and so could have shown a difference."""
    return not flags.split([flags_cell]) & flags.UNTESTED


def is_tied(pair_verdict: Verdict, *, flags_cell: str, excess: float) -> bool:
    """Return whether two configurations tie: a valid test showed neither to be lower.

    Two that could not be tested tie only if the `excess` of one mean over the other is zero.
    """
    if not was_tested(flags_cell):
        return excess == 0
    return pair_verdict in ("equivalent", "inconclusive")
