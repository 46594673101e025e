"""The tables of statistical tests: an experiment's, its control's, its rounds' and the axes'."""

from collections.abc import Iterator

import pandas as pd

from wattsweep.analysis.verdicts.drift import RATIOS
from wattsweep.axes import axis_title
from wattsweep.report import formatting, remarks
from wattsweep.report.formatting import QUANTITIES
from wattsweep.report.grid import Grid
from wattsweep.report.opening.effects import place
from wattsweep.report.results import ExperimentResults
from wattsweep.report.tables.answers import Answers


def comparison_grids(results: ExperimentResults) -> Iterator[Grid]:
    """Yield the tests against the baseline, and those of the control runs."""
    comparisons, control = results.comparisons, results.control
    yield _tests(results, comparisons, f"All {len(comparisons)} tests on energy, time and power")
    yield _tests(
        results, control, f"The control: {len(control)} tests of a baseline against itself"
    )


def _tests(results: ExperimentResults, tests: pd.DataFrame, title: str) -> Grid:
    header = ["configuration", "metric", "against baseline", "Welch's t", "df", "p"]
    header += ["verdict from", "adjusted p", "equivalence p", "verdict", "to decide", "flags"]
    rows = [
        [
            *(row["label"], QUANTITIES[row["metric"]].name, formatting.change_with_interval(row)),
            *(formatting.number(row[column]) for column in ("t", "df", "p")),
            f"{row['pairs']} pairs" if row["test"] == "paired" else "Welch",
            *(formatting.number(row[column]) for column in ("p_adjusted", "p_equivalence")),
            *(row["verdict"], formatting.repeats_needed(row), formatting.flag_list([row["flags"]])),
        ]
        for row in tests.to_dict("records")
    ]
    return Grid(
        title=title,
        header=header,
        rows=rows,
        left={"configuration", "metric", "verdict from", "verdict", "to decide", "flags"},
        notes=[remarks.verdict_legend(results.criteria)],
        spare=["df", "Welch's t", "p", "verdict from", "to decide", "equivalence p"],
        numbers=tests,
    )


def drift_grid(results: ExperimentResults) -> Grid:
    """Return how each round differs from the typical one."""
    drift, suffix = results.drift, ", estimated" if results.estimated else ""
    header = ["round", "sitting", "device", "runs", "temperature (°C)", f"idle power{suffix} (W)"]
    header += [quantity.heading(results.estimated) for quantity in QUANTITIES.values()]
    rows = [
        [
            *(str(row[column]) for column in ("repeat", "sitting", "device_uuid", "runs")),
            *(formatting.number(row["temperature_c"]), formatting.number(row["idle_power_w"], 4)),
            *(formatting.change(row[RATIOS[metric]]) for metric in QUANTITIES),
        ]
        for row in drift.to_dict("records")
    ]
    note = "A test of drift needs two rounds of two configurations."
    if len(drift) and drift["p"].notna().any():
        note = f"p for no difference between rounds: {formatting.number(drift['p'].iloc[0])}."
    return Grid(
        title="Each round against the typical one",
        header=header,
        rows=rows,
        left={"sitting", "device"},
        notes=[note],
        spare=["device", "sitting"],
        numbers=drift,
    )


def effect_grid(answers: Answers) -> Grid:
    """Return the test behind each cell of the maps of ratios."""
    suffix = ", estimated" if answers.estimated else ""
    header = ["axis", "value", "against", "in", f"energy{suffix}", f"change in time, power{suffix}"]
    header += ["verdict", "flags"]
    rows = [
        [
            *(axis_title(row["factor"]), row["label"], row["reference"]),
            place(row),
            *(formatting.change_with_interval(row), formatting.parts(row)),
            *(row["verdict"], formatting.flag_list([row["flags"]])),
        ]
        for row in answers.effects.to_dict("records")
    ]
    note = (
        f"Changes per launch, with all else equal, and with {formatting.confidence(answers.level)} "
        "intervals. The change in energy is the product of those in time and in power."
    )
    return Grid(
        title="Each value against its reference",
        header=header,
        rows=rows,
        left={*header[:4], "verdict", "flags"},
        notes=[note],
        spare=["axis", header[5]],
        numbers=answers.effects,
        row_anchor="effect",
    )
