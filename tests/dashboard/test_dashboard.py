"""The dashboard: its guards and files through a test client, and its pages in Chromium."""

import fcntl
import json
import re
import shutil
import socket
import subprocess
import sys
import zipfile

import psutil
import pytest
from playwright.sync_api import expect
from support.browsers import browser_page
from support.dashboards import CAMPAIGN, FIRST, MARKUP, client_of, found, serving

from wattsweep.dashboard.index import FILE
from wattsweep.dashboard.labels import distinct_labels, wrapped
from wattsweep.study.packs import write_pack


def test_the_index_follows_the_files_and_is_rebuilt_with_its_comments(root, client):
    assert client.write(f"/comment/{CAMPAIGN}", comment="Größe 100%\r\nzwei") == 303
    before = found(root)
    assert before[CAMPAIGN].comment == "Größe 100%\nzwei"
    assert before[CAMPAIGN].device == "NVIDIA H100 80GB HBM3"
    assert before[CAMPAIGN].measured_at[:4] == "2026"
    assert "trace file is truncated or corrupt" in before["cut.trace.json"].problem
    (root / FILE).write_text("damaged" * 100)
    assert found(root) == before
    assert list(found(root, "GRÖSSE h100 vector_add")) == list(found(root, "100%")) == [CAMPAIGN]
    (root / "third.trace.json").rename(root / "fourth.trace.json")
    assert found(root).keys() ^ before.keys() == {"third.trace.json", "fourth.trace.json"}
    write_pack(root / CAMPAIGN, root / "pack.zip")
    assert "fixture/comment.txt" in zipfile.ZipFile(root / "pack.zip").namelist()


@pytest.mark.parametrize(
    ("comment", "words"),
    [("Schrödinger", "schrodinger"), ("cafe", "CAFÉ"), ("cafe\u0301s", "cafés"), ("Łódź", "lodz")],
)
def test_the_search_ignores_accents(root, client, comment, words):
    client.write(f"/comment/{FIRST}", comment=comment)
    assert list(found(root, words)) == [FIRST]


def test_a_folder_that_cannot_hold_an_index_is_served_from_memory(root):
    (root / FILE.parent).touch()
    assert len(found(root)) == 5


def test_a_comment_that_was_changed_meanwhile_is_not_overwritten(root, client):
    assert client.write(f"/comment/{FIRST}", comment="mine") == 303
    assert client.write(f"/comment/{FIRST}", comment="theirs", before="") == 409
    assert found(root)[FIRST].comment == "mine"


@pytest.mark.parametrize("path", [FIRST, CAMPAIGN])
def test_what_is_deleted_comes_back_unchanged(root, client, path):
    def contents():
        return {p: p.read_bytes() for p in root.rglob("*") if p.is_file() and p != root / FILE}

    client.write(f"/comment/{path}", comment="keep")
    before = contents()
    assert client.write(f"/delete/{path}") == 303
    assert path not in found(root)
    (folder,) = (root / "trash").iterdir()
    (root / path).touch()
    assert client.write(f"/restore/{folder.name}") == 409
    (root / path).unlink()
    assert client.write(f"/restore/{folder.name}") == 303
    assert contents() == before


def test_a_comment_that_cannot_be_read_is_not_overwritten(root, client):
    (file := root / CAMPAIGN / "comment.txt").write_bytes(b"ab\0cd")
    assert client.write(f"/comment/{CAMPAIGN}", comment="new", before="") == 409
    assert file.read_bytes() == b"ab\0cd"


def test_a_campaigns_trace_is_solved_as_its_study_says(root, client, sampled):
    planned = {"name": "mix", "folder": "trace_mix-0", "solver": "bounded"}
    for file in (root / CAMPAIGN).rglob("plan.json"):
        traces = [planned | {"groups": {"blas": ["gemm", "trsm"]}}]
        file.write_text(json.dumps(json.loads(file.read_text()) | {"traces": traces}))
    page = client.get(f"/trace/{sampled}").text
    assert "blas" in page
    assert "predicted (bounded)" in page
    assert "predicted (ols)" in client.get(f"/trace/{sampled}?solver=ols").text


def test_a_trace_is_not_restored_into_a_campaign_that_is_gone(root, client, sampled):
    client.write(f"/delete/{sampled}")
    (folder,) = (root / "trash").iterdir()
    assert "is in the trash" in client.get(f"/campaign/{CAMPAIGN}").text
    client.write(f"/delete/{CAMPAIGN}")
    assert client.write(f"/restore/{folder.name}") == 409
    assert not (root / CAMPAIGN).exists()


@pytest.mark.parametrize(
    ("deleted_from", "served"),
    [(".", "results"), (".", CAMPAIGN), ("results", "."), (CAMPAIGN, "."), (CAMPAIGN, CAMPAIGN)],
)
def test_the_trash_is_found_whichever_folder_is_served(root, sampled, deleted_from, served):
    earlier, later = ((root / name).resolve() for name in (deleted_from, served))
    client_of(earlier).write(f"/delete/{(root / sampled).relative_to(earlier)}")
    assert [path for path in found(later) if path.endswith("r1.trace.json")] == []
    client = client_of(later)
    (address,) = re.findall(r'action="(/restore/.+?)"', client.get("/trash").text)
    assert client.write(address, path=str((root / sampled).relative_to(later))) == 303
    assert (root / sampled).exists()


def test_a_trash_above_shows_only_what_was_deleted_from_the_served_folder(root, client):
    client.write(f"/delete/{FIRST}")
    assert "It is empty" in client_of(root / "results").get("/trash").text


def test_what_is_deleted_beyond_a_link_is_found_from_both_sides(root, client):
    (root / "results").symlink_to((root / "results").rename(root.parent / "scratch"))
    client.write(f"/delete/{CAMPAIGN}")
    assert f"<td>{CAMPAIGN}<" in client.get("/trash").text
    assert "<td>fixture<" in client_of(root.parent / "scratch").get("/trash").text


def test_a_second_click_on_delete_or_restore_is_no_error(root, client):
    assert [client.write(f"/delete/{CAMPAIGN}") for _ in range(2)] == [303, 303]
    assert "is now in the" in client.get(f"/?deleted={CAMPAIGN}").text
    (folder,) = (root / "trash").iterdir()
    assert [client.write(f"/restore/{folder.name}", path=CAMPAIGN) for _ in range(2)] == [303, 303]
    assert "is now in the" not in client.get(f"/?deleted={CAMPAIGN}").text
    shutil.rmtree(root / CAMPAIGN)
    assert client.write(f"/restore/{folder.name}", path=CAMPAIGN) == 404


def test_a_campaign_that_may_not_be_moved_stays_whole(root, client, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    before = sorted((root / CAMPAIGN).rglob("*"))
    monkeypatch.setattr("pathlib.Path.rename", refuse)
    assert "Both folders must be writable" in client.post_form(f"/delete/{CAMPAIGN}").text
    assert sorted((root / CAMPAIGN).rglob("*")) == before
    assert list((root / "trash").iterdir()) == []


@pytest.mark.parametrize(
    ("form", "address"),
    [
        ({"next": "/?q=h100&kind=campaign&deleted=x"}, "/?q=h100&kind=campaign"),
        ({"back": "list", "q": "h100"}, "/?q=h100"),
        ({"next": "//example.org"}, f"/campaign/{CAMPAIGN}"),
    ],
)
def test_without_scripts_saving_returns_to_the_page_of_the_form(client, form, address):
    assert client.post_form(f"/comment/{CAMPAIGN}", comment="new", **form).location == address


@pytest.mark.parametrize(
    ("campaigns", "marks"),
    [
        (["h100_cluster_december_clock_{}_second_attempt"] * 2, ["1200", "1400"]),
        (["{}_of_the_cluster_in_december_second_attempt"] * 2, ["a100", "h100"]),
        (["x" * 60 + "{}", "x" * 60 + "{}", "other_{}_" + "y" * 60], ["A", "B", "other"]),
        (["a_long_name_that_the_other_one_only_extends{}"] * 2, ["", "_again"]),
    ],
)
def test_a_shortened_name_keeps_what_tells_it_apart(campaigns, marks):
    names = [f"{c.format(mark)}: cholesky r1" for c, mark in zip(campaigns, marks, strict=True)]
    labels = distinct_labels(names, 44)
    assert len(set(labels)) == len(names)
    for label, mark in zip(labels, marks, strict=True):
        assert len(label) <= 44
        assert label.endswith("cholesky r1")
        assert any(mark.strip("_") in line for line in wrapped(label, 20))


def test_a_campaign_that_is_being_measured_stays(root, client, sampled):
    with (root / CAMPAIGN / "sittings" / ".round1.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert [client.write(f"/delete/{path}") for path in (CAMPAIGN, sampled)] == [409, 409]
    assert CAMPAIGN in found(root)


@pytest.mark.parametrize(
    "strange",
    [
        {"headers": {"Origin": "http://example.org"}},
        {"headers": {"Origin": "http://localhost:9"}},
        {"headers": {"Origin": "null"}},
        {"headers": {"Sec-Fetch-Site": "cross-site"}},
        {"headers": {"Host": "example.org"}},
        {"token": "é"},
    ],
)
def test_writes_from_elsewhere_are_refused(root, client, strange):
    assert client.write(f"/delete/{CAMPAIGN}", **strange) == 403
    assert CAMPAIGN in found(root)


def test_only_loopback_names_are_answered_and_only_entries_reached(root, client):
    for host, status in {"localhost:9": 200, "[::1]": 200, "localhost.example.org": 403}.items():
        assert client.get("/", headers={"Host": host}).status_code == status
    shutil.copytree(root / CAMPAIGN, root.parent / "beside")
    for address in ("/report/../beside", "/report/%2e%2e/beside", "/trace/results", "/campaign/."):
        assert client.get(address).status_code == 404
    assert client.write("/delete/results") == 404
    assert client.get(f"/delete/{CAMPAIGN}").status_code == 405


def test_a_port_in_use_is_named(root, wattsweep_command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, err = wattsweep_command("serve", root, "--port", taken.getsockname()[1])
    assert code == 2
    assert "in use" in err


@pytest.fixture
def page(root, monkeypatch, cached):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cached.parent))
    command = [sys.executable, "-m", "wattsweep", "serve", root, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            assert {c.laddr.ip for c in psutil.Process(server.pid).net_connections()} == {
                "127.0.0.1"
            }
            with browser_page(address) as page:
                yield page
        finally:
            server.terminate()


def test_in_a_browser_entries_are_searched_commented_deleted_and_restored(page, root):
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(5)
    page.get_by_label("Search").fill("h100")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    page.get_by_text("Edit").click()
    page.get_by_label("Comment").fill(MARKUP)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("td.comment span")).to_have_text(MARKUP)
    page.get_by_role("link", name="fixture").click()
    page.get_by_role("link", name="Open the report").click()
    expect(page.locator("h1")).to_have_text("The report")
    page.go_back()
    page.get_by_role("button", name="Delete").click()
    expect(rows).to_have_count(4)
    page.get_by_role("link", name="Trash", exact=True).click()
    page.get_by_role("button", name="Restore").click()
    expect(rows).to_have_count(5)
    assert (root / CAMPAIGN / "comment.txt").read_text() == MARKUP + "\n"


@pytest.fixture
def threaded_page(root):
    """Yield the list's page, from a server that starts sooner than the command does."""
    with serving(root) as port, browser_page(f"http://127.0.0.1:{port}/") as page:
        yield page


def test_in_a_browser_a_trace_is_charted_solved_anew_and_compared(threaded_page):
    page = threaded_page
    page.get_by_role("link", name="first #1").click()
    for chart, mark in {
        "task-time": ".bars",
        "energy": ".js-line",
        "qq": ".point",
        "density": ".js-fill",
        "shares": ".slice",
    }.items():
        expect(page.locator(f"#{chart} {mark}").first).to_be_attached(timeout=30_000)
    expect(page.locator("tr", has_text="gemm")).to_contain_text(re.compile(r"(59\d|60\d) ± \d W"))
    expect(page.locator("#task-time .legendtext").first).to_contain_text(MARKUP[:31])
    page.locator("#energy .nsewdrag").hover(force=True)
    expect(page.locator("#energy .hoverlayer")).to_contain_text("measured")

    page.get_by_label("Solver").select_option("bounded")
    expect(page.locator("#energy .legend")).to_contain_text("predicted (bounded)")
    expect(page.locator("tr", has_text="onerror")).to_contain_text("at_bound")
    page.get_by_role("link", name="Compare with other runs").click()
    for name in ("second", "third"):
        page.get_by_role("checkbox", name=name).check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("tr", has_text="mean")).to_contain_text("0.9")
    expect(page.locator("#mape .heatmap-label")).to_have_count(9)
