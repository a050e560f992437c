import csv
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browsers import cells, editor, expect_statement, run, visit
from tests.support.servers import ENDLESS, eventually

pytestmark = pytest.mark.browser


@pytest.fixture(autouse=True)
def nothing_saved(workbench_store):
    (workbench_store / "queries.json").unlink(missing_ok=True)


def timeouts(server):
    return sum(map(int, re.findall(r'queries_total\{.*outcome="timeout"\} (\d+)', server.http.get("/metrics").text)))


def start_typing(page, **params):
    visit(page, "sql", sql="x", **params)
    expect_statement(page, "x")
    editor(page).press("Control+a")


def offered(page, name):
    """CodeMirror takes no key for a list that has only just opened."""
    expect(page.get_by_role("listbox").get_by_role("option", name=name).first).to_be_visible()
    page.wait_for_timeout(250)


def download(page, name):
    page.locator("summary", has_text="Download").click()
    with page.expect_download() as started:
        page.get_by_role("button", name=name).dblclick()
    return list(csv.reader(started.value.path().read_text().splitlines()))


def save_as(page, name):
    editor(page).press("Control+s")
    page.get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")


def test_a_query_that_times_out_runs_once(page, server):
    before = timeouts(server)
    with server.settings(DB_QUERY_HTTP_BUDGET_MS=500):
        visit(page, "sql", sql=ENDLESS)
        page.get_by_role("button", name="Run").dblclick()
        expect(page.get_by_role("alert")).to_contain_text("timed out")
        assert timeouts(server) == before + 1
        assert [
            server.http.post(path, json={"sql": ENDLESS}).status_code for path in ("/api/sql", "/api/db-query")
        ] == [408] * 2
    before = timeouts(server)
    run(page, "SELECT max(md5(range::VARCHAR)) FROM range(1000000)")
    with server.settings(AGENTLAKE_EXPORT_BUDGET_MS=1):
        page.locator("summary", has_text="Download").click()
        page.get_by_role("button", name="Parquet").click()
        expect(page.get_by_role("alert")).to_contain_text("timed out")
    assert timeouts(server) == before + 1


def test_cancel_stops_the_query_in_the_server_and_errors_have_hints(page, server):
    with server.settings(DB_QUERY_HTTP_BUDGET_MS=600_000):
        run(page, ENDLESS)
        eventually(lambda: server.health()["running"])
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("Cancelled")).to_be_visible()
        eventually(lambda: not server.health()["running"])
    run(page, "SELECT custmer FROM shop.orders")
    expect(page.get_by_role("alert").locator("p")).to_contain_text("customer")


def test_enter_begins_a_line_and_tab_completes(page):
    start_typing(page)
    page.keyboard.type("SELECT role, count(*) AS n")
    page.wait_for_timeout(400)
    page.keyboard.type("\nFROM message")
    offered(page, "messages")
    page.keyboard.press("Tab")
    page.keyboard.type(" GROUP BY rol")
    offered(page, "role")
    page.keyboard.press("Enter")
    expect_statement(page, "SELECT role, count(*) AS n\nFROM messages GROUP BY rol\n")
    page.keyboard.type("projec")
    offered(page, "project")
    for key in ("ArrowDown", "ArrowUp", "Enter", "Escape", "Tab"):
        page.keyboard.press(key)
    expect_statement(page, "SELECT role, count(*) AS n\nFROM messages GROUP BY rol\nproject")
    expect(editor(page)).not_to_be_focused()


def test_completion_and_history_follow_the_chosen_source(page):
    start_typing(page, source="shop")
    for typed, name in (("FROM orde", "orders"), (" o SELECT o.cu", "customer"), (", o.gro", "group")):
        page.keyboard.type(typed)
        offered(page, name)
        page.get_by_role("listbox").get_by_role("option", name=name).first.click()
    expect_statement(page, 'FROM orders o SELECT o.customer, o."group"')
    for source in ("shop", "depot"):
        run(page, "FROM orders", source=source)
        expect(cells(page, 1)).to_have_text([source])
    page.get_by_role("button", name="History").click()
    expect(page.locator(".library small")).to_contain_text(["depot", "shop", "not run"])


def test_a_reload_keeps_all_that_was_typed_and_run_takes_the_statement_at_the_cursor(page):
    start_typing(page)
    page.keyboard.insert_text("SELECT 'a;b';\n-- the second\nSELECT 2 + 20")
    page.keyboard.press("Control+Enter")
    expect(cells(page)).to_have_text(["22"])
    for key in ("Control+Home", "Control+Enter"):
        page.keyboard.press(key)
    expect(cells(page)).to_have_text(["a;b"])
    for key in ("Control+End", "Home", *["Shift+ArrowRight"] * 8, "Control+Enter"):
        page.keyboard.press(key)
    expect(cells(page)).to_have_text(["2"])
    page.keyboard.press("Control+End")
    page.keyboard.type("0")
    page.reload()
    expect_statement(page, "SELECT 'a;b';\n-- the second\nSELECT 2 + 200")
    page.goto("about:blank")
    visit(page, "sql")
    expect(editor(page)).to_contain_text("2 + 200")


def test_a_shared_address_fills_the_editor_and_its_parameters_and_runs_nothing(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, "sql", report='{"report": "cost"}')
    expect(editor(page)).to_contain_text("unpriced_tokens")
    sql = "SELECT customer || '$not' FROM orders WHERE id = $id"
    visit(page, "sql", sql=sql, dialect="sqlite", source="shop", **{"param.id": "1"})
    expect(page.get_by_label("Dialect")).to_have_value("sqlite")
    expect(page.get_by_text("Nothing has run yet")).to_be_visible()
    assert not [url for url in asked if url.endswith("/query")]
    page.get_by_label("$id").press("Enter")
    expect(cells(page)).to_have_text(["shop$not"])


def test_a_saved_query_has_an_address_and_its_removal_can_be_undone(page):
    old = [
        {"name": name, "sql": f"SELECT '{name}'", "dialect": "duckdb", "at": f"2026-01-0{n}T00:00:00.000Z"}
        for n, name in enumerate("ABC", 1)
    ]
    visit(page, "sql", sql="SELECT 0")
    page.evaluate("saved => localStorage.saved = saved", json.dumps(old))
    page.get_by_role("button", name="Saved").click()
    page.get_by_role("button", name="SELECT 'C'").click()
    expect(page).to_have_url(re.compile("sql=SELECT\\+%27C%27"))
    names = page.locator(".library strong")
    page.get_by_role("button", name="Remove").first.dblclick(delay=150)
    expect(names).to_have_text(["B", "C"])
    page.get_by_role("button", name="Undo").click()
    expect(names).to_have_text(["A", "B", "C"])
    page.go_back()
    expect_statement(page, "SELECT 0")


def test_saved_queries_are_shared_and_nobody_overwrites_one_unseen(page, browser, server):
    visit(page, "sql", sql="SELECT 'mine'")
    save_as(page, "Costs")
    expect(page.locator(".library strong")).to_have_text(["Costs"])
    with browser.new_context(base_url=server.url) as context:
        other = context.new_page()
        visit(other, "sql", sql="SELECT 'theirs'")
        save_as(other, "Costs")
        expect(other.get_by_role("dialog")).to_contain_text("SELECT 'mine'")
        other.get_by_role("button", name="Replace").click()
        expect(other.locator(".library code")).to_have_text(["SELECT 'theirs'"])
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("alert")).to_contain_text("has just changed")
    expect(page.locator(".library code")).to_have_text(["SELECT 'theirs'"])


def test_the_browser_keeps_a_query_until_the_store_can_be_written(page, workbench_store):
    (marker := workbench_store / "PUBLISHED").touch()
    try:
        visit(page, "sql", sql="SELECT 1")
        save_as(page, "One")
        expect(page.locator(".library small")).to_contain_text("in this browser only")
        assert not (workbench_store / "queries.json").exists()
    finally:
        marker.unlink()
    page.reload()
    expect(page.locator(".library small")).to_have_text("duckdb · just now")


def test_the_grid_has_the_true_total_and_a_download_has_every_row(page):
    run(page, "SELECT '-x' || range AS n FROM range(2500)")
    expect(page.get_by_role("status")).to_contain_text(re.compile("2,500 rows .* showing the first 1,000"))
    assert download(page, "Raw CSV") == [["n"], *([f"-x{n}"] for n in range(2500))]
    assert download(page, "gets a ' in front")[1] == ["'-x0"]


@pytest.mark.parametrize(
    ("kind", "ascending"),
    [
        ("INTERVAL", ["-1 day", "09:00:00", "1 day 00:00:01", "100:00:00", "9 days", "10 days", "1 month"]),
        ("BIGINT", ["-3", "9007199254740992", "9007199254740993"]),
        ("DECIMAL(30, 1)", ["9.5", "90071992547409930.1", "90071992547409930.2"]),
        ("DATE", ["-infinity", "0044-03-15 (BC)", "2026-01-02", "2026-10-01", "10000-01-01"]),
    ],
)
def test_the_grid_sorts_by_what_values_mean(page, kind, ascending):
    run(page, f"SELECT unnest({ascending[::-1]} || [NULL])::{kind} AS value")
    expect(cells(page)).to_have_text([*ascending[::-1], "NULL"])
    page.get_by_role("columnheader").first.click()
    expect(cells(page)).to_have_text([*ascending, "NULL"])


def test_a_cell_is_shown_whole_and_exactly(page):
    run(page, """SELECT '{"id":12345678901234567891,"a":[]}'::JSON, 'a' || chr(13) || 'b'""")
    expect(cells(page, 1)).to_have_text(["a\\rb"])
    cells(page).first.dblclick()
    assert page.get_by_role("dialog").locator("pre").inner_text() == '{\n  "id": 12345678901234567891,\n  "a": []\n}'


def test_a_chart_spaces_dates_by_their_gaps_and_keeps_the_ends_of_labels(page):
    run(page, "SELECT unnest(['2026-01-01', '2026-01-02', '2026-01-11'])::DATE AS day, 1 AS n")
    page.get_by_role("button", name="Chart").click()
    page.get_by_label("Kind").select_option("bar")
    bars = page.locator("lake-chart path[fill^=rgb]:not([fill='rgb(0,0,0)'])")
    expect(bars).to_have_count(4)
    first, second, third = (bars.nth(n).bounding_box()["x"] for n in range(3))
    assert (third - second) / (second - first) == pytest.approx(9, rel=0.05)
    run(page, "SELECT repeat('/home/someone', 9) || unnest(['/api', '/web']) AS project, 1 AS n")
    page.get_by_role("button", name="Chart").click()
    expect(page.locator("lake-chart text", has_text="someone")).to_have_text([re.compile("/api$"), re.compile("/web$")])
