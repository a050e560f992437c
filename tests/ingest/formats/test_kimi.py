import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import events, prompts, read
from tests.ingest.formats.specimens import kimi as k
from tests.support.syncing import rows


def test_a_fork_copies_every_agents_journal(projects, store):
    first, forked = k.lines(c.Turn()), k.line("forked", 50)
    child = [k.line("profile.bind", 10, profileName="coder"), *k.response(11)]
    k.write_journal(projects, child, "z", "agent-0")
    k.write_journal(projects, first, "z", title="A title")
    k.write_journal(projects, [*child, forked], "a", "agent-0")
    k.write_journal(projects, [*first, forked, *k.lines(c.Turn(1))], "a", forkedFrom="z")
    agentlake.sync(projects, store)
    stats = "SELECT session_id, source_agent, kind, title, turns, calls, coalesce(total_tokens, 0) FROM session_stats"
    assert sorted(rows(store, stats)) == [
        ("a", "kimi-code", "fork", None, 1, 4, 30),
        ("a/agent-0", "kimi-code/coder", "subagent", None, 0, 0, 0),
        ("z", "kimi-code", "main", "A title", 1, 4, 30),
        ("z/agent-0", "kimi-code/coder", "subagent", None, 0, 0, 15),
    ]
    assert rows(store, "SELECT DISTINCT model FROM token_usage") == [("kimi-k2",)]


def test_prompts_and_events(tmp_path):
    said = [
        k.message("typed"),
        k.message("A reminder", kind="injection"),
        k.message("Steps", kind="skill_activation", trigger="user-slash", skillName="pdf", skillArgs="a.pdf"),
        k.message("Steps", kind="skill_activation", trigger="model-tool", skillName="pdf"),
        k.line("turn.step.retrying", statusCode=429),
        k.line("turn.cancel"),
        k.line("context.apply_compaction", summary="so far"),
        k.line("usage.record", usage={"inputOther": 9, "output": 1}, usageScope="session"),
        k.step("novel"),
    ]
    reading = read(k.write_journal(tmp_path, said))
    assert (prompts(reading), reading.tokens) == (["typed", "/pdf a.pdf"], 10)
    assert [kind for kind, _ in events(reading)] == ["rate_limit", "interruption", "compaction"]
    assert [notice.message for notice in reading.notices] == ["unknown type of record: event/novel"]
