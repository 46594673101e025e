"""Arranges an axis's tests as maps of ratios, for the page and for the figure of the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wattsweep.analysis.optima.effects import spread_over
from wattsweep.analysis.verdicts.decision import DIFFERENCES
from wattsweep.axes import short_size
from wattsweep.report import formatting
from wattsweep.report.opening.effects import AxisEffects, magnitudes

_MOST_ROWS, _MOST_COLUMNS, _MOST_MAPS = 12, 10, 6
_FULL_COLOUR_AT = 0.7  # the magnitude of a ratio of 2
_LEAST_COLOUR = 0.22  # so that the smallest difference still stands out from white
_RGB = {"lower": (74, 190, 160), "higher": (245, 140, 70)}

EQUIVALENT_COLOUR, INCONCLUSIVE_COLOUR = "#dfe3e8", "#ffffff"
FLAG_MARK = "†"


@dataclass(frozen=True)
class MapCell:
    """One test in a map."""

    number: int  # its row in effects.csv, from 0
    text: str
    details: str
    verdict: str
    colour: str


@dataclass(frozen=True)
class RatioMap:
    """Tests in named rows and columns. A place without a test has None."""

    corner: str  # what is compared, if that is the same throughout
    columns: list[str]
    rows: list[tuple[str, list[MapCell | None]]]


def ratio_maps(effects: AxisEffects) -> list[RatioMap]:
    """Return an axis's maps. Problems that have the same columns share one.

    If there is too much to show, rows, columns and maps are spread from the greatest change to the
    least.
    """
    by_columns: dict[tuple[str, ...], list[pd.DataFrame]] = {}
    for _, tests in effects.rows.groupby("problem", sort=False):
        tests = _arranged(tests.assign(magnitude=magnitudes(tests)))
        by_columns.setdefault(tuple(tests["column"].unique()), []).append(tests)
    groups = [pd.concat(parts) for parts in by_columns.values()]
    return list(map(_map, spread_over(groups, lambda g: g["magnitude"].max(), _MOST_MAPS)))


def colour_of(verdict: str, magnitude: float = _FULL_COLOUR_AT / 2) -> str:
    """Return the colour of a test. That of a difference deepens with its magnitude."""
    if verdict not in DIFFERENCES:
        return EQUIVALENT_COLOUR if verdict == "equivalent" else INCONCLUSIVE_COLOUR
    depth = _LEAST_COLOUR + (1 - _LEAST_COLOUR) * min(magnitude / _FULL_COLOUR_AT, 1) ** 0.6
    return "#" + "".join(f"{round(255 - depth * (255 - part)):02x}" for part in _RGB[verdict])


def omission(effects: AxisEffects, maps: list[RatioMap]) -> str:
    """Return the words that end a caption if the maps leave cases out, or else ""."""
    shown = sum(cell is not None for one in maps for _, cells in one.rows for cell in cells)
    cases = effects.cases
    return (
        f", in {shown} of {cases:,} cases from the greatest to the least" if shown < cases else ""
    )


def _arranged(tests: pd.DataFrame) -> pd.DataFrame:
    """Return the tests with a `column`, and a row named by `pair` and `place`.

    The columns are the sizes, or the values that are tested if that takes fewer rows.
    """
    sizes = tests["size"].map(lambda size: f"n={short_size(size)}")
    over_size = tests.assign(
        column=sizes, pair=tests["label"] + " against " + tests["reference"], place=tests["at"]
    ).sort_values("size", kind="stable")
    over_value = tests.assign(
        column=tests["label"],
        pair="against " + tests["reference"],
        place=(tests["at"] + " " + sizes).str.strip(),
    )
    return min(over_size, over_value, key=lambda one: len(one.drop_duplicates(["pair", "place"])))


def _map(tests: pd.DataFrame) -> RatioMap:
    greatest = tests.groupby("column", sort=False)["magnitude"].max()
    columns = spread_over(list(greatest.index), greatest.__getitem__, _MOST_COLUMNS)
    tests = tests[tests["column"].isin(columns)].sort_index()
    lines = [line for _, pair in tests.groupby("pair", sort=False) for line in _lines(pair)]
    has_one_pair = tests["pair"].nunique() == 1
    rows = []
    for line in spread_over(lines, lambda line: line["magnitude"].max(), _MOST_ROWS):
        cells = {test["column"]: _cell(int(number), test) for number, test in line.iterrows()}
        pair, place = line[["pair", "place"]].iloc[0]
        name = place if has_one_pair else ", ".join(filter(None, (pair, place)))
        rows.append((name, [cells.get(column) for column in columns]))
    return RatioMap(tests["pair"].iloc[0] if has_one_pair else "", columns, rows)


def _lines(tests: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (line for _, line in tests.groupby("place", sort=False))


def _cell(number: int, test: Any) -> MapCell:
    doubts = formatting.doubts([test["flags"]])
    return MapCell(
        number=number,
        text=formatting.change(test["ratio"]) + (FLAG_MARK if doubts else ""),
        details=", ".join([formatting.change_with_interval(test), test["verdict"], *doubts]),
        verdict=test["verdict"],
        colour=colour_of(test["verdict"], test["magnitude"]),
    )
