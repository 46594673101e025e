"""Reasons to doubt a run or a comparison. A cell holds several, separated by semicolons."""

from collections.abc import Iterable
from enum import StrEnum


class Flag(StrEnum):
    ESTIMATED = "estimated"
    NO_READING = "no_reading"
    TOO_FEW_SAMPLES = "too_few_samples"
    LAGGING_READING = "lagging_reading"
    LAUNCH_BOUND = "launch_bound"
    POWER_CAPPED = "power_capped"
    THERMALLY_THROTTLED = "thermally_throttled"
    TOO_FEW_REPEATS = "too_few_repeats"
    MISSING_VALUES = "missing_values"
    NO_VARIANCE = "no_variance"
    NOT_INTERLEAVED = "not_interleaved"
    PARTLY_PAIRED = "partly_paired"
    MIXED_SOURCES = "mixed_sources"


EXPLANATIONS: dict[str, tuple[str, str]] = {
    Flag.ESTIMATED: (
        "No sensor was read: power and energy are estimated from CPU load. Time is measured.",
        "Run on a GPU before quoting joules or watts.",
    ),
    Flag.NO_READING: (
        "The readings that energy_method allows were absent or stood still during the run.",
        "Use energy_method: auto, or raise duration_s.",
    ),
    Flag.TOO_FEW_SAMPLES: (
        "The sensor updated only a few times during the run, or its readings have a gap.",
        "Raise duration_s.",
    ),
    Flag.LAGGING_READING: (
        "The reading is a one-second moving mean that still held power from before the load.",
        "Use energy_method: auto, or set warmup_s to 1.2 or more.",
    ),
    Flag.LAUNCH_BOUND: (
        "A launch took less than twice as long as one with nothing to compute, so the Python "
        "binding and the driver may have set the pace, and not the kernel.",
        "Judge kernels and frameworks at larger sizes.",
    ),
    Flag.POWER_CAPPED: (
        "The card held its clock down to stay under its power limit. Short runs at the limit "
        "read high.",
        "Set warmup_s to 2 or more.",
    ),
    Flag.THERMALLY_THROTTLED: (
        "The card slowed down because it was too hot.",
        "Check its cooling, then measure again in a new campaign.",
    ),
    Flag.TOO_FEW_REPEATS: (
        "One side has fewer than two runs, so there is no test.",
        "Raise repeats, or finish the campaign.",
    ),
    Flag.MISSING_VALUES: (
        "Some runs have no value for this metric and were left out.",
        "See those runs' own flags.",
    ),
    Flag.NO_VARIANCE: (
        "Neither side varies at all, so the values are too coarse to test.",
        "Record more digits, or longer runs.",
    ),
    Flag.NOT_INTERLEAVED: (
        "Fewer than two runs share a round, a card and a sitting with the baseline, so drift "
        "cannot be told from a difference.",
        "Raise repeats by four or more: new rounds hold both. `wattsweep compare --unpaired` "
        "judges without rounds, and is open to drift.",
    ),
    Flag.PARTLY_PAIRED: (
        "Only the runs that share a round, a card and a sitting with the baseline count towards "
        "the verdict. With two or three pairs, even a large effect can miss it.",
        "Raise repeats until four or more rounds are paired.",
    ),
    Flag.MIXED_SOURCES: (
        "The runs' energy came from different readings.",
        "Choose one with energy_method.",
    ),
}
"""Cause and remedy."""


def split(cells: Iterable[str]) -> set[str]:
    return {name for cell in cells for name in cell.split(";") if name}


def join(cells: Iterable[str]) -> str:
    return ";".join(sorted(split(cells)))
