"""Writes numbers as text with their units, rounded to the digits that their intervals justify."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wattsweep.analysis import flags
from wattsweep.analysis.energy.run_rows import ENERGY, POWER, TIME
from wattsweep.analysis.verdicts import decision
from wattsweep.analysis.verdicts.summary import bound_columns
from wattsweep.axes import short_size
from wattsweep.errors import listed

ABSENT = "n/a"
_TIMES, _TIMES_FROM = "\N{MULTIPLICATION SIGN}", 10  # from this ratio, a change is a multiple
_WIDEST_BOUND = 1000  # a ratio; of a bound beyond it, only that is said
_MOST_SIZES = 12
_PREFIXES = {3: "k", 0: "", -3: "m", -6: "\N{MICRO SIGN}", -9: "n"}


@dataclass(frozen=True)
class Quantity:
    """A metric's short name, its title in headings, and its unit."""

    name: str
    title: str
    unit: str

    def heading(self, estimated: bool) -> str:
        """Return the title, labelled as estimated if it is. Time is always measured."""
        return f"{self.title}, estimated" if estimated and self.unit != "s" else self.title


QUANTITIES = {
    ENERGY: Quantity(name="energy", title="Energy per launch", unit="J"),
    TIME: Quantity(name="time", title="Time per launch", unit="s"),
    POWER: Quantity(name="power", title="Mean power", unit="W"),
}


def energy_name(estimated: bool) -> str:
    """Return the word for energy in a sentence, labelled as estimated if it is."""
    return "estimated energy" if estimated else "energy"


def amount(
    value: float, half_width: float, unit: str, like: float | None = None, digits: int = 3
) -> str:
    """Return a value with its interval and unit, such as `2.428 ± 0.012 J`; n/a for 0 or NaN.

    An interval that would pass zero ends there, as in `1.1 [0, 2.4] J`. The half-width gets two
    significant digits. A value without one gets `digits`. The SI prefix suits `like` if that is
    given, so that a whole column can have the same prefix.
    """
    if not math.isfinite(value) or value == 0:
        return ABSENT
    if value < 0:  # energy above an idle power that was measured on a warmer GPU
        return "-" + amount(-value, math.nan, unit, like, digits)
    largest_exponent = 0 if unit == "s" else 3
    exponent = min(max(3 * math.floor(math.log10(like or value) / 3), -9), largest_exponent)
    value, half_width = value / 10**exponent, half_width / 10**exponent
    if not half_width > 0:
        return f"{value:.{_decimals(value, digits)}f} {_PREFIXES[exponent]}{unit}"
    if half_width > value:
        decimals = _decimals(value, 2)
        high = f"{value + half_width:.{decimals}f}"
        return f"{value:.{decimals}f} [0, {high}] {_PREFIXES[exponent]}{unit}"
    decimals = min(_decimals(half_width, 2), _decimals(value, 6))
    return f"{value:.{decimals}f} ± {half_width:.{decimals}f} {_PREFIXES[exponent]}{unit}"


def mean_amount(row: Mapping[Any, Any], metric: str, unit: str, like: float | None = None) -> str:
    """Return the `amount` of a mean in a row of summary.csv, with its interval."""
    _, high = bound_columns(metric)
    return amount(row[metric], row[high] - row[metric], unit, like)


def lone_amount(value: float, unit: str) -> str:
    """Return a value that has no interval, to four significant digits."""
    return amount(value, math.nan, unit, digits=4) if value else f"0 {unit}"


def change(ratio: float) -> str:
    """Return a ratio as a signed percentage or, if it is large, as a multiple."""
    if not math.isfinite(ratio):
        return ABSENT
    return f"{100 * (ratio - 1):+z.1f}%" if ratio < _TIMES_FROM else f"{factor(ratio)}{_TIMES}"


def higher_or_lower(ratio: float) -> str:
    """Return a ratio in words, such as `12.5% higher`."""
    if not (text := change(ratio)).endswith("%"):
        return f"{text} as high"
    return f"{text[1:]} {'lower' if ratio < 1 else 'higher'}"


def change_with_interval(comparison: Mapping[Any, Any]) -> str:
    """Return a comparison's change with any interval, such as `+9.9% [+9.5, +10.3]`."""
    ratio, *ends = (comparison[column] for column in ("ratio", "ci_low", "ci_high"))
    if math.isnan(ends[1]):
        return change(ratio)
    texts = (factor(end) if ratio >= _TIMES_FROM else _change_bound(end) for end in ends)
    return f"{change(ratio)} [{', '.join(texts)}]"


def _change_bound(ratio: float) -> str:
    """Return an end of an interval as `change` would, but without a percent sign."""
    return change(ratio).removesuffix("%") if ratio < _TIMES_FROM else _multiple(ratio)


def _multiple(ratio: float) -> str:
    return f"{factor(ratio)}{_TIMES}" if ratio < _WIDEST_BOUND else f">{_WIDEST_BOUND}{_TIMES}"


def saving(row: Mapping[Any, Any]) -> str:
    """Return a row's saving with any interval, such as `27.0% [26.1, 27.9]`.

    A loss of over 100% is given as the multiple that it costs.
    """
    value, *ends = (
        f"costs {_multiple(1 - row[column])}" if row[column] < -1 else share(row[column])
        for column in ("saving", "saving_ci_low", "saving_ci_high")
    )
    interval = ", ".join(end.removesuffix("%") for end in ends)
    return value if math.isnan(row["saving_ci_low"]) else f"{value} [{interval}]"


def sizes(values: Iterable[object]) -> str:
    """Return the distinct sizes as a list in their short form, cut off if it is long."""
    return listed(map(short_size, values), _MOST_SIZES)


def parts(comparison: Mapping[Any, Any]) -> str:
    """Return the changes in time and in power that make up a change in energy, or "" if unknown."""
    if not math.isfinite(comparison["time_ratio"]):
        return ""
    return f"{change(comparison['time_ratio'])}, {change(comparison['power_ratio'])}"


def repeats_needed(comparison: Mapping[Any, Any]) -> str:
    """Return what would decide an inconclusive test, or "" for any other verdict.

    A pair that has had enough repeats lacks a verdict for the number of tests beside it.
    """
    if verdict(comparison) != "inconclusive" or not decision.was_tested(comparison["flags"]):
        return ""
    if not math.isfinite(needed := comparison["repeats_needed"]):
        return "over 1000 repeats"
    is_enough = needed <= (comparison["pairs"] or comparison["runs"])
    return "test this pair alone" if is_enough else f"{needed:.0f} repeats"


def confidence(significance_level: float) -> str:
    """Return the confidence level that goes with a significance level: `95%` for 0.05."""
    return f"{100 * (1 - significance_level):g}%"


def share(fraction: float) -> str:
    """Return a fraction as a percentage with one decimal, or n/a for NaN."""
    return f"{100 * fraction:z.1f}%" if math.isfinite(fraction) else ABSENT


def percent(fraction: float) -> str:
    """Return a fraction as a rough percentage: two digits below 10%, and no decimals above."""
    return f"{100 * fraction:.2g}%" if fraction < 0.1 else f"{100 * fraction:.0f}%"


def verdict(comparison: Mapping[Any, Any]) -> str:
    """Return a comparison's verdict, which is the same word in every output and in the CSV."""
    return str(comparison["verdict"])


def run_count(runs: int, comparison: Mapping[Any, Any] | None) -> str:
    """Return the number of runs, with the number of pairs behind the verdict if that differs."""
    if comparison and comparison["pairs"] not in (0, runs):
        return f"{runs} ({comparison['pairs']} paired)"
    return str(runs)


def number(value: float, digits: int = 3) -> str:
    return f"{value:.{digits}g}" if math.isfinite(value) else ABSENT


def counted(number: float, noun: str) -> str:
    """Return a number of things, such as `1 run` or `1,200 runs`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def factor(ratio: float) -> str:
    """Return a multiple to three significant digits, such as `1500` and not `1.5e+03`."""
    return number(float(f"{ratio:.3g}"), 6)


def doubts(cells: Iterable[str]) -> list[str]:
    """Return the sorted flags in these CSV cells, except `estimated`, which labels show anyway."""
    return sorted(flags.split(cells) - {flags.Flag.ESTIMATED})


def flag_list(cells: Iterable[str]) -> str:
    """Return the distinct flags in these CSV cells, sorted and separated by commas."""
    return ", ".join(sorted(flags.split(cells)))


def _decimals(value: float, digits: int) -> int:
    """Return the number of decimals that shows a positive value to so many significant digits."""
    return max(0, digits - 1 - math.floor(math.log10(value)))
