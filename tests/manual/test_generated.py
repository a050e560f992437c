"""The generated parts of the manual are those of today's code."""

import pytest

from tests.manual.generate import PAGES, PARTS, prose, regenerated


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_page_is_stale(page):
    text = page.read_text("utf-8")
    assert text == regenerated(text), "run `make docs`"


@pytest.mark.parametrize("name", PARTS)
def test_each_part_is_on_one_page(name):
    assert sum(f"<!-- generated: {name} -->" in page.read_text("utf-8") for page in PAGES) == 1


def test_an_edit_inside_a_part_makes_the_page_stale():
    page = "before\n<!-- generated: settings -->\nedited\n<!-- end -->\nafter"
    assert "edited" not in regenerated(page) and "`AGENTLAKE_STORE`" in regenerated(page)


def test_names_are_set_as_code_and_words_are_not():
    text = "a fork's read-only call_id, by --since or `x_y`; '' clears $.a.b"
    assert prose(text) == "a fork's read-only `call_id`, by `--since` or `x_y`; `''` clears `$.a.b`"
