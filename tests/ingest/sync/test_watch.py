import sqlite3
import threading
from contextlib import closing, contextmanager

import agentlake
from agentlake_engine.store.folder import Store
from agentlake_ingest.watch import watch_store
from tests.support.syncing import exchange, execute, value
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


def test_it_is_idle_even_with_the_store_inside_the_source(projects):
    write_claude(projects, "a", exchange("x"))
    stop, syncs = threading.Event(), []

    def sync():
        syncs.append(agentlake.sync(projects, projects / "lake"))
        if len(syncs) == 2:
            threading.Timer(1.2, stop.set).start()
        return syncs[-1]

    assert len(list(watch_store(Store(projects / "lake"), sync, stop))) == 1
    assert len(syncs) == 2
