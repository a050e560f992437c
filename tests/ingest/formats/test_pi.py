"""pi, oh-my-pi and OpenClaw."""

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import counts, edits, events, prompts, read
from tests.ingest.formats.specimens import pi as p
from tests.support import transcripts as t
from tests.support.syncing import rows

STATS = "SELECT session_id, source_agent, kind, title, turns, calls, total_tokens FROM session_stats ORDER BY 1"


def test_a_fork_counts_only_what_is_its_own(projects, store):
    first = p.entries(c.Turn())
    parent = t.write_jsonl(p.path_of(projects, "z"), [p.header("z"), *first, p.entry("n", "session_info", name="T")])
    t.write_jsonl(
        p.path_of(projects, "a"), [p.header("a", 50, parentSession=str(parent)), *first, *p.entries(c.Turn(1))]
    )
    agentlake.sync(projects, store)
    agent = "pi-coding-agent"
    assert rows(store, STATS) == [("a", agent, "fork", None, 1, 4, 30), ("z", agent, "main", "T", 1, 4, 30)]
    assert rows(store, "SELECT sum(cost_usd), max(cost_source) FROM token_usage") == [(2, "recorded")]
    assert rows(store, "SELECT max(parent_session_id) FROM sessions") == [("z",)]


def test_a_file_of_the_first_version_stays_the_same_when_it_is_given_ids(projects, store):
    for old in (True, False):
        said = [{name: each[name] for name in each if name != "id" or not old} for each in p.entries(c.Turn())]
        t.write_jsonl(p.path_of(projects), [p.header(modelId="m"), *said])
        agentlake.sync(projects, store)
        assert rows(store, STATS)[0][4:] == (1, 4, 30)


def test_oh_my_pis_title_and_subagents(projects, store):
    path = t.write_jsonl(p.path_of(projects), [{"type": "title", "v": 1, "title": "T"}, *p.whole([c.Turn()])])
    child = [p.header("x"), p.entry("i", "session_init"), *p.entries(c.Turn(1))]
    t.write_jsonl(path.with_suffix("") / "Scout.jsonl", child)
    agentlake.sync(projects, store)
    assert rows(store, STATS) == [
        (c.SESSION, "oh-my-pi", "main", "T", 1, 4, 30),
        ("x", "oh-my-pi/subagent", "subagent", None, 0, 4, 30),
    ]


def test_openclaws_archives_checkpoints_and_database_are_one_session(projects, store):
    sessions = projects / "agents/main/sessions"
    t.write_jsonl(sessions / f"{c.SESSION}.jsonl.reset.2026-03-02T10-00-00.000Z", p.whole([c.Turn()]))
    t.write_jsonl(sessions / f"{c.SESSION}.checkpoint.ab.jsonl", [p.header("ab", 50), *p.entries(c.Turn())[:2]])
    agentlake.sync(projects, store)
    assert rows(store, STATS) == [(c.SESSION, "openclaw", "main", None, 1, 4, 30)]
    p.write_database(projects, [c.Turn(), c.Turn(1)])
    agentlake.sync(store=store)
    assert rows(store, STATS) == [(c.SESSION, "openclaw", "main", None, 2, 8, 60)]


def test_openclaws_database_names_a_subagents_parent(tmp_path):
    windows = [
        ("early", "main", None, 1),
        ("parent", "main", None, 2),
        (c.SESSION, "sub", "main", 3),
        ("late", "main", None, 4),
    ]
    columns = ("session_id", "session_key", "spawned_by", "created_at")
    listed = {"session_windows": [dict(zip(columns, each, strict=True)) for each in windows]}
    path = t.write_tables(
        p.write_database(tmp_path, [c.Turn()]), f"CREATE TABLE session_windows ({', '.join(columns)})", listed
    )
    [session] = read(path).sessions
    assert (session.parent_session_id, session.source_agent) == ("parent", "openclaw/subagent")


def test_prompts_events_edits_and_usage_outside_responses(tmp_path):
    envelope = 'Sender (untrusted metadata):\n```json\n{"id": 1}\n```\n\n[Mon 2026-03-02 09:00 UTC] hello'
    spent = {"input": 1, "output": 4, "cacheRead": 2, "cacheWrite": 3, "reasoning": 1}
    said = [
        p.message("1", "user", envelope),
        p.message("2", "user", '<skill name="pdf" location="/a">\nSteps\n</skill>\n\nreport.pdf'),
        p.message("3", "user", "[cron:7 daily] Look"),
        p.message("4", "user", "from another session", provenance={"kind": "inter_session"}),
        p.message("5", "bashExecution", None, command="ls", output="a.py"),
        p.answer("6", [p.call("e", "edit", path="a.py", oldText="x", newText="y")]),
        p.message("7", "toolResult", [], toolCallId="e", details={"diff": " 1 a\n-2 x\n+2 y\n+3 z"}, usage=spent),
        p.answer("8", [t.text("sent")], model="delivery-mirror", usage={}),
        p.answer("9", [], stopReason="aborted", usage={}),
        p.answer("10", [], stopReason="error", errorMessage="500 Oops", usage={}),
        p.entry("11", "compaction", summary="so far", usage=spent),
        p.entry("12", "novel"),
    ]
    reading = read(t.write_jsonl(tmp_path / ".openclaw/s.jsonl", [p.header(), *said]))
    assert prompts(reading) == reading.texts == ["hello", "/skill:pdf report.pdf"]
    assert edits(reading) == [("/srv/my-app/a.py", "update", 2, 1)]
    assert events(reading) == [("interruption", None), ("api_error", "500 Oops"), ("compaction", None)]
    assert [(each.model, counts(each)) for each in reading.usages[1:]] == [
        (m, (1, 2, 3, 3, 1)) for m in (None, "unlisted")
    ]
    assert [notice.message for notice in reading.notices] == ["unknown type of record: novel"]
