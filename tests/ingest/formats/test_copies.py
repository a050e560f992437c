from datetime import UTC, datetime, timedelta

import pytest

from agentlake_ingest.formats.records import Message, Session
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import connect, counts, events_of, formats_of, opened, read
from tests.support import transcripts as t

WRITERS = pytest.mark.parametrize(("write", "name"), [(t.write_pond, "copy.jsonl"), (t.write_core, "copy.db")])


def copy_of(events):
    def iso(micros):
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros)).isoformat()

    [session] = [event for event in events if isinstance(event, Session)]
    messages = [
        t.core_message(
            event.id,
            event.role,
            [t.core_part(part.type, part.provenance, part.options, **part.variant) for part in event.parts],
            timestamp=iso(event.timestamp),
            options=event.options,
        )
        for event in events
        if isinstance(event, Message)
    ]
    return [t.core_session(session.id, messages, source_agent=session.source_agent, options=session.options)]


@WRITERS
@pytest.mark.parametrize("native", ["claude-code", "codex", "opencode-1", "opencode-2"])
def test_a_copy_gives_the_facts_of_its_original_and_ranks_below_it(tmp_path, native, write, name):
    path = c.specimens()[native].written(tmp_path)
    copy = write(tmp_path / name, copy_of(events_of(path)))
    original, copied = read(path), read(copy)
    assert (copied.uses, copied.usages, copied.texts) == (original.uses, original.usages, original.texts)
    assert formats_of(copy)[0].rank < formats_of(path)[0].rank


@WRITERS
def test_a_result_stamped_before_its_call_still_ends_it(tmp_path, write, name):
    messages = [
        t.core_message("r", "tool", [t.core_part("tool_result", call_id="c", is_failure=True, result="boom")], at=1),
        t.core_message("a", "assistant", [t.core_part("tool_call", call_id="c", name="run", params={})], at=2),
    ]
    [use] = read(write(tmp_path / name, [t.core_session("s", messages, source_agent="hermes")])).uses
    assert (use.outcome, use.duration_ms) == ("error", None)


@WRITERS
def test_the_pi_agents_usage(tmp_path, write, name):
    options = {"pi": {"model": "m", "usage": {"input": 1, "cacheRead": 2, "cacheWrite": 3, "output": 4}}}
    session = t.core_session("s", [t.core_message("a", "assistant", [], options=options)], source_agent="oh-my-pi")
    assert [counts(usage) for usage in read(write(tmp_path / name, [session])).usages] == [(1, 2, 3, 4, 0)]


def test_pond_files_and_approvals(tmp_path):
    parts = [
        t.core_part("file", media_type="image/png", data={"kind": "bytes", "value": "QUJD"}),
        t.core_part("file", file_name="a.pdf", data={"kind": "url", "value": "https://example.com/a.pdf"}),
        t.core_part("tool_approval_request", approval_id="ap", tool_call_id="c"),
    ]
    reading = read(t.write_pond(tmp_path / "copy.jsonl", [t.core_session("s", [t.core_message("m", "user", parts)])]))
    assert reading.texts == ["image/png\na.pdf\nhttps://example.com/a.pdf"]
    assert (reading.parts[0].variant, reading.parts[0].data) == (
        {"media_type": "image/png", "data_kind": "bytes"},
        b"ABC",
    )
    assert reading.parts[2].call_id == "c"


def test_pond_rows_never_join_another_session(tmp_path):
    sessions = [t.core_session(name, [t.core_message("m", "user", [t.core_part("text", text=name)])]) for name in "abc"]
    records = t.pond_records(sessions)
    del records[3]
    reading = read(t.write_jsonl(tmp_path / "copy.jsonl", records))
    assert ([session.id for session in reading.sessions], reading.texts) == (["a", "c"], ["a", "c"])
    assert [notice.line for notice in reading.notices] == [4, 5]


def test_core_tables_with_storage_keys_and_few_columns(tmp_path):
    schema = """
        CREATE TABLE Sessions (id INTEGER PRIMARY KEY, colour);
        CREATE TABLE messages (session_id, id, Timestamp, role, PRIMARY KEY (session_id, id)) WITHOUT ROWID;
        CREATE TABLE parts (session_id, message_id, type, variant_data);
        INSERT INTO sessions VALUES (7, 'red');
        INSERT INTO messages VALUES (7, 1, '2026-03-02 09:00:00', 'user');
        INSERT INTO parts VALUES ('7', '1', 'text', '{"text": "hi"}');
    """
    path = t.write_tables(tmp_path / "core.db", schema, {})
    reading = read(path)
    assert [(each.id, each.created_at, each.project) for each in reading.sessions] == [
        ("7", t.millis() * 1000, "unknown")
    ]
    assert (reading.texts, reading.parts[0].id) == (["hi"], "1:0000")
    assert [notice.place for notice in reading.notices] == ["Sessions.colour"]
    with opened(path) as database:
        assert formats_of(path)[0].consumed_tables(database) == ["Sessions", "messages", "parts"]


def test_faults_in_core_tables_are_reported_and_the_rows_kept(tmp_path):
    path = c.specimens()["core-tables"].written(tmp_path)
    with connect(path) as database:
        database.executescript("""
            UPDATE messages SET timestamp = 'noon', options = '{' WHERE message_id = 'u1';
            UPDATE parts SET message_id = 'gone' WHERE message_id = 'a2';
            DELETE FROM sessions;
        """)
    reading = read(path)
    assert (reading.sessions[0].id, len(reading.messages)) == (c.SESSION, 4)
    assert reading.messages[-1].options == {"unreadable": "{"}
    assert sorted(notice.place for notice in reading.notices) == [
        "messages.options",
        "messages.timestamp",
        "parts",
        "sessions",
    ]


def test_rows_with_an_agents_name_and_none_of_its_records_keep_their_counts(tmp_path):
    options = {"anthropic": {"id": "msg_1", "usage": {"input_tokens": 10, "output_tokens": 5}}}
    session = t.core_session("s", [t.core_message("m", "assistant", [], options=options)], source_agent="gemini-cli")
    assert read(t.write_core(tmp_path / "core.db", [session])).tokens == 15
