"""The table of choices that a campaign shows to make no difference in energy."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY
from wattsweep.analysis.verdicts.decision import DIFFERENCES
from wattsweep.axes import axes_among, label
from wattsweep.errors import listed
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.results import ExperimentResults

_MOST_PLACES = 6


def equivalence_grid(experiments: Sequence[ExperimentResults]) -> Grid:
    """Return a row for each pair of values that is equivalent anywhere, with its other verdicts."""
    rows = []
    for pair, tests in _tests(experiments).groupby("pair", sort=False):
        if (alike := tests[tests["verdict"] == "equivalent"]).empty:
            continue
        differing = tests["ratio"][tests["verdict"].isin(DIFFERENCES)]
        extremes = dict.fromkeys(map(formatting.change, (differing.min(), differing.max())))
        rows.append(
            [
                *(str(pair), f"{len(alike)} of {len(tests)}", _places(alike, tests)),
                f"{len(differing)} ({' to '.join(extremes)})" if len(differing) else "0",
                str(len(tests) - len(alike) - len(differing)),
            ]
        )
    energy = formatting.energy_name(experiments[0].estimated)
    note = (
        f"Equivalent: {energy} is shown to lie within "
        f"±{formatting.percent(experiments[0].criteria.margin)} of the baseline's, by two "
        "one-sided tests, so the two-sided interval can reach a little further. An inconclusive "
        "case needs more repeats or, if it is flagged not_interleaved, an anchor. Only tests "
        "against an experiment's baseline are counted."
    )
    header = ["pair", "equivalent", "where", "different", "inconclusive"]
    return Grid(
        title="What is equivalent", header=header, rows=rows, left={"pair", "where"}, notes=[note]
    )


def _tests(experiments: Sequence[ExperimentResults]) -> pd.DataFrame:
    """Return each distinct test of energy, with the two values that it compares as `pair`.

    A pair keeps the order in which it first appears, even if a later experiment has the other side
    as its baseline.
    """
    rows, pairs = [], set()
    for results in experiments:
        for test in results.comparisons.query(f"metric == '{ENERGY}'").to_dict("records"):
            sides = _sides(test)
            if sides[::-1] in pairs:
                sides, test = sides[::-1], {**test, **results.baseline, "ratio": 1 / test["ratio"]}
            pairs.add(sides)
            rows.append(test | {"pair": " and ".join(sides)})
    tests = pd.DataFrame(rows, columns=[*experiments[0].comparisons.columns, "pair"])
    return tests.drop_duplicates([*axes_among(tests.columns), "pair"])


def _sides(test: Mapping[Any, Any]) -> tuple[str, ...]:
    """Return the words that set a test's configuration and its baseline apart, for each side."""
    tested, baseline = test["label"].split(), test["baseline"].split()
    return tuple(
        " ".join(word for word in side if word not in other)
        for side, other in ((tested, baseline), (baseline, tested))
    )


def _places(alike: pd.DataFrame, tests: pd.DataFrame) -> str:
    """Return the configurations and sizes of the tests in `alike`, by the axes that vary."""
    varying = [axis for axis in axes_among(tests.columns)[:-1] if tests[axis].nunique() > 1]
    sizes: dict[str, list[int]] = {}
    for row in alike.sort_values("size", kind="stable").to_dict("records"):
        sizes.setdefault(label(row, dict.fromkeys(["kernel", *varying])), []).append(row["size"])
    places = [f"{name} at n={formatting.sizes(ns)}" for name, ns in sorted(sizes.items())]
    return listed(places, _MOST_PLACES, "; ")
