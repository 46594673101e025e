"""What people see of a profile: in the terminal, from `wattsweep report` and in the dashboard."""

import csv
import html
import re
import shutil
from pathlib import Path

import pytest
from support.builders import TESTS
from support.profiles import made_up, recorded, work

from wattsweep.analysis.profiles.breakdown import break_down, break_down_file
from wattsweep.dashboard.app import create_app
from wattsweep.dashboard.index import Index
from wattsweep.report.terminal.profiles import print_profile
from wattsweep.samples.profile_record import Range, write_profile

MARKUP = "=<img src=x onerror=alert(1)>$\\x{$[red]\x1b[2J"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Work in a folder that holds a.json and b.json, in which the GEMM is faster."""
    monkeypatch.chdir(tmp_path)
    ranges = [Range(path=[MARKUP], launches={0: 1000}, time_s={0: 0.5})]
    texts = {"command": ["python", MARKUP], "notes": [MARKUP], "ranges": ranges}
    for name, gemm_s in {"a.json": 2, "b.json": 1}.items():
        works = work(MARKUP, 0.5, 300), work("gemm", gemm_s, 800), work(f"only_{name[0]}", 1, 300)
        write_profile(Path(name), made_up(*works, **texts))


def page_text(source):
    assert "<img src=x" not in source
    return html.unescape(re.sub(r"<[^>]*>", " ", source))


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def test_a_real_programs_answer_fits_a_screen_and_marks_its_estimates(capsys):
    profile = recorded("h100-transformer")
    ranges = [
        Range(path=[f"aten::{'operator' * 9}{i}"], launches={i: 1}, time_s={i: kind.time_s})
        for i, kind in enumerate(profile.kinds)
    ]
    more = {"ranges": ranges, "rests": [], "notes": ["A replay timed out."], "command": ["x"] * 99}
    print_profile(break_down(profile.model_copy(update=more)))
    text = capsys.readouterr().out
    assert len(text.splitlines()) <= 22
    assert max(map(len, text.splitlines())) <= 100
    assert re.search(r"(?m)^nvjet.*_TNT .* estimate!$", text)
    assert re.search(r"(?m)^\d+ others .*\nidle .* estimate *\nunexplained +1\d\d J +7\.\d%", text)
    for words in ("By class: GEMM 4", "! replay_differs:", "A replay timed out."):
        assert words in text


def test_ranges_are_printed_where_the_warnings_leave_room(capsys):
    print_profile(break_down_file(TESTS / "data" / "h100-profile-v1.json.gz"))
    assert "By NVTX range: steady " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("time_s", "above_idle_w", "is_said"),
    [(1, 800, True), (1, 300, False), (0.01, 800, False)],
    ids=["above", "below", "among the others"],
)
def test_a_power_above_the_limit_is_explained(wattsweep_command, time_s, above_idle_w, is_said):
    sums = (work(f"sum{i}", 0.2, 200) for i in range(12))
    write_profile(Path("c.json"), made_up(work("gemm", time_s, above_idle_w), *sums))
    _, out, _ = wattsweep_command("report", "c.json")
    for text in (out, Path("reports/c/report.html").read_text("utf-8")):
        assert ("more than the power limit of 700 W" in text) == is_said


def test_report_makes_a_page_and_a_table_in_which_users_text_stays_text(wattsweep_command):
    status, out, err = wattsweep_command("report", "a.json")
    assert (status, err) == (0, "")
    assert re.search(r"(?m)^gemm +1.80 kJ +±9% +73.5% +50.0% +900 W +replay$", out)
    assert "\x1b" not in out
    source = Path("reports/a/report.html").read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="(\w+)', source)) == {"data"}
    assert 'download="shares.pdf" href="data:application/pdf;base64,JVBER' in source
    text = page_text(source)
    assert "The costliest kernel is gemm, with 73.5% of the energy in 50.0% of the time." in text
    assert "=<img src=x onerror=alert(1)>" in text.partition("By NVTX range")[2]
    gemm, _, marked = rows_of("reports/a/kernels.csv")
    assert float(gemm["energy_j"]) == pytest.approx(1800)
    assert marked["symbol"] == "'" + MARKUP.replace("\x1b", r"\x1b")


def test_two_profiles_show_which_kernels_changed(wattsweep_command):
    Path("b.json").rename("later")
    status, out, _ = wattsweep_command("report", "a.json", "later", "-o", "both")
    assert status == 0
    assert re.search(r"(?m)^gemm +1.80 J +900 mJ +-50.0% +1.80 kJ +900 J +-50.0%$", out)
    source = Path("both/report.html").read_text("utf-8")
    summary = "1 lower and 0 higher per launch, 1 changed in total, 1 new, 1 gone"
    assert summary in out
    assert summary in page_text(source)
    links = re.findall(r'<a href="(.+?)"', source)
    assert [Path("both", link).is_file() for link in links] == [True, True]
    verdicts = {row["name"]: row["in_total"] for row in rows_of("both/changes.csv")}
    assert {"gemm": "lower", "only_a": "gone", "only_b": "new"}.items() <= verdicts.items()


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["cut.json"], "cut.json: it is no profile, or is truncated or corrupt (line 1, column"),
        (["edited.json"], "corrupt (kinds.0.launches: Input should be greater than 0)"),
        (["newer.json"], "Upgrade wattsweep"),
        (["silent.json"], "silent.json: the profile has no usable power readings"),
        (["absent.json"], "absent.json: no such file"),
        (["a.json", "b.json", "newer.json"], "only two can be put side by side"),
        (["a.json", "pack.json"], "and pack.json as a pack or a campaign"),
    ],
)
def test_bad_input_gets_its_cause_and_leaves_nothing(wattsweep_command, sources, message):
    text = Path("a.json").read_text("utf-8")
    Path("cut.json").write_text(text[:500], "utf-8")
    Path("edited.json").write_text(text.replace('"launches":1000', '"launches":0'), "utf-8")
    Path("newer.json").write_text(text.replace('"format_version":1', '"format_version":9'), "utf-8")
    write_profile(Path("silent.json"), made_up(work("a", 1, 1)).model_copy(update={"readings": {}}))
    shutil.copy(TESTS / "data" / "pack-v1.zip", "pack.json")
    status, _, err = wattsweep_command("report", *sources)
    assert status == 2
    assert message in err
    assert not Path("reports").exists()


def test_the_dashboard_lists_shows_and_keeps_profiles_and_no_other_json(tmp_path):
    Path("settings.json").write_text('{"format": "other"}', "utf-8")
    Path("cut.json").write_bytes(Path("a.json").read_bytes()[:500])
    index = Index(tmp_path)
    client = create_app(index).test_client()
    assert {entry.path for entry in index.search()} == {"a.json", "b.json", "cut.json"}
    assert [entry.path for entry in index.search("only_b", "profile")] == ["b.json"]
    home = client.get("/").text
    assert 'href="/profile/a.json"' in home
    assert "3,000 launches of python" in page_text(home)
    assert "gemm, with 73.5% of the energy" in page_text(client.get("/profile/a.json").text)
    assert "truncated or corrupt" in client.get("/profile/cut.json").text
    assert client.get("/profile/settings.json").status_code == 404
    form = {"token": re.search(r'name="token" value="(.+?)"', home)[1], "comment": "before"}
    assert client.post("/comment/a.json", data=form).location == "/profile/a.json"
    assert Path("a.json.comment.txt").read_text("utf-8") == "before\n"
