"""`wattsweep.compare`: Python functions in interleaved rounds, with paired verdicts."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd
from pydantic import Field

from wattsweep.analysis import flags
from wattsweep.analysis.energy.run_rows import ENERGY, METRICS, POWER, TIME
from wattsweep.analysis.verdicts import decision
from wattsweep.analysis.verdicts.comparison import (
    ComparisonDesign,
    Criteria,
    comparison_table,
    plan_pairs,
)
from wattsweep.analysis.verdicts.pairs import PairVerdicts
from wattsweep.axes import AXES, NONE, PYTHON, Configuration
from wattsweep.errors import WattsweepError, listed, unknown
from wattsweep.measurement.api.functions import running
from wattsweep.measurement.api.options import (
    DEFAULT_RULE,
    Amount,
    CallOptions,
    Warmup,
    check_callable,
    checked,
)
from wattsweep.measurement.api.result import AnalysedRun, Measurement
from wattsweep.measurement.machine.in_use import DeviceChoice, Wait
from wattsweep.scripting.comparison import Comparison

_WARMUP_S, _PREHEAT_S = 3.0, 1.0  # in a process's first call, and in later ones
_MOST_NAMED = 12


class _CompareOptions(CallOptions):
    repeats: int = Field(ge=2, le=1000)
    equivalence_margin: float = Field(ge=0, lt=0.5)
    seed: int
    per: dict[str, Amount | dict[str, Amount]]


def compare(
    functions: Mapping[str, Callable[[], object]],
    baseline: str | None = None,
    *,
    repeats: int = 5,
    per: Mapping[str, float | Mapping[str, float]] | None = None,
    graph: bool = False,
    warmup: Warmup = True,
    device: DeviceChoice = None,
    synchronize: Wait | None = None,
    min_duration_s: float = DEFAULT_RULE.min_duration_s,
    max_duration_s: float = DEFAULT_RULE.max_duration_s,
    stop_precision: float = DEFAULT_RULE.stop_precision,
    significance_level: float = 0.05,
    equivalence_margin: float = 0.01,
    seed: int = 1,
) -> Comparison:
    """Measure named functions in `repeats` shuffled rounds, and test each against `baseline`.

    The baseline is the first by default. `per` gives the units of work in a call, such as
    `{"token": 256}`, or `{"token": {"a": 256, "b": 512}}` if the functions differ in that. They are
    then compared per unit. The other arguments are those of `measure`, or config keys.
    """
    names = _names_of(functions)
    if (baseline := names[0] if baseline is None else baseline) not in names:
        raise WattsweepError(f"compare: {unknown('baseline', str(baseline), names)}")
    options = checked(
        "compare",
        _CompareOptions,
        repeats=repeats,
        per={} if per is None else per,
        graph=graph,
        warmup=warmup or False,
        synchronize=synchronize,
        min_duration_s=min_duration_s,
        max_duration_s=max_duration_s,
        stop_precision=stop_precision,
        significance_level=significance_level,
        equivalence_margin=equivalence_margin,
        seed=seed,
    )
    amounts, unit = _amounts(options.per, names)
    with running(list(functions.values()), options, device) as runner:
        subjects, shuffler = runner.subjects, random.Random(options.seed)
        order = [one for _ in range(repeats) for one in shuffler.sample(subjects, len(subjects))]
        longest_s = _PREHEAT_S if runner.has_calibrated else _WARMUP_S  # calibrating is a load too
        runner.warm_up(order[0], _PREHEAT_S, math.inf if warmup == "always" else longest_s)
        for subject in order:
            runner.run(subject)
        measurements, rows = {}, {}
        for name, subject in zip(names, subjects, strict=True):
            runs = runner.runs_of(subject)
            measurements[name] = runner.measurement(subject, runs, amounts[name])
            rows[name] = list(_rows(name, runs, amounts[name][unit] if unit else 1))
    criteria = Criteria(level=options.significance_level, margin=options.equivalence_margin)
    return _judged(measurements, rows, baseline, criteria, unit)


def _names_of(functions: Mapping[str, Callable[[], object]]) -> list[str]:
    is_valid = isinstance(functions, Mapping) and all(isinstance(name, str) for name in functions)
    if not is_valid or len(functions) < 2:
        raise WattsweepError(
            'compare needs two or more functions, each under a name that is text: {"a": f, "b": '
            "g}. For one function, use `measure`."
        )
    for name, fn in functions.items():
        check_callable(f"compare: {name!r}", fn)
    return list(functions)


def _amounts(
    per: Mapping[str, float | Mapping[str, float]], names: Sequence[str]
) -> tuple[dict[str, dict[str, float]], str | None]:
    """Return each function's units of work, and the unit in which they differ, or None."""
    amounts, differing = {name: dict[str, float]() for name in names}, []
    for unit, given in per.items():
        by_name = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
        if by_name.keys() != set(names):
            raise WattsweepError(
                f"compare: per[{unit!r}] needs one number, or one for each of "
                f"{listed(names, _MOST_NAMED)}."
            )
        if len(set(by_name.values())) > 1:
            differing.append(unit)
        for name in names:
            amounts[name][unit] = by_name[name]
    if differing and len(per) > 1:
        raise WattsweepError(
            f"compare: the functions differ in per[{differing[0]!r}], and verdicts can be in one "
            "unit only. Give `per` that one."
        )
    return amounts, next(iter(differing), None)


def _rows(name: str, runs: Sequence[AnalysedRun], amount: float) -> Iterator[dict[str, Any]]:
    """Yield a function's runs as rows of runs.csv, with energy and time per unit of work."""
    axes = asdict(Configuration(name, PYTHON, "none", "none", NONE, input=NONE))
    for repeat, run in enumerate(runs, start=1):
        yield axes | {
            "size": None,
            "repeat": repeat,
            ENERGY: run.energy_j / amount,
            TIME: run.marks.launch_s / amount,
            POWER: run.power.mean_w,
            "source": run.power.source,
            "flags": flags.join(run.flags),
        }


def _judged(
    measurements: dict[str, Measurement],
    runs: dict[str, list[Any]],
    baseline: str,
    criteria: Criteria,
    unit: str | None,
) -> Comparison:
    """Return the verdicts on the functions' runs, with the best function and what ties with it."""
    firsts = [own[0] for own in runs.values()]
    design = ComparisonDesign(
        experiment="compare",
        baseline={"kernel": baseline},
        within=[axis for axis in AXES if axis != "kernel"],
        rounds=["repeat"],
        metrics=METRICS,
        label=lambda run: run["kernel"],
    )
    verdicts = PairVerdicts(runs, design.rounds, criteria)
    pairs = plan_pairs(firsts, design, verdicts, design.label)
    means_j = pd.Series({name: pd.DataFrame(own)[ENERGY].mean() for name, own in runs.items()})
    if means_j.isna().all():
        raise WattsweepError("compare: the sensor gave no power. Check it with `wattsweep doctor`.")
    best = str(means_j.idxmin())
    verdicts.pick([(name, best, ENERGY) for name in runs if name != best])
    rivals = {name: verdicts.judged(name, best, ENERGY) for name in runs if name != best}
    ties = tuple(
        name
        for name, row in rivals.items()
        if decision.is_tied(row["verdict"], flags_cell=row["flags"], excess=row["ratio"] - 1)
    )
    table = comparison_table(pairs, design, verdicts)
    if unit:
        table["metric"] = table["metric"].str.replace("launch", unit, regex=False)
    return Comparison(
        measurements, table, best=best, ties=ties, baseline=baseline, criteria=criteria, unit=unit
    )
