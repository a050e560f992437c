import json

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import connect, read
from tests.ingest.formats.specimens.hermes import SESSION, messages, row, write_session
from tests.support import transcripts as t
from tests.support.syncing import column, rows

FIRST, SAME_AGAIN = messages(c.Turn()), messages(c.Turn(1))
STATS = "SELECT session_id, kind, project, turns, calls, total_tokens FROM session_stats ORDER BY 1"
SUMMARY = row(0, "user", "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier turns were compacted.")


def rewritten(said, second, pause):
    return [{**each, "timestamp": t.millis(second) / 1000 + number * pause} for number, each in enumerate(said)]


def test_each_meaning_of_a_parent(projects, store):
    child = {"parent_session_id": SESSION, "started_at": t.millis(50) / 1000}
    write_session(projects, SESSION, FIRST)
    branch = json.dumps({"_branched_from": SESSION})
    write_session(projects, "branch", rewritten(FIRST, 50, 0.01) + SAME_AGAIN, model_config=branch, **child)
    write_session(projects, "compressed", rewritten([SUMMARY, *FIRST[1:]], 60, 0.01) + messages(c.Turn(2)), **child)
    delegated = json.dumps({"_delegate_from": SESSION})
    write_session(projects, "helper", messages(c.Turn(3)), model_config=delegated, cwd=None, **child)
    agentlake.sync(projects, store)
    assert rows(store, STATS) == [
        (SESSION, "main", t.PROJECT, 1, 4, 30),
        ("branch", "fork", t.PROJECT, 1, 4, 30),
        ("compressed", "fork", t.PROJECT, 1, 4, 30),
        ("helper", "subagent", t.PROJECT, 0, 4, 30),
    ]


def test_rows_that_a_compaction_inserts_again_count_once_and_words_typed_again_twice(projects, store):
    archived = [{**each, "compacted": 1} for each in FIRST]
    write_session(projects, SESSION, archived + rewritten([FIRST[0], SUMMARY, *FIRST[1:]], 50, 1e-6) + SAME_AGAIN)
    agentlake.sync(projects, store)
    assert rows(store, "SELECT prompt, calls FROM turns") == [(c.PROMPT, 4)] * 2
    assert column(store, "SELECT kind FROM session_events WHERE kind <> 'permission_denied'") == ["compaction"]


def test_a_retry_keeps_the_first_answer_and_repeats_nothing(projects, store):
    path = write_session(projects, SESSION, FIRST)
    agentlake.sync(projects, store)
    with connect(path) as database:
        database.execute("UPDATE messages SET id = id + 100, timestamp = timestamp + 9")
        database.execute("UPDATE messages SET content = 'better' WHERE content = ?", [c.ANSWER])
    agentlake.sync(store=store)
    said = column(store, "SELECT search_text FROM messages WHERE search_text NOTNULL ORDER BY seq")
    assert (said, rows(store, "SELECT calls FROM session_stats")) == ([c.PROMPT, c.ANSWER, "better"], [(4,)])


def test_totals_by_model_with_side_tasks_and_what_only_the_session_has(tmp_path):
    by_model = [
        {"model": "first", "task": "", "input_tokens": 5, "output_tokens": 4},
        {"model": "small", "task": "title_generation", "input_tokens": 2, "output_tokens": 1},
    ]
    usages = read(write_session(tmp_path, SESSION, FIRST, by_model=by_model)).usages
    assert {usage.model: usage.total_tokens for usage in usages} == {"gpt-5": 21, "first": 9, "small": 3}


def test_only_what_a_person_typed_is_said(tmp_path):
    picture = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}]
    steer = "{}\n\n[OUT-OF-BAND USER MESSAGE — mid-turn]\nStop.\n[/OUT-OF-BAND USER MESSAGE]"
    said = [
        row(1000, "user", f"\0json:{json.dumps(picture)}"),
        row(2000, "tool", steer, tool_call_id="a"),
        row(3000, "user", "[System: Continue now.]"),
        row(4000, "user", "[ASYNC DELEGATION COMPLETE — d1]\nIt is a demo."),
        row(5000, "user", "[Note: model was just switched from a to b.]\n\nGo on."),
    ]
    assert read(write_session(tmp_path, SESSION, said)).texts == ["See\nimage/png", "Stop.", "Go on."]


def test_a_session_without_messages_is_one_only_if_it_spent_something(projects, store):
    write_session(projects, "cleared", [])
    write_session(projects, "unused", [], turns=0)
    agentlake.sync(projects, store)
    assert rows(store, "SELECT session_id, total_tokens FROM session_stats") == [("cleared", 30)]
