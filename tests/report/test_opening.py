"""The sentences and the maps with which a report opens, on campaigns whose answers are known."""

import base64
import io
import json
import math
import re
from pathlib import Path

import pandas as pd
import pytest
from support.browsers import browser_page
from support.builders import gpu, plan
from support.campaigns import ROOT, analyse, campaign, measure, page, saved_plan
from support.searched import KERNEL, SOURCE

from wattsweep.analysis.optima.effects import spread_over
from wattsweep.pipeline import report_inputs
from wattsweep.report import formatting, opening
from wattsweep.report.opening.ratio_maps import omission, ratio_maps
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.loading import load_study
from wattsweep.study.plan import Plan

GEMMS = {"kernel": ["gemm_naive", "gemm_shared"], "size": [10, 20, 40]}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measured(experiment, factor, **settings):
    """Return a sitting whose runs draw 100 W, times `factor` of their values and their size."""
    planned = plan(experiments={"one": experiment}, **settings)
    return measure(
        planned, lambda run: (100 * factor({*run.configuration.values.values(), run.size}), 100)
    )


def contents_of(sitting):
    analyse(sitting)
    return report_inputs.contents(saved_plan(), ROOT)


def said_of(contents, axis):
    """Return what is said of an axis, with its figures rounded to whole numbers."""
    (text,) = (one.text for one in opening.of(contents).effects if one.anchor == f"map-{axis}")
    return re.sub(r"\d+\.\d+", lambda figure: f"{float(figure[0]):.0f}", text)


def opencl_costs_more_in_shared(values):
    if {"gemm_shared", "opencl"} <= values:
        return 0.8 * (1.5 if 10 in values else 1.1)
    return 0.8 if "gemm_shared" in values else 1


def test_a_large_effect_in_one_kernel_is_not_hidden_by_none_in_the_other():
    contents = contents_of(measured(GEMMS, opencl_costs_more_in_shared))
    assert said_of(contents, "framework") == (
        "Framework. Against cuda, opencl takes 10% more energy in gemm_shared at n=40, and up to "
        "50% more at n=10. In gemm_naive, the energy is equivalent in all 3 cases."
    )
    (choice,) = opening.of(contents).choices
    assert choice.emphasis == "choose gemm_shared cuda"


def test_an_axis_that_no_baseline_names_is_tested_and_an_opposite_effect_is_named():
    experiment = GEMMS | {"baseline": {"framework": "cuda"}}
    contents = contents_of(measured(experiment, opencl_costs_more_in_shared))
    assert said_of(contents, "kernel") == (
        "Algorithm. Against gemm_naive, gemm_shared takes 12 to 20% less energy at n=40. But it "
        "takes 20% more in opencl n=10."
    )
    assert list(contents.answers.effects.factor.unique()) == ["framework", "kernel"]


def test_an_effect_of_small_sizes_alone_is_said_to_end():
    sitting = measured(
        GEMMS | {"kernel": "gemm_naive", "baseline": {"framework": "opencl"}},
        lambda values: 0.7 if {"cuda", 10} <= values else 1,
    )
    assert said_of(contents_of(sitting), "framework") == (
        "Framework. Against opencl, cuda takes up to 30% less energy in gemm_naive, but "
        "above n=10 the energy is equivalent in all 2 cases."
    )


def test_of_many_values_the_extremes_are_named_and_they_are_the_maps_columns():
    costs = {"32": 4, "64": 1.5, "128": 1, "256": 0.9, "512": 0.95, "1024": 1}
    experiment = {"kernel": "vector_add", "framework": "cuda", "size": 4096}
    experiment |= {"block_size": list(costs), "baseline": {"block_size": 128}}
    contents = contents_of(measured(experiment, lambda v: math.prod(costs.get(x, 1) for x in v)))
    assert said_of(contents, "block_size") == (
        "Block size. The greatest significant saving is in vector_add n=4096: against block=128, "
        "block=256 takes 10% less energy. The greatest significant rise is in vector_add n=4096: "
        "against block=128, block=32 takes 4 times as much energy."
    )
    (only,) = ratio_maps(*contents.answers.effects_by_axis())
    ((_, cells),) = only.rows
    assert only.columns == [f"block={size}" for size in (32, 64, 256, 512, 1024)]
    assert [cell.verdict for cell in cells] == [*["higher"] * 2, *["lower"] * 2, "equivalent"]


def test_an_untested_difference_is_neither_claimed_nor_hidden():
    assert said_of(contents_of(campaign({}, repeats=1)), "framework") == (
        "Framework. Between opencl and cuda, no test is valid, and the means of energy differ by "
        "up to 10% in 2 cases."
    )


def test_a_large_inconclusive_change_is_named_beside_a_small_significant_one():
    def load(run):
        rise = (1, 2.6, 0.8, 2.2, 1.1)[run.repeat - 1] if run.size == 20 else 1.03
        return 100 * (rise if run.configuration.framework == "opencl" else 1), 100

    said = said_of(contents_of(measure(plan({"size": [10, 20]}), load)), "framework")
    assert "takes up to 3% more energy in gemm_naive, but above n=10 no difference" in said
    assert said.endswith(
        "The means differ most in gemm_naive n=20: against cuda, opencl takes 38% more energy, but "
        "the test is inconclusive."
    )


def test_cases_that_are_inconclusive_are_not_counted_as_without_a_change():
    experiment = {"size": [10], "sync": ["event", "none"]}
    sitting = campaign(experiment, repeats=3)
    for path in sorted(ROOT.glob("samples/*opencl*none*/*"))[1:]:
        path.unlink()
    assert "in 1 of 2 cases (gemm_naive sync=event), with 1 inconclusive." in said_of(
        contents_of(sitting), "framework"
    )


def test_sizes_without_a_valid_test_are_not_said_to_show_no_difference():
    campaign({"size": [10]})
    campaign({"size": [20], "framework": "cuda"})
    said = said_of(contents_of(campaign({}, sitting="later")), "framework")
    assert "but above n=10 no test is valid" in said


def test_an_opposite_change_at_the_largest_size_is_named_beside_a_greater_one():
    def factor(values):
        if "cuda" in values:
            return 1
        return 0.7 if 10 in values else 1.2 if "64" in values else 0.95

    sitting = measured({"kernel": "gemm_naive", "size": [10, 20], "block_size": [64, 256]}, factor)
    assert said_of(contents_of(sitting), "framework").startswith(
        "Framework. Against cuda, opencl takes 20% more energy in gemm_naive at n=20 in 1 of 2 "
        "cases (gemm_naive block=64). But it takes 5% less in gemm_naive block=256 n=20, and 30% "
    )


def test_thinning_keeps_a_small_saving_among_many_greater_rises(monkeypatch):
    monkeypatch.setattr("wattsweep.analysis.optima.effects._MOST_LINES", 2)
    costs = {"32": 1, "64": 4, "128": 2, "256": 0.9, "512": 1.02}
    experiment = {"kernel": "vector_add", "framework": "cuda", "size": 64, "block_size": [*costs]}
    sitting = measured(experiment, lambda v: math.prod(costs.get(x, 1) for x in v))
    said = said_of(contents_of(sitting), "block_size")
    assert "block=256 takes 10% less energy" in said
    assert "block=64 takes 4 times as much energy. Of 4 cases, 2 were tested" in said


def test_two_kernels_that_lack_their_rivals_parameter_are_compared_once():
    tuned = KERNEL | {"parameters": {"TILE": [1, 2]}}
    kernels = {"a": KERNEL, "b": KERNEL, "c": tuned, "d": tuned}
    experiment = {"kernel": [*kernels], "precision": "f32", "size": 64, "baseline": {"kernel": "a"}}
    Path("fill.cu").write_text(SOURCE)
    Path("config.yaml").write_text(
        json.dumps({"kernels": kernels, "experiments": {"e": experiment}})
    )
    planned = Plan(load_study([Path("config.yaml")]), Hardware(device=gpu(), frameworks=("cuda",)))
    effects = contents_of(measure(planned, lambda _: (100, 100))).answers.effects
    assert list(effects.label).count("b") == 1


def test_a_choice_names_its_kernel_and_counts_the_rivals_that_lack_its_size():
    more = {"small": GEMMS | {"size": 10}}
    (choice,) = opening.of(contents_of(campaign({}, more=more, cost={"gemm_shared": 0.5}))).choices
    assert choice.emphasis == "choose gemm_naive cuda"
    assert "2 more configurations have no result at this size" in choice.text


def test_a_choice_that_costs_more_than_a_baseline_beyond_the_limits_says_so():
    def load(run):
        return (120, 240) if run.configuration.framework == "cuda" else (100, 100)

    (choice,) = opening.of(contents_of(measure(plan({"size": 10}, max_power_w=105), load))).choices
    assert "choose opencl. It has the least energy within the limits, but against" in choice.text
    assert re.search(r"it saves nothing: its energy is (99|100)\.\d% higher", choice.text)


def test_a_baseline_that_is_best_is_recommended_with_its_equivalent():
    experiment = {"sync": ["event", "none"], "baseline": {"framework": "cuda", "sync": "event"}}
    (choice,) = opening.of(contents_of(campaign(experiment, cost={"none": 1.004}))).choices
    assert choice.emphasis == "choose cuda sync=event or the equivalent cuda sync=none"


def test_a_large_multiple_has_no_exponent():
    assert formatting.change(1504) == "1500\N{MULTIPLICATION SIGN}"


def test_what_is_left_out_of_a_map_is_never_the_greatest_or_the_least():
    assert spread_over([3, 9, 1, 5, 7, 2, 8], float, 3) == [9, 1, 5]
    assert spread_over([3, 9], float, 1) == [9]
    assert spread_over([], float, 3) == []
    sizes = range(10, 40)
    sitting = measured(
        {"kernel": "gemm_naive", "size": list(sizes)},
        lambda values: 2 if {"opencl", 23} <= values else 1,
        repeats=3,
    )
    (effects,) = contents_of(sitting).answers.effects_by_axis()
    (only,) = ratio_maps(effects)
    assert omission(effects, [only]).startswith(", in 10 of 30 cases")
    assert len(only.columns) == 10
    assert "n=23" in only.columns


def test_every_sentence_on_estimated_energy_says_so_and_the_warning_comes_first():
    found = opening.of(contents_of(campaign({"sync": ["event", "none"]}, estimated=True)))
    assert found.doubts[0].emphasis == "Power and energy are estimated."
    for statement in (*found.choices, *found.effects):
        assert "estimated" in statement.text


@pytest.mark.parametrize(
    ("verdict", "needed", "flags", "advice"),
    [
        ("higher", 3, "", ""),
        ("equivalent", 7, "", ""),
        ("inconclusive", 12, "", "12 repeats"),
        ("inconclusive", 4, "", "test this pair alone"),
        ("inconclusive", math.nan, "", "over 1000 repeats"),
        ("inconclusive", 12, "not_interleaved", ""),
    ],
)
def test_advice_never_contradicts_the_five_runs_in_its_row(verdict, needed, flags, advice):
    row = {"verdict": verdict, "repeats_needed": needed, "flags": flags, "pairs": 5, "runs": 5}
    assert formatting.repeats_needed(row) == advice


def test_in_a_browser_a_cell_leads_to_its_test_and_a_table_to_its_numbers():
    html = page(measured(GEMMS, opencl_costs_more_in_shared))
    anchors = set(re.findall(r' id="([^"]+)"', html))
    assert set(re.findall(r'href="#([^"]+)"', html)) <= anchors
    with browser_page((ROOT / "report.html").absolute().as_uri()) as tab:
        tab.set_viewport_size({"width": 380, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 380
        tab.locator("#map-framework + figure td.higher a").first.click()
        tab.wait_for_selector("tr:target")
        *named, change, _, verdict = tab.locator("tr:target td").all_inner_texts()
        assert named == ["framework", "opencl", "cuda", "gemm_shared n=10"]
        assert float(change.partition("%")[0]) == pytest.approx(50, abs=0.5)
        assert verdict == "higher"
        assert tab.locator("nav").bounding_box()["y"] == 0
        address = tab.locator("#effects a", has_text="CSV").get_attribute("href")
    table = pd.read_csv(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    pd.testing.assert_frame_equal(table, pd.read_csv(ROOT / "effects.csv"))
