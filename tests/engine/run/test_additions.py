"""Views, macros and frames. Where DuckDB can run the same definitions itself, it is the oracle."""

import io
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import agentlake
from agentlake.cli import main
from agentlake_engine.dialects import DIALECTS
from agentlake_engine.store.manifest import Source, Withheld
from tests.support.stores import source_table, write_store
from tests.support.syncing import execute
from tests.support.transcripts import claude_assistant, claude_user, tool_result, tool_use, write_claude

VIEWS = """
-- Calls that failed,
-- whatever their tool.
CREATE VIEW failed AS SELECT session_id, tool_name, duration_ms FROM tool_uses WHERE outcome = 'error';
create or replace view "By Tool" (tool, n) as  /* ; */
    select tool_name, count(*), sum(duration_ms) AS total, 7 / 2 AS half, ';' AS mark from failed group by all;
CREATE VIEW wares AS FROM shop.items
CREATE VIEW said AS
    WITH t AS (FROM messages) SELECT message_id, contains_tokens(search_text, 'WALRUS') FROM t WHERE role = 'user';
CREATE VIEW kinds AS SELECT DATE '2026-01-02' AS day, 1.25 AS price, [1, 2] AS list,
    TIMESTAMP '2026-01-02 03:04:05' AS t, NULL AS nothing;
CREATE VIEW labelled AS
    SELECT DISTINCT session_id, source_name, json_get_int(options, 'source', 'line') AS line FROM messages;
-- Milliseconds as seconds.
CREATE MACRO seconds(ms, digits := 1) AS round(ms / 1000, digits);
CREATE MACRO twice(n INTEGER) AS n + n;
CREATE MACRO first_place() AS 1;
CREATE MACRO failure_rate(outcome) AS avg((outcome = 'error')::INT);
CREATE MACRO calls_of(s) AS (SELECT count(*) FROM tool_uses WHERE session_id = s);
CREATE MACRO from_source(s) AS (SELECT count(*) FROM sessions WHERE source_name = s);
CREATE MACRO share(n) AS sum(n) / (SELECT count(*) FROM tool_uses);
CREATE MACRO added(numbers, k) AS list_transform(numbers, lambda n: n + k);
CREATE MACRO shouted(thing) AS thing.name.upper();
CREATE MACRO mentions(text, words) AS contains_tokens(text, words);
CREATE MACRO uses(tool, most := 9) AS TABLE
    SELECT session_id, seconds(duration_ms), tool FROM tool_uses WHERE tool_name = tool ORDER BY ALL LIMIT most;
CREATE MACRO uses_in(s) AS TABLE SELECT tool_name FROM tool_uses WHERE session_id = s;
"""
GUARDED = Path(__file__).parents[1] / "sql" / "refused.sql"


def call(name, tool, error, at):
    return [
        claude_assistant(f"{name}a", [tool_use(name, tool)], at),
        claude_user(f"{name}u", [tool_result(name, "x", error)], at + 1.25),
    ]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    first = [
        claude_user("p1", "a Walrus"),
        *call("a", "Read", True, 1),
        *call("b", "Read", False, 3),
        *call("c", "Grep", True, 5),
    ]
    write_claude(folder / "projects", "one", first)
    write_claude(folder / "projects", "two", [claude_user("p2", "a seal"), *call("d", "Read", True, 7)])
    shop = execute(
        folder / "shop.db",
        "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO items VALUES (1, 'hat')",
    )
    agentlake.sync([folder / "projects", shop], folder / "lake")
    return folder / "lake"


@pytest.fixture(scope="module")
def opened(store):
    with agentlake.open(store) as lake:
        yield lake


@pytest.fixture
def lake(store, opened):
    (store / "views.sql").write_text(VIEWS)
    return opened


def rows(lake, sql, *params, **how):
    return lake.sql(sql, params, **how).fetchall()


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM failed JOIN sessions USING (session_id)", [(3,)]),
        ('SELECT * FROM "By Tool" WHERE n > 1', [("Read", 2, 2500, 3.5, ";")]),
        ("SELECT * FROM wares", [(1, "hat")]),
        ("SELECT * FROM said ORDER BY 1", [("p1", True), ("p2", False)]),
        ("SELECT source_name, max(line) FROM labelled GROUP BY 1", [("projects", 7)]),
        ("WITH tool_uses AS (SELECT 1 AS n) SELECT count(*), max(calls_of('one')) FROM failed", [(3, 3)]),
        ("SELECT DISTINCT seconds(duration_ms), seconds(1234, 2), twice('21') FROM failed", [(1.3, 1.23, 42)]),
        (
            "SELECT tool_name, round(failure_rate(outcome), 2) FROM tool_uses GROUP BY 1 ORDER BY 1",
            [("Grep", 1), ("Read", 0.67)],
        ),
        ("SELECT session_id, calls_of(session_id) FROM sessions ORDER BY 1", [("one", 3), ("two", 1)]),
        ("SELECT from_source('projects') FROM (SELECT 'other' AS source_name) t", [(2,)]),
        ("SELECT message_id FROM messages WHERE mentions(search_text, 'WALRUS')", [("p1",)]),
        ("SELECT * FROM uses('Read', 1)", [("one", 1.3, "Read")]),
    ],
)
def test_every_dialect_gets_the_same_rows(lake, dialect, sql, expected):
    assert rows(lake, sql, dialect=dialect) == expected
    assert rows(lake, sql, dialect=dialect, use_index=False) == expected
    assert lake.sql(sql, dialect=dialect).export(io.BytesIO(), "parquet") == len(expected)


def test_sqlite_gets_values_of_its_own_classes(lake):
    assert rows(lake, "SELECT *, typeof(price) FROM kinds", dialect="sqlite") == [
        ("2026-01-02", 1.25, "[1,2]", "2026-01-02T03:04:05.000Z", None, "real")
    ]


@pytest.mark.parametrize(
    "sql",
    [
        'FROM "by tool" ORDER BY ALL',
        "SELECT f.* FROM main.failed f(a, b) ORDER BY ALL",
        "SELECT seconds(duration_ms, digits := 2), duration_ms.seconds() FROM failed",
        "SELECT n FROM range(3) t(n) ORDER BY first_place() DESC, n",
        "SELECT twice(twice(2)) + 1, -twice(1 + 1)",
        "SELECT session_id, share(1), failure_rate(outcome) FROM tool_uses GROUP BY ALL ORDER BY ALL",
        "SELECT added([1, 2], n), added(added([1], n), 5), shouted({'name': 'x'}) FROM (SELECT 10 AS n)",
        "SELECT s.session_id, u.* FROM sessions s, uses_in(s.session_id) u ORDER BY ALL",
        "SELECT seconds(COLUMNS('duration_ms')) FROM failed",
        "SELECT (SELECT count(*) FROM uses_in('two')), * FROM uses('Grep')",
    ],
)
def test_duckdb_itself_gives_the_same_names_and_rows(lake, sql):
    with duckdb.connect() as oracle:
        for table in ("tool_uses", "sessions"):
            oracle.register(table, lake.sql(f"FROM {table}").arrow())
        for statement in VIEWS.split(";\n"):
            if not any(word in statement for word in ("shop", "messages", "source_name", "contains_tokens")):
                oracle.execute(statement)
        expected = oracle.execute(sql)
        expected = [column[0] for column in expected.description], expected.fetchall()
    for result in (lake.sql(sql), lake.sql(sql, use_index=False)):
        assert (result.columns, result.fetchall()) == expected


def test_parameters_reach_a_macro(lake):
    for tool, count in (("Read", 3), ("Grep", 1)):
        assert (
            len(rows(lake, "FROM uses(?)", tool))
            == len(rows(lake, "SELECT * FROM uses(?)", tool, dialect="sqlite"))
            == count
        )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_edit_applies_to_the_next_query(store, lake, dialect):
    for n in (1, 2):
        (store / "views.sql").write_text(f"CREATE VIEW v AS SELECT {n} AS n; CREATE MACRO m() AS {n}")
        assert rows(lake, "SELECT n, m() FROM v", dialect=dialect) == [(n, n)]
    (store / "views.sql").unlink()
    with pytest.raises(agentlake.UnknownTableError):
        lake.sql("SELECT n, m() FROM v", dialect=dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("bad", "use", "kind", "telling"),
    [
        ("CREATE VIEW bad AS SELECT nope FROM sessions;", "bad", agentlake.UnknownColumnError, "nope"),
        ("CREATE VIEW bad AS\nSELECT 1 +\nFROM FROM;", "bad", agentlake.ParseError, "LINE 4"),
        ("CREATE VIEW bad AS SELECT 'open;", "bad", agentlake.ParseError, ""),
        ("CREATE VIEW bad SELECT 1;", "bad", agentlake.ParseError, "not understood"),
        ("CREATE VIEW bad (a, b) AS SELECT 1;", "bad", agentlake.QueryError, "2 names"),
        ("CREATE VIEW bad AS SELECT ?;", "bad", agentlake.QueryError, "placeholder"),
        ("CREATE VIEW bad AS FROM bad;", "bad", agentlake.QueryError, "back to itself"),
        (
            "CREATE VIEW bad AS FROM nope;\nCREATE VIEW outside AS FROM bad;",
            "outside",
            agentlake.UnknownTableError,
            "nope",
        ),
        ("CREATE VIEW bad AS SELECT 1; CREATE VIEW bad AS SELECT 2;", "bad", agentlake.ParseError, "line 2 too"),
        ("CREATE VIEW bad AS SELECT 'caf\udce9';", "bad", agentlake.ParseError, "not UTF-8"),
        ("CREATE VIEW bad AS FROM read_csv('/etc/hostname');", "bad", agentlake.RefusedError, "read_csv"),
        ("CREATE MACRO bad() AS getenv('HOME');", "(SELECT bad()) t", agentlake.RefusedError, "getenv"),
        ("CREATE MACRO bad() AS bad();", "(SELECT bad()) t", agentlake.QueryError, "back to itself"),
        ("CREATE MACRO bad() AS 1) FROM (SELECT 2;", "(SELECT bad()) t", agentlake.QueryError, "one expression"),
        ("CREATE MACRO bad() AS TABLE FROM '/etc/x.csv';", "bad()", agentlake.RefusedError, "cannot read files"),
    ],
)
def test_a_bad_definition_names_its_line_and_harms_no_other(store, lake, dialect, bad, use, kind, telling):
    text = f"CREATE VIEW before AS SELECT 1 AS a;\n{bad}\nCREATE VIEW after AS SELECT 'x' AS b;"
    (store / "views.sql").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(kind, match=r"^views\.sql, line 2: in the [\w ]+ bad, ") as raised:
        lake.sql(f"SELECT * FROM {use}", dialect=dialect)
    assert telling in raised.value.message
    assert rows(lake, 'SELECT a, b FROM "before", "after"', dialect=dialect) == [(1, "x")]
    assert any(warning.startswith("views.sql, line 2: ") for warning in lake.schema().warnings)


def test_a_view_can_do_nothing_that_a_query_cannot(store, lake):
    statements = [
        line for line in GUARDED.read_text().splitlines() if line and not line.startswith("--") and ";" not in line
    ]
    assert len(statements) > 40
    for statement in statements:
        (store / "views.sql").write_text(f"CREATE VIEW v AS {statement};\nCREATE MACRO m() AS TABLE {statement};")
        for use in ("FROM v", "FROM m()"):
            with pytest.raises(agentlake.QueryError):
                lake.sql(use).fetchall()


def test_other_statements_are_not_run_and_are_pointed_out(store, lake):
    (store / "views.sql").write_text(f"COPY (SELECT 1) TO '{store}/out.csv';\nCREAT VIEW typo AS SELECT 1;")
    assert [warning[:18] for warning in lake.schema().warnings] == ["views.sql, line 1:", "views.sql, line 2:"]
    with pytest.raises(agentlake.UnknownTableError, match=r"Also: views\.sql, line 1"):
        lake.sql("FROM typo")
    assert not (store / "out.csv").exists()


def test_a_table_or_function_keeps_its_name_and_the_query_is_warned(store, lake):
    (store / "views.sql").write_text("CREATE VIEW items AS SELECT 0;\nCREATE MACRO upper(x) AS 'mine';")
    result = lake.sql("SELECT upper(name) FROM items")
    assert result.fetchall() == [("HAT",)]
    assert result.warnings == lake.schema().warnings and len(result.warnings) == 2


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_filter_on_withheld_values_warns_through_a_view(tmp_path, dialect):
    withheld = (Withheld(table="kv", column="value", reason="holds credentials", partly=True),)
    table = source_table("app", "kv", key="VARCHAR", value="VARCHAR")
    write_store(tmp_path, [(table, [[{"key": "a"}]])], [Source(name="app", path="/app.db", withheld=withheld)])
    (tmp_path / "views.sql").write_text("CREATE VIEW pairs AS FROM kv; CREATE VIEW keys AS SELECT key FROM kv")
    with agentlake.open(tmp_path) as lake:
        [warning] = lake.sql("SELECT count(*) FROM pairs WHERE value IS NULL", dialect=dialect).warnings
        assert "app.kv.value are withheld" in warning
        assert lake.sql("SELECT count(*) FROM keys", dialect=dialect).warnings == ()


def test_definitions_that_grow_without_bound_are_refused(store, lake):
    macros = [f"CREATE MACRO m{n + 1}(x) AS m{n}(x) + m{n}(x);" for n in range(40)]
    arguments = "CREATE MACRO four(x) AS x + x + x + x;"
    views = [f"CREATE VIEW v{n + 1} AS FROM v{n} UNION ALL FROM v{n};" for n in range(30)]
    first = "CREATE MACRO m0(x) AS x; CREATE VIEW v0 AS SELECT 1;"
    (store / "views.sql").write_text("\n".join([first, arguments, *macros, *views]))
    for sql in ("SELECT m40(1)", f"SELECT {'four(' * 30}1{')' * 30}", "FROM v30"):
        with pytest.raises(agentlake.LimitError, match="too large"):
            lake.sql(sql)


@pytest.mark.parametrize(
    ("sql", "telling"),
    [
        ("SELECT seconds()", r"do not fit the macro seconds\(ms, digits := 1\)"),
        ("SELECT seconds(1, 2, 3)", "do not fit"),
        ("SELECT seconds(1, ms := 2)", "do not fit"),
        ("SELECT failure_rate(outcome) FILTER (true) FROM tool_uses", "takes no DISTINCT"),
        ("SELECT failure_rate(outcome) OVER () FROM tool_uses", "takes no DISTINCT"),
        ("SELECT calls_of(max(session_id)) FROM sessions", "aggregate cannot be passed"),
        ("SELECT uses('Read')", "belongs in FROM"),
        ("FROM seconds(1)", "cannot stand in FROM"),
        ("FROM fts('failed', 'x')", "has no index"),
        ("FROM faild", "Did you mean failed"),
        ("SELECT tool_nam FROM failed", "tool_name"),
    ],
)
def test_a_wrong_use_is_refused(lake, sql, telling):
    with pytest.raises(agentlake.QueryError, match=telling):
        lake.sql(sql)


def test_the_file_as_windows_saves_it(store, lake):
    expected = lake.schema()
    (store / "views.sql").write_bytes(VIEWS.replace("\n", "\r\n").encode("utf-8-sig"))
    assert lake.schema() == expected


def test_the_schema_lists_them(store, lake, capsys):
    [failed] = lake.schema("FAILED").tables
    assert (failed.notes[0], failed.rows) == ("Calls that failed, whatever their tool.", None)
    assert [(column.name, column.type) for column in failed.columns][-1] == ("duration_ms", "BIGINT")
    assert main(["schema", "--store", str(store)]) == 0
    out, err = capsys.readouterr()
    assert "\nViews\n\n  failed\n" in out and "  seconds(ms, digits := 1)\n    - Milliseconds as seconds." in out
    assert "FROM uses(tool, most := 9)" in out and err == ""
    assert ("failed",) in rows(lake, "SHOW TABLES")
    assert ("failed", "VIEW") in rows(lake, "SELECT table_name, table_type FROM information_schema.tables")
    assert rows(lake, "SELECT column_name FROM (DESCRIBE wares)") == [("id",), ("name",)]


def test_they_are_published_with_or_without_a_new_snapshot(store, lake, tmp_path):
    agentlake.publish(tmp_path / "copy", store)
    with agentlake.open(tmp_path / "copy") as copy:
        assert rows(copy, "SELECT count(*) FROM failed") == [(3,)]
        (store / "views.sql").write_text("CREATE VIEW failed AS SELECT 1")
        agentlake.publish(tmp_path / "copy", store)
        assert rows(copy, "SELECT count(*) FROM failed") == [(1,)]
        (store / "views.sql").unlink()
        agentlake.publish(tmp_path / "copy", store)
        assert not (tmp_path / "copy" / "views.sql").exists()


ROSTER = {"session_id": ["one", "two"], "person": ["Ada", "Bo"], "source_name": ["x", "y"]}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "make", [pl.DataFrame, pl.LazyFrame, pa.table, lambda columns: pa.table(columns).to_reader()], ids=range(4)
)
def test_a_frame_joins_and_can_be_read_again(lake, dialect, make):
    sql = """SELECT person, source_name, count(*) FROM tool_uses t JOIN roster USING (session_id)
             WHERE t.root_session_id = session_id GROUP BY 1, 2 ORDER BY 1"""
    result = lake.sql(sql, dialect=dialect, tables={"Roster": make(ROSTER)})
    assert result.fetchall() == result.pl().rows() == [("Ada", "x", 3), ("Bo", "y", 1)]
    assert result.export(io.BytesIO(), "csv") == 2


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_frames_times_compare_with_the_stores(lake, dialect):
    starts = lake.sql("SELECT created_at AS start FROM sessions WHERE session_id = 'one'").pl()
    frame = starts.cast(pl.Datetime("ns", "Asia/Tokyo"))
    sql = "SELECT count(*) FROM sessions JOIN starts ON created_at = start WHERE session_id = 'one'"
    assert rows(lake, sql, dialect=dialect, tables={"starts": frame}) == [(1,)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_column_by_name_does_not_yield_to_an_outer_frames(lake, dialect):
    sql = "SELECT (SELECT count(*) FROM sessions WHERE source_name = r.source_name) FROM r ORDER BY 1"
    assert rows(lake, sql, dialect=dialect, tables={"r": {"source_name": ["projects", "x"]}}) == [(0,), (2,)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_frame_belongs_to_its_statement_alone(lake, dialect):
    results = [
        lake.sql("SELECT * FROM items", dialect=dialect, tables={"items": {"a": [each]}}) for each in (1, 2, "x")
    ]
    assert [result.fetchall() for result in results] == [[(1,)], [(2,)], [("x",)]]
    assert rows(lake, "SELECT * FROM items", dialect=dialect) == [(1, "hat")]
    assert rows(lake, "SELECT count(*) FROM wares", dialect=dialect, tables={"items": {"a": [1, 2]}}) == [(1,)]


@pytest.mark.parametrize(
    ("sql", "tables", "kind"),
    [
        ("FROM roster, read_csv('/etc/hostname')", {"roster": ROSTER}, agentlake.RefusedError),
        ("DELETE FROM roster", {"roster": ROSTER}, agentlake.RefusedError),
        ('FROM "#frame roster"', {"roster": ROSTER}, agentlake.UnknownTableError),
        ("FROM sessions", {"sessions": ROSTER}, agentlake.UsageError),
        ("FROM a", {"a": ROSTER, "A": ROSTER}, agentlake.UsageError),
        ("FROM a", {"a": "/etc/hostname"}, agentlake.UsageError),
        ("FROM a", {"a": {"mixed": [1, "x"]}}, agentlake.UsageError),
        ("FROM a", {"a": {}}, agentlake.UsageError),
    ],
)
def test_frames_are_behind_the_guard_and_a_bad_one_is_named(lake, sql, tables, kind):
    with pytest.raises(kind):
        lake.sql(sql, tables=tables)
