"""A session that several files hold is stored once."""

import itertools
import shutil

import pytest

import agentlake
from tests.support.syncing import column, contents, exchange, value
from tests.support.transcripts import (
    claude_user,
    codex_id,
    codex_message,
    core_message,
    core_part,
    core_session,
    opencode_message,
    text,
    write_claude,
    write_codex,
    write_opencode,
    write_pond,
)

TEXTS = "SELECT search_text FROM messages WHERE search_text IS NOT NULL ORDER BY timestamp"


def test_compressed_rollouts_alone_and_beside_their_plain_form(store, projects):
    for number, suffix in [(1, ".jsonl.zst"), (2, ".jsonl"), (2, ".jsonl.zst")]:
        write_codex(projects, codex_id(number), [codex_message("user", f"hi {number}")], suffix=suffix)
    assert agentlake.sync(projects, store).sources[0].notices == ()
    assert sorted(column(store, TEXTS)) == ["hi 1", "hi 2"]


@pytest.mark.parametrize("order", list(itertools.permutations(["short", "full", "pond"])))
def test_the_fuller_copy_wins_whatever_the_order(store, tmp_path, order):
    short = write_claude(tmp_path / "short", "s", [claude_user("1", "draft"), claude_user("9", "only here", 9)])
    write_claude(tmp_path / "full", "s", [claude_user(str(n), f"final {n}", n) for n in (1, 2, 3)])
    message = core_message("p1", "user", [core_part("text", text="from pond")])
    write_pond(tmp_path / "pond" / "copy.jsonl", [core_session("s", [message])])
    for name in order:
        agentlake.sync(tmp_path / name, store)
    assert column(store, TEXTS) == ["final 1", "final 2", "final 3", "only here"]
    assert value(store, "SELECT count(*) FROM parts") == 4
    (notice,) = (notice for source in agentlake.sync(store=store).sources for notice in source.notices)
    assert notice.place == str(short)
    assert "session s" in notice.message


def test_equally_full_copies_do_not_depend_on_the_order(tmp_path):
    for name in "ab":
        write_claude(tmp_path / name, "s", [claude_user("1", name)])
    for order in ("ab", "ba"):
        for name in order:
            agentlake.sync(tmp_path / name, tmp_path / order)
    assert contents(tmp_path / "ab") == contents(tmp_path / "ba")


def test_a_fuller_copy_still_wins_after_its_file_is_gone(store, tmp_path):
    write_claude(tmp_path / "full", "s", [claude_user("1", "final"), claude_user("2", "end", 1)])
    agentlake.sync(tmp_path / "full", store)
    shutil.rmtree(tmp_path / "full")
    write_claude(tmp_path / "short", "s", [claude_user("1", "draft")])
    agentlake.sync(tmp_path / "short", store)
    assert column(store, TEXTS) == ["final", "end"]


def test_copies_in_two_databases_are_united(store, tmp_path):
    for name, words in (("a", ["one", "two"]), ("b", ["one", "three"])):
        messages = [opencode_message(word, "user", [text(word)], len(word)) for word in words]
        agentlake.sync(write_opencode(tmp_path / name / "opencode.db", "s", messages), store)
    assert sorted(column(store, TEXTS)) == ["one", "three", "two"]


def test_removing_a_source_leaves_what_the_others_hold(store, tmp_path):
    write_claude(tmp_path / "a", "shared", exchange("x") + exchange("y", at=10))
    write_claude(tmp_path / "a", "own", exchange("z"))
    write_claude(tmp_path / "b", "shared", exchange("x"))
    agentlake.sync([tmp_path / "a", tmp_path / "b"], store)
    assert agentlake.remove("a", store).sessions == 1
    agentlake.sync(tmp_path / "b", tmp_path / "fresh")
    assert contents(store) == contents(tmp_path / "fresh")
