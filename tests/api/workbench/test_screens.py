import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.browsers import cells, editor, run, visit
from tests.support.workbench import MANY, MARKUP

pytestmark = pytest.mark.browser


def sessions_figure(page):
    return page.locator(".figure strong").first


def test_from_a_chart_to_its_sql_to_a_transcript_and_back(page):
    visit(page, "overview", period="day", project="/home/u/app")
    bar = page.get_by_role("img", name="Cost over time").locator("path[fill^=rgb]:not([fill='rgb(0,0,0)'])").first
    bar.click(force=True)
    expect(editor(page)).to_contain_text("END::DATE = '2026-03-03'")
    page.get_by_role("link", name="rich").click()
    expect(page.locator(".prompt").first).to_contain_text("2026-03-03 23:00")
    page.go_back()
    expect(cells(page)).to_have_text(["rich"])


def test_filters_stay_from_screen_to_screen_and_days_are_the_browsers(page):
    visit(page, "overview")
    page.get_by_label("Project", exact=True).select_option("/home/u/app")
    expect(sessions_figure(page)).to_have_text("1")
    page.get_by_role("link", name="Sessions", exact=True).click()
    expect(page.locator("tbody tr")).to_contain_text(["2026-03-03 23:01"])
    visit(page, "sessions", since="2026-03-02", until="2026-03-02", agent="claude-code")
    expect(page.locator("tbody tr").first).to_contain_text("markup")
    page.get_by_label("Period").select_option("24h")
    expect(page.get_by_text("No sessions")).to_be_visible()


def test_dates_can_be_typed_slowly_and_a_backward_period_is_pointed_out(page):
    visit(page, "overview", since="2026-01-01")
    for label, digits in (("First day", "03032026"), ("Last day", "03042026")):
        page.get_by_label(label).focus()
        page.keyboard.type(digits[:5])
        page.wait_for_timeout(1000)
        page.keyboard.type(digits[5:])
    expect(page).to_have_url(re.compile(r"since=2026-03-03&until=2026-03-04"))
    expect(sessions_figure(page)).to_have_text("2")
    page.get_by_label("Last day").fill("2026-03-01")
    expect(page.get_by_role("alert")).to_contain_text("The first day is after the last day")
    expect(page.locator(".figure")).to_have_count(0)


def test_sessions_sort_over_all_of_them(page):
    visit(page, "sessions", project="/srv/chores")
    first = page.locator("tbody tr td:first-child").first
    expect(first).to_have_text(f"chore {MANY - 1}")
    page.get_by_role("columnheader", name="Cost").get_by_text("Cost").click()
    expect(first).to_have_text("chore 0")
    page.keyboard.press("Enter")
    expect(first).to_have_text(f"chore {MANY - 1}")


@pytest.mark.parametrize(
    ("view", "params", "rows", "count"),
    [
        ("sessions", {"project": "/srv/chores"}, "tbody tr td:first-child a", MANY),
        ("search", {"q": "chore"}, ".hit", 90),
    ],
)
def test_back_and_reload_find_the_rows_that_were_loaded_and_the_place(page, view, params, rows, count):
    visit(page, view, **params)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(rows)).to_have_count(count)
    last = page.locator(rows).last
    last.click()
    expect(page).to_have_url(re.compile("transcript"))
    page.go_back()
    expect(page.locator(rows)).to_have_count(count)
    expect(last).to_be_in_viewport()
    expect(last).to_be_focused()
    page.reload()
    expect(page.locator(rows)).to_have_count(count)
    expect(last).to_be_in_viewport()


def test_a_chosen_project_is_that_project_alone_in_search(page):
    visit(page, "search")
    page.get_by_role("searchbox").fill("pelican")
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_have_count(2)
    page.get_by_label("Project", exact=True).select_option("/home/u/app")
    expect(page.locator(".hit mark")).to_have_text(["pelican"])
    page.get_by_label("Where").select_option("tools")
    expect(page.get_by_text("Nothing found")).to_be_visible()


@pytest.mark.parametrize("words", ["???", "-legacy"])
def test_a_search_without_a_word_offers_what_this_screen_has(page, words):
    visit(page, "search", q=words)
    expect(page.locator("main")).to_contain_text("no word")
    expect(page.locator("main")).not_to_contain_text(re.compile(r"--substring|fts\("))
    page.get_by_role("button", name="Search for the exact text").click()
    expect(page.get_by_label("Match")).to_have_value("substring")


def test_settings_take_numbers_as_they_are_shown_and_say_which_are_the_pages(page, server):
    visit(page, "settings")
    row = page.locator("form", has_text="DB_QUERY_HTTP_MAX_ROWS")
    for value, outcome in (("1,5", "must be an integer"), ("5,000", "saved"), ("2", "saved")):
        row.get_by_role("textbox").fill(value)
        with page.expect_response("**/api/config"):
            row.get_by_role("button", name="Save").click()
        expect(row).to_contain_text(outcome)
        expect(row.get_by_role("textbox")).to_have_value(value)
    expect(row).to_contain_text("In the workbench")
    expect(page.locator("form", has_text="DB_QUERY_MCP_MAX_ROWS")).not_to_contain_text("In the workbench")
    assert len(server.http.post("/api/db-query", json={"sql": "VALUES (1), (2), (3)"}).json()["rows"]) == 2
    row.get_by_role("button", name="Reset").click()
    expect(row.get_by_role("textbox")).to_have_value("1,000")


def test_a_tight_budget_and_a_cap_of_one_leave_the_screens_working(page, server):
    with server.settings(DB_QUERY_HTTP_BUDGET_MS=1, DB_QUERY_CONCURRENCY_CAP=1):
        visit(page, "sql", sql="SELECT 1")
        expect(editor(page)).to_have_text("SELECT 1")
        visit(page, "overview")
        expect(page.get_by_role("region")).to_have_count(7)
        expect(page.locator(".loading")).to_have_count(0)
        expect(page.get_by_role("alert")).to_have_count(0)
        visit(page, "settings")
        expect(page.locator("form", has_text="DB_QUERY_HTTP_BUDGET_MS")).to_contain_text("only 0.001 s")


def test_every_tab_and_screen_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, "overview")
    for name in ("Settings", "SQL", "Search", "Sessions", "Changes", "Overview"):
        tab = page.get_by_role("navigation", name="Views").get_by_role("link", name=name)
        expect(tab).to_be_in_viewport(ratio=1)
    for view, params, shown in (
        ("overview", {}, ".rank"),
        ("cost", {"since": "2026-03-01"}, ".share"),
        ("sessions", {}, "td"),
        ("search", {"q": "quota"}, ".hit"),
        ("settings", {}, ".setting"),
        ("sql", {}, ".cm-line"),
        ("transcript", {"session": "rich", "all": "1"}, ".diff"),
    ):
        visit(page, view, **params)
        expect(page.locator(shown).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view


def test_markup_and_escapes_stay_text(page):
    def shown(selector, text=MARKUP):
        expect(page.locator(selector).filter(has_text=text).first).to_be_visible()
        expect(page.locator("body img:not(.brand img), b:text-is('bold'), [href^=javascript]")).to_have_count(0)

    visit(page, "transcript", session="markup", message="m2")
    shown(".prompt", f"{MARKUP} \\x07 \\u202e")
    shown(".reply strong")
    shown(".step pre")
    shown("aside a")
    visit(page, "overview")
    shown(".rank")
    shown("td")
    visit(page, "search", q="markup")
    shown(".hit")
    run(page, f"""SELECT '{MARKUP}' AS label, 1 AS "{MARKUP}\"""")
    shown(".ag-header-cell")
    shown(".ag-cell")
    page.get_by_role("button", name="Chart").click()
    page.locator("lake-chart path[fill^=rgb]:not([fill='rgb(0,0,0)'])").first.hover(force=True)
    shown(".tip strong")
    shown(".tip span")
    run(page, f'SELECT "{MARKUP}"')
    shown("[role=alert]")


def test_the_routes_load_neither_duckdb_nor_nicegui():
    check = "import sys, agentlake.workbench.routes; sys.exit(bool({'duckdb', 'nicegui'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
