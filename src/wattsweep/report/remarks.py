"""Sentences on how far an experiment's results can be trusted, for the terminal and the page."""

from collections.abc import Iterator, Sequence

import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.analysis.verdicts.decision import DIFFERENCES
from wattsweep.analysis.verdicts.drift import RATIOS, two_levels
from wattsweep.analysis.verdicts.points import has_parts
from wattsweep.axes import ROUND_COLUMNS, short_size
from wattsweep.report import formatting
from wattsweep.report.formatting import QUANTITIES
from wattsweep.report.results import ExperimentResults

_ROUND_WORDS = {"sitting": "of sitting", "device_uuid": "on"}
_IDLE_STEP = 0.04  # a relative rise in idle power beyond what a sweep's warming has caused


def verdict_legend(criteria: Criteria) -> str:
    """Return the line that explains the verdicts and "to decide" below a table of them."""
    return (
        f"Equivalent: shown to lie within ±{formatting.percent(criteria.margin)}. Inconclusive: "
        "neither that nor a difference is shown, once the number of tests is allowed for. To "
        "decide: what a fresh test of that pair would need."
    )


def drift_summary(experiments: Sequence[ExperimentResults]) -> str | None:
    """Return the greatest drift in energy of any experiment and its meaning, or None."""
    if not (drifting := [results for results in experiments if _drift(results)]):
        return None
    ratios = {results.name: results.drift[RATIOS[ENERGY]] for results in drifting}
    spreads = pd.Series({name: one.max() / one.min() - 1 for name, one in ratios.items()}).fillna(0)
    where = f" (in {spreads.idxmax()})" if len(experiments) > 1 else ""
    return (
        f"Drift: whole rounds differ by up to {formatting.percent(spreads.max())} in energy"
        f"{where}. Verdicts cancel that, but the absolute figures do not."
    )


def drift_notice(results: ExperimentResults) -> str | None:
    """Return how much the rounds differ and what that means, or None if they do not drift."""
    return (drift := _drift(results)) and f"{drift} {_drift_explanation([results])}"


def _drift_explanation(drifting: Sequence[ExperimentResults]) -> str:
    """Return what drift means for the results, and name any step in a GPU's idle power."""
    text = "Paired verdicts cancel what a round has in common; the absolute figures mix the rounds."
    rounds = pd.concat([results.drift for results in drifting])
    idle_w = rounds.groupby(list(ROUND_COLUMNS))["idle_power_w"].median()
    for _, gpu_idle_w in idle_w.groupby("device_uuid"):
        least_w, most_w = gpu_idle_w.min(), gpu_idle_w.max()
        if most_w > (1 + _IDLE_STEP) * least_w:
            return (
                f"{text} Idle power ranges from {least_w:.0f} to {most_w:.0f} W over the "
                "rounds. Heat can do that, and so can a profiler that ran in between: Nsight "
                "Compute leaves some cards drawing more."
            )
    return text


def _drift(results: ExperimentResults) -> str | None:
    """Return how much the rounds differ in each drifting metric, or None if none drifts."""
    drift = results.drift
    if drift.empty or not drift["drifts"].iloc[0]:
        return None
    spreads, modes = [], ""
    for metric in drift["drifts"].iloc[0].split(";"):
        ratios, name = drift[RATIOS[metric]], QUANTITIES[metric].name
        spreads.append(f"{formatting.percent(ratios.max() / ratios.min() - 1)} in {name}")
        if (high := two_levels(ratios)) is not None:
            modes = (
                f" {name.capitalize()} has two levels: low in rounds {_round_names(drift, ~high)} "
                f"and high in {_round_names(drift, high)}."
            )
    return f"Drift: whole rounds differ by up to {', '.join(spreads)}.{modes}"


def gpu_notice(results: ExperimentResults) -> str | None:
    """Return what it means that several GPUs were measured, or None if only one was."""
    if (gpus := results.runs["device_uuid"].nunique()) < 2:
        return None
    if has_parts(results.runs):
        return (
            f"Measured on {gpus} cards, each with some of the configurations. Means are as each "
            "card drew. Ranks allow for the cards' levels, and a verdict pairs runs of one card."
        )
    if results.runs.groupby(["repeat", "sitting"])["device_uuid"].nunique().max() > 1:
        return (
            f"Measured on {gpus} cards, each with some of the sizes. A verdict pairs only runs of "
            "the same card, but the means at two sizes can differ by their cards' levels."
        )
    levels = results.drift.groupby("device_uuid")[RATIOS[ENERGY]].mean().dropna()
    spread = ""
    if len(levels) > 1:
        spread = f", whose rounds differ by {formatting.percent(levels.max() / levels.min() - 1)}"
        spread += " in energy"
    return (
        f"Measured on {gpus} cards{spread}. A verdict pairs only runs of the same card; means and "
        "their intervals take in all cards."
    )


def _round_names(rounds: pd.DataFrame, chosen: pd.Series) -> str:
    """Return the chosen rounds by number, with their sitting and GPU where those vary."""
    varying = {c: word for c, word in _ROUND_WORDS.items() if rounds[c].nunique() > 1}
    places: dict[str, list[str]] = {}
    for row in rounds[chosen].to_dict("records"):
        place = "".join(f" {word} {row[column]}" for column, word in varying.items())
        places.setdefault(place, []).append(str(row["repeat"]))
    return "; ".join(", ".join(numbers) + place for place, numbers in places.items())


def noise_floor(results: ExperimentResults) -> str | None:
    """Return the control's change in energy at its largest size, or None if there is none."""
    control = results.control
    energy = control[(control["metric"] == ENERGY) & control["ratio"].notna()]
    if energy.empty:
        return None
    row = energy.sort_values("size").iloc[-1].to_dict()
    return (
        f"Noise floor: against itself at n={short_size(row['size'])}, the baseline's energy is "
        f"{formatting.change_with_interval(row)} ({formatting.verdict(row)})."
    )


def control_notice(results: ExperimentResults) -> str | None:
    """Return a warning if any test of the control runs found a difference, or else None."""
    if not (false_alarms := results.control["verdict"].isin(DIFFERENCES).sum()):
        return None
    return (
        f"{false_alarms} of the control's {len(results.control)} tests found a difference where "
        "there is none: distrust verdicts of that size."
    )


def warnings(
    experiments: Sequence[ExperimentResults],
) -> Iterator[list[tuple[ExperimentResults | None, str]]]:
    """Yield the warnings that even a brief report must show, a paragraph at a time.

    A paragraph is a list of lines, each with its experiment, or with None if it is about them all.
    Experiments that have the same runs drift alike, so only the first of them is named.
    """
    for results in experiments:
        if notice := control_notice(results):
            yield [(results, notice)]
    distinct = (results for results in experiments if not results.same_runs_as)
    if drifts := [(results, text) for results in distinct if (text := _drift(results))]:
        yield [*drifts, (None, _drift_explanation([results for results, _ in drifts]))]
