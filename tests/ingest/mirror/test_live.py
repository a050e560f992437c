import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from agentlake_engine.errors import SourceError
from agentlake_ingest.mirror import is_database, live, open_live, stamp_database
from tests.support.databases import run_script

MODES = pytest.mark.parametrize("mode", ["wal", "delete"])
TRY_WRITE = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
#: Root may write anywhere, so it reads as another user.
READ_UNPRIVILEGED = """
import os, pathlib, sys, tempfile
from agentlake_ingest.mirror import open_live
if os.getuid() == 0:
    os.setuid(65534)
with tempfile.TemporaryDirectory() as scratch, open_live(pathlib.Path(sys.argv[1]), pathlib.Path(scratch)) as database:
    print(database.execute("SELECT count(*) FROM t").fetchone()[0], os.listdir(scratch))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a b?#%é.db"


@pytest.fixture
def writer(path, mode):
    with closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as database:
        database.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (v); INSERT INTO t VALUES (1)")
        yield database


def count(path):
    with open_live(path, path.parent / "scratch") as database:
        return database.execute("SELECT count(*) FROM t").fetchone()[0]


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


@MODES
def test_a_read_is_one_snapshot_and_does_not_block_the_writer(path, writer, tmp_path):
    writer.execute("BEGIN")
    writer.execute("INSERT INTO t VALUES (2)")
    with open_live(path, tmp_path / "scratch") as database:
        writer.execute("COMMIT")
        assert database.execute("SELECT * FROM t").fetchall() == [(1,)]
        assert database.execute("SELECT CAST(x'ff' AS TEXT)").fetchone() == ("\ufffd",)
        assert not list(tmp_path.glob("scratch/*"))
    assert count(path) == 2


@MODES
def test_a_writer_in_this_process_keeps_its_locks(path, writer, tmp_path):
    writer.execute("BEGIN IMMEDIATE")
    assert [file for file in tmp_path.iterdir() if is_database(file)] == [path]
    stamp_database(path)
    count(path)
    assert "locked" in python(TRY_WRITE, path).stderr


@MODES
def test_every_commit_changes_the_stamp_and_no_read_does(path, writer, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(path)
    writer.execute("PRAGMA wal_autocheckpoint = 3")
    stamps = set()
    for value in range(2, 12):
        writer.execute("UPDATE t SET v = ?", [value])
        stamps.add(stamp_database(link))
        count(link)
        assert stamp_database(link) in stamps
    assert len(stamps) == 10


@pytest.mark.parametrize("mode", ["wal"])
def test_a_commit_changes_the_stamp_though_the_log_keeps_its_size_and_time(path, writer):
    log = path.with_name(f"{path.name}-wal")
    writer.execute("PRAGMA wal_checkpoint(RESTART)")
    before, stamp = log.stat(), stamp_database(path)
    writer.execute("UPDATE t SET v = 2")
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert log.stat().st_size == before.st_size
    assert stamp_database(path) != stamp


def test_reading_a_closed_wal_database_changes_neither_it_nor_its_stamp(path):
    run_script(path, "PRAGMA journal_mode = WAL; CREATE TABLE t (v)")
    before = stamp_database(path), path.read_bytes()
    count(path)
    assert (stamp_database(path), path.read_bytes()) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", ["wal"])
def test_rows_in_the_log_are_read_in_an_unwritable_folder(path, writer):
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):
            Path(shutil.copy(f"{path}{suffix}", f"{folder}/app.db{suffix}")).chmod(0o444)
        Path(folder).chmod(0o555)
        done = python(READ_UNPRIVILEGED, f"{folder}/app.db")
    assert (done.stdout, done.stderr) == ("1 []\n", "")


@pytest.mark.parametrize("mode", ["delete"])
def test_a_crashed_writers_journal_is_rolled_back_in_a_copy(path, writer, tmp_path):
    writer.executescript("PRAGMA cache_size = 1; BEGIN; INSERT INTO t SELECT zeroblob(900000) FROM (VALUES (1), (2))")
    for suffix in ("", "-journal"):
        shutil.copy(f"{path}{suffix}", tmp_path / f"crashed{suffix}")
    before = (tmp_path / "crashed").read_bytes()
    assert count(tmp_path / "crashed") == 1
    assert (tmp_path / "crashed").read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "recognised", "cause"),
    [
        (lambda data: None, False, "does not exist"),
        (lambda data: b"", False, "is empty"),
        (lambda data: bytes(byte ^ 0x5A for byte in data), False, "is encrypted"),
        (lambda data: data[:5000], True, "is corrupt"),
        (lambda data: data[:16] + b"\xff" * 4080, True, "corrupt"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), True, "is corrupt"),
    ],
)
def test_a_bad_file_names_its_cause(mirror, spoil, recognised, cause):
    run_script(mirror.path, "CREATE TABLE t (v); INSERT INTO t VALUES (zeroblob(20000))")
    data = spoil(mirror.path.read_bytes())
    mirror.path.unlink()
    if data is not None:
        mirror.path.write_bytes(data)
    assert is_database(mirror.path) == recognised
    with pytest.raises(SourceError, match=cause):
        mirror.sync()


@pytest.mark.parametrize("mode", ["delete"])
def test_a_locked_file_names_its_cause(path, writer, monkeypatch):
    monkeypatch.setattr(live, "BUSY_SECONDS", 0)
    writer.execute("BEGIN EXCLUSIVE")
    with pytest.raises(SourceError, match="locked by another process"):
        count(path)


def test_looking_at_a_database_loads_no_pyarrow(path):
    run_script(path, "CREATE TABLE t (v)")
    script = """
import pathlib, sys
from agentlake_ingest.mirror import is_database, stamp_database
path = pathlib.Path(sys.argv[1])
print(is_database(path), bool(stamp_database(path)), "pyarrow" in sys.modules)"""
    assert python(script, path).stdout == "True True False\n"
