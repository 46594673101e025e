"""The published study, search and profile, rebuilt from their samples."""

import re
import zipfile
from dataclasses import replace

import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from support.builders import ROOT
from support.campaigns import drawing
from support.projects import Project

from wattsweep.pipeline import report_inputs
from wattsweep.pipeline.jobs import aggregate, compare, integrate
from wattsweep.report import remarks
from wattsweep.report.figures import experiment
from wattsweep.study import packs
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.loading import load_study
from wattsweep.study.plan import Plan
from wattsweep.study.saved_plan import SavedPlan

PUBLISHED = ROOT / "results" / "published"
STUDIES = ROOT / "workflow" / "studies"


def test_its_tables_figures_and_report_come_from_its_pack_alone(tmp_path):
    project = Project(tmp_path, draws=True)
    project.inject("import sys; sys.modules.update(cupy=None, pyopencl=None, pynvml=None)")
    assert "What to choose" in project.call("wattsweep", "report", PUBLISHED / "hopper.zip").stdout
    made = tmp_path / "reports" / "hopper"
    for name in ("runs.csv", "comparisons.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(made / name), pd.read_csv(PUBLISHED / name))
    figures = list(made.glob("figures/*.png"))
    page = (made / "report.html").read_text()
    assert page.count("<figure") == len(figures)
    assert "or <code>groups</code> in the config" in page
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in figures)
    assert sum(path.stat().st_size for path in PUBLISHED.iterdir()) < 10e6


@pytest.mark.parametrize("name", ["hopper.zip", "sgemm.zip", "transformer.json"])
def test_the_readme_quotes_what_is_printed(wattsweep_command, tmp_path, name):
    readme = (ROOT / "README.md").read_text("utf-8")
    quote = re.search(rf"(?m)^\$ wattsweep .*{name.partition('.')[0]}.*\n([^`]+)", readme)[1]
    with drawing(False):
        _, out, _ = wattsweep_command("report", PUBLISHED / name, "-o", tmp_path)
    for line in quote.splitlines():
        assert " ".join(line.split()) in " ".join(out.split())


def test_its_config_still_asks_for_its_samples():
    with zipfile.ZipFile(PUBLISHED / "hopper.zip") as pack:
        hardware = Hardware.model_validate_json(pack.read("hopper/device.json"))
        folders = {name.split("/")[2] for name in pack.namelist() if "/samples/" in name}
    saved_plan = SavedPlan.of(Plan(load_study([STUDIES / "hopper.yaml"]), hardware))
    assert {*saved_plan.configurations, *(traced.folder for traced in saved_plan.traces)} == folders


@pytest.fixture(scope="module")
def experiments(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    saved_plan = packs.extract(PUBLISHED / "hopper.zip", root)
    for stage in (integrate.write_run_tables, aggregate.aggregate, compare.compare):
        stage(saved_plan, root)
    return {results.name: results for results in report_inputs.experiments(saved_plan, root)}


def plot(results, ending):
    """Draw the figure whose name ends so, and return its caption and its first panel."""
    (found,) = (one for one in experiment.plots(results) if one.filename.endswith(f"{ending}.png"))
    found.draw(figure := Figure())
    return found.caption, figure.axes[0]


def test_a_caption_speaks_only_of_what_its_figure_shows(experiments):
    assert "launch_bound at n=64, 128." in plot(experiments["frameworks"], "-energy")[0]
    assert "launch_bound" not in plot(experiments["frameworks"], "-pareto")[0]
    assert "not_settled at n=256M" in plot(experiments["link"], "-trace")[0]
    assert "fit in the cache" in plot(experiments["frameworks"], "-roofline")[0]
    assert "cache" not in plot(experiments["memory"], "-block-bandwidth")[0]


def test_points_that_coincide_hide_neither_each_other_nor_their_numbers(experiments):
    _, panel = plot(experiments["frameworks"], "-energy")
    sizes = [one.get_sizes()[0] for one in panel.collections if isinstance(one, PathCollection)]
    assert sizes[0] > sizes[1] > sizes[2]
    _, panel = plot(experiments["precision"], "gemm_shared-pareto")
    assert [text.get_text() for text in panel.texts] == ["2, 1"]
    rows = experiments["precision"].tradeoffs
    rows = rows.assign(standing=rows["standing"].mask(rows["precision"] == "f32", "front"))
    _, panel = plot(replace(experiments["precision"], tradeoffs=rows), "gemm_naive-pareto")
    assert [text.get_text() for text in panel.texts] == [
        "1, 3, 2"
    ]  # numbered by energy, in order of time


def test_a_few_long_runs_do_not_squeeze_the_others(experiments):
    caption, panel = plot(experiments["block_size"], "-trace")
    assert "beyond the axis" in caption
    assert panel.get_xlim()[1] < 0.5 < experiments["block_size"].runs["duration_s"].max()


def test_a_step_in_idle_power_is_named_beside_the_drift(experiments):
    precision = experiments["precision"]
    assert "Idle power" not in remarks.drift_notice(precision)
    idle_w = precision.drift["repeat"].map(lambda repeat: 122 if repeat == 1 else 131)
    stepped = replace(precision, drift=precision.drift.assign(idle_power_w=idle_w))
    assert "Idle power ranges from 122 to 131 W" in remarks.drift_notice(stepped)
