"""The published campaign, made again from its samples."""

import zipfile

import pandas as pd
from builders import ROOT
from projects import Project

from wattsweep.study.campaign import Hardware
from wattsweep.study.loading import load_study
from wattsweep.study.outline import Outline
from wattsweep.study.plan import Plan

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
    assert (made / "report.html").read_text().count("<figure>") == len(figures)
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in figures)
    assert sum(path.stat().st_size for path in PUBLISHED.iterdir()) < 10e6


def test_its_config_still_asks_for_its_samples():
    with zipfile.ZipFile(PUBLISHED / "hopper.zip") as pack:
        hardware = Hardware.model_validate_json(pack.read("hopper/device.json"))
        folders = {name.split("/")[2] for name in pack.namelist() if "/samples/" in name}
    outline = Outline.of(Plan(load_study([STUDIES / "hopper.yaml"]), hardware))
    assert {*outline.configurations, *(traced.folder for traced in outline.traces)} == folders
