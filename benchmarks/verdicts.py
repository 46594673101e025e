"""How often the verdicts are right, in simulated experiments with drift between rounds. No GPU.

Each experiment has five rounds of two configurations. Time and power each carry noise, which adds
up to 0.4% in energy, and a round shifts the power of both configurations alike.

A second table is of campaigns whose configurations are all equal, so that any winner is by chance.
A third is of `wattsweep check`, which looks at its runs after every round.
"""

import argparse
import math
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from wattsweep.analysis.energy.run_rows import ENERGY, METRICS, PEAK, POWER, TIME
from wattsweep.analysis.optima.choices import ExperimentGoal, choice_table
from wattsweep.analysis.optima.factors import factor_table
from wattsweep.analysis.optima.savings import CampaignRuns
from wattsweep.analysis.optima.tradeoffs import Limits
from wattsweep.analysis.verdicts import regressions
from wattsweep.analysis.verdicts.comparison import ComparisonDesign, Criteria, compare
from wattsweep.axes import ROUND_COLUMNS, Configuration
from wattsweep.checking.rounds import CheckRule, look

REPEATS = 5
NOISE = 0.004
EFFECT = 1.02
CHECKS = [(change, noise, 7) for noise in (NOISE, 0.01) for change in (0, 0.02, 0.04)]
CHECKS += [(0.02, NOISE, 30)]
DESIGN = ComparisonDesign(
    experiment="simulated",
    baseline={"name": "old"},
    within=[],
    rounds=ROUND_COLUMNS,
    metrics=METRICS,
    label=lambda run: run["name"],
)


@dataclass(frozen=True)
class Rates:
    """The share of the experiments in which each of these happened."""

    false_verdicts: float  # two equal configurations get `lower` or `higher` on any metric
    coverage: float  # the interval holds the true energy ratio
    found: float  # the real effect on energy gets `higher`


def experiment(generator: np.random.Generator, drift: float, effect: float) -> pd.DataFrame:
    """Simulate one experiment, and return its rows of comparisons.csv."""
    time_s, power_w = 1 + generator.normal(0, NOISE / math.sqrt(2), (2, 2, REPEATS))
    power_w *= 1 + generator.normal(0, drift, REPEATS)
    power_w[1] *= effect
    columns = {
        "name": np.repeat(["old", "new"], REPEATS),
        "repeat": np.tile(np.arange(REPEATS), 2),
        "sitting": "one",
        "device_uuid": "gpu",
        ENERGY: (time_s * power_w).ravel(),
        TIME: time_s.ravel(),
        POWER: power_w.ravel(),
    }
    return compare(pd.DataFrame(columns), DESIGN, Criteria())


def rates(drift: float, experiments: int, seed: int = 1) -> Rates:
    generator, outcomes = np.random.default_rng([seed, round(1000 * drift)]), []
    for _ in range(experiments):
        same, other = (experiment(generator, drift, effect) for effect in (1, EFFECT))
        energy = other.iloc[METRICS.index(ENERGY)]
        outcomes.append(
            (
                same["verdict"].isin(["lower", "higher"]).any(),
                energy["ci_low"] <= EFFECT <= energy["ci_high"],
                energy["verdict"] == "higher",
            )
        )
    false_verdicts, coverage, found = np.mean(outcomes, axis=0)
    return Rates(false_verdicts=false_verdicts, coverage=coverage, found=found)


def chance_winners(blocks: int, repeats: int, campaigns: int, seed: int = 1) -> dict[str, float]:
    """Return how often the answers show a winner among so many equal block sizes.

    No test is planned and the noise is far beyond the margin, so nothing else holds a verdict back.
    """
    generator, outcomes = np.random.default_rng([seed, blocks, repeats]), []
    names = pd.DataFrame(
        asdict(Configuration("sum", "cuda", "f64", "event", str(block)))
        | {"size": 1, "problem": "sum"}
        for block in range(1, blocks + 1)
    ).rename_axis("point")
    rounds = pd.DataFrame({"repeat": range(repeats), "sitting": "one", "device_uuid": "gpu"})
    runs = names.reset_index().merge(rounds, how="cross").assign(role="run", flags="")
    goal = ExperimentGoal(kernels={"sum"}, baseline={"block_size": "1"}, limits=Limits())
    for _ in range(campaigns):
        runs[[ENERGY, TIME, POWER, PEAK]] = generator.lognormal(0, 0.1, (len(runs), 4))
        points = names.assign(**{ENERGY: runs.groupby("point")[ENERGY].mean()})
        campaign = CampaignRuns(runs=runs, points=points, criteria=Criteria())
        (choice,) = choice_table(campaign, [goal]).to_dict("records")
        outcomes.append(
            {
                "choice": choice["verdict"] == "lower",
                "factor": (factor_table(campaign)["verdict"] == "lower").any(),
                "left_out": "block=2" not in (choice["label"], *choice["ties"].split("; ")),
            }
        )
    return {str(name): share for name, share in pd.DataFrame(outcomes).mean().items()}


def check_outcomes(
    effect: float, noise: float, most_rounds: int, checks: int, seed: int = 1
) -> dict[str, float]:
    """Return the share of checks with each exit status, and their mean number of rounds.

    Energy and time have both changed by `effect`, and the threshold is 2%.
    """
    generator, statuses, rounds = np.random.default_rng([seed, most_rounds]), [], []
    rule = CheckRule(threshold=0.02, budget_s=math.inf, criteria=Criteria())
    for _ in range(checks):
        runs = []
        for repeat in range(1, most_rounds + 1):
            for side, factor in (("before", 1), ("now", effect)):
                energy_j, time_s = factor * generator.lognormal(0, noise, 2)
                runs.append({"side": side, "repeat": repeat, ENERGY: energy_j, TIME: time_s})
            if repeat >= regressions.FEWEST_ROUNDS:
                outcomes = look(runs, rule, cases=1, is_last=repeat == most_rounds)
                if regressions.is_decided(outcomes):
                    break
        statuses.append(regressions.exit_status(outcomes))
        rounds.append(repeat)
    names = {"passed": 0, "regressed": 1, "undecided": 3}
    shares = {name: statuses.count(status) / checks for name, status in names.items()}
    return shares | {"rounds": float(np.mean(rounds))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=10_000)
    parser.add_argument("--campaigns", type=int, default=2000)
    parser.add_argument("--checks", type=int, default=2000)
    options = parser.parse_args()
    print("| Drift | False `lower` or `higher` | 95% interval covers | 2% effect found |")
    print("|---" * 4 + "|")
    for drift in (0, 0.01, 0.03):
        measured = rates(drift, options.experiments)
        shares = (measured.false_verdicts, measured.coverage, measured.found)
        print(f"| {drift:.0%} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
    print("\n| Configurations | Rounds | Choice `lower` | Factor `lower` | A given one not tied |")
    print("|---" * 5 + "|")
    for blocks, repeats in ((2, 5), (6, 3), (6, 20), (20, 5)):
        found = chance_winners(blocks, repeats, options.campaigns).values()
        print(f"| {blocks} | {repeats} | {' | '.join(f'{s:.1%}' for s in found)} |", flush=True)
    print("\n| True change | Noise | Most rounds | Passed | Regressed | Undecided | Mean rounds |")
    print("|---" * 7 + "|")
    for change, noise, most_rounds in CHECKS:
        *outcomes, rounds = check_outcomes(1 + change, noise, most_rounds, options.checks).values()
        cells = [f"{change:.0%}", f"{noise:.1%}", most_rounds, *(f"{s:.1%}" for s in outcomes)]
        print(f"| {' | '.join(map(str, cells))} | {rounds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
