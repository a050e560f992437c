"""A database that is followed by its pages gives the mirror that reading every row would, from fewer rows."""

import os
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from agentlake_ingest.mirror import Follower, files, open_live, pages, rows
from tests.support.databases import SECRET, fetch, run_script
from tests.support.mirrors import Mirror, exactly

pytestmark = pytest.mark.usefixtures("followed", "small_segments")

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"
TABLES = f"""
CREATE TABLE t (k INTEGER PRIMARY KEY, v, body TEXT); CREATE INDEX by_v ON t (v);
CREATE TABLE w (k TEXT PRIMARY KEY, body) WITHOUT ROWID;
CREATE TABLE agents (setupScript TEXT, data, n AS (json_extract(data, '$.n'))); CREATE TABLE swarm_config (a);
CREATE VIRTUAL TABLE f USING fts5(body); CREATE VIRTUAL TABLE e USING fts5(body, content=t, content_rowid=k);
CREATE VIEW sums AS SELECT count(*) AS n, sum(k % 1000) AS total FROM t;
CREATE VIEW both_ AS SELECT n, (SELECT max(k) FROM w) AS k FROM sums;
CREATE VIEW scripts AS SELECT count(setupScript) AS n FROM agents;
{NUMBERS.format(300)} INSERT INTO t SELECT 10 * i, i, printf('%.*c', iif(i % 50, 20, 1500), 'x') FROM n;
INSERT INTO w SELECT k, body FROM t WHERE k < 600; INSERT INTO f SELECT 'word ' || k FROM t WHERE k < 600;
INSERT INTO agents SELECT 'echo ' || k, '{{"n": 1}}' FROM t WHERE k < 900;
"""
#: Each takes a number, and a text whose length is often that of the last.
CHANGES = [
    "UPDATE t SET v = v + 1 WHERE k = 10 * {0}",
    "UPDATE t SET v = iif({0} % 2, 0.0, -0.0) WHERE k = 100",
    "UPDATE t SET v = iif({0} % 3, 1, 'text') WHERE k = 200",
    "UPDATE t SET body = substr(body, 1, length(body) - 3) || printf('%03d', {0}) WHERE length(body) > 900",
    "UPDATE t SET body = '{1}' WHERE k = 10 * {0}",
    "UPDATE t SET body = CAST(x'ff' AS TEXT) WHERE k = 10 * {0}",
    "UPDATE OR IGNORE t SET k = -k WHERE k = 10 * {0}",
    "INSERT INTO t SELECT NULL, {0}, '{1}' WHERE (SELECT max(k) FROM t) < 1e18",
    "INSERT OR REPLACE INTO t VALUES (10 * {0} + 1, 1, '{1}'), (iif({0} % 2, -1 << 63, ~(-1 << 63)), 2, '')",
    NUMBERS.format(60) + " INSERT OR IGNORE INTO t SELECT 10 * {0} + i, i, 'many' FROM n",
    "DELETE FROM t WHERE k BETWEEN 10 * {0} AND 13 * {0}",
    "DELETE FROM t WHERE k = 10 * {0}",
    "INSERT OR REPLACE INTO w VALUES ({0} % 40 * 10, '{1}')",
    "UPDATE w SET body = substr(body, 1, length(body) - 3) || printf('%03d', {0}) WHERE length(body) > 900",
    "DELETE FROM w WHERE k LIKE '%' || ({0} % 10) || '0'",
    "INSERT INTO f VALUES ('{1}'); DELETE FROM f WHERE rowid = {0} % 60",
    f"UPDATE agents SET setupScript = iif({{0}} % 3, 'echo', 'TOKEN={SECRET}') WHERE rowid = 40 + {{0}} % 2",
    "UPDATE agents SET data = iif({0} % 3, '{{}}', '[') WHERE rowid = 70",
    "ALTER TABLE t ADD added DEFAULT {0}",
    "ALTER TABLE t DROP added",
    "DROP TABLE IF EXISTS extra; CREATE TABLE extra AS SELECT * FROM t WHERE k < {0}",
    "DROP TABLE IF EXISTS extra",
    "DROP VIEW sums; CREATE VIEW sums AS SELECT count(*) + {0} AS n FROM t",
    "BEGIN; DELETE FROM t; ROLLBACK",
    "VACUUM",
    "PRAGMA incremental_vacuum",
    "PRAGMA wal_checkpoint(PASSIVE)",
    "PRAGMA wal_checkpoint(RESTART)",
    "PRAGMA wal_checkpoint(TRUNCATE)",
]
#: More histories can be tried by hand.
HISTORIES = int(os.environ.get("MIRROR_HISTORIES", "6"))


@pytest.fixture
def read(monkeypatch):
    """How many rows of each table SQLite has been asked for."""
    counts, original = Counter(), rows._fetch

    def counting(database, reading, *arguments):
        for batch in original(database, reading, *arguments):
            counts[reading.name] += len(batch.rows)
            yield batch

    monkeypatch.setattr(rows, "_fetch", counting)
    return counts


def connect(path):
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = 5")
    return database


def outcome(mirror):
    tables = {name: (table.columns, exactly(mirror.rows(name))) for name, table in mirror.tables.items()}
    return tables, mirror.source.notices, mirror.source.withheld


def assert_as_fresh(mirror):
    fresh = Mirror(mirror.path, mirror.path.with_name("fresh"))
    assert outcome(mirror.sync()) == outcome(fresh.sync())
    assert not mirror.holds(SECRET)
    shutil.rmtree(fresh.store.root)


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_any_history_gives_the_mirror_of_a_first_sync(mirror, monkeypatch, seed):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(rows, "BATCH_ROWS", 32)
    draw, backup = random.Random(seed), mirror.path.with_name("backup.db")
    run_script(
        mirror.path,
        f"""PRAGMA page_size = {draw.choice([512, 512, 1024, 65536])}; PRAGMA auto_vacuum = {draw.randrange(3)};
        PRAGMA journal_mode = {"delete" if seed % 3 == 2 else "wal"}; {TABLES}""",
    )
    shutil.copy(mirror.path, backup)
    writer = connect(mirror.path)
    for _ in range(12):
        assert_as_fresh(mirror)
        for change in draw.choices([*CHANGES, "reopen", "restore"], k=draw.choice([1, 1, 2, 5])):
            if change in ("reopen", "restore"):
                writer.close()
                if change == "restore":
                    put_back(backup, mirror.path, draw.choice([shutil.copy, os.replace]))
                writer = connect(mirror.path)
                continue
            try:
                writer.executescript(change.format(draw.randrange(300), draw.choice("ab") * draw.choice([20, 1500])))
            except sqlite3.OperationalError:
                continue
    writer.close()


def put_back(backup, path, move):
    for suffix in ("-wal", "-shm"):
        files.beside(path, suffix).unlink(missing_ok=True)
    move(shutil.copy(backup, path.with_name("next.db")), path)


@pytest.fixture(params=["wal", "delete"])
def writer(request, mirror):
    run_script(mirror.path, f"PRAGMA page_size = 512; PRAGMA journal_mode = {request.param}; {TABLES}")
    with closing(connect(mirror.path)) as database:
        mirror.sync()
        yield database


def test_only_the_rows_near_a_change_are_read(mirror, writer, read):
    writer.execute("UPDATE t SET v = 0 WHERE k = 1510")
    mirror.sync()
    assert read.keys() == {"t", "e", "sums", "both_"}
    assert 0 < read["t"] < 40 and read["e"] < 40
    assert mirror.rows("t") == fetch(mirror.path, "SELECT * FROM t")

    read.clear()
    writer.executescript("PRAGMA wal_checkpoint(TRUNCATE); CREATE INDEX by_body ON t (body)")
    mirror.sync()
    assert not read


def test_a_change_to_an_overflow_page_alone_arrives(mirror, writer):
    for table in ("t", "w"):
        writer.execute(f"UPDATE {table} SET body = substr(body, 2) || 'y' WHERE k = 500")
        assert mirror.sync().rows(table) == fetch(mirror.path, f"SELECT * FROM {table}")


def test_rows_that_come_back_on_their_old_pages_arrive(mirror, writer):
    writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with closing(sqlite3.connect(":memory:")) as before:
        writer.backup(before)
        writer.execute("DELETE FROM t WHERE k > 1000")
        mirror.sync()
        before.backup(writer)
    assert len(mirror.sync().rows("t")) == 300


@pytest.mark.parametrize("writer", ["wal"], indirect=True)
def test_the_log_alone_tells_of_a_commit(mirror, writer, monkeypatch):
    monkeypatch.setattr(files, "_FINE_TICK", 0)
    mirror.sync()
    monkeypatch.delattr(pages.Pages, "hashes")
    for value in range(3):
        writer.execute("UPDATE t SET v = ? WHERE k = 1510", [value])
        assert mirror.sync().rows("t") == fetch(mirror.path, "SELECT * FROM t")


@pytest.mark.parametrize("writer", ["wal"], indirect=True)
@pytest.mark.parametrize("checkpointed", [False, True])
def test_what_is_committed_during_a_sync_arrives_with_the_next(mirror, writer, checkpointed):
    """A log that is all in the main file is started again, and overwritten, under the reader."""
    writer.execute("UPDATE t SET v = 'first' WHERE k = 1510")
    if checkpointed:
        writer.execute("PRAGMA wal_checkpoint(PASSIVE)")
    with open_live(mirror.path, mirror.path.parent) as database:
        seen = [database.pages.read(page + 1) for page in range(database.pages.count)]
        writer.executescript("UPDATE t SET v = 'second'; PRAGMA wal_checkpoint(PASSIVE)")
        assert [database.pages.read(page + 1) for page in range(database.pages.count)] == seen
        assert len(Follower(database, mirror.store, mirror.followed, "{}").changed("t")) == 1
    assert_as_fresh(mirror)


@pytest.mark.parametrize("view", ["SELECT random()", "SELECT unixepoch()", "SELECT * FROM pragma_page_count"])
def test_a_view_of_more_than_tables_is_read_each_time(mirror, writer, read, view):
    writer.execute(f"CREATE VIEW v AS {view}")
    mirror.sync()
    writer.execute("INSERT INTO swarm_config VALUES (1)")
    mirror.sync()
    assert read["v"] == 2


def test_a_credential_in_one_row_withholds_the_views_of_all_and_no_file_has_it(mirror, writer):
    writer.execute(f"UPDATE agents SET setupScript = 'TOKEN={SECRET}' WHERE rowid = 50")
    assert "scripts" in mirror.sync().withheld
    assert not any(SECRET.encode() in mirror.store.read(file) for file in mirror.followed)
    writer.execute("DELETE FROM agents WHERE rowid = 50")
    assert mirror.sync().rows("scripts") == [(88,)]


def test_a_damaged_record_of_the_pages_is_not_believed(mirror, writer, read):
    mirror.store.path(mirror.followed[0].path).write_bytes(b"damaged")
    mirror.sync()
    assert read["t"] >= 300


@pytest.mark.parametrize(("key", "pieces"), [(10, 2), (1510, 3)])
def test_rows_that_keep_changing_get_a_small_segment(mirror, writer, monkeypatch, key, pieces):
    monkeypatch.setattr("agentlake_ingest.mirror.spans.SEGMENT_BYTES", 1 << 20)
    mirror = Mirror(mirror.path, mirror.path.with_name("other")).sync()
    counts = []
    for value in range(4):
        writer.execute("UPDATE t SET v = ? WHERE k = ?", [value, key])
        counts.append(len(mirror.sync().files("t")))
    assert counts == [1, pieces, pieces, pieces]
    assert mirror.rows("t") == fetch(mirror.path, "SELECT * FROM t")
