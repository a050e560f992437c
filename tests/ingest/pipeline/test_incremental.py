"""What a later sync makes of changed transcripts."""

import os
import shutil

import pytest

import agentlake
from agentlake_ingest.commit import layout
from tests.support.syncing import (
    column,
    contents,
    exchange,
    execute,
    files_of,
    manifest_of,
    rows,
    traces_of,
    unlisted_files,
    value,
)
from tests.support.transcripts import (
    claude_user,
    core_message,
    core_part,
    core_session,
    in_claude_session,
    jsonl,
    opencode_message,
    opencode_tool,
    text,
    write_claude,
    write_claude_subagent,
    write_core,
    write_opencode,
    write_pond,
)

SESSIONS = "SELECT session_id FROM sessions ORDER BY 1"
TEXTS = "SELECT search_text FROM messages WHERE search_text IS NOT NULL ORDER BY timestamp, message_id"


def segments(store, table):
    return {segment.file.path for segment in manifest_of(store).table("core", table).segments}


def said(session_id, *words):
    return core_session(session_id, [core_message(word, "user", [core_part("text", text=word)]) for word in words])


def test_a_sync_with_nothing_new_changes_no_byte_and_still_records_the_check(store, projects, tmp_path):
    write_claude(projects, "s", exchange("x"))
    agentlake.sync([projects, execute(tmp_path / "app.db", "CREATE TABLE t (a); INSERT INTO t VALUES (1)")], store)
    before = files_of(store)
    os.utime(store / "checked" / "projects", (0, 0))
    report = agentlake.sync(store=store)
    assert (report.changed, report.sessions_changed) == (False, 0)
    assert files_of(store) == before
    assert (store / "checked" / "projects").stat().st_mtime > 0


def test_an_append_adds_a_segment_and_rewrites_none(store, projects):
    write_claude(projects, "s", exchange("x"))
    agentlake.sync(projects, store)
    before = segments(store, "messages") | segments(store, "parts")
    write_claude(projects, "s", [*exchange("x"), claude_user("new", "more", 9)])
    assert agentlake.sync(store=store).sessions_changed == 1
    assert before < segments(store, "messages") | segments(store, "parts")
    assert column(store, TEXTS) == ["hello", "said hello", "more"]


def test_a_changed_row_rewrites_only_its_segment(store, projects):
    for name in "ab":
        write_claude(projects, name, exchange(name))
        agentlake.sync(projects, store)
    before = segments(store, "messages")
    write_claude(projects, "b", [claude_user("b-1", "other"), *exchange("b")[1:]])
    agentlake.sync(store=store)
    assert len(before - segments(store, "messages")) == 1


def test_a_half_written_line_waits_for_the_next_sync(store, projects):
    path = write_claude(projects, "s", [claude_user("1", "one"), claude_user("2", "two", 1)])
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    assert agentlake.sync(projects, store).sources[0].notices == ()
    assert column(store, TEXTS) == ["one"]
    path.write_bytes(whole)
    agentlake.sync(store=store)
    assert column(store, TEXTS) == ["one", "two"]


def test_a_rewrite_that_keeps_size_and_time_arrives_and_leaves_no_trace(store, projects):
    path = write_claude(projects, "s", exchange("x", "swordfish"))
    agentlake.sync(projects, store)
    assert any(name.startswith("terms") for name in traces_of(store, "swordfish"))
    found = path.stat()
    path.write_bytes(path.read_bytes().replace(b"swordfish", b"censored_"))
    os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns))
    agentlake.sync(store=store)
    assert column(store, "SELECT command FROM tool_uses") == ["echo censored_"]
    assert traces_of(store, "swordfish") == []


@pytest.mark.parametrize("destroy", [os.unlink, lambda path: path.write_bytes(b"")])
def test_a_deleted_transcript_stays(store, projects, destroy):
    paths = [write_claude(projects, name, exchange(name)) for name in "ab"]
    agentlake.sync(projects, store)
    before = contents(store)
    destroy(paths[0])
    agentlake.sync(store=store)
    assert contents(store) == before


def test_a_session_resumed_after_its_file_was_cleaned_up_keeps_its_history(store, projects):
    path = write_claude(projects, "s", [claude_user("1", "old"), claude_user("2", "older", 1)])
    agentlake.sync(projects, store)
    path.unlink()
    agentlake.sync(store=store)
    write_claude(projects, "s", [claude_user("3", "new", 5)])
    agentlake.sync(store=store)
    assert column(store, TEXTS) == ["old", "older", "new"]


def test_a_moved_transcript_is_followed(store, projects):
    path = write_claude(projects, "s", [claude_user("0", "goes"), claude_user("1", "stays", 1)])
    agentlake.sync(projects, store)
    moved = path.rename(path.with_name("moved.jsonl"))
    agentlake.sync(store=store)
    moved.write_bytes(jsonl(in_claude_session("s", [claude_user("1", "stays", 1)])))
    agentlake.sync(store=store)
    assert column(store, TEXTS) == ["stays"]


def test_a_companion_file_that_comes_later_is_noticed(store, projects):
    path = write_claude_subagent(projects, "p", "a1", exchange("x"))
    agentlake.sync(projects, store)
    path.with_suffix(".meta.json").write_text('{"agentType": "Explore"}')
    agentlake.sync(store=store)
    assert column(store, "SELECT DISTINCT source_agent FROM tool_uses") == ["claude-code/Explore"]


def test_a_line_past_the_limit_is_reported_and_loads_once_the_limit_is_raised(store, projects, monkeypatch):
    path = write_claude(projects, "s", [claude_user("1", "small"), claude_user("2", "x" * 2000, 1)])
    monkeypatch.setenv("AGENTLAKE_MAX_LINE_BYTES", "1000")
    (notice,) = agentlake.sync(projects, store).sources[0].notices
    assert (notice.place, notice.line) == (str(path), 2)
    assert agentlake.sync(store=store).sources[0].notices == (notice,)
    monkeypatch.delenv("AGENTLAKE_MAX_LINE_BYTES")
    assert agentlake.sync(store=store).sources[0].notices == ()
    assert value(store, "SELECT count(*) FROM messages") == 2


def test_opencode_rows_rewritten_in_place_arrive_and_deleted_sessions_stay(store, tmp_path):
    path = tmp_path / "opencode.db"
    write_opencode(path, "a", [opencode_message("m1", "assistant", [opencode_tool("c1", status="running")])])
    write_opencode(path, "b", [opencode_message("m2", "user", [text("kept")])])
    agentlake.sync(path, store)
    assert column(store, "SELECT outcome FROM tool_uses") == ["unfinished"]
    execute(
        path,
        "UPDATE part SET data = json_set(data, '$.state.status', 'completed', '$.state.output', 'ok')"
        " WHERE session_id = 'a'; DELETE FROM session WHERE id = 'b'",
    )
    agentlake.sync(store=store)
    assert column(store, "SELECT outcome FROM tool_uses") == ["ok"]
    assert column(store, TEXTS) == ["kept"]


def test_core_tables_in_sqlite_mirror_deletes_beside_their_other_tables(store, tmp_path):
    path = execute(write_core(tmp_path / "app.db", [said("a", "one"), said("b", "two")]), "CREATE TABLE notes (a)")
    assert "app.notes" in agentlake.sync(path, store).rows
    execute(
        path, ";".join(f"DELETE FROM {table} WHERE session_id = 'b'" for table in ("sessions", "messages", "parts"))
    )
    agentlake.sync(store=store)
    assert (column(store, SESSIONS), column(store, TEXTS)) == (["a"], ["one"])


def test_only_the_changed_sessions_of_a_pond_copy_are_written(store, tmp_path):
    path = write_pond(tmp_path / "pond.jsonl", [said("a", "one"), said("b", "two"), said("c", "three")])
    agentlake.sync(path, store)
    write_pond(path, [said("a", "one"), said("b", "two", "zwei")])
    assert agentlake.sync(store=store).sessions_changed == 1
    assert column(store, TEXTS) == ["one", "three", "two", "zwei"]


@pytest.mark.parametrize("field", ["gitBranch", "cwd", "other"])
def test_raw_records_come_back_whole_even_where_user_text_looks_like_the_placeholder(store, projects, field):
    lookalike = {"raw_record": "@raw_record"}
    write_claude(projects, "s", [claude_user("1", "hi", **{field: lookalike})])
    agentlake.sync(projects, store)
    query = "SELECT options::VARCHAR::JSON ->> '$.source.raw_record.uuid', options ->> '$.source.raw_record.uuid'"
    assert rows(store, f"{query} FROM messages") == [("1", "1")]


def test_many_syncs_keep_the_files_few(store, projects):
    records = []
    for number in range(30):
        records += exchange(f"x{number}", at=number * 10)
        write_claude(projects, "s", records)
        agentlake.sync(projects, store)
        assert max(len(table.segments) for table in manifest_of(store).tables) < 4
    assert unlisted_files(store) == []
    agentlake.sync(projects, store.with_name("fresh"))
    assert contents(store) == contents(store.with_name("fresh"))


def test_a_session_may_span_segments(store, projects, monkeypatch):
    monkeypatch.setattr(layout, "BATCH_BYTES", 1)
    monkeypatch.setattr(layout, "SEGMENT_BYTES", 300_000)
    records = [claude_user(str(number), f"word{number} " + "x" * 100_000, number) for number in range(5)]
    write_claude(projects, "s", records)
    agentlake.sync(projects, store)
    assert len(segments(store, "messages")) > 1
    write_claude(projects, "s", records[:4:3])
    agentlake.sync(store=store)
    for table in ("messages", "parts"):
        assert column(store, f"SELECT message_id FROM {table} ORDER BY 1") == ["0", "3"]


def test_a_copied_store_syncs_on(store, projects):
    write_claude(projects, "s", exchange("x"))
    agentlake.sync(projects, store)
    copy = shutil.copytree(store, store.with_name("odd [name]*"), copy_function=shutil.copy)
    write_claude(projects, "t", exchange("y"))
    assert agentlake.sync(store=copy).rows["tool_uses"] == 2
    assert all((copy / file.path).stat().st_mtime_ns == file.mtime_ns for file in manifest_of(copy).files())
