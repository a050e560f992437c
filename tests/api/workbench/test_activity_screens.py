"""The screens on the activity tables, for a team of two."""

import random
import re
import shutil
import string
from pathlib import Path

import pytest
from playwright.sync_api import expect

import agentlake
from tests.support.browsers import visit
from tests.support.servers import serving
from tests.support.transcripts import PROJECT, claude_assistant, claude_user, text, write_claude, write_claude_subagent
from tests.support.workbench import DAY, call

pytestmark = pytest.mark.browser

SECRET = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))


def spending(name, words, dollars, at, model="claude-haiku-4-5", branch="main"):
    """Input to this model costs a dollar a million."""
    answer = claude_assistant(f"{name}-2", "ok", at + 60, tokens=(dollars * 10**6, 0), model=model)
    return [record | {"gitBranch": branch} for record in (claude_user(f"{name}-1", words, at), answer)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("team"), 7 * DAY + 7200
    write = {"file_path": f"{PROJECT}/cart.py", "content": "1\n2\n3\n"}
    write_claude(folder / "ann", "before", spending("b", "an early walrus", 3, 7200))
    cart = [
        *spending("c", "mend the cart walrus", 6, now, branch="cart"),
        *call("commit", now + 90, "[cart 1234567] Mend it", command="git commit -m 'Mend it'"),
        claude_user("stop", [text("[Request interrupted by user]")], now + 120),
        {"type": "ai-title", "aiTitle": "The cart"},
    ]
    write_claude(folder / "ann", "cart", cart)
    helper = [
        *spending("h", "write the walrus file", 9, now + 1),
        *call("write", now + 70, "File created", "Write", **write),
    ]
    write_claude_subagent(folder / "ann", "cart", "a1", helper)
    # This model costs three times as much.
    docs = spending("d", "docs", 4, now, "claude-sonnet-4-20250514")
    write_claude(folder / "bo", "docs", [*docs, claude_user("key", f"use {'gh'}p_{SECRET}", now + 99)], cwd="/srv/docs")
    for user in ("ann", "bo"):
        agentlake.sync(folder / user, folder / "store", user=user)
    with serving(folder / "store") as server:
        yield server


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_cost_is_compared_and_a_chosen_person_stays_from_screen_to_screen(page):
    visit(page, "cost", since="2026-03-09", until="2026-03-15")
    rows = card(page, "Cost by person").locator("tbody tr")
    expect(rows).to_have_text([re.compile(r"ann\$15.00\$3.00▲ 400%"), re.compile(r"bo\$12.00–new")])
    rows.get_by_role("link", name="ann").click()
    expect(page.locator(".figure strong").first).to_have_text("$15.00")
    page.get_by_role("link", name="Time", exact=True).click()
    expect(page.get_by_label("Person", exact=True)).to_have_value("ann")
    expect(page.locator(".figure strong").first).to_have_text("2 min")
    expect(card(page, "Most interrupted sessions").locator("tbody a")).to_have_text(["The cart"])
    page.get_by_role("button", name="Clear filters").click()
    page.get_by_role("link", name="Sessions", exact=True).click()
    titles = page.locator(".titled a")
    expect(titles).to_have_count(3)
    for label, value, title in (("Model", "claude-sonnet-4-20250514", "docs"), ("Branch", "cart", "The cart")):
        page.get_by_label(label, exact=True).select_option(value)
        expect(titles).to_have_text([title])
        page.get_by_label(label, exact=True).select_option("")
        expect(titles).to_have_count(3)


def test_from_a_commit_or_a_file_to_the_sessions_behind_it(page):
    visit(page, "changes")
    page.get_by_role("link", name="1234567").click()
    behind = card(page, "Sessions behind it").locator("tbody a")
    expect(behind).to_have_text(["write the walrus file", "The cart"])
    page.go_back()
    page.get_by_role("searchbox").fill("CART.py")
    expect(card(page, "Latest commits")).to_contain_text("Nothing matches")
    page.get_by_role("link", name="cart.py").click()
    expect(behind).to_have_text(["write the walrus file"])
    changes = card(page, "Each change").locator("tbody a")
    expect(changes).to_have_text(["write the walrus file"])
    changes.click()
    expect(page.locator(".target .diff")).to_contain_text("cart.py")


def test_subagents_are_under_their_parent_and_count_in_its_order(page):
    visit(page, "sessions", sort="-cost_usd")
    titles = page.locator(".titled a")
    expect(titles).to_have_text(["docs", "The cart", "an early walrus"])
    page.get_by_role("link", name="With subagents").click()
    expect(titles.first).to_have_text("The cart")
    page.get_by_role("button", name="1 subagent").press("Enter")
    expected = ["The cart", "write the walrus file", "docs", "an early walrus"]
    expect(titles).to_have_text(expected)
    expect(page.get_by_role("button", name="1 subagent")).to_be_focused()
    page.reload()
    expect(titles).to_have_text(expected)


def test_search_falls_back_to_partial_matches_and_groups_by_session(page):
    visit(page, "search", q="walrus")
    expect(page.locator(".hit")).to_have_count(3)
    expect(page.locator(".notice")).to_have_count(0)
    page.get_by_role("searchbox").fill("mend walrus narwhal")
    page.get_by_label("Group").select_option("session")
    expect(page.locator(".hit strong")).to_have_text(["The cart", "an early walrus"])
    expect(page.locator(".notice")).to_contain_text("partial matches")
    expect(page.get_by_label("Match")).not_to_contain_text("meaning")


def test_secrets_are_listed_and_never_shown(page):
    visit(page, "secrets")
    expect(page.locator("tbody .badge")).to_have_text(["exposed"], timeout=120_000)
    page.locator("tbody a").first.click()
    expect(card(page, "Where it was seen").locator("tbody a")).to_have_text(["docs"], timeout=120_000)
    assert SECRET not in page.content()


def test_a_session_is_exported_from_its_transcript(page, tmp_path):
    visit(page, "transcript", session="cart")
    expect(page.get_by_role("heading", level=1)).to_have_text("The cart")
    page.get_by_text("Export", exact=True).click()
    with page.expect_download(timeout=120_000) as saved:
        page.get_by_role("button", name="Web page").click()
    assert saved.value.suggested_filename == "cart.html"
    saved.value.save_as(tmp_path / "cart.html")
    page = page.context.new_page()
    page.goto((tmp_path / "cart.html").as_uri())
    page.get_by_text("Subagent").first.click()
    expect(page.locator(".child .prompt")).to_contain_text("write the walrus file")


def test_a_store_of_the_first_release_has_its_old_screens_and_asks_for_a_sync(browser, tmp_path):
    old = shutil.copytree(Path(__file__).parents[2] / "released" / "format-1-agents", tmp_path / "lake")
    with serving(old) as server, browser.new_context(base_url=server.url) as context:
        page = context.new_page()
        for view, shown in (("overview", ".rank"), ("sessions", ".expands.small"), ("time", "code:text('sync')")):
            visit(page, view)
            expect(page.locator(shown).first).to_be_visible()
            expect(page.locator(".loading")).to_have_count(0)
            expect(page.get_by_role("alert")).to_have_count(0)
