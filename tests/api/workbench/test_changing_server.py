"""An open page while the store gets new snapshots, and the server another token."""

import re

import pytest
from playwright.sync_api import expect

import agentlake
from tests.support.browsers import address, cells, editor, run, visit
from tests.support.databases import run_script
from tests.support.servers import serving
from tests.support.transcripts import claude_user, write_claude

pytestmark = pytest.mark.browser

TOKEN, NEW_TOKEN = "open-sesame-123456", "second-secret-123456"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changing")
    write_claude(folder / "projects", "first", [claude_user("a", "hello")])
    run_script(folder / "old.db", "CREATE TABLE things (name); INSERT INTO things VALUES ('old')")
    agentlake.sync([folder / "projects", folder / "old.db"], folder / "store")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder / "store") as server:
        yield server


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_a_search_and_its_filters_follow_a_sync_and_leave_the_typing(page, folder):
    visit(page, "search", q="walrus")
    expect(page.get_by_text("Nothing found")).to_be_visible()
    write_claude(folder / "projects", "second", [claude_user("b", "a walrus")], cwd="/srv/new")
    agentlake.sync([], folder / "store")
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator(".hit")).to_have_count(1)
    expect(page.get_by_label("Project", exact=True)).to_contain_text("/srv/new")
    page.get_by_role("searchbox").fill("half typ")
    write_claude(folder / "projects", "third", [claude_user("c", "one more walrus")])
    agentlake.sync([], folder / "store")
    expect(page.locator(".hit")).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_have_value("half typ")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_a_link_keeps_a_source_that_is_newer_than_the_page(page, folder):
    run(page, "FROM things")
    expect(cells(page)).to_have_text(["old"])
    run_script(folder / "new.db", "CREATE TABLE things (name); INSERT INTO things VALUES ('new')")
    agentlake.sync([folder / "new.db"], folder / "store")
    run(page, "SELECT name FROM things", source="new")
    expect(cells(page)).to_have_text(["new"])
    run(page, "FROM things", source="absent")
    expect(page.get_by_role("alert")).to_contain_text("no source 'absent'")


def test_a_session_grows_under_its_reader(page, folder):
    said = [claude_user(f"g{n}", f"line {n}.", n) for n in range(60)]
    write_claude(folder / "projects", "growing", said[:50])
    agentlake.sync([], folder / "store")
    visit(page, "transcript", session="growing", at="g42")
    line = page.locator(".entries").get_by_text("line 43.")
    expect(line).to_be_in_viewport()
    element, before = line.element_handle(), line.bounding_box()
    write_claude(folder / "projects", "growing", said)
    agentlake.sync([], folder / "store")
    expect(page.locator(".entries")).to_contain_text("line 59.")
    assert element.bounding_box() == before


def test_signing_in_and_out(browser, folder):
    with browser.new_context() as context:
        page = context.new_page()
        with serving(folder / "store", AGENTLAKE_TOKEN=TOKEN) as server:
            link = server.url + address("sql", sql="SELECT 42")
            assert context.request.post(f"{server.url}/api/workbench/catalog").status == 401
            page.goto(link)
            sign_in(page, "wrong")
            expect(page.get_by_text("That is not the token")).to_be_visible()
            page.goto(page.url)
            page.reload()
            sign_in(page, TOKEN)
            expect(editor(page)).to_have_text("SELECT 42")
            # To a browser, localhost and 127.0.0.1 are two sites.
            page.goto(server.url.replace("127.0.0.1", "localhost") + "/health")
            page.evaluate("link => location.href = link", link)
            expect(editor(page)).to_have_text("SELECT 42")
        with serving(folder / "store", "--port", server.url.rpartition(":")[2], AGENTLAKE_TOKEN=NEW_TOKEN):
            page.goto(server.url + address("settings"))
            sign_in(page, TOKEN)
            expect(page.get_by_role("dialog")).to_contain_text("That is not the token")
            sign_in(page, NEW_TOKEN)
            expect(page.get_by_role("heading", name="Database queries")).to_be_visible()
            page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_text(re.compile("needs its token"))).to_be_visible()
