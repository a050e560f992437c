"""Each call and response counts once, in the right session, however the syncs fell."""

import pytest

import agentlake
from tests.support.syncing import column, exchange, rows, value
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    codex_id,
    codex_message,
    codex_tokens,
    codex_turn,
    tool_result,
    tool_use,
    write_claude,
    write_codex,
)

DAY = 86_400
TOKENS = "SELECT session_id, sum(total_tokens) FROM token_usage GROUP BY 1 ORDER BY 1"


def test_output_count_that_grows_between_two_syncs(store, projects):
    first = claude_assistant("a1", "thinking", response="m1", tokens=(10, 2))
    write_claude(projects, "s", [first])
    agentlake.sync(projects, store)
    write_claude(projects, "s", [first, claude_assistant("a2", "done", 1, response="m1", tokens=(10, 90))])
    agentlake.sync(store=store)
    assert rows(store, "SELECT input_tokens, output_tokens FROM token_usage") == [(10, 90)]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_response_copied_into_a_resumed_session(store, projects, order):
    copied = claude_assistant("a1", "one", response="m1", tokens=(10, 5))
    files = {"a": [copied], "b": [copied, claude_assistant("a2", "two", 9, response="m2", tokens=(20, 5))]}
    for name in order:
        write_claude(projects, name, files[name])
        agentlake.sync(projects, store)
    assert rows(store, TOKENS) == [("a", 15), ("b", 25)]
    assert value(store, "SELECT count(*) FROM messages") == 3


def test_history_replayed_by_a_codex_fork_counts_on_the_parents_day(store, projects):
    history = [*codex_turn(codex_id(2)), codex_message("user", "go"), codex_tokens(100, 100)]
    replayed = [*codex_turn(codex_id(2), DAY), codex_message("user", "go", DAY), codex_tokens(100, 100, DAY)]
    own = [*codex_turn(codex_id(4), DAY), codex_tokens(130, 30, DAY)]
    write_codex(projects, codex_id(3), replayed + own, DAY, forked_from_id=codex_id(1))
    agentlake.sync(projects, store)
    write_codex(projects, codex_id(1), history)
    agentlake.sync(store=store)
    by_day = "SELECT dayname(timestamp), sum(total_tokens) FROM token_usage GROUP BY 1 ORDER BY 1"
    assert rows(store, by_day) == [("Monday", 100), ("Tuesday", 30)]


def test_call_belongs_to_the_earliest_session_and_takes_the_outcome_that_a_later_one_saw(store, projects):
    call = claude_assistant("a1", [tool_use("c1", command="make")], 5)
    write_claude(projects, "z-early", [claude_user("u0", "build"), call])
    agentlake.sync(projects, store)
    assert rows(store, "SELECT session_id, outcome FROM tool_uses") == [("z-early", "unfinished")]
    write_claude(projects, "a-late", [call, claude_user("u1", [tool_result("c1", "boom", error=True)], 6)])
    agentlake.sync(store=store)
    assert rows(store, "SELECT session_id, outcome FROM tool_uses") == [("z-early", "error")]


def test_facts_pass_to_the_next_holder_when_a_session_is_forgotten(store, projects):
    write_claude(projects, "a", exchange("x"))
    write_claude(projects, "b", exchange("x") + exchange("y", at=10))
    agentlake.sync(projects, store)
    assert rows(store, TOKENS) == [("a", 30), ("b", 30)]
    assert agentlake.forget("a", store).forks == ("b",)
    assert rows(store, TOKENS) == [("b", 60)]
    assert column(store, "SELECT session_id FROM tool_uses") == ["b", "b"]
