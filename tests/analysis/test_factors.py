"""A factor's effect compares only configurations that are otherwise alike."""

from dataclasses import asdict

import pandas as pd
import pytest
from support.builders import TESTS

from wattsweep.analysis.energy.run_rows import ENERGY, TIME
from wattsweep.analysis.optima.factors import factor_table
from wattsweep.analysis.optima.savings import CampaignRuns
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.axes import Configuration
from wattsweep.pipeline.jobs import compare, integrate
from wattsweep.report.tables.answers import Answers
from wattsweep.samples.result_tables import read_results, write_results
from wattsweep.study import packs


def factors_of(*configurations):
    """Return factors.csv of one run of each (kernel, block size, tile, energy in J)."""
    points = pd.DataFrame(
        asdict(Configuration(kernel, "cuda", "f64", "event", block))
        | {"param_TILE": tile, "size": 8, "problem": "p", ENERGY: energy_j, TIME: 1.0}
        for kernel, block, tile, energy_j in configurations
    ).rename_axis("point")
    runs = points.reset_index().assign(repeat=1, sitting="s", device_uuid="gpu", role="run")
    return factor_table(CampaignRuns(runs=runs, points=points, criteria=Criteria()))


def test_a_tuned_kernel_is_compared_with_another_at_the_others_block_and_tile(tmp_path):
    plan = packs.extract(TESTS / "data/faults/studies/unlike-pair.zip", tmp_path)
    integrate.write_run_tables(plan, tmp_path)
    compare.compare(plan, tmp_path)
    answers = Answers.read(tmp_path, 0.05, estimated=False)
    assert answers.factor_grid().rows[-1][1:4] == [
        "algorithm",
        "6.5% [5.8, 7.2]",
        "conv_zero against conv, in block=32x8 tile_size_y=4 n=4096",
    ]
    by_kernel = answers.effects.query("factor == 'kernel'")
    assert list(by_kernel["at"]) == ["block=32x8 tile_size_y=4"]
    assert by_kernel.ratio.item() == pytest.approx(0.935, abs=0.001)


def test_each_block_size_that_two_kernels_share_is_a_case():
    table = factors_of(
        *(("a", "64", "", 10), ("a", "128", "", 20), ("a", "256", "", 1)),
        *(("b", "64", "", 9), ("b", "128", "", 10)),
    ).query("factor == 'kernel'")
    assert list(table.saving) == pytest.approx([0.1, 0.5])
    assert list(table["at"]) == ["block=64 n=8", "block=128 n=8"]


def test_a_kernel_takes_its_best_value_only_on_an_axis_that_the_others_lack():
    table = factors_of(
        *(("a", "64", "1", 10), ("a", "64", "2", 8), ("a", "128", "2", 7)),
        *(("b", "64", "", 16), ("library", "none", "", 14)),
    ).query("factor == 'kernel'")
    assert set(table.saving) == {0.5}
    assert set(zip(table.best, table.worst, strict=True)) == {
        ("a TILE=2", "b"),
        ("a block=128 TILE=2", "library"),
    }


@pytest.mark.parametrize(
    ("other", "unmatched"),
    [
        (("b", "128", "1", 5), ["algorithm", "block size"]),
        (("b", "64", "2", 5), ["algorithm", "TILE"]),
        (("a", "128", "2", 5), ["block size", "TILE"]),
    ],
)
def test_axes_that_only_change_together_have_no_effect_of_their_own(other, unmatched, tmp_path):
    write_results(tmp_path / "factors.csv", factors_of(("a", "64", "1", 10), other))
    factors = read_results(tmp_path / "factors.csv")
    assert factors.saving.isna().all()
    answers = Answers(choices=pd.DataFrame(), factors=factors, level=0.05, estimated=False)
    assert [row[1:4] for row in answers.factor_grid().rows] == [
        [title, "not known", "no two configurations differ in it alone"] for title in unmatched
    ]
