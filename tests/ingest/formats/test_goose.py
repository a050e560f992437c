import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import connect, read
from tests.ingest.formats.specimens.goose import KEY, SESSION, ledger, messages, write_session
from tests.support.syncing import contents, rows

FIRST, SECOND = c.Turn(), c.Turn(1, "again")
STATS = "SELECT session_id, kind, turns, calls, total_tokens FROM session_stats ORDER BY 1"


def test_a_fork_a_subagent_and_another_machines_session_of_the_same_id(projects, store):
    write_session(projects, KEY, messages(FIRST), ledger(FIRST))
    later, third, fourth = {"created_at": "2026-03-02 09:00:50"}, c.Turn(2), c.Turn(3)
    write_session(projects, "20260302_2", messages(FIRST) + messages(SECOND), ledger(SECOND), **later)
    write_session(
        projects, "20260302_3", messages(third), ledger(third), session_type="sub_agent", parent_session_id=KEY
    )
    write_session(projects / "other", KEY, messages(fourth), ledger(fourth), **later)
    assert agentlake.sync(projects, store).sources[0].notices == ()
    assert rows(store, STATS) == [
        (SESSION, "main", 1, 4, 30),
        (f"{KEY}-090050", "main", 1, 4, 30),
        ("20260302_2-090050", "fork", 1, 4, 30),
        ("20260302_3-090000", "subagent", 0, 4, 30),
    ]
    assert rows(store, "SELECT DISTINCT total_tokens FROM turns") == [(30,)]
    assert rows(store, "SELECT source_agent, parent_session_id FROM sessions WHERE parent_session_id NOTNULL") == [
        ("goose/sub-agent", SESSION)
    ]


def test_a_conversation_that_is_inserted_again_changes_nothing(projects, store):
    path = write_session(projects, KEY, messages(FIRST), ledger(FIRST))
    agentlake.sync(projects, store)
    before = contents(store)
    with connect(path) as database:
        database.execute("UPDATE messages SET id = id + 100")
    assert agentlake.sync(store=store).sessions_changed == 0
    assert contents(store) == before


def test_what_was_spent_before_the_ledger_is_a_total(tmp_path):
    summed = {"accumulated_input_tokens": 120, "accumulated_output_tokens": 17}
    path = write_session(tmp_path, KEY, messages(FIRST), ledger(FIRST), **summed)
    spent = [(usage.coverage, usage.total_tokens) for usage in read(path).usages]
    assert spent == [("response", 15), ("response", 15), ("total", 107)]
    with connect(path) as database:
        database.execute("DROP TABLE usage_ledger")
    assert [(usage.coverage, usage.total_tokens) for usage in read(path).usages] == [("total", 137)]
