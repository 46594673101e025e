"""The screen that ends a run and `wattsweep report` keeps its bounds and its warnings."""

from pathlib import Path

import pytest
from rich.cells import cell_len
from support.campaigns import ROOT, analyse, campaign, drawing, saved_plan
from support.profiles import made_up, work
from support.searched import searched

from wattsweep.pipeline.console.results import show_results
from wattsweep.pipeline.report_inputs import summary_text
from wattsweep.report.terminal.fitting import HEIGHT, cut, wrap
from wattsweep.samples.profile_record import write_profile

WIDE = "行列" * 40


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitting(text, height=25):
    """Return the text on one line, once it is known to fit."""
    assert len(text.splitlines()) <= height
    assert max(map(cell_len, text.splitlines())) <= 100
    assert "\x1b" not in text
    return " ".join(text.split())


def test_wide_characters_count_twice_and_an_amount_stays_whole():
    assert cut(WIDE, 11) == "行列...行列"
    assert wrap(f"{WIDE[:45]} 1.2 ± 0.1 mJ") == [WIDE[:45], "  1.2 ± 0.1 mJ"]


def test_a_long_path_keeps_every_character_if_it_may_not_be_cut():
    path = "/nightly" * 30
    lines = wrap(f"against {path}", may_cut=False)
    assert max(map(len, lines)) <= 100
    assert "".join(map(str.strip, lines[1:])) == path


def test_many_searches_give_way_to_the_warnings_and_the_first_keep_their_answers():
    search = {"kernel": "tiled", "precision": "f32", "search": "energy"}
    more = {f"{WIDE[:20]}\x1b{size}": search | {"size": size} for size in range(65, 70)}
    sitting = searched(more=more, estimated=True, repeats=3)
    max(ROOT.glob("samples/*/n69-r3.json")).unlink()
    analyse(sitting)
    text = fitting(summary_text(saved_plan(), ROOT), HEIGHT)
    assert "Power and energy are estimated." in text
    assert "This campaign is unfinished: 1 of" in text
    shown = text.count("The winner by estimated energy is")
    assert shown >= 2
    assert text.count("it saves 77.") == text.count("-DTILE=4 -DUNROLL=2") == shown
    assert f"and {6 - shown} more in the report" in text


def test_many_experiments_are_counted_and_keep_the_warnings():
    kernels = ["vector_add", "bitonic_sort", "stream_increment", "row_scale", "gemm_shared"]
    experiment = {"size": 16, "block_size": [64, 256]}
    more = {f"{WIDE[:20]}{kernel}": experiment | {"kernel": kernel} for kernel in kernels}
    sitting = campaign({}, estimated=True, more=more, cost={"64": 1.5}, level=lambda r: 1 + r / 10)
    analyse(sitting)
    text = fitting(summary_text(saved_plan(), ROOT), HEIGHT)
    assert "more in the report): For " in text
    assert "Power and energy are estimated." in text
    assert "Drift: " in text


def test_campaigns_side_by_side_keep_the_estimated_label(wattsweep_command):
    for name in ("guessed", "real"):
        analyse(campaign({"size": 10}, estimated=name != "real", repeats=2))
        ROOT.rename(ROOT.with_name(name))
    with drawing(False):
        status, out, _ = wattsweep_command("report", "guessed", "real")
    assert status == 0
    text = fitting(out)
    assert "J, estimated (cuda); real " in text
    assert "guessed: Power and energy are estimated." in text


@pytest.mark.parametrize("sources", [["a.json"], ["a.json", "b.json"]])
def test_profiles_with_wide_names_and_many_notes_fit(wattsweep_command, sources):
    profile = made_up(*(work(f"{WIDE}{number}", 0.2, 500) for number in range(20)))
    more = {"notes": [f"Note {number}. {WIDE}" for number in range(9)], "command": [WIDE]}
    for name in sources:
        write_profile(Path(name), profile.model_copy(update=more))
    status, out, _ = wattsweep_command("report", *sources)
    assert status == 0
    assert fitting(out).endswith("/report.html")


def test_a_sitting_that_left_the_report_as_it_was_repeats_its_answers(capsys):
    sitting, stamp, report = campaign({"size": 10}, repeats=2), Path("0a"), ROOT / "report.html"
    stamp.with_suffix(".txt").write_text("The answers.")
    report.touch()
    show_results(sitting, report, stamp)
    assert capsys.readouterr().out == ""  # without the stamp, they are out of date
    stamp.touch()
    report.touch()
    show_results(sitting, report, stamp)
    assert capsys.readouterr().out.startswith("\nThe answers.\n")
