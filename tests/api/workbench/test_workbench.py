import csv
import re
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import agentlake
from tests.support.databases import run_script
from tests.support.servers import eventually, serving
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    tool_result,
    tool_use,
    write_claude,
    write_claude_subagent,
)

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE range % 7 = 3"
LONG_SESSION = 10_000


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workbench")
    projects = folder / "projects"
    deploy = [
        claude_user("ask", "deploy the site"),
        claude_assistant("call", [tool_use("c1", command="make deploy")], 1),
        claude_user("result", [tool_result("c1", "Exit code 2\nerror: quota exceeded 🚀 in zanzibar", error=True)], 2),
        claude_assistant("answer", "It failed.", 9),
    ]
    write_claude(projects, "deploy", deploy)
    write_claude_subagent(projects, "deploy", "a1", [claude_user("errand", "look at the quota", 5)], "Explore")
    marked_up = [
        claude_user("m1", f"markup {MARKUP} \x1b[2J \u202e", 86_400),
        claude_assistant("m2", [tool_use("c2", MARKUP, command=MARKUP)], 86_401, model=f"claude-sonnet-4-5{MARKUP}"),
        claude_user("m3", [tool_result("c2", MARKUP, error=True)], 86_402),
    ]
    write_claude(projects, "markup", marked_up, cwd=f"/srv/{MARKUP}")
    write_claude(projects, "long", [claude_user(f"n{n}", f"note {n}", n) for n in range(LONG_SESSION)], cwd="/srv/long")
    run_script(
        folder / "shop.db", "CREATE TABLE orders (id INTEGER, customer TEXT); INSERT INTO orders VALUES (1, 'A')"
    )
    agentlake.sync([projects, folder / "shop.db"], folder / "store")
    return folder / "store"


@pytest.fixture(scope="module")
def server(browser, store):
    with serving(store) as server:
        yield server


def visit(page, view, **params):
    page.goto(f"/#/{view}?{urlencode(params)}")


def editor(page):
    return page.get_by_role("textbox", name="SQL")


def run(page, sql, **params):
    visit(page, "sql", sql=sql, **params)
    expect(editor(page)).to_have_text(sql)
    editor(page).press("Control+Enter")


def cells(page, column=0):
    return page.locator(f".ag-cell[col-id='{column}']")


def test_from_a_chart_to_its_sql_to_a_transcript_and_back(page):
    visit(page, "overview", period="day", project="/srv/my-app")
    bar = page.get_by_role("img", name="Cost over time").locator("path[fill^=rgb]:not([fill='rgb(0,0,0)'])").first
    bar.click(force=True)
    expect(editor(page)).to_contain_text("timestamp::DATE = '2026-03-02'")
    expect(editor(page)).to_contain_text("model = 'claude-sonnet-4-5'")
    page.get_by_role("link", name="deploy").click()
    expect(page.get_by_text("deploy the site")).to_be_visible()
    page.go_back()
    expect(cells(page)).to_have_text(["deploy"])


def test_a_failure_leads_to_its_call_and_a_session_to_its_subagent(page):
    visit(page, "overview")
    page.get_by_role("region", name="Failures by tool").get_by_role("link", name="Bash").click()
    cells(page).first.press("Enter")
    expect(page.locator(".target")).to_contain_text(re.compile("make deploy.*failed.*quota exceeded", re.DOTALL))
    page.locator(".messages").get_by_role("link", name="claude-code/Explore").click()
    expect(page.get_by_text("look at the quota")).to_be_visible()


def test_filters_narrow_the_overview_and_the_sessions(page):
    visit(page, "overview")
    sessions = page.locator(".figure strong").first
    expect(sessions).to_have_text("4")
    page.get_by_label("Project", exact=True).select_option("/srv/my-app")
    expect(sessions).to_have_text("2")
    visit(page, "sessions", since="2026-03-03", until="2026-03-03")
    expect(page.locator("tbody tr")).to_contain_text(["markup"])
    page.get_by_label("Period").select_option("24h")
    expect(page.get_by_text("No sessions")).to_be_visible()


def test_the_grid_has_the_true_total_and_a_download_has_every_row(page):
    run(page, "SELECT range AS n FROM range(2500)")
    expect(page.get_by_role("status")).to_contain_text(re.compile("2,500 rows .* showing the first 1,000"))
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert list(csv.reader(download.value.path().read_text().splitlines())) == [["n"], *([str(n)] for n in range(2500))]


def test_a_page_of_long_rows_ends_early_with_whole_values(server):
    page = server.http.post("/api/workbench/query", json={"sql": "SELECT repeat('x', 3000000) FROM range(5)"}).json()
    assert ([len(text) for (text,) in page["rows"]], page["total"]) == ([3_000_000] * 2, 5)


def test_a_saved_setting_is_obeyed_by_the_next_request(page, server):
    visit(page, "settings")
    row = page.locator("form", has_text="DB_QUERY_HTTP_MAX_ROWS")
    for value, outcome in (("none", "must be an integer"), ("2", "saved")):
        row.get_by_role("textbox").fill(value)
        row.get_by_role("button", name="Save").click()
        expect(row).to_contain_text(outcome)
    assert len(server.http.post("/api/db-query", json={"sql": "VALUES (1), (2), (3)"}).json()["rows"]) == 2
    row.get_by_role("button", name="Reset").click()
    expect(row.get_by_role("textbox")).to_have_value("1000")


def test_long_numbers_are_shown_and_sorted_exactly(page):
    run(page, """SELECT 9007199254740993 - range AS n, '{"id":12345678901234567891,"a":[]}'::JSON FROM range(2)""")
    expect(cells(page)).to_have_text(["9007199254740993", "9007199254740992"])
    page.get_by_role("columnheader").first.click()
    expect(page.locator(".ag-row[row-index='0']").first).to_contain_text("9007199254740992")
    cells(page, 1).first.dblclick()
    assert page.get_by_role("dialog").locator("pre").inner_text() == '{\n  "id": 12345678901234567891,\n  "a": []\n}'


def test_a_shared_address_fills_the_editor_and_runs_nothing(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, "sql", report='{"report": "cost"}')
    expect(editor(page)).to_contain_text("unpriced_tokens")
    visit(page, "sql", sql="SELECT customer FROM orders", dialect="sqlite", source="shop")
    expect(page.get_by_label("Dialect")).to_have_value("sqlite")
    expect(page.get_by_text("Nothing has run yet")).to_be_visible()
    assert not [url for url in asked if url.endswith("/query")]
    page.get_by_role("button", name="Run").click()
    expect(cells(page)).to_have_text(["A"])


def test_cancel_stops_the_query_in_the_server(page, server):
    with server.settings(DB_QUERY_HTTP_BUDGET_MS=600_000):
        run(page, ENDLESS)
        eventually(lambda: server.health()["running"])
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("Cancelled")).to_be_visible()
        eventually(lambda: not server.health()["running"])


def test_errors_come_with_their_hints(page, server):
    run(page, "SELECT custmer FROM orders")
    expect(page.get_by_role("alert").locator("p")).to_contain_text("customer")
    with server.settings(DB_QUERY_HTTP_BUDGET_MS=500):
        run(page, ENDLESS)
        expect(page.get_by_role("alert")).to_contain_text("timed out")


def test_the_overview_loads_at_a_concurrency_cap_of_one(page, server):
    with server.settings(DB_QUERY_CONCURRENCY_CAP=1):
        visit(page, "overview")
        expect(page.get_by_role("region")).to_have_count(7)
        expect(page.locator(".loading")).to_have_count(0)
        expect(page.get_by_role("alert")).to_have_count(0)


def test_completion_history_and_saved_queries(page):
    visit(page, "sql", sql="SELECT * FROM shop.orders AS o ORDER BY ")
    editor(page).press("End")
    editor(page).press_sequentially("o.cu")
    page.get_by_role("option", name="customer").click()
    editor(page).press("Control+Enter")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Name", exact=True).fill("Orders")
    page.keyboard.press("Enter")
    visit(page, "sql", sql="SELECT 1")
    page.reload()
    page.get_by_role("button", name="History").click()
    expect(page.locator(".library code")).to_have_text(["SELECT * FROM shop.orders AS o ORDER BY o.customer"])
    page.get_by_role("button", name="Saved").click()
    page.get_by_role("button", name="Orders").click()
    expect(editor(page)).to_contain_text("o.customer")


def test_a_search_hit_opens_its_transcript_at_the_word(page):
    visit(page, "search")
    page.get_by_role("searchbox").fill("zanzibar")
    page.keyboard.press("Enter")
    expect(page.locator(".hit mark")).to_have_text(["zanzibar"])
    page.locator(".hit").click()
    expect(page.locator(".target mark")).to_have_text(["zanzibar"])
    page.go_back()
    page.get_by_label("Where").select_option("conversation")
    expect(page.get_by_text("Nothing found")).to_be_visible()


def test_a_long_session_opens_at_the_message_and_is_read_a_page_at_a_time(page):
    visit(page, "transcript", session="long", message="n7000")
    expect(page.get_by_text("note 7000")).to_be_in_viewport()
    notes = page.locator(".said .text")
    expect(notes).to_have_count(200)
    page.get_by_role("button", name="Show earlier").click()
    page.get_by_role("button", name="Show later").click()
    expect(notes).to_have_count(600)
    assert notes.all_inner_texts() == [f"note {n}" for n in range(6700, 7300)]
    page.get_by_role("link", name="End").click()
    expect(notes.last).to_have_text(f"note {LONG_SESSION - 1}")


def test_markup_and_escapes_stay_text(page):
    def shown(selector, text=MARKUP):
        expect(page.locator(selector).filter(has_text=text).first).to_be_visible()
        expect(page.locator("body img:not(.brand img), b:text-is('bold')")).to_have_count(0)

    visit(page, "transcript", session="markup", message="m2")
    shown(".said", f"{MARKUP} \\x1b[2J \\u202e")
    shown(".step pre")
    visit(page, "overview")
    shown(".rank")
    shown("td")
    visit(page, "search", q="markup")
    shown(".hit")
    run(page, f"""SELECT '{MARKUP}' AS label, 1 AS "{MARKUP}\"""")
    shown(".ag-header-cell")
    shown(".ag-cell")
    page.get_by_role("button", name="Chart").click()
    page.locator("lake-chart").hover()
    shown(".tip strong")
    shown(".tip span")
    run(page, f'SELECT "{MARKUP}"')
    shown("[role=alert]")


def test_a_shared_address_survives_signing_in(browser, store):
    with (
        serving(store, AGENTLAKE_TOKEN="open-sesame-123456") as server,
        browser.new_context(base_url=server.url) as context,
    ):
        assert context.request.post("/api/workbench/catalog").status == 401
        page = context.new_page()
        visit(page, "sql", sql="SELECT 42")
        page.get_by_label("Token").fill("open-sesame-123456")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Run").click()
        expect(cells(page)).to_have_text(["42"])


def test_the_routes_load_neither_duckdb_nor_nicegui():
    check = "import sys, agentlake.workbench.routes; sys.exit(bool({'duckdb', 'nicegui'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
