"""Syncs beside other writers: of the store, and of a source."""

import sqlite3
import threading
from contextlib import closing

import pytest

import agentlake
from agentlake_engine.errors import StoreBusyError
from agentlake_engine.store.folder import Store
from agentlake_ingest.commit import lock
from tests.support.syncing import column, exchange, execute, files_of, manifest_of, rows, unlisted_files, value
from tests.support.transcripts import CORE_TABLES, iso, opencode_message, text, write_claude, write_opencode


def test_a_second_writer_is_refused(store, projects, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.01)
    write_claude(projects, "s", exchange("x"))
    agentlake.sync(projects, store)
    with lock.writer_lock(Store(store)):
        for write in (lambda: agentlake.sync(store=store), lambda: agentlake.forget("s", store)):
            with pytest.raises(StoreBusyError):
                write()
        assert agentlake.verify(store).ok


def test_replaced_files_stay_until_their_reader_lets_go_and_foreign_ones_for_ever(store, projects):
    write_claude(projects, "s", exchange("x", "old"))
    agentlake.sync(projects, store)
    (store / "data" / "mine.parquet").write_text("not the store's")
    with agentlake.open(store) as lake, lake.pinned() as reader:
        for word in ("newer", "newest"):
            write_claude(projects, "s", exchange("x", word))
            agentlake.sync(store=store)
        assert reader.sql("SELECT command FROM tool_uses").fetchall() == [("echo old",)]
        assert len(list(store.glob("manifests/*"))) == 2
    agentlake.sync(store=store)
    assert unlisted_files(store) == ["data/mine.parquet"]


def test_the_store_is_private(store, projects):
    write_claude(projects, "s", exchange("x"))
    store.mkdir(0o755)
    agentlake.sync(projects, store)
    assert {(store / name).stat().st_mode & 0o777 for name in files_of(store)} == {0o600}
    assert {path.stat().st_mode & 0o777 for path in store.glob("**/")} == {0o700}


def test_a_commit_that_is_only_in_the_wal_arrives(store, tmp_path):
    path = write_opencode(tmp_path / "opencode.db", "a", [opencode_message("m1", "user", [text("one")])])
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; SELECT * FROM session")
        agentlake.sync(path, store)
        main_file = path.stat()
        write_opencode(path, "b", [opencode_message("m2", "user", [text("two")])])
        assert path.stat().st_mtime_ns == main_file.st_mtime_ns
        agentlake.sync(store=store)
    assert column(store, "SELECT session_id FROM sessions ORDER BY 1") == ["a", "b"]


def test_twenty_syncs_beside_a_busy_writer_are_each_consistent(store, tmp_path):
    path = execute(
        tmp_path / "app.db",
        f"""PRAGMA journal_mode = WAL; {CORE_TABLES} CREATE TABLE tally (n); INSERT INTO tally VALUES (0);
        INSERT INTO sessions (session_id, source_agent, created_at, project) VALUES ('s', 'x', '{iso()}', '/p')""",
    )
    stop, committed, errors = threading.Event(), threading.Event(), []

    def write():
        # With no busy timeout, any lock that a sync held against it would be an error.
        with closing(sqlite3.connect(path, timeout=0)) as writer:
            while not stop.wait(0.02):
                try:
                    writer.executescript(f"""BEGIN IMMEDIATE; UPDATE tally SET n = n + 1;
                        INSERT INTO messages (session_id, message_id, timestamp, role)
                            SELECT 's', n, '{iso()}', 'user' FROM tally;
                        INSERT INTO parts (session_id, message_id, id, ordinal, type, provenance, variant_data)
                            SELECT 's', n, n, 0, 'text', 'conversational', '{{}}' FROM tally; COMMIT""")
                except sqlite3.Error as error:
                    errors.append(error)
                committed.set()

    thread, seen = threading.Thread(target=write), set()
    thread.start()
    try:
        for _ in range(20):
            committed.clear()
            assert committed.wait(30)
            agentlake.sync(path, store)
            counts = "(SELECT count(*) FROM messages), (SELECT count(*) FROM parts JOIN messages USING (message_id))"
            ((tally, *others),) = rows(store, f"SELECT n, {counts} FROM app.tally")
            assert others == [tally, tally] == [tally, manifest_of(store).table("core", "parts").rows]
            seen.add(tally)
    finally:
        stop.set()
        thread.join()
    assert (errors, len(seen) > 10) == ([], True)
    assert value(store, "SELECT n FROM app.tally") == max(seen)
