"""Tests, intervals and verdicts, against published examples, SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import verdicts
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_paired

from wattsweep.analysis.energy.run_rows import ENERGY, METRICS, POWER, TIME
from wattsweep.analysis.verdicts import statistics
from wattsweep.analysis.verdicts.comparison import ComparisonDesign, Criteria, compare
from wattsweep.axes import ROUND_COLUMNS
from wattsweep.report import formatting

# The first worked example of Wikipedia's "Welch's t-test": t = -2.46, df = 25.0, p = 0.021.
A1 = [27.5, 21.0, 19.0, 23.6, 17.0, 17.9, 16.9, 20.1, 21.9, 22.6, 23.1, 19.6, 19.0, 21.7, 21.4]
A2 = [27.1, 22.0, 20.8, 23.4, 23.4, 23.5, 25.8, 22.0, 24.8, 20.2, 21.9, 22.1, 22.9, 20.5, 24.4]
DRIFTING = np.array([100.0, 104, 96, 108, 93])
SCATTER = np.array([1.001, 0.999, 1.0, 1.002, 0.998])


def runs(**values):
    return pd.DataFrame(
        {"name": name, "repeat": repeat, "sitting": "s", "device_uuid": "d", "e": value}
        for name, column in values.items()
        for repeat, value in enumerate(column)
    )


def compared(table, rounds=ROUND_COLUMNS, metrics=("e",), level=0.05):
    design = ComparisonDesign(
        experiment="x",
        baseline={"name": "base"},
        within=[],
        rounds=rounds,
        metrics=metrics,
        label=lambda run: run["name"],
    )
    return compare(table, design, Criteria(level))


def test_welch_gives_the_published_example():
    row = compared(runs(base=A2, new=A1), rounds=()).iloc[0]
    assert (round(row.t, 2), round(row.df, 1), round(row.p, 3)) == (-2.46, 25.0, 0.021)
    assert (row.test, row.verdict, row.ratio) == ("welch", "lower", np.mean(A1) / np.mean(A2))


def test_each_side_has_its_own_degrees_of_freedom_of_n_minus_one():
    test = statistics.welch(np.array([1.0, 2, 3]), np.array([2.0, 6]))
    assert test.df == pytest.approx((1 / 3 + 4) ** 2 / ((1 / 3) ** 2 / 2 + 4**2 / 1))


def test_pairing_finds_under_drift_what_welch_misses():
    new = DRIFTING * 1.02 * SCATTER
    row = compared(runs(base=DRIFTING, new=new)).iloc[0]
    expected = stats.ttest_rel(np.log(new), np.log(DRIFTING))
    assert (row.test, row.verdict, row.pairs) == ("paired", "higher", 5)
    assert row.p == pytest.approx(stats.ttest_ind(new, DRIFTING, equal_var=False).pvalue)
    assert row.p > 0.5
    assert row.p_adjusted == pytest.approx(expected.pvalue)
    assert (row.ci_low, row.ci_high) == pytest.approx(np.exp(expected.confidence_interval()))


def test_runs_pair_by_round_and_not_by_row():
    table = runs(base=DRIFTING, new=DRIFTING * 1.02 * SCATTER)
    shuffled = table.sample(frac=1, random_state=1)
    assert compared(shuffled).ci_low[0] == pytest.approx(compared(table).ci_low[0])


@pytest.mark.parametrize("column", ["sitting", "device_uuid"])
def test_a_run_from_another_sitting_or_gpu_is_no_pair(column):
    table = runs(base=DRIFTING, new=DRIFTING * 1.02 * SCATTER)
    table.loc[9, [column, "e"]] = "other", 500
    row = compared(table).iloc[0]
    assert (row.pairs, row.runs, row.ratio) == (4, 5, pytest.approx(1.02, abs=0.002))
    assert row["flags"] == "partly_paired"
    assert formatting.run_count(5, row.to_dict()) == "5 (4 paired)"


def test_pairs_that_do_not_vary_get_no_verdict_though_other_runs_do():
    row = compared(runs(base=[10, 10, 14], new=[11, 11])).iloc[0]
    assert (row.verdict, row["flags"]) == ("inconclusive", "no_variance")
    assert not np.isnan(row.p)


def test_a_configuration_measured_apart_from_its_baseline_gets_no_verdict():
    table = runs(base=SCATTER, new=2 * SCATTER)
    table.loc[table.name == "new", "sitting"] = "later"
    row = compared(table).iloc[0]
    assert (row.test, row.verdict, row["flags"]) == ("welch", "inconclusive", "not_interleaved")
    assert row.p < 1e-6


def test_holm_gives_known_values_and_skips_absent_tests():
    adjusted = statistics.holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


def test_holm_runs_over_all_comparisons_and_metrics():
    table = runs(base=A2, new=A1, same=A2).assign(other=lambda t: np.tile(A1, 3))
    rows = compared(table, rounds=(), metrics=("e", "other"))
    assert rows.p_adjusted[0] == pytest.approx(4 * rows.p[0])
    assert set(rows.verdict) == {"inconclusive"}


@pytest.mark.parametrize(
    ("base", "new", "flags"),
    [
        ([1, 2], [9], "too_few_repeats"),
        ([], [1, 2], "too_few_repeats"),
        ([1, 2], [9, np.nan], "missing_values;too_few_repeats"),
        ([0.1, 0.1, 0.1], [0.2, 0.2, 0.2], "no_variance"),
    ],
)
def test_what_cannot_be_tested_is_flagged(base, new, flags):
    row = compared(runs(base=base, new=new)).iloc[0]
    assert (row.verdict, row["flags"]) == ("inconclusive", flags)
    assert np.isnan(row.p)


def test_runs_flags_and_sources_reach_the_comparison():
    table = runs(base=SCATTER, new=SCATTER[::-1]).assign(source="sample_buffer", flags="")
    table.loc[0, ["source", "flags"]] = "energy_counter", "power_capped"
    row = compared(table).iloc[0]
    assert row["flags"] == "mixed_sources;power_capped"
    assert row.p_adjusted == pytest.approx(1)


def test_fiellers_interval_agrees_with_welch_and_covers_the_truth():
    generator, covered = np.random.default_rng(1), []
    for truth in [1.03, 0.2] * 300:
        values, base = truth * generator.normal(1, 0.03, 5), generator.normal(1, 0.02, 4)
        test = statistics.welch(values, base)
        ratio = statistics.unpaired_ratio(values, base, test, 0.05)
        assert (ratio.low < 1 < ratio.high) == (test.p > 0.05)
        covered.append(ratio.low < truth < ratio.high)
    assert 0.93 < np.mean(covered) < 0.99


@pytest.mark.parametrize("rounds", [ROUND_COLUMNS, ()], ids=["paired", "welch"])
@pytest.mark.parametrize(
    ("effect", "verdict"),
    [(1, "equivalent"), (1.005, "equivalent"), (1.012, "higher"), (0.98, "lower")],
)
def test_equivalence_takes_precedence_over_a_difference_within_the_margin(rounds, effect, verdict):
    row = compared(runs(base=SCATTER, new=effect * SCATTER[::-1]), rounds).iloc[0]
    assert row.verdict == verdict
    if effect == 1:
        assert row.p_adjusted >= 0.05
    else:
        assert row.p_adjusted < 0.05


def test_the_two_one_sided_tests_are_those_of_statsmodels():
    base, new = DRIFTING, DRIFTING * 1.007 * SCATTER
    expected, *_ = ttost_paired(np.log(new), np.log(base), np.log(0.99), np.log(1.01))
    assert compared(runs(base=base, new=new)).p_equivalence[0] == pytest.approx(expected)
    upper = stats.ttest_ind(A2, 1.3 * np.array(A1), equal_var=False, alternative="less")
    assert statistics.unpaired_equivalence_p(np.array(A2), np.array(A1), 0.3) == pytest.approx(
        upper.pvalue
    )


def test_wide_scatter_and_separate_sittings_never_show_equivalence():
    assert compared(runs(base=DRIFTING, new=DRIFTING[::-1])).verdict[0] == "inconclusive"
    table = runs(base=SCATTER, new=SCATTER)
    table.loc[table.name == "new", "sitting"] = "later"
    assert compared(table).verdict[0] == "inconclusive"


@pytest.mark.parametrize(("effect", "scatter"), [(1.02, 0.03), (0.97, 0.01), (1.001, 0.012)])
def test_the_repeats_needed_reach_a_verdict_nine_times_in_ten(effect, scatter):
    logs = np.log(effect) + scatter * stats.zscore(np.arange(3), ddof=1)
    needed = int(
        compared(runs(base=DRIFTING[:3], new=DRIFTING[:3] * np.exp(logs))).repeats_needed[0]
    )
    fresh = np.exp(np.random.default_rng(1).normal(np.log(effect), scatter, (600, needed)))
    ones = np.ones(needed)
    if abs(effect - 1) < 0.01:
        p_values = [statistics.paired_equivalence_p(row, ones, 0.01) for row in fresh]
    else:
        p_values = stats.ttest_1samp(np.log(fresh), 0, axis=1).pvalue
    assert 0.87 < np.mean(np.array(p_values) < 0.05) < 0.995


def test_an_energy_difference_is_the_product_of_its_time_and_power_parts():
    table = runs(base=DRIFTING, new=0.8 * DRIFTING * SCATTER).rename(columns={"e": POWER})
    table[TIME] = np.where(table.name == "new", 1.5, 1) * np.tile(SCATTER, 2)
    table[ENERGY] = table[TIME] * table[POWER]
    energy, time, power = compared(table, metrics=METRICS).itertuples()
    assert (energy.time_ratio, energy.power_ratio) == pytest.approx((time.ratio, power.ratio))
    assert formatting.parts(energy._asdict()) == "+50.0%, -20.0%"


def test_holm_agrees_with_statsmodels():
    p_values = np.random.default_rng(1).uniform(0, 0.2, 30) ** 2
    assert statistics.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("drift", [0, 0.03])
def test_verdicts_hold_their_rates_under_drift(drift):
    """benchmarks/verdicts.py simulates 10,000 experiments, and so has narrower bounds."""
    found = verdicts.rates(drift, experiments=200)
    assert found.false_verdicts <= 0.06
    assert 0.91 <= found.coverage <= 0.99
    assert found.found >= 0.9


def test_a_winner_among_equals_is_shown_no_more_often_than_the_significance_level():
    """Without any correction, the factor would be `lower` in 29% of these campaigns."""
    shares = verdicts.chance_winners(blocks=8, repeats=8, campaigns=120)
    assert max(shares.values()) <= 0.05


@pytest.mark.parametrize(
    ("base", "new", "rounds"),
    [
        (DRIFTING, DRIFTING, ROUND_COLUMNS),
        (DRIFTING / 7, 1.1 * DRIFTING / 7, ROUND_COLUMNS),
        (DRIFTING / 7, (1.1 * DRIFTING / 7).astype(np.float32).astype(float), ROUND_COLUMNS),
        ([0.3, 0.1 + 0.2, 0.3], [0.7, 0.7, 0.1 * 7], ROUND_COLUMNS),
        ([0.3, 0.1 + 0.2, 0.3], [0.7, 0.7, 0.1 * 7], ()),
    ],
)
def test_scatter_that_is_only_rounding_error_earns_no_verdict(base, new, rounds):
    row = compared(runs(base=base, new=new), rounds).iloc[0]
    assert (row.verdict, row["flags"]) == ("inconclusive", "no_variance")
    assert row[["ci_low", "ci_high", "p_adjusted", "repeats_needed"]].isna().all()


def test_a_scatter_of_one_part_in_a_million_is_real():
    new = 1.1 * DRIFTING * (1 + 1e-6 * np.arange(5))
    assert compared(runs(base=DRIFTING, new=new)).verdict[0] == "higher"
