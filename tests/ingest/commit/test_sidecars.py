"""A sidecar comes and goes with its segment."""

import json

import pytest

import agentlake
from agentlake_engine.errors import UsageError
from agentlake_engine.schema import extracts
from agentlake_engine.search.cells import CELLS_FILE
from agentlake_ingest.commit import extracting
from tests.support.syncing import exchange, execute, manifest_of, rows, traces_of, unlisted_files
from tests.support.transcripts import write_claude, write_tables

BY_TOOL = "SELECT data ->> '$.tool', count(*) FROM events GROUP BY 1 ORDER BY 1"
ANSWER = [("grep", 150), ("read", 150)]


@pytest.fixture(autouse=True)
def for_any_size(monkeypatch):
    monkeypatch.setattr(extracting, "SMALL_BYTES", 0)


@pytest.fixture
def database(tmp_path, store):
    events = [
        {"data": json.dumps({"tool": ("grep", "read")[n % 2], "owner": "walrus"} | ({"rare": 1} if n == 7 else {}))}
        for n in range(300)
    ]
    path = write_tables(tmp_path / "app.db", "CREATE TABLE events (data TEXT)", {"events": events})
    agentlake.sync(path, store)
    return path


def sidecar(store):
    (segment,) = manifest_of(store).table("app", "events").segments
    return segment.sidecar


def reads_sidecars(store, sql):
    return "from sidecars, with value" in rows(store, f"EXPLAIN {sql}")[0][1]


def test_a_sync_chooses_the_frequent_paths(store, database):
    assert (rows(store, BY_TOOL), reads_sidecars(store, BY_TOOL)) == (ANSWER, True)
    assert not reads_sidecars(store, "SELECT data ->> '$.rare' FROM events")
    assert not agentlake.sync(database, store).changed


def test_a_named_path_is_remembered_until_it_is_cleared(store, database):
    sql = "SELECT sum((data ->> '$.rare')::INTEGER) FROM events"
    report = agentlake.sync((), store, extract=["Events.DATA$.rare", "events.absent$.a"])
    assert [warning.split()[1] for warning in report.warnings] == ["events.absent$.a"]
    execute(database, """INSERT INTO events VALUES ('{"rare": 2}')""")
    assert not agentlake.sync((), store).warnings
    assert (rows(store, sql), reads_sidecars(store, sql)) == ([(3,)], True)
    agentlake.sync((), store, extract="")
    assert (manifest_of(store).extracts, unlisted_files(store)) == ((), [])


@pytest.mark.parametrize("path", ["events.data", "events.data$", "events.data$.a[*]", "$.a"])
def test_what_is_no_path_is_refused(store, path):
    with pytest.raises(UsageError, match="JSON path"):
        agentlake.sync((), store, extract=path)


@pytest.mark.parametrize("mend", [agentlake.sync, lambda store: agentlake.verify(store, repair=True)])
def test_a_damaged_one_is_built_again(store, database, mend):
    (store / sidecar(store).file.path).write_bytes(b"torn")
    assert not agentlake.verify(store).ok
    assert rows(store, BY_TOOL) == ANSWER
    mend(store=store)
    assert agentlake.verify(store).ok
    assert (rows(store, BY_TOOL), reads_sidecars(store, BY_TOOL)) == (ANSWER, True)


def test_one_of_another_version_is_passed_over_and_built_again(store, database, monkeypatch):
    monkeypatch.setattr(extracts, "VERSION", extracts.VERSION + 1)
    assert (rows(store, BY_TOOL), reads_sidecars(store, BY_TOOL)) == (ANSWER, False)
    agentlake.sync((), store)
    assert (reads_sidecars(store, BY_TOOL), unlisted_files(store)) == (True, [])


def test_a_small_share_of_a_large_table_waits_for_the_next_sync(store, database, monkeypatch):
    monkeypatch.setattr(extracting, "_LARGE_BYTES", 0)
    monkeypatch.setattr(extracting, "_LATER_SHARE", 1)
    execute(database, "UPDATE events SET data = replace(data, 'grep', 'find') WHERE rowid = 1")
    agentlake.sync((), store)
    assert sidecar(store) is None
    assert rows(store, BY_TOOL)[0] == ("find", 1)
    agentlake.sync((), store)
    assert reads_sidecars(store, BY_TOOL)


def test_it_is_published_with_its_segment(store, database, tmp_path):
    agentlake.publish(tmp_path / "copy", store)
    assert sidecar(tmp_path / "copy").file.blocks
    assert (rows(tmp_path / "copy", BY_TOOL), reads_sidecars(tmp_path / "copy", BY_TOOL)) == (ANSWER, True)


@pytest.mark.parametrize("change", ["UPDATE events SET data = json_remove(data, '$.owner')", None])
def test_scrubbed_or_excluded_text_leaves_it(store, database, change):
    assert any(name.endswith(".sidecar") for name in traces_of(store, "walrus"))
    execute(database, change or "")
    agentlake.sync(database, store, exclude=None if change else "events.data")
    assert traces_of(store, "walrus") == []


def test_forgotten_text_leaves_it(store, projects):
    for name, words in (("gone", "swordfish"), ("other", "hello")):
        write_claude(projects, name, exchange(name, words))
    agentlake.sync(projects, store)
    assert any(name.endswith(".sidecar") for name in traces_of(store, "swordfish"))
    agentlake.forget("gone", store)
    assert traces_of(store, "swordfish") == []
    assert any(name.endswith(".sidecar") for name in traces_of(store, "hello"))


def test_withheld_scrubbed_and_excluded_text_is_in_no_sidecar_and_no_cell(store, tmp_path):
    note = {"body": "tea", "owner": "walrus", "team": "narwhal", "password": "swordfish"}
    notes = [note | {"data": json.dumps({"n": n})} for n in range(300)]
    schema = "CREATE TABLE notes (body TEXT, owner TEXT, team TEXT, password TEXT, data TEXT)"
    database = write_tables(tmp_path / "app.db", schema, {"notes": notes})
    agentlake.sync(database, store, index="notes.body", extract="notes.password$.a")
    for word in ("walrus", "narwhal"):
        assert {name.rpartition(".")[2] for name in traces_of(store, word)} >= {"sidecar", "msgpack"}
    assert traces_of(store, "swordfish") == []
    execute(database, "UPDATE notes SET owner = 'nobody'")
    agentlake.sync(database, store, exclude="notes.team")
    assert traces_of(store, "walrus") == traces_of(store, "narwhal") == []


def test_a_forgotten_session_is_in_no_cell(store, projects):
    for name in ("swordfish", "other"):
        write_claude(projects, name, exchange(name, "hello"))
    agentlake.sync(projects, store)
    assert any(name.endswith(CELLS_FILE) for name in traces_of(store, "swordfish"))
    agentlake.forget("swordfish", store)
    assert [name for name in traces_of(store, "swordfish") if name.startswith(("index", "data"))] == []
