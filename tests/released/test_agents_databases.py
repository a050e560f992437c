"""``format-1-databases`` is what the first release made of the databases of Goose, Hermes and Cursor: three schemas."""

import shutil
from pathlib import Path

import pytest

import agentlake
from tests.ingest.formats import conversation as c
from tests.support.syncing import rows, traces_of, value

RELEASED = Path(__file__).with_name("format-1-databases")
TURNS = [c.Turn(0, "the walrus")]


@pytest.mark.parametrize("released", [True, False], ids=["in a released store", "in a new store"])
def test_a_named_database_has_its_schema_and_its_sessions_until_they_are_forgotten(tmp_path, released):
    store, names = tmp_path / "lake", ("goose", "hermes")
    if released:
        shutil.copytree(RELEASED, store)
        agentlake.remove("cursor", store)
    agentlake.sync([f"{name}={c.specimens()[name].write(tmp_path, TURNS)}" for name in names], store)
    stats = rows(store, "SELECT source_agent, calls, total_tokens FROM session_stats ORDER BY 1")
    assert stats == [(name, 4, c.TOKENS) for name in names]

    for name in names:
        c.specimens()[name].write(tmp_path, [*TURNS, c.Turn(1)])
    agentlake.sync(store=store)
    assert [value(store, f"SELECT count(*) FROM {name}.messages") for name in names] == [10, 12]

    for name in names:
        agentlake.forget(c.specimens()[name].session, store)
    assert traces_of(store, "walrus") == []
    for name in names:
        c.specimens()[name].write(tmp_path, TURNS)
    agentlake.sync(store=store)
    assert traces_of(store, "walrus") == []


def test_a_database_with_credentials_keeps_a_schema_that_it_had_and_gets_no_new_one(tmp_path):
    old, new = shutil.copytree(RELEASED, tmp_path / "old"), tmp_path / "new"
    for turns in (TURNS, [*TURNS, c.Turn(1)]):
        shutil.rmtree(tmp_path / "editor", ignore_errors=True)
        path = c.specimens()["cursor"].write(tmp_path / "editor", turns)
        for store in (old, new):
            report = agentlake.sync(f"cursor={path}", store)
            assert value(store, "SELECT turns FROM session_stats") == len(turns)
            assert ("cursor.cursorDiskKV" in report.rows) == (store == old)
    assert traces_of(new, c.SECRET) == []
