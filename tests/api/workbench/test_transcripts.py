import re

import pytest
from playwright.sync_api import expect

from tests.support.browsers import cells, visit
from tests.support.workbench import LONG_SESSION

pytestmark = pytest.mark.browser


def note(page, n):
    return page.locator(".entries").get_by_text(f"note {n}.", exact=True)


def test_a_failure_opens_at_its_error(page):
    visit(page, "overview")
    page.get_by_role("row", name="quota exceeded").get_by_role("link").first.click()
    cells(page).first.press("Enter")
    expect(page.locator(".cause")).to_have_text("error: quota exceeded 🚀 in zanzibar")
    expect(page.locator(".cause")).to_be_in_viewport(ratio=1)
    expect(page.locator(".target summary")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("search", "marked"),
    [
        ({"q": "cat"}, "cat"),
        ({"q": '"set up"'}, "set\tup"),
        ({"q": "set\tup   here", "mode": "substring"}, "set\tup   here"),
    ],
)
def test_a_hit_opens_at_its_words(page, search, marked):
    visit(page, "search", **search)
    page.locator(".hit").click()
    mark = page.locator(".target mark")
    expect(mark).to_be_in_viewport(ratio=1)
    assert mark.text_content() == marked
    assert mark.evaluate("mark => mark.previousSibling.textContent").endswith(("the ", "cat is "))


def test_output_is_shown_as_a_terminal_left_it(page):
    visit(page, "transcript", session="rich", message="lint-result")
    output = page.locator(".target pre").last
    expect(output).to_have_text("100%\nThe assignment is misplaced")
    word = output.get_by_text("assignment")
    expect(word).to_have_css("font-weight", "700")
    expect(word).to_have_css("color", "rgb(194, 54, 47)")
    page.locator("summary", has_text="View").click()
    page.get_by_label("Show text as it is stored").check()
    expect(output).to_contain_text("10%\\r100%\n\\x1b[31mThe")


def test_markdown_diffs_images_and_turns(page):
    visit(page, "transcript", session="rich")
    expect(page.get_by_role("heading", name="The plan")).to_be_visible()
    expect(page.locator(".reply .keyword")).to_have_text(["def", "pass"])
    expect(page.locator(".prompt img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator("aside a").first).to_have_text(re.compile(r"1 make it look like this7 s · 3 calls · \$\d"))
    edit = page.locator(".call", has_text="Edit")
    expect(edit.locator("summary .line")).to_have_text("a.py+1−1")
    edit.locator("summary").click()
    expect(edit.locator(".removed, .added")).to_have_text(["wait(1)", "wait(30)"])
    page.reload()
    expect(edit.locator(".added")).to_be_visible()


def test_badges_agree_with_the_counts_and_copied_history_is_folded(page):
    visit(page, "transcript", session="deploy")
    expect(page.locator(".step .badge")).to_have_text(["failed: exit 2", "declined"])
    expect(page.locator(".session")).to_contain_text(re.compile("Tool calls 2.*Failed calls 1.*Declined 1"))
    visit(page, "transcript", session="resumed")
    expect(page.locator(".session")).to_contain_text(re.compile("Turns 1.*Tool calls 1.*Failed calls 0"))
    expect(page.locator(".call")).to_have_count(1)
    page.get_by_text("1 prompt and 2 calls").click()
    expect(page.locator(".copy .call")).to_have_count(2)
    expect(page.locator(".step .badge")).to_have_count(0)
    visit(page, "transcript", session="resumed", message="make-result", words="zanzibar")
    page.reload()
    expect(page.locator(".copy mark")).to_be_in_viewport()


def test_a_subagent_opens_in_place_and_back_or_parent_find_the_place(page):
    visit(page, "transcript", session="long", message="n7000")
    expect(page.get_by_text("note 7000.").last).to_be_in_viewport()
    page.locator(".child summary").click()
    expect(page.locator(".child .prompt")).to_contain_text("a side errand")
    page.mouse.wheel(0, 150)
    page.wait_for_timeout(400)
    before = note(page, 7002).bounding_box()["y"]
    page.get_by_role("link", name="Open it as a session").click()
    expect(page.get_by_role("heading", name="a side errand")).to_be_visible()
    page.go_back()
    expect(page.locator(".child .prompt")).to_be_in_viewport()
    assert note(page, 7002).bounding_box()["y"] == pytest.approx(before, abs=2)
    page.go_forward()
    page.get_by_role("link", name="Parent session").click()
    expect(note(page, 7004)).to_be_in_viewport()


def test_a_long_session_goes_to_its_very_ends_and_keeps_few_entries_in_the_page(page):
    visit(page, "transcript", session="long")
    for _ in range(2):
        page.get_by_role("button", name="End").click()
        expect(page.locator(".call")).to_be_in_viewport(ratio=1)
        expect(note(page, LONG_SESSION - 3)).to_be_in_viewport()
        page.get_by_role("button", name="Start").click()
        expect(note(page, 0)).to_be_in_viewport()
    page.locator("aside a", has_text="note 120.").click()
    expect(note(page, 121)).to_be_in_viewport()
    page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
    expect(page).to_have_url(re.compile(r"at=n[45]\d{3}"))
    assert page.locator(".entry").count() < 600
    first = re.search(r"at=n(\d+)", page.url)[1]
    page.goto("about:blank")
    visit(page, "transcript", session="long", at=f"n{first}")
    expect(note(page, first)).to_be_in_viewport()


def test_find_and_keys_reach_what_is_neither_loaded_nor_open(page):
    visit(page, "transcript", session="long")
    expect(note(page, 0)).to_be_visible()
    for key in "ttj":
        page.keyboard.press(key)
        page.wait_for_timeout(200)
    expect(page.locator(".entry:focus")).to_contain_text("note 21.")
    page.keyboard.press("Control+f")
    page.keyboard.type("FOLDED  needle")
    expect(page.locator("mark.current")).to_have_text("folded needle")
    expect(page.locator("mark.current")).to_be_in_viewport()
    page.get_by_role("searchbox").fill("note 500")
    expect(page.get_by_role("search")).to_contain_text("1 of 11 entries")
    page.keyboard.press("Enter")
    expect(note(page, 5000)).to_be_in_viewport()
    visit(page, "transcript", session="deploy")
    expect(page.locator(".call")).to_have_count(2)
    page.get_by_role("searchbox").press("Escape")
    page.keyboard.press("e")
    expect(page.locator(".cause")).to_be_in_viewport()
