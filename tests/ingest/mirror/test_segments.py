import pytest

from agentlake_engine.store.manifest import ROWID
from agentlake_ingest.mirror import erase_log_sessions
from tests.support.databases import fetch, swarm_database

FILLED = """
CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT) {};
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
INSERT INTO t SELECT 2 * i, 'v' || i FROM n
"""
pytestmark = pytest.mark.usefixtures("small_segments")


def test_without_a_change_nothing_is_written(mirror):
    swarm_database(mirror.path)
    mirror.sync(include=("agent*", "kv_entries"))
    source, tables, files = mirror.source, mirror.tables, sorted(mirror.store.root.rglob("*"))
    mirror.sync(include=("agent*", "kv_entries"))
    assert (mirror.source, mirror.tables, sorted(mirror.store.root.rglob("*"))) == (source, tables, files)
    assert mirror.progress == {name: table.rows for name, table in tables.items()}


@pytest.mark.parametrize(
    ("shape", "change"),
    [
        ("", "UPDATE t SET v = 'changed' WHERE k = 300"),
        ("", "DELETE FROM t WHERE k = 300"),
        ("", "INSERT INTO t VALUES (301, 'late')"),
        ("", "INSERT INTO t VALUES (-1, 'early')"),
        ("WITHOUT ROWID", "UPDATE t SET v = 'changed' WHERE k = 300"),
        ("WITHOUT ROWID", "DELETE FROM t WHERE k = 100"),
        ("WITHOUT ROWID", "INSERT INTO t VALUES (101, 'late')"),
    ],
)
def test_a_change_rewrites_one_segment(mirror, shape, change):
    before = set(mirror.sync(FILLED.format(shape)).files("t"))
    after = set(mirror.sync(change).files("t"))
    assert len(before) > 4
    assert len(before - after) == len(after - before) == 1
    assert mirror.rows("t") == fetch(mirror.path, "SELECT * FROM t")


def test_ranges_hold_the_rowids_in_order(mirror):
    ends = [end for segment in mirror.sync(FILLED.format("")).tables["t"].segments for end in segment.ranges[ROWID]]
    assert (ends[0], ends[-1], ends) == (2, 600, sorted(ends))


def test_appends_keep_files_few_and_are_rewritten_a_few_times_only(mirror):
    mirror.sync("CREATE TABLE t (v TEXT)")
    written = {}
    for _ in range(200):
        mirror.sync("INSERT INTO t VALUES ('one more')")
        written |= {segment.file.path: segment.rows for segment in mirror.tables["t"].segments}
    assert len(mirror.files("t")) <= 10
    assert sum(written.values()) < 200 * 8
    assert mirror.rows("t") == [("one more",)] * 200


@pytest.mark.parametrize(
    "change",
    ["ALTER TABLE t ADD w DEFAULT 7", "ALTER TABLE t DROP v", "ALTER TABLE t RENAME v TO w", "DELETE FROM t"],
)
def test_a_change_of_shape_arrives(mirror, change):
    mirror.sync(FILLED.format("")).sync(change)
    assert mirror.names("t") == [name for (name,) in fetch(mirror.path, "SELECT name FROM pragma_table_info('t')")]
    assert mirror.rows("t") == fetch(mirror.path, "SELECT * FROM t")


def test_a_damaged_segment_is_written_again(mirror):
    mirror.sync(FILLED.format(""))
    mirror.store.path(mirror.files("t")[1]).write_bytes(b"damaged")
    assert mirror.sync().rows("t") == fetch(mirror.path, "SELECT * FROM t")


def test_a_wrong_guess_leaves_no_file(mirror):
    mirror.sync(FILLED.format("") + "; INSERT INTO t VALUES (999, x'00')")
    assert {f"data/{path.name}" for path in mirror.store.path("data").iterdir()} == set(mirror.files("t"))


def test_forgotten_sessions_are_erased_and_stay_out(mirror):
    mirror.sync(
        """CREATE TABLE session_logs (sessionId TEXT, content);
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
        INSERT INTO session_logs SELECT 'it''s ' || (i / 100), iif(i % 2, i, 'line') FROM n;
        INSERT INTO session_logs VALUES (NULL, 'of no session')"""
    )
    kept = fetch(mirror.path, "SELECT rowid, * FROM session_logs WHERE sessionId IS NOT 'it''s 1'")
    first = mirror.files("session_logs")[0]
    (mirror.tables["session_logs"],) = erase_log_sessions(mirror.store, list(mirror.tables.values()), ["it's 1"])
    assert mirror.rows("session_logs", rowid=True) == kept
    assert mirror.files("session_logs")[0] == first

    mirror.sync("CREATE VIEW recent AS SELECT * FROM session_logs", forgotten=["it's 1"])
    assert mirror.rows("session_logs", rowid=True) == kept
    assert "recent" in mirror.withheld
