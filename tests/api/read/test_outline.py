import msgspec
import pytest

import agentlake
from agentlake.read import outline as outlines
from agentlake.read.entries import SHOWN_CHARACTERS, Wanted, find, render
from agentlake.read.outline import outline
from agentlake.read.rendering import text_of
from tests.ingest.formats.specimens import cursor
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    codex_call,
    codex_id,
    codex_message,
    codex_meta,
    codex_output,
    codex_tokens,
    codex_turn,
    iso,
    text,
    write_claude,
    write_codex,
)
from tests.support.workbench import call

PARENT, FORK = codex_id(1), codex_id(5)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outline")
    huge = f"{'a ' * SHOWN_CHARACTERS}needle{' z' * SHOWN_CHARACTERS}"
    work = [
        claude_user("p1", [text("<ide_opened_file>a.py</ide_opened_file>"), text("fix it")]),
        *call("c1", 1, "Exit code 1\nerror: no", error=True, command="make"),
        claude_user("stop", "[Request interrupted by user]", 5),
        claude_user("local", "<command-name>/model</command-name>", 50),
        claude_user(
            "p2",
            "<command-message>x</command-message><command-name>/init</command-name><command-args>all</command-args>",
            60,
        ),
        claude_assistant("a2", "It is **quite** [done](https://far.test/hidden).", 62),
        *call("c2", 63, huge, command="yes"),
        {"type": "system", "subtype": "turn_duration", "uuid": "s1"},
    ]
    write_claude(folder / "claude", "work", work)
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "and the docs"}
    attachment = {"type": "attachment", "uuid": "q2", "timestamp": iso(1), "attachment": queued}
    write_claude(folder / "claude", "queued", [claude_user("q1", "fix the code"), attachment])

    def turn(number, prompt, at):
        tool = [codex_call(f"call_{number}", at=at, cmd="ls"), codex_output(f"call_{number}", "x", at, 0)]
        return [
            *codex_turn(codex_id(number), at),
            codex_message("user", prompt, at),
            *tool,
            codex_tokens(number * 10, 10, at),
        ]

    write_codex(folder / "codex", PARENT, turn(2, "first", 1))
    replay = [codex_meta(PARENT, 10), *turn(2, "first", 10)]
    write_codex(folder / "codex", FORK, [*replay, *turn(6, "second", 11)], at=10, forked_from_id=PARENT)
    agentlake.sync([folder / "claude", folder / "codex"], folder / "store")
    with agentlake.open(folder / "store") as lake:
        yield lake


def body(lake, message, **asked):
    [entry] = [entry for entry in outline(lake, "work").entries if entry.message == message]
    return render(lake, "work", [Wanted(entry, open=True, **asked)])[0].body


@pytest.fixture(params=["stored", "inferred"])
def either_way(request, monkeypatch):
    """What an older store lacks is worked out from its messages."""
    if request.param == "inferred":
        monkeypatch.setattr(outlines, "has_column", lambda *_: False)


def test_turns_begin_at_what_a_person_typed_and_add_up_to_the_session(lake, either_way):
    found = outline(lake, "work")
    assert [entry.kind for entry in found.entries] == [
        "context",
        "prompt",
        "call",
        "event",
        "context",
        "prompt",
        "reply",
        "call",
    ]
    turns = [(turn.prompt, turn.duration_ms, turn.calls, turn.failures, turn.interrupted) for turn in found.turns]
    assert turns == [("fix it", 5000, 1, 1, True), ("/init all", 4000, 1, 0, False)]
    [(cost,)] = lake.sql("SELECT sum(cost_usd) FROM token_usage WHERE session_id = 'work'").fetchall()
    assert sum(turn.cost_usd for turn in found.turns) == pytest.approx(cost)


def test_a_link_to_any_message_has_an_entry(lake):
    assert [entry.key for entry in outline(lake, "work", message="s1").entries if entry.kind == "record"] == ["s1"]


def test_a_queued_prompt_is_a_turn_that_can_be_read_and_found(lake):
    found = outline(lake, "queued")
    assert [turn.key for turn in found.turns] == [entry.key for entry in found.entries]
    assert text_of(render(lake, "queued", [Wanted(found.entries[1])])[0].body).strip() == "and the docs"
    assert {message for message, _ in find(lake, "queued", "the docs")} == {"q2"}


def test_a_forks_replay_is_copied_history(lake, either_way):
    found = outline(lake, FORK)
    assert [(entry.kind, entry.copied) for entry in found.entries] == [
        ("prompt", True),
        ("call", True),
        ("prompt", False),
        ("call", False),
    ]
    assert [turn.prompt for turn in found.turns] == ["second"]
    assert [child.prompt for child in outline(lake, PARENT).children] == ["second"]


def test_calls_without_ids_each_have_their_outcome(tmp_path):
    calls = [{"type": "tool_use", "name": name, "input": {}} for name in ("Read", "Grep", "Read")]
    cursor.write_transcript(tmp_path / "projects", [cursor.said("user", "look"), cursor.said("assistant", *calls)])
    agentlake.sync(tmp_path / "projects", tmp_path / "store")
    with agentlake.open(tmp_path / "store") as lake:
        entries = outline(lake, cursor.SESSION).entries
    assert [entry.use and entry.use.tool for entry in entries] == [None, "Read", "Grep", "Read"]


def test_find_reads_text_as_it_is_shown_and_as_it_is_stored(lake):
    assert [[message for message, _ in find(lake, "work", words)] for words in ("is QUITE done", "hidden")] == [
        ["a2"]
    ] * 2
    assert "far.test/hidden" in text_of(body(lake, "a2", substring="hidden"))


def test_a_huge_output_shows_its_match_and_counts_what_it_leaves_out(lake):
    shown = body(lake, "c2", words="needle")
    left_out = sum(int(node.attributes["data-characters"]) for node in shown if node.selector == "p.left-out")
    assert b'["mark.best",["needle"]' in msgspec.json.encode(shown)
    assert sum(len(text_of(node.children)) for node in shown[1:]) + left_out == 4 * SHOWN_CHARACTERS + len("needle")
    assert len(text_of(body(lake, "c2", whole=True))) > 4 * SHOWN_CHARACTERS
