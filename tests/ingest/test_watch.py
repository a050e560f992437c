import os
import sqlite3
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

import agentlake
from agentlake_ingest import watch
from tests.support.syncing import exchange, execute, manifest_of, value
from tests.support.transcripts import write_claude


@contextmanager
def watching(sources, store):
    """A report that never comes ends the iteration, and so fails the test."""
    stop = threading.Event()
    deadline = threading.Timer(30, stop.set)
    deadline.start()
    try:
        with closing(agentlake.watch(sources, store, stop=stop)) as reports:
            yield reports
    finally:
        deadline.cancel()


def test_new_files_and_wal_commits_arrive(store, projects, tmp_path):
    write_claude(projects, "a", exchange("x"))
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; CREATE TABLE t (a)")
        with watching([projects, tmp_path / "app.db"], store) as reports:
            assert next(reports).rows["sessions"] == 1
            for number in (1, 2):
                writer.execute("INSERT INTO t VALUES (1)")
                assert next(reports).rows["app.t"] == number
            write_claude(projects / "new" / "deep", "b", exchange("y"))
            assert next(reports).rows["sessions"] == 2


def test_a_failing_source_is_reported_and_tried_again(store, projects, tmp_path):
    path = execute(tmp_path / "app.db", "CREATE TABLE t (a); INSERT INTO t VALUES (1)")
    with watching([path, tmp_path / "later"], store) as reports:
        assert [source.name for source in next(reports).failed] == ["later"]
        path.unlink()
        assert len(next(reports).failed) == 2
        execute(path, "CREATE TABLE t (a); INSERT INTO t VALUES (2)")
        write_claude(tmp_path / "later", "s", exchange("x"))
        assert next(reports).failed == ()
    assert value(store, "SELECT a FROM app.t") == 2


def test_a_sync_that_fails_does_not_end_the_watch(store, projects):
    write_claude(projects, "a", exchange("x"))
    with watching([projects], store) as reports:
        next(reports)
        (store / "prices.toml").write_text("[oops")
        assert "prices.toml" in next(reports).warnings[0]
        (store / "prices.toml").write_text('["*"]\ninput = 0\noutput = 0')
        assert next(reports).changed
    assert value(store, "SELECT sum(cost_usd) FROM token_usage") == 0


def test_it_is_idle_even_with_the_store_inside_the_source(projects, monkeypatch):
    write_claude(projects, "a", exchange("x"))
    stop, syncs, sync_store = threading.Event(), [], watch.sync_store

    def counted(*arguments, **keywords):
        syncs.append(sync_store(*arguments, **keywords))
        if len(syncs) == 2:
            threading.Timer(2, stop.set).start()
        return syncs[-1]

    monkeypatch.setattr(watch, "sync_store", counted)
    assert len(list(agentlake.watch(projects, projects / "lake", stop=stop))) == 1
    assert len(syncs) == 2


@pytest.mark.parametrize("named", [True, False])
def test_a_removed_source_stays_removed_and_nothing_takes_its_place(store, projects, tmp_path, monkeypatch, named):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    write_claude(tmp_path / "claude" / "projects", "private", exchange("y"))
    write_claude(projects, "a", exchange("x"))
    agentlake.sync(projects, store)
    stop = threading.Event()
    with closing(agentlake.watch([projects] * named, store, stop=stop)) as reports:
        next(reports)
        agentlake.remove("projects", store)
        removed = manifest_of(store)
        threading.Timer(2, stop.set).start()
        assert list(reports) == []
    assert (manifest_of(store), removed.sources) == (removed, ())


def test_a_name_that_is_not_unicode_does_not_end_the_watch(store, projects):
    write_claude(projects, "a", exchange("x"))
    with watching(projects, store) as reports:
        next(reports)
        write_claude(projects, "b", exchange("y"))
        next(reports)
        (projects / os.fsdecode(b"caf\xe9.txt")).write_text("notes")
        threading.Timer(1.5, write_claude, [projects, "c", exchange("z")]).start()
        assert next(reports).rows["sessions"] == 3


def test_a_source_that_keeps_changing_gets_a_share_of_a_core_and_a_quiet_one_no_wait(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(watch, "time", clock)
    pace = watch.Pace()
    syncs = 0
    while clock.now < 1000:
        clock.now += 0.5
        if pace.allows(last_change=clock.now - 1):
            pace.charge(0.2)
            syncs += 1
    assert syncs * 0.2 / clock.now == pytest.approx(watch.CORE_SHARE, rel=0.05)
    pace.charge(60)
    assert (pace.allows(clock.now), pace.allows(clock.now - watch.QUIET_SECONDS)) == (False, True)
    clock.now += watch.LONGEST_HOLD_SECONDS
    assert pace.allows(clock.now)
