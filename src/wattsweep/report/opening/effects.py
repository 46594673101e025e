"""Says where an axis changes energy, and where it does not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wattsweep.analysis import flags
from wattsweep.analysis.verdicts.decision import DIFFERENCES, was_tested
from wattsweep.axes import axis_title, short_size
from wattsweep.errors import listed
from wattsweep.report import formatting
from wattsweep.report.opening.statement import Statement

_MOST_GROUPS, _MOST_NAMED = 4, 3  # with more pairs and kernels, only the extremes are named
_MUCH_GREATER = 1.3  # the factor from which another change is named too
_MULTIPLE_FROM = 3  # the ratio from which a rise is given as a multiple

_MEANINGS = {
    "sync": "With sync=event, each launch waits for the one before. With none, launches are just "
    "queued, and with graph they are replayed from a CUDA graph.",
}


@dataclass(frozen=True)
class AxisEffects:
    """One axis's rows of effects.csv, indexed by their place in that file."""

    axis: str
    rows: pd.DataFrame
    estimated: bool

    @property
    def title(self) -> str:
        """The axis's name as it begins a sentence. A kernel's parameter keeps its spelling."""
        name = axis_title(self.axis)
        return name if self.axis.endswith(f"_{name}") else name.capitalize()

    @property
    def energy(self) -> str:
        return formatting.energy_name(self.estimated)

    @property
    def cases(self) -> int:
        """The number of pairs that the axis has, of which a large sweep tests only some."""
        return int(self.rows["cases"].iloc[0])

    @property
    def meaning(self) -> str:
        """What the axis's values stand for, or "" if their names say it."""
        return _MEANINGS.get(self.axis, "")

    @property
    def flag_causes(self) -> dict[str, str]:
        """The cause of each flag that its tests have, other than `estimated`."""
        return {name: flags.EXPLANATIONS[name][0] for name in formatting.doubts(self.rows["flags"])}

    @property
    def anchor(self) -> str:
        return f"map-{self.axis}"


def magnitudes(rows: pd.DataFrame) -> pd.Series:
    """Return how far each ratio is from 1, such that a half is as far as a double."""
    return np.log(rows["ratio"]).abs().fillna(0)


def effect_statement(effects: AxisEffects) -> Statement:
    """Return what an axis's values change, and where."""
    rows, cases = effects.rows, effects.cases
    groups = len(rows.drop_duplicates(["label", "reference", "kernel"]))
    if groups > _MOST_GROUPS or cases > len(rows):  # of a thinned axis, only the extremes are known
        sentences = list(_of_extremes(effects))
    else:
        pairs = [tests for _, tests in rows.groupby(["label", "reference"], sort=False)]
        pairs.sort(key=lambda tests: _differing(tests).empty)
        sentences = [sentence for tests in pairs for sentence in _of_pair(effects, tests)]
    row, shown = _greatest(rows), magnitudes(_differing(rows)).max()  # NaN if none is shown
    if row["verdict"] == "inconclusive" and magnitudes(rows).max() > _MUCH_GREATER * shown:
        sentences.append(
            f"The means differ most {_contrast(effects, row)}, but {why_undecided(row)}."
        )
    if cases > len(rows):
        sentences.append(
            f"Of {cases:,} cases, {len(rows):,} were tested, from the greatest change to the least."
        )
    lead = f"{effects.title}."
    return Statement(" ".join([lead, *sentences]), anchor=effects.anchor, emphasis=lead)


def why_undecided(test: Any) -> str:
    """Return a clause on an inconclusive test, which may have been no valid test at all."""
    return "the test is inconclusive" if was_tested(test["flags"]) else "no test is valid"


def _differing(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["verdict"].isin(DIFFERENCES)]


def _greatest(rows: pd.DataFrame) -> Any:
    return rows.loc[magnitudes(rows).idxmax()]


def _of_pair(effects: AxisEffects, tests: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence on one value against its reference for each kernel."""
    name, reference = tests[["label", "reference"]].iloc[0]
    if _differing(tests).empty:
        yield f"Between {name} and {reference}, {_no_difference(effects, tests)}."
        return
    kernels = [rows for _, rows in tests.groupby("kernel", sort=False)]
    kernels.sort(key=lambda rows: -_differing(rows)["size"].max() if len(_differing(rows)) else 0)
    for index, rows in enumerate(kernels):
        kernel = rows["kernel"].iloc[0]
        if _differing(rows).empty:
            yield f"In {kernel}, {_no_difference(effects, rows)}."
        elif index:
            yield f"In {kernel} it takes {_differences(effects, rows, '')}."
        else:
            where = "" if effects.axis == "kernel" else f" in {kernel}"
            yield f"Against {reference}, {name} takes {_differences(effects, rows, where)}."


def _differences(effects: AxisEffects, rows: pd.DataFrame, where: str) -> str:
    """Return one kernel's changes at its largest size, and any that are greater or opposite."""
    differing, largest = _differing(rows), rows["size"].max()
    if (last := differing["size"].max()) < largest:
        spans = ", or ".join(
            f"up to {_change([row['ratio']], effects.energy)}{where}{_flagged(row['flags'])}"
            for row in (_greatest(part) for _, part in differing.groupby("verdict"))
        )
        above = _no_difference(effects, rows[rows["size"] > last])
        return f"{spans}, but above n={short_size(last)} {above}"
    top = differing[differing["size"] == largest]
    main = top[top["verdict"] == top["verdict"].mode().iloc[0]]
    text = f"{_change(list(main['ratio']), effects.energy)}{where} at n={short_size(largest)}"
    text += _flagged(*main["flags"]) + _how_often(main, rows[rows["size"] == largest])
    rest = differing.drop(main.index)
    is_alike = rest["verdict"] == main["verdict"].iloc[0]
    alike, opposite = rest[is_alike], rest[~is_alike]
    if len(alike) and magnitudes(alike).max() > _MUCH_GREATER * magnitudes(main).max():
        row = _greatest(alike)
        text += f", and up to {_change([row['ratio']])} at n={short_size(row['size'])}"
        text += _flagged(row["flags"])
    if len(opposite):
        parts = (opposite[opposite["size"] == largest], opposite)
        changes = (
            f"{_change([row['ratio']])} {_where(row)}{_flagged(row['flags'])}"
            for row in (_greatest(part) for part in parts if len(part))
        )
        text += f". But it takes {', and '.join(dict.fromkeys(changes))}"
    return text


def _how_often(shown: pd.DataFrame, cases: pd.DataFrame) -> str:
    """Return in how many cases a change is shown and how many are open, or "" if it is in all."""
    if len(shown) == len(cases):
        return ""
    text = f" in {len(shown)} of {len(cases)} cases"
    if len(shown) == 1 and (at := shown["at"].iloc[0]):
        text += f" ({at})"
    if undecided := (cases["verdict"] == "inconclusive").sum():
        text += f", with {undecided} inconclusive"
    return text


def _of_extremes(effects: AxisEffects) -> Iterator[str]:
    """Yield the greatest saving and rise of an axis, and the kernels where neither is shown."""
    rows = effects.rows
    if (differing := _differing(rows)).empty:
        text = _no_difference(effects, rows)
        yield f"{text[0].upper()}{text[1:]}."
        return
    for verdict, extreme in zip(DIFFERENCES, ("saving", "rise"), strict=True):
        if len(part := differing[differing["verdict"] == verdict]):
            row = _greatest(part)
            contrast = _contrast(effects, row) + _flagged(row["flags"])
            yield f"The greatest significant {extreme} is {contrast}."
    if len(alike := rows[~rows["kernel"].isin(differing["kernel"])]):
        yield f"In {listed(alike['kernel'], _MOST_NAMED)}, {_no_difference(effects, alike)}."


def _contrast(effects: AxisEffects, row: Any) -> str:
    """Return one test's place, its two values and its change."""
    change = _change([row["ratio"]], effects.energy)
    return f"{_where(row)}: against {row['reference']}, {row['label']} takes {change}"


def _no_difference(effects: AxisEffects, rows: pd.DataFrame) -> str:
    """Return a clause on tests of which none is lower or higher. Only some may show equality."""
    cases = f"{len(rows)} cases" if len(rows) > 1 else "the one case"
    if (rows["verdict"] == "equivalent").all():
        return f"the {effects.energy} is equivalent in {'all ' if len(rows) > 1 else ''}{cases}"
    valid = sum(map(was_tested, rows["flags"]))
    finding = "no difference is detected" if valid else "no test is valid"
    if 0 < valid < len(rows):
        cases += f", of which only {valid} could be tested"
    gap = formatting.share((rows["ratio"] - 1).abs().max())
    return f"{finding}, and the means of {effects.energy} differ by up to {gap} in {cases}"


def _change(ratios: Sequence[float], quantity: str = "") -> str:
    """Return ratios on one side of 1 in words, such as `9.1 to 12.8% more energy`."""
    ends = sorted({min(ratios), max(ratios)}, key=lambda ratio: abs(ratio - 1))
    if ends[-1] >= _MULTIPLE_FROM:
        multiples = " to ".join(dict.fromkeys(map(formatting.factor, ends)))
        return f"{multiples} times as much {quantity}".strip()
    shares = " to ".join(dict.fromkeys(formatting.share(abs(end - 1))[:-1] for end in ends))
    return f"{shares}% {'less' if ends[0] < 1 else 'more'} {quantity}".strip()


def place(row: Any) -> str:
    """Return where the two values of a row of effects.csv are compared."""
    return f"{row['at']} n={short_size(row['size'])}".strip()


def _where(row: Any) -> str:
    return f"{'in' if row['at'] else 'at'} {place(row)}"


def _flagged(*cells: str) -> str:
    """Return the flags in these CSV cells in brackets, or else ""."""
    names = formatting.doubts(cells)
    return f" (flagged {', '.join(names)})" if names else ""
