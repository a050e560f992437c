"""The dialect on what a SQLite file does not have: core tables, several sources, the index and rewritten segments."""

import re

import pytest

import agentlake
from agentlake_engine.errors import UnknownTableError
from tests.support.databases import run_script
from tests.support.syncing import exchange, write_swarm


def rows(lake, sql, *params, **options):
    return lake.sql(sql, params, dialect="sqlite", **options).fetchall()


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    write_swarm(folder / "swarm.db", "s1", exchange("a", "walrus"))
    run_script(
        folder / "shop.db", "CREATE TABLE messages (id INTEGER, body TEXT); INSERT INTO messages VALUES (7, 'hi')"
    )
    agentlake.sync([folder / "swarm.db", folder / "shop.db"], store=folder / "store")
    with agentlake.open(folder / "store") as opened:
        yield opened


def test_core_tables_look_as_sqlite_would_hold_them(lake):
    [(stamp,)] = lake.sql("SELECT min(timestamp) FROM messages").fetchall()
    written = f"{stamp:%Y-%m-%dT%H:%M:%S}.{stamp.microsecond // 1000:03}Z"
    sql = "SELECT min(timestamp), min(unixepoch(timestamp)), typeof(options) FROM messages WHERE timestamp >= ?"
    assert rows(lake, sql, written) == [(written, int(stamp.timestamp()), "text")]
    assert repr(rows(lake, "SELECT is_failure, ordinal / 2 FROM parts WHERE type = 'tool_result'")) == "[(0, 0)]"
    assert rows(lake, "SELECT variant_data ->> '$.params.command' FROM parts WHERE type = 'tool_call'") == [
        ("echo walrus",)
    ]
    assert len(rows(lake, "SELECT * FROM sessions JOIN tool_uses USING (session_id)")) == 1


def test_one_query_reads_several_sources(lake):
    sql = "SELECT shop.messages.id / 2, count(*) FROM shop.messages, session_logs, core.sessions"
    assert rows(lake, sql) == [(3, 4)]
    assert rows(lake, "SELECT * FROM messages", source="shop") == [(7, "hi")]


def test_the_catalog_is_that_of_one_source(lake):
    assert rows(lake, "SELECT name FROM shop.sqlite_master") == [("messages",)]
    assert [row[1] for row in rows(lake, "PRAGMA table_info(messages)", source="shop")] == ["id", "body"]
    assert ("created_at", "TEXT") in rows(lake, "SELECT name, type FROM pragma_table_info('sessions')", source="shop")
    assert ("tool_uses",) in rows(lake, "SELECT name FROM core.sqlite_master")
    with pytest.raises(UnknownTableError, match=r"swarm or shop|shop or swarm"):
        rows(lake, "SELECT name FROM sqlite_master")


def test_search_functions_pass_through(lake):
    assert rows(lake, "SELECT sum(contains_tokens(search_text, 'WALRUS')) FROM messages") == [(2,)]
    assert rows(lake, "SELECT count(*) FROM contains_tokens('messages', ?)", "walrus") == [(2,)]
    scores = rows(lake, "SELECT _score, role FROM fts('messages', 'walrus said') LIMIT 5")
    assert scores == sorted(scores, reverse=True)
    assert scores[0][1] == "assistant"


@pytest.mark.parametrize(
    "condition",
    [
        "content LIKE '%Tool_Result%'",
        "lower(content) LIKE '%tool\\_result%' ESCAPE '\\' AND iteration = 1",
        "instr(content, 'tool_result') > 0",
        "json_extract(content, '$.message.content') LIKE '%tool_result%'",
    ],
)
def test_the_index_serves_a_search_and_changes_no_row(swarm, condition):
    sql = f"SELECT rowid, id FROM session_logs WHERE {condition}"
    assert "index proposes" in swarm.actual(f"EXPLAIN ANALYZE {sql}")[1][0][1]
    assert swarm.expected(sql)[1]
    assert swarm.difference(sql) is None


def test_a_comparison_with_a_computed_time_reaches_the_scan(swarm):
    sql = "EXPLAIN ANALYZE SELECT id FROM events WHERE createdAt > date('now', '-9 days')"
    assert re.search(r"Filters: createdAt > '\d{4}-", swarm.actual(sql)[1][-1][1])


def test_a_changed_schema_and_changed_classes_are_followed(tmp_path):
    path = run_script(tmp_path / "db.sqlite", "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (7)")
    agentlake.sync([path], store=tmp_path / "store")
    with agentlake.open(tmp_path / "store") as opened:
        assert rows(opened, "SELECT n / 2 FROM t") == [(3,)]
        run_script(path, "ALTER TABLE t ADD more TEXT; INSERT INTO t VALUES (2.5, 'x')")
        agentlake.sync([path], store=tmp_path / "store")
        assert rows(opened, "SELECT n / 2, more FROM t") == [(3, None), (1.25, "x")]
