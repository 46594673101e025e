"""In Chromium: nothing typed is lost, controls match numbers, and a pack opens with its report."""

import shutil
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from support.browsers import browser_page
from support.dashboards import CAMPAIGN, FIRST, MARKUP, PACK, TRACE_IN_CAMPAIGN, client_of, serving

TYPED = f"Größe\n{MARKUP}"


@pytest.fixture(scope="module")
def browser():
    with browser_page("about:blank") as page:
        yield page.context.browser


@pytest.fixture
def page(browser, root):
    """Yield a page whose server can be stopped and started. A script's error fails the test."""
    with ExitStack() as server:
        port = server.enter_context(serving(root))
        page, faults = browser.new_context(base_url=f"http://127.0.0.1:{port}").new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda d: d.accept() if "trash" in d.message else faults.append(d))
        page.stop_server = server.close
        page.start_server = lambda: server.enter_context(serving(root, port))
        yield page
        page.context.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_comment_outlasts_a_server_that_stops_and_starts(page, root):
    page.goto(f"/campaign/{CAMPAIGN}")
    page.get_by_label("Comment").fill(TYPED)
    page.stop_server()
    press(page, "Save")
    expect(page.locator("output")).to_contain_text("the server does not answer")
    page.start_server()
    press(page, "Save")
    expect(page.locator(".notice")).to_contain_text("The server has restarted")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("fixture")
    expect(page.locator("output")).to_be_empty()
    assert (root / CAMPAIGN / "comment.txt").read_text("utf-8") == TYPED + "\n"


def test_a_comment_outlasts_the_deletion_of_its_campaign(page, root):
    page.goto(f"/campaign/{CAMPAIGN}")
    page.get_by_label("Comment").fill(TYPED)
    client_of(root).write(f"/delete/{CAMPAIGN}")
    press(page, "Save")
    press(page, "Restore and save")
    expect(page.locator("h1")).to_have_text("fixture")
    assert (root / CAMPAIGN / "comment.txt").read_text("utf-8") == TYPED + "\n"

    page.get_by_label("Comment").fill("second thoughts")
    shutil.rmtree(root / CAMPAIGN)
    press(page, "Save")
    expect(page.locator("main")).to_contain_text("is no longer in")
    expect(page.get_by_label("Comment")).to_have_value("second thoughts")
    for address in (f"/campaign/{CAMPAIGN}", "/"):
        page.goto(address)
        expect(page.locator("[data-drafts] .comment")).to_have_text("second thoughts")
    press(page, "Discard")
    page.reload()
    expect(page.locator("[data-drafts] .comment")).to_have_count(0)


def test_a_draft_does_not_overwrite_what_was_saved_meanwhile(page, root):
    page.goto(f"/campaign/{CAMPAIGN}")
    (other_tab := page.context.new_page()).goto(page.url)
    other_tab.get_by_label("Comment").fill("mine")
    expect(page.get_by_label("Comment")).to_have_value("mine")
    client_of(root).write(f"/comment/{CAMPAIGN}", comment="theirs")
    page.reload()
    press(page, "Save")
    expect(page.locator("p.comment")).to_have_text("theirs")
    expect(page.get_by_label("Comment")).to_have_value("mine")


def test_saving_keeps_the_place_in_the_list_and_the_other_drafts(page):
    page.set_viewport_size({"width": 390, "height": 300})
    page.goto("/?q=gpu&kind=trace")
    first, last = page.locator("tbody tr").first, page.locator("tbody tr").last
    for row in (first, last):
        row.get_by_text("Edit").click()
        row.get_by_label("Comment").fill(TYPED)
    last.get_by_role("button", name="Save").click()
    expect(last.locator("output")).to_have_text("Saved.")
    expect(last.get_by_label("Comment")).to_be_in_viewport()
    assert page.url.endswith("/?q=gpu&kind=trace")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.reload()
    expect(first.get_by_label("Comment")).to_be_visible()
    expect(first.get_by_label("Comment")).to_have_value(TYPED)
    expect(page.locator("td.comment span")).to_have_text(["", "", TYPED])


def test_a_change_of_solver_keeps_the_comment_and_back_restores_the_controls(page):
    page.goto(f"/trace/{quote(FIRST)}")
    page.get_by_label("Comment").fill(TYPED)
    page.get_by_label("Solver").select_option("bounded")
    expect(page.locator("main")).to_contain_text("Fit (bounded)", timeout=30_000)
    expect(page.get_by_label("Comment")).to_have_value(TYPED)
    press(page, "Save")
    expect(page.locator("output")).to_have_text("Saved.")
    assert page.url.endswith("?solver=bounded")
    page.go_back()
    expect(page.locator("main")).to_contain_text("Fit (ols)")
    expect(page.get_by_label("Solver")).to_have_value("ols")
    expect(page.get_by_label("Comment")).to_have_value(TYPED)

    page.goto("/")
    page.get_by_label("Search").fill("h100")
    press(page, "Search")
    page.wait_for_url("**/?q=h100*")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("")


def test_the_heat_map_tells_alike_campaigns_apart_and_matches_its_controls(page, root, sampled):
    name = "h100_cluster_in_december_clock_{}_second_attempt"
    folders = [f"a/{name.format(1200)}", f"b/{name.format(1200)}", f"b/{name.format(1400)}"]
    for folder in folders:
        shutil.copytree(root / CAMPAIGN, root / folder)
    first, *others = (f"{folder}/{TRACE_IN_CAMPAIGN}" for folder in folders)
    page.goto(f"/compare?solution={first}&run={'&run='.join(others)}")
    for axis in "xy":
        labels = page.locator(f"#mape g.{axis}tick")
        expect(labels).to_contain_text(["a/", "1200", "1400"], timeout=30_000)
    page.get_by_role("checkbox", name="third").check()
    expect(page.get_by_text("of the earlier choice")).to_be_visible()
    press(page, "Compare")
    expect(page.locator("#mape g.xtick")).to_have_count(4, timeout=30_000)
    page.go_back()
    expect(page.locator("#mape g.xtick")).to_have_count(3, timeout=30_000)
    expect(page.get_by_role("checkbox", name="third")).not_to_be_checked()


def test_a_pack_gets_its_answers_and_a_report_whose_files_download(page, root):
    shutil.copy(PACK, root / "dropped.zip")
    page.goto("/")
    page.get_by_role("link", name="dropped.zip").click()
    page.get_by_label("Comment").fill(TYPED)
    expect(page.locator("#answers")).to_contain_text("saves 7.0%", timeout=120_000)
    expect(page.get_by_label("Comment")).to_be_focused()
    page.get_by_role("link", name="Open the report").click()
    expect(page.locator("th[tabindex]").first).to_be_attached()  # its script has run
    assert page.evaluate("origin") == "null"  # and cannot act as one of the dashboard's pages
    for ending, start in {".pdf": b"%PDF", ".tex": b"", ".csv": b""}.items():
        with page.expect_download() as download:
            page.locator(f"a[download$='{ending}']").first.evaluate("link => link.click()")
        assert download.value.suggested_filename.endswith(ending)
        content = download.value.path().read_bytes()
        assert content.startswith(start)
        assert len(content) > 50
