"""The dashboard shows packs and campaigns as their samples are now, and changes neither."""

import fcntl
import json
import os
import shutil
import zipfile

import pytest
from support.builders import ROOT
from support.dashboards import CAMPAIGN, PACK, TRACE_IN_CAMPAIGN, client_of, found, notices

from wattsweep.dashboard import cache, reports
from wattsweep.dashboard.index import Index
from wattsweep.errors import WattsweepError
from wattsweep.pipeline.jobs.attribute import attribute
from wattsweep.pipeline.standalone import opened, write_tables
from wattsweep.samples.record import read_sample
from wattsweep.study.packs import latest_saved_plan, write_pack

SAVING = "saves 7.0%"
PAGE = f"/campaign/{CAMPAIGN}"
REAL_REBUILD = reports._rebuild


@pytest.fixture(autouse=True)
def rebuilt(monkeypatch):
    """Rebuild only the tables, and in this process. Return the list of what has been rebuilt."""
    sources = []

    def rebuild(source, folder):
        sources.append(source.name)
        with opened(source, folder) as saved_plan:
            write_tables(saved_plan, folder)
        (folder / "report.html").write_text("<html>Rebuilt</html>")

    monkeypatch.setattr(reports, "_rebuild", rebuild)
    return sources


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("served", "path"), [(".", "given/pack.zip"), (".", "given/fixture"), ("given/fixture", "")]
)
def test_a_pack_is_shown_zipped_unzipped_or_served_and_is_not_changed(
    tmp_path, rebuilt, served, path
):
    shutil.unpack_archive(PACK, given := tmp_path / "given")
    shutil.copy(PACK, given / "pack.zip")
    samples = {read_sample(file).measured_at: file for file in given.glob("*/samples/*/*.json")}
    os.utime(samples[min(samples)], (2e9, 2e9))  # the first to be measured was the last copied
    before, client = snapshot(given), client_of(tmp_path / served)
    assert f'href="/campaign/{path}"' in client.get("/").text
    assert "Analysing the samples" in client.get(f"/campaign/{path}").text
    assert rebuilt == []
    assert "Rebuilt" in client.get(f"/report/{path}").text
    page = client_of(tmp_path / served).get(f"/campaign/{path}").text
    assert SAVING in page
    assert f"{max(samples)[:19].replace('T', ' ')} UTC" in page
    assert len(rebuilt) == 1
    assert snapshot(given) == before


def test_the_campaign_that_is_served_takes_a_comment_and_cannot_be_deleted(root):
    client = client_of(root / CAMPAIGN)
    assert client.post_form("/comment/", comment="mine").location == "/campaign/"
    assert found(root)[CAMPAIGN].comment == "mine"
    assert "is the folder that is served" in client.post_form("/delete/").text


def test_one_file_can_be_served_without_its_neighbours(root, wattsweep_command):
    shutil.copy(PACK, root / "pack.zip")
    assert [entry.path for entry in Index(root, "pack.zip").search()] == ["pack.zip"]
    code, _, err = wattsweep_command("serve", root / CAMPAIGN / "runs.csv")
    assert code == 2
    assert "runs.csv is not a folder, a pack, a trace or a profile" in err


def test_stored_results_that_fit_the_samples_are_shown_at_once(client, rebuilt):
    assert SAVING in client.get(f"{PAGE}?wait").text
    assert "The report" in client.get(f"/report/{CAMPAIGN}").text
    assert rebuilt == []


def test_stored_results_are_passed_over_once_a_sample_is_gone(root, client):
    assert "why 3 of its runs are missing" in notices(client.get(PAGE))
    min(root.glob(f"{CAMPAIGN}/samples/vector_add*/*.json")).unlink()
    assert SAVING not in client.get(PAGE).text
    said = notices(client.get(f"{PAGE}?wait"))
    assert "do not match its samples" in said
    assert "why 4 of its runs are missing" in said
    assert "Rebuilt" in client.get(f"/report/{CAMPAIGN}").text
    assert "The report" in client.get(f"/report/{CAMPAIGN}?stored").text


def test_stored_results_are_passed_over_once_the_plan_has_changed(root, client):
    plan = json.loads((root / CAMPAIGN / "plan.json").read_bytes())
    plan["settings"]["significance_level"] = 0.01
    (max(root.glob(f"{CAMPAIGN}/sittings/*/")) / "plan.json").write_text(json.dumps(plan))
    assert "99% intervals" not in client.get(PAGE).text
    assert "99% intervals" in client.get(f"{PAGE}?wait").text


@pytest.mark.parametrize(
    ("name", "text", "is_outdated"),
    [
        ("round1-1/times.jsonl", '{"sample": "again", "wall_s": 1, "is_first": true}', True),
        ("occupancy/cuda.status", "0\n", True),
        ("integrate.log", "", True),  # the analysis was interrupted, so only runs.csv is new
        ("round1-1/failed.log", "", False),
        ("trace/program-r1.status", "2\n", False),
    ],
)
@pytest.mark.parametrize("kept", ["*.csv", "nothing"])
def test_stored_results_are_passed_over_after_a_sitting_that_ended_without_a_report(
    root, client, name, text, is_outdated, kept
):
    campaign = root / CAMPAIGN
    for table in {*campaign.glob("*.csv")} - {*campaign.glob(kept)}:
        table.unlink()
    (max(campaign.glob("sittings/*/")) / "render.log").touch()
    (file := campaign / "sittings" / "later" / name).parent.mkdir(parents=True)
    file.write_text(text)
    assert ("do not match its samples" in notices(client.get(PAGE))) == is_outdated
    assert ("Rebuilt" in client.get(f"/report/{CAMPAIGN}").text) == is_outdated


def test_a_campaign_of_traces_shows_its_task_powers_while_they_fit_its_traces(tmp_path):
    with zipfile.ZipFile(ROOT / "results" / "published" / "hopper.zip") as pack:
        plan = json.loads(pack.read("hopper/plan.json")) | {"experiments": []}
        first, second = sorted(name for name in pack.namelist() if ".trace." in name)[:2]
        pack.extract(first, tmp_path)
        (folder := tmp_path / "hopper").joinpath("plan.json").write_text(json.dumps(plan))
        attribute(latest_saved_plan(folder), folder)
        page = client_of(folder).get("/campaign/")
        assert "<td>gemm</td>" in page.text
        assert "lacks the trace of repeat 2" in notices(page)
        pack.extract(second, tmp_path)
    assert "<td>gemm</td>" not in client_of(folder).get("/campaign/").text


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("choices.csv", lambda text: text[:-30]),
        ("choices.csv", lambda text: text.replace("saving", "other")),
        ("comparisons.csv", lambda text: "\0\1\2"),
        ("missing.csv", lambda text: "damaged\n"),
        ("runs.csv", lambda text: ""),
        ("report.html", lambda text: text[:-20]),
    ],
)
def test_a_damaged_file_is_named_and_the_answers_come_from_the_samples(root, client, name, damage):
    file = root / CAMPAIGN / name
    file.write_text(damaged := damage(file.read_text("utf-8")), "utf-8")
    assert name in notices(client.get(PAGE))
    page = client.get(f"{PAGE}?wait")
    assert f"This campaign's {name} is " in notices(page)
    assert SAVING in page.text
    assert file.read_text("utf-8") == damaged


def test_nothing_is_analysed_unasked_while_a_campaign_is_measured(root, client, rebuilt):
    shutil.copy(PACK, root / "pack.zip")
    with (root / CAMPAIGN / "sittings" / ".pipeline.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        page = client.get("/campaign/pack.zip")
        assert client.get("/report/pack.zip").location == "/campaign/pack.zip"
    assert rebuilt == []
    assert "fixture is being measured" in notices(page)
    assert "data-pending" not in page.text


def test_a_pack_that_changes_is_read_again(root, client, cached):
    (pack := root / "pack.zip").write_bytes(PACK.read_bytes()[:9000])  # as during a copy
    assert "pack is truncated or corrupt" in notices(client.get("/campaign/pack.zip"))
    assert "pack is truncated or corrupt" in client.get("/report/pack.zip").text
    shutil.copy(PACK, pack)
    assert "why 3 of its runs" in notices(client.get("/campaign/pack.zip?wait"))
    min(root.glob(f"{CAMPAIGN}/samples/vector_add*/*.json")).unlink()
    pack.unlink()
    write_pack(root / CAMPAIGN, pack)
    assert "why 4 of its runs" in notices(client.get("/campaign/pack.zip?wait"))
    assert len(list(cached.glob("*/*"))) == 2  # its samples and its report, once each


def test_a_zip_file_that_is_no_pack_is_named_and_not_listed(root, client):
    shutil.make_archive(root / "photos", "zip", root / "traces")
    assert "photos.zip" not in found(root)
    assert "photos.zip" in client.get("/").text.partition("are not packs")[2]
    assert client.write("/delete/photos.zip") == 404


def test_a_packs_traces_and_comments_are_shown_and_stay_as_packed(root, client, sampled):
    for path in (CAMPAIGN, sampled):
        client.write(f"/comment/{path}", comment=f"on {path}")
    write_pack(root / CAMPAIGN, pack := root / "pack.zip")
    before, inside = pack.read_bytes(), f"pack.zip/{TRACE_IN_CAMPAIGN}"
    assert found(root)[inside].comment == f"on {sampled}"
    assert "predicted (ols)" in client.get(f"/trace/{inside}").text
    assert client.write(f"/delete/{inside}") == 409
    assert client.write(f"/comment/{inside}", comment="new", before=f"on {sampled}") == 409
    assert client.write("/comment/pack.zip", comment="", before=f"on {CAMPAIGN}") == 303
    assert found(root)["pack.zip"].comment == ""
    assert pack.read_bytes() == before


def test_a_pack_is_shown_when_neither_its_folder_nor_the_cache_can_be_written(root, client, cached):
    cached.touch()
    (root / ".wattsweep").touch()
    shutil.copy(PACK, root / "pack.zip")
    assert SAVING in client.get("/campaign/pack.zip?wait").text


def test_the_cache_is_emptied_by_rebuild_and_by_age(root, client, cached):
    shutil.copy(PACK, root / "pack.zip")
    client.get("/report/pack.zip")
    cache.prune()
    assert len(list(cached.glob("*/report-*"))) == 1
    Index(root).rebuild()
    assert list(cached.glob("*/report-*")) == []
    (folder,) = cached.iterdir()
    os.utime(folder, (0, 0))
    cache.prune()
    assert not folder.exists()


def test_a_rebuild_that_fails_gives_its_own_error(tmp_path):
    with zipfile.ZipFile(pack := tmp_path / "pack.zip", "w") as zipped:
        zipped.writestr("plan.json", '{"format_version": 99}')
    with pytest.raises(
        WattsweepError, match=r"^\S+pack.zip: plan.json: format version 99 is newer"
    ):
        REAL_REBUILD(pack, tmp_path / "report")
