"""The folder that the dashboard's tests serve: an analysed campaign and some traces."""

import shutil
import zipfile

import pytest
from support.dashboards import CAMPAIGN, FIRST, MARKUP, PACK, TRACE_IN_CAMPAIGN, client_of
from support.task_programs import POWERS_W, counter, energy_curve, mix, trace, track

from wattsweep.pipeline.standalone import write_tables
from wattsweep.samples.task_traces import write_trace
from wattsweep.study.packs import latest_saved_plan

# As another release might have stored it: its script is not today's.
REPORT = """<html><meta charset=utf-8><link rel=icon href="data:,"><h1></h1>
<script>document.querySelector("h1").append("The report")</script></html>"""


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    with zipfile.ZipFile(PACK) as pack:
        pack.extractall(root / "results")
    write_tables(latest_saved_plan(root / CAMPAIGN), root / CAMPAIGN)
    (root / CAMPAIGN / "report.html").write_text(REPORT, "utf-8")
    for seed, name in enumerate([FIRST, "traces/second.trace.json", "third.trace.json"]):
        rows = [(MARKUP if at % 900 == 5 else n, *rest) for at, (n, *rest) in enumerate(mix(seed))]
        readings = counter(energy_curve(rows, POWERS_W | {MARKUP: -3000}), noise_w=2)
        write_trace(root / name, trace(track(rows, readings, model="Test GPU")))
    (root / "cut.trace.json").write_text("{")
    return root


@pytest.fixture(autouse=True)
def cached(tmp_path_factory, monkeypatch):
    """Give the dashboard an empty cache, and return its folder."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("wattsweep.dashboard.cache.cache_folder", lambda: folder)
    return folder / "dashboard"


@pytest.fixture
def root(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "root")


@pytest.fixture
def client(root):
    return client_of(root)


@pytest.fixture
def sampled(root):
    """Put a trace among the campaign's samples, and return its path."""
    path = f"{CAMPAIGN}/{TRACE_IN_CAMPAIGN}"
    (root / path).parent.mkdir()
    shutil.copy(root / FIRST, root / path)
    return path
