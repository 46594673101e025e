"""A pair of configurations has one verdict, whichever table or sentence shows it."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.builders import TESTS
from support.campaigns import ROOT, campaign, saved_plan

from wattsweep.analysis.energy.run_rows import ENERGY, PEAK, POWER, TIME
from wattsweep.analysis.optima.tradeoffs import Limits, find_tradeoffs
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.axes import AXES, axes_among, label
from wattsweep.pipeline import report_inputs
from wattsweep.pipeline.jobs import aggregate, compare, integrate
from wattsweep.report import latex, sections
from wattsweep.report.tables.ranking import ranking
from wattsweep.samples.result_tables import read_results
from wattsweep.study import packs

MIRRORED = {"lower": "higher", "higher": "lower"}
TIED = {"equivalent", "inconclusive"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_headline_claims_no_saving_that_the_ranking_does_not_show():
    plan = packs.extract(TESTS / "data/faults/studies/two-verdicts.zip", Path())
    for stage in (integrate.write_run_tables, aggregate.aggregate, compare.compare):
        stage(plan, Path())
    contents = report_inputs.contents(plan, Path())
    ranked = {row.label: row.verdict for row in ranking(contents.experiments[0], 256)}
    verdict = "inconclusive"
    assert ranked["gemm_shared f64 sync=none"] == verdict
    assert ranked["gemm_naive f32 sync=event"] == "lower"
    grids = sections.for_latex(sections.CAMPAIGN_SECTIONS, contents)
    _, chosen, _, against, _, _, shown, ties, _ = grids["choices"].rows[0]
    assert (chosen, shown) == ("gemm_shared sync=none", verdict)
    assert against.removesuffix(" (baseline)") in ties
    assert not re.search("& lower", latex.tabular(grids["choices"]))
    first, *others = contents.answers.headlines()
    assert "the test is inconclusive" in first
    assert "which chance could give among so many tests. A new campaign with more" in first
    assert not [text for text in (first, *others) if "It saves" in text]


class Claims:
    """The verdicts that each pair could have, going by all that the tables say of it."""

    def __init__(self, runs):
        rows = runs.drop_duplicates(list(AXES)).to_dict("records")
        self._words = {self.point(row): label(row, axes_among(row)).split() for row in rows}
        self.said = defaultdict(list)

    @staticmethod
    def point(row):
        return tuple(row[axis] for axis in AXES)

    def named(self, text, beside=None):
        """Return the point with the words of `text` that has most in common with `beside`."""
        near = set(self._words[beside]) if beside else {"clock=default"}
        matches = [p for p, words in self._words.items() if set(text.split()) <= set(words)]
        return max(matches, key=lambda point: len(near.intersection(self._words[point])))

    def add(self, point, other, metric, verdicts):
        if point > other:
            point, other, verdicts = other, point, {MIRRORED.get(v, v) for v in verdicts}
        self.said[point, other, metric].append(verdicts)


def claims_in(tables, runs):
    claims = Claims(runs)
    rows = {name: table.to_dict("records") for name, table in tables.items()}
    for row in rows["comparisons"]:
        point = claims.point(row)
        claims.add(point, claims.named(row["baseline"], point), row["metric"], {row["verdict"]})
    for row in (*rows["optima"], *rows["choices"]):
        if row["verdict"]:
            point = claims.point(row)
            claims.add(point, claims.named(row["reference"], point), ENERGY, {row["verdict"]})
    for row in rows["effects"]:
        point = claims.named(f"{row['label']} {row['at']} n={row['size']}")
        claims.add(point, claims.named(row["reference"], point), ENERGY, {row["verdict"]})
    for row in rows["factors"]:
        best = claims.named(f"{row['best']} {row['at']}")
        claims.add(best, claims.named(row["worst"], best), ENERGY, {row["verdict"]})
    for row in rows["choices"]:
        best = claims.point(row)
        ties = {claims.named(tie, best) for tie in row["ties"].split("; ") if tie}
        for rival in set(map(claims.point, runs[runs["size"] == row["size"]].to_dict("records"))):
            claims.add(rival, best, ENERGY, TIED if rival in ties else {"higher"})
    for _, table in tables["tradeoffs"].groupby(["experiment", "kernel", "size"]):
        for objective, metric in {"energy": ENERGY, "time": TIME}.items():
            best, *ties = map(claims.point, table[table.objective == objective].to_dict("records"))
            for rival in set(map(claims.point, table.to_dict("records"))) - {best}:
                claims.add(rival, best, metric, TIED if rival in ties else {"higher"})
    return {pair: said for pair, said in claims.said.items() if pair[0] != pair[1]}


def test_no_pair_has_two_verdicts_in_campaigns_whose_effects_are_near_their_noise():
    """The experiments share pairs, in both directions and with different numbers of repeats."""
    naive = {"kernel": "gemm_naive", "size": [20]}
    more = {
        "small": naive | {"baseline": {"framework": "opencl"}, "repeats": 3},
        "clocks": naive | {"framework": "cuda", "clock_mhz": ["default", 1200, 1005]},
    }
    first = {"kernel": ["gemm_naive", "gemm_shared"], "baseline": {"framework": "cuda"}}
    integrate.integrate(campaign(first, more=more, clock_control="nvml"))
    runs, plan = read_results(ROOT / "runs.csv"), saved_plan()
    points, samples = runs.groupby(list(AXES)).ngroup(), runs.groupby("sample").ngroup()
    generator, outcomes = np.random.default_rng(1), []
    for noise in [0.004, 0.01, 0.02] * 3:
        for column in (TIME, POWER):
            effects = generator.lognormal(0, 3 * noise, len(runs))[points]
            runs[column] = effects * generator.lognormal(0, noise, len(runs))[samples]
        runs[ENERGY], runs[PEAK] = runs[TIME] * runs[POWER], runs[POWER]
        for pair, said in claims_in(compare.verdict_tables(plan, runs), runs).items():
            possible = set.intersection(*said)
            assert possible, (pair, said)
            outcomes += possible if len(said) > 2 else ()
    assert min(map(outcomes.count, ("lower", "higher", "inconclusive"))) > 5


def test_a_rival_that_the_paired_test_shows_lower_is_the_best_whatever_the_means():
    """`b` takes 10% less in each round that both have. Only `b` ran in a round that was costly."""
    energies_j = {"a": [10, 10.1, 9.9, 10.05], "b": [9, 9.1, 8.9, 9.05, 20]}
    runs = pd.DataFrame(
        {"point": point, "repeat": repeat, "energy_j": energy_j, "role": "run", "flags": ""}
        for point, values in energies_j.items()
        for repeat, energy_j in enumerate(values)
    ).assign(time_s=1.0, mean_power_w=np.nan, peak_power_w=np.nan)
    choice = find_tradeoffs(runs, ["repeat"], Criteria(), Limits()).choices["energy"]
    assert (choice.best, choice.ties, choice.untested) == ("b", {}, 0)
