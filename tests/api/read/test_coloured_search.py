import pytest

import agentlake
from tests.support.transcripts import claude_assistant, claude_user, tool_result, tool_use, write_claude

PRINTED = "\x1b[31merror\x1b[0m: The \x1b[1massign\x1b[0mment should not be here"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coloured")
    records = [
        claude_user("u1", PRINTED, 0),
        claude_assistant("a1", [tool_use("call-1", command="lint")], 1),
        claude_user("u2", [tool_result("call-1", PRINTED)], 2),
    ]
    write_claude(folder / "projects", "coloured", records)
    agentlake.sync([folder / "projects"], folder / "lake")
    with agentlake.open(folder / "lake") as lake:
        yield lake


@pytest.mark.parametrize(
    ("words", "substring", "marked"),
    [
        ("error", False, "error"),
        ('"the assignment should"', False, "The assignment should"),
        ("R: the assignm", True, "r: The assignm"),
    ],
)
def test_a_hit_reads_as_on_a_terminal(lake, words, substring, marked):
    hits = lake.search(words, substring=substring).hits
    assert sorted(hit.kind for hit in hits) == ["tool_result", "user"]
    for hit in hits:
        assert hit.snippet == "error: The assignment should not be here"
        assert [hit.snippet[start:stop] for start, stop in hit.highlights] == [marked]


def test_an_escape_can_still_be_found_as_a_substring(lake):
    assert lake.search("[1massign", substring=True).total == 2
