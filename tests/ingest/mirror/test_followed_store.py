"""Following a database by its pages, as a user meets it: with its sessions, indexes, repairs and copies."""

from collections import Counter

import pytest

import agentlake
from agentlake_ingest.formats import sqlite_rows
from agentlake_ingest.formats.swarm import gathering
from tests.support.syncing import contents, exchange, execute, manifest_of, rows, traces_of, unlisted_files, write_swarm
from tests.support.transcripts import opencode_message, text, write_opencode

pytestmark = pytest.mark.usefixtures("followed")

NOTES = """CREATE TABLE notes (body TEXT, seen INTEGER);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900)
    INSERT INTO notes SELECT 'the note word' || i, 0 FROM n"""
SEARCH = "SELECT body, seen FROM contains_tokens('notes', ?)"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def notes(tmp_path, store):
    agentlake.sync(path := execute(tmp_path / "app.db", NOTES), store)
    return path


def assert_as_fresh(path, store):
    agentlake.sync(store=store)
    agentlake.sync(path, fresh := store.with_name(f"fresh-{manifest_of(store).id}"))
    assert contents(store) == contents(fresh)


def test_an_index_is_kept_until_its_text_changes(notes, store):
    def index_files():
        (segment,) = manifest_of(store).table("app", "notes").segments
        return {file.checksum for file in segment.index.files}

    before = index_files()
    with agentlake.open(store) as lake:
        assert lake.sql(SEARCH, ["word500"]).fetchall() == [("the note word500", 0)]
        agentlake.sync(execute(notes, "UPDATE notes SET seen = 1 WHERE rowid = 500"), store)
        assert index_files() <= before
        assert lake.sql(SEARCH, ["word500"]).fetchall() == [("the note word500", 1)]
    agentlake.sync(execute(notes, "UPDATE notes SET body = 'scrubbed' WHERE rowid = 500"), store)
    assert rows(store, SEARCH, "scrubbed") == [("scrubbed", 1)]
    assert not traces_of(store, "word500")
    assert (agentlake.verify(store).ok, unlisted_files(store)) == (True, [])


@pytest.mark.parametrize("repair", [False, True])
def test_a_damaged_record_of_pages_is_found_and_made_again(notes, store, repair):
    (file,) = manifest_of(store).source("app").page_files
    (store / file.path).write_bytes(b"damaged")
    assert "app's pages" in agentlake.verify(store).damage[0]
    if repair:
        assert agentlake.verify(store, repair=True).ok
    else:
        agentlake.sync(execute(notes, "DELETE FROM notes WHERE rowid = 7"), store)
    assert manifest_of(store).source("app").page_files
    assert agentlake.verify(store).damage == ()
    assert_as_fresh(notes, store)


def test_a_repair_reads_lost_rows_although_their_pages_are_unchanged(notes, store):
    (store / manifest_of(store).table("app", "notes").segments[0].file.path).unlink()
    assert agentlake.verify(store, repair=True).ok
    assert rows(store, "SELECT count(*) FROM notes") == [(900,)]


def test_the_record_is_published_and_goes_with_its_source(notes, store, tmp_path):
    agentlake.publish(str(tmp_path / "copy"), store)
    assert agentlake.verify(tmp_path / "copy").ok
    agentlake.remove("app", store)
    assert not list(store.glob("meta/pages-*"))


def test_only_the_changed_runs_of_a_transcript_database_are_read(tmp_path, store, monkeypatch):
    monkeypatch.setattr(sqlite_rows, "RUN_ROWS", 2)
    path = tmp_path / "agent" / "opencode.db"
    path.parent.mkdir()
    for name in map(str, range(40)):
        write_opencode(path, name, [opencode_message(name, "user", [text("long " * 400 + name)])])
    agentlake.sync(path.parent, store)
    read, select = Counter(), sqlite_rows.SessionTable._select

    def counting(table, *arguments):
        found = select(table, *arguments).fetchall()
        read[table.name] += len(found)
        return found

    monkeypatch.setattr(sqlite_rows.SessionTable, "_select", counting)
    execute(path, "UPDATE part SET data = replace(data, 'long', 'wide') WHERE session_id = '20'")
    assert agentlake.sync(store=store).sessions_changed == 1
    assert 0 < read["part"] <= 8
    assert_as_fresh(path.parent, store)


@pytest.mark.usefixtures("small_segments")
@pytest.mark.parametrize(
    ("change", "hashed"),
    [
        ("UPDATE agent_tasks SET agentId = 'other' WHERE id = 'last'", 1),
        ("INSERT INTO agent_tasks VALUES ('unused', 'lead')", 0),
        ("DELETE FROM agent_tasks WHERE id = 'last'", 1),
        ("UPDATE session_logs SET sessionId = '3' WHERE rowid = 1", 1),
    ],
)
def test_only_the_changed_segments_of_logs_are_hashed(tmp_path, store, monkeypatch, change, hashed):
    path = tmp_path / "swarm.db"
    for name in map(str, range(8)):
        write_swarm(path, name, exchange(name))
    execute(path, "UPDATE session_logs SET taskId = 'last' WHERE rowid = 32")
    agentlake.sync(execute(path, "INSERT INTO agent_tasks VALUES ('t1', 'worker'), ('last', 'lead')"), store)
    files, digests = [], gathering.log_digests
    with monkeypatch.context() as patch:
        patch.setattr(gathering, "log_digests", lambda source, some: files.extend(some) or digests(source, some))
        agentlake.sync(execute(path, change), store)
    assert len(files) == hashed < len(manifest_of(store).table("swarm", "session_logs").segments) - 2
    assert_as_fresh(path, store)
