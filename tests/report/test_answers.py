"""The campaign-wide answers, on made-up campaigns whose true answers are known."""

import re

import pytest
from support.browsers import browser_page
from support.campaigns import ROOT, analyse, campaign, page, print_rankings, saved_plan

from wattsweep.pipeline import report_inputs
from wattsweep.report import formatting
from wattsweep.report.figures import experiment
from wattsweep.samples.result_tables import read_results

GEMMS = {"kernel": ["gemm_naive", "gemm_shared"], "baseline": {"kernel": "gemm_naive"}}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(*arguments, **options):
    analyse(campaign(*arguments, **options))
    return report_inputs.contents(saved_plan(), ROOT)


def test_factors_are_ranked_and_the_choice_takes_in_all_experiments(capsys):
    queued = {"kernel": "gemm_naive", "size": [10, 20], "sync": ["event", "none"]}
    found = contents(
        GEMMS | {"precision": ["f64", "f32"], "framework": "opencl"},
        more={"frameworks": queued | {"baseline": {"framework": "opencl", "sync": "event"}}},
        cost={"gemm_shared": 0.95, "f32": 0.5, "none": 0.8},
        level=lambda repeat: 1 + repeat / 20,
    )
    typical = found.answers.factors.query("case == 'typical'").set_index("factor")
    assert list(typical.index) == ["precision", "sync", "framework", "kernel"]
    assert list(typical.saving) == pytest.approx([0.5, 0.2, 1 / 11, 0.05], abs=0.002)
    assert set(typical.verdict) == {"lower"}
    f64, f32 = found.answers.choices.to_dict("records")
    assert f64["label"] == "gemm_naive cuda sync=none"
    assert f64["reference"] == "gemm_naive opencl sync=event"
    assert f64["holds_from_size"] == 10
    assert f64["saving_ci_low"] < 1 - 0.8 / 1.1 < f64["saving_ci_high"] < 0.28
    assert f32["label"] == "gemm_shared"
    assert f32["saving"] == pytest.approx(0.05, abs=0.002)
    assert re.search(r"saves 27\.\d% \[", next(found.answers.headlines()))
    print_rankings()
    assert "What to choose" in capsys.readouterr().out


def test_a_difference_by_chance_is_no_saving_and_is_named_equivalent():
    found = contents({"framework": "cuda", "sync": ["event", "none"]})
    assert list(found.answers.choices.verdict) == ["equivalent"]
    assert "nothing is saved: sync=none is equivalent to" in next(found.answers.headlines())
    assert found.overview["equivalents"].rows == [
        ["sync=none and sync=event", "2 of 2", "gemm_naive at n=10, 20", "0", "0"]
    ]


def test_a_pair_is_one_row_whichever_side_is_the_baseline():
    modes = {"framework": "cuda", "sync": ["event", "none"], "baseline": {"sync": "none"}}
    same = modes | {"kernel": "gemm_naive", "size": [10, 20]}
    more = {"same": same, "other": same | {"precision": "f32"}}
    campaign(modes | {"precision": "f32"}, cost={"none": 0.8})
    found = contents(modes | {"baseline": {"sync": "event"}}, more=more)
    (row,) = found.overview["equivalents"].rows
    assert row[:3] == ["sync=none and sync=event", "2 of 4", "gemm_naive f64 at n=10, 20"]
    assert re.fullmatch(r"2 \(-(19\.9|20\.[01])%.*\)", row[3])


def test_a_typical_saving_lies_within_its_range_and_a_tied_choice_says_so():
    experiment = {"sync": ["event", "none"], "baseline": {"framework": "opencl", "sync": "event"}}
    found = contents(experiment, level=lambda repeat: repeat)
    for row in found.answers.factors.itertuples():
        assert row.least_saving <= row.saving <= row.most_saving
    assert re.search(
        r"choose cuda sync=\w+ or the equivalent cuda sync=", next(found.answers.headlines())
    )


def test_kernels_and_directions_that_do_other_work_are_no_alternatives():
    experiment = {"kernel": ["gemm_naive", "vector_add", "transfer"], "framework": "cuda"}
    found = contents(experiment, cost={"to_host": 0.5, "pageable": 2})
    choices = found.answers.choices
    assert list(choices.problem) == ["gemm_naive", "vector_add", "transfer", "transfer"]
    assert list(choices.label) == ["", "", "host_memory=pinned", "host_memory=pinned"]
    assert "kernel" not in set(found.answers.factors.factor)
    best = read_results(ROOT / "tradeoffs.csv").query(
        "objective == 'energy' and standing == 'best'"
    )
    assert set(best.param_direction) == {"to_device", "to_host"}


def test_the_choice_keeps_to_the_limits():
    found = contents({}, max_power_w=105, max_slowdown="5%")
    (row,) = found.overview["choices"].rows
    assert row[0].endswith("(power of at most 105 W and at most 5% slower than the fastest)")
    assert row[1] == "cuda (from n=10)"
    assert row[3] == ""  # OpenCL exceeds the limits, so there is no runner-up


def test_limits_that_nothing_keeps_to_are_said_and_other_experiments_have_their_own_row():
    free = {"kernel": "gemm_naive", "size": [10, 20], "baseline": {"framework": "opencl"}}
    found = contents({"max_power_w": 50}, more={"free": free})
    assert [row[1] for row in found.overview["choices"].rows] == [
        "cuda (from n=10), though none keeps to the limits",
        "cuda (from n=10)",
    ]
    assert "at most 50 W), no configuration is known" in next(found.answers.headlines())


def test_a_baseline_that_is_missing_gives_way_to_the_runner_up():
    sitting = campaign({"sync": ["event", "none"], "baseline": {"framework": "opencl"}})
    for path in ROOT.glob("samples/*opencl*/*20*"):
        path.unlink()
    analyse(sitting)
    assert list(read_results(ROOT / "choices.csv").reference_is) == ["runner-up"]


def test_with_anchors_a_later_sittings_level_changes_no_rank():
    """The later sitting draws 20% more power, and the clock that it adds saves 10%."""
    options = {"cost": {"1005": 0.9, "1200": 0.95}, "clock_control": "nvml", "anchor": True}
    campaign({"framework": "cuda", "clock_mhz": [1410, 1200]}, **options)
    swept = {"framework": "cuda", "clock_mhz": [1410, 1200, 1005]}
    found = contents(swept, sitting="then", level=lambda _: 1.2, **options)
    assert set(found.answers.factors.best) == {"clock=1005"}
    assert set(found.answers.factors.worst) == {"clock=1410"}
    assert list(found.answers.factors.most_saving) == pytest.approx([0.1] * 2, abs=0.003)
    assert list(found.answers.choices.holds_from_size) == [10]
    assert set(read_results(ROOT / "optima.csv").clock_mhz) == {"1005"}


def test_with_anchors_a_pair_that_shares_no_round_is_compared_on_one_level():
    options = {"cost": {"1005": 0.9, "1200": 0.95}, "clock_control": "nvml", "anchor": True}
    campaign({"clock_mhz": [1410, 1200]}, **options)
    found = contents(
        {"clock_mhz": [1410, 1200, 1005]}, sitting="then", level=lambda _: 1.2, **options
    )
    added = found.answers.effects.query("label == 'clock=1005'")
    assert added["flags"].str.contains("not_interleaved").sum() == 2
    assert list(added.ratio) == pytest.approx([0.9] * 4, abs=0.003)
    assert found.answers.factors.saving.min() > 0


def test_no_factor_matters_most_by_chance():
    found = contents(GEMMS | {"framework": "cuda", "sync": ["event", "none"]})
    assert len(found.answers.factors) == 4
    assert set(found.answers.effects.verdict) == {"equivalent"}


def test_the_terminal_warns_of_drift_however_many_experiments_there_are(capsys):
    more = {f"e{n}": {"kernel": "gemm_naive", "size": [n]} for n in (11, 12, 13)}
    analyse(campaign({}, more=more, level=lambda repeat: 1 + repeat / 20))
    print_rankings()
    out = capsys.readouterr().out
    assert "e13. Drift: whole rounds differ" in out
    assert out.count("Paired verdicts cancel") == 1


def test_one_round_gives_no_verdict_and_says_what_to_distrust():
    found = contents({"baseline": {"framework": "opencl"}}, repeats=1)
    assert found.overview["choices"].rows[0][6] == "inconclusive"
    assert "no test is valid" in next(found.answers.headlines())
    assert found.overview["flags"].rows[0][:3] == ["too_few_repeats", "0", "6"]


def test_experiments_with_the_same_runs_share_their_figures_and_tables_go_to_latex():
    again = {"again": {"size": [10, 20]} | GEMMS}
    html = page(campaign(GEMMS | {"baseline": {"framework": "cuda"}}, more=again))
    found = report_inputs.contents(saved_plan(), ROOT)
    names = [plot.filename for plot in experiment.plots(found.experiments[1])]
    assert names == [f"again-{name}-relative.png" for name in ("energy", "time", "power")]
    assert html.index("What to choose</h2>") < html.index("<figure")
    assert r"gemm\_shared" in (ROOT / "tables" / "again.ranking-n20.tex").read_text()


def test_no_change_is_not_negative():
    assert formatting.change(0.9999) == "+0.0%"
    assert formatting.share(-0.0001) == "0.0%"


def test_a_large_change_is_a_multiple():
    test = {"ratio": 40.81, "ci_low": 39.5, "ci_high": 42.13}
    assert formatting.change_with_interval(test) == "40.8\N{MULTIPLICATION SIGN} [39.5, 42.1]"


def test_in_a_browser_a_table_sorts_by_value():
    kernels = {"kernel": ["gemm_naive", "vector_add", "row_scale"], "framework": "cuda"}
    page(campaign(kernels, cost={"vector_add": 0.4, "row_scale": 6}))
    with browser_page((ROOT / "report.html").absolute().as_uri()) as tab:
        tab.click("nav >> text=The table of choices")
        energies = tab.locator("#choices td:nth-child(3)")
        for expected in (["800", "2", "12"], ["12", "2", "800"]):
            tab.locator("#choices th", has_text="Energy").click()
            values = [float(text.split()[0]) for text in energies.all_inner_texts()]
            assert values == pytest.approx(list(map(float, expected)), rel=0.01)
        cells = ["12,345", "1,000,000 ± 3 J", "999 mJ", "n=16M", "-3.5% [-4.0, -3.0]"]
        assert tab.evaluate("cells => cells.map(amount)", cells) == [12345, 1e6, 0.999, 2**24, -3.5]


def test_clocks_are_a_factor_and_a_choice():
    found = contents(
        {"framework": "cuda", "clock_mhz": [1410, 1005, 705]},
        cost={"1005": 0.7, "705": 0.9},
        clock_control="nvml",
    )
    assert found.overview["factors"].rows[0][1] == "clock"
    (row,) = found.answers.choices.to_dict("records")
    assert row["label"] == "clock=1005"
    assert row["saving"] == pytest.approx(0.3, abs=0.002)


def test_a_configuration_added_without_an_anchor_is_not_judged():
    campaign({"framework": "opencl"})
    found = contents({"baseline": {"framework": "opencl"}}, sitting="later")
    assert found.overview["choices"].rows[0][6] == "inconclusive"
