import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import read
from tests.ingest.formats.specimens.amp import messages, write_thread
from tests.support import transcripts as t
from tests.support.syncing import column, rows, value

FIRST, SECOND = messages(c.Turn()), messages(c.Turn(1, "again"))


def test_a_fork_counts_only_its_own_work(projects, store):
    write_thread(projects, "T-z", FIRST, title="Repairs")
    write_thread(projects, "T-a", FIRST + SECOND, created=t.millis(50), originThreadID="T-z")
    agentlake.sync(projects, store)
    assert rows(store, "SELECT kind, title, branch, turns, calls, total_tokens FROM session_stats ORDER BY 1") == [
        ("fork", None, "a/b", 1, 4, 30),
        ("main", "Repairs", "a/b", 1, 4, 30),
    ]


def test_what_an_edited_prompt_replaced_was_still_paid_for(projects, store):
    for said in (FIRST, SECOND):
        write_thread(projects, "T-a", said)
        agentlake.sync(projects, store)
    assert column(store, "SELECT prompt FROM turns ORDER BY turn") == [c.PROMPT, "again"]
    assert value(store, "SELECT sum(total_tokens) FROM token_usage") == 60


def test_the_ledger_adds_only_what_no_message_has(tmp_path):
    said = [FIRST[0], {"role": "assistant", "content": [], "usage": {"inputTokens": 6, "outputTokens": 5}}]
    events = [
        {"model": "small", "timestamp": t.iso(1), "tokens": {"input": 2, "output": 1}, "toMessageId": 1},
        {"model": "large", "timestamp": t.iso(2), "tokens": {"input": 6, "output": 5}, "toMessageId": 1},
    ]
    usages = read(write_thread(tmp_path, "T-a", said, usageLedger={"events": events})).usages
    assert [(usage.model, usage.total_tokens) for usage in usages] == [("large", 11), ("small", 3)]


def test_a_subagents_tokens_and_a_thread_on_the_server_are_said_to_be_missing(projects, store):
    task = {**FIRST[1], "content": [{"type": "tool_use", "id": "a", "name": "Task", "input": {}}]}
    write_thread(projects, "T-a", [FIRST[0], task])
    write_thread(projects, "T-stub", [])
    [notice] = agentlake.sync(projects, store).sources[0].notices
    assert "amp threads export" in notice.message
    assert column(store, "SELECT usage_coverage FROM sessions") == ["lower_bound"]
