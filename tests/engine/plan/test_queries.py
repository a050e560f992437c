import json
import threading

import duckdb
import pytest

import agentlake
from agentlake_engine.limits import Limits
from agentlake_engine.schema.core import MESSAGES
from tests.support.stores import write_store

WHOLE = {"anthropic": {"usage": {"output": 7}}, "source": {"line": 1, "raw_record": {"gone": None, "n": 2}}}


@pytest.mark.parametrize(
    ("sql", "source", "rows"),
    [
        ("SELECT count(*) FROM messages", None, [(3,)]),
        ("SELECT count(*) FROM messages", "platform", [(1,)]),
        ("SELECT count(*) FROM core.messages", "platform", [(3,)]),
        ("SELECT id FROM Tasks", "SWARM", [(1,)]),
        ("SELECT count(*) FROM costs", None, [(0,)]),
        ("SELECT swarm.tasks.id FROM swarm.tasks", None, [(1,)]),
        ("WITH messages AS (SELECT count(*) + 1 FROM messages) FROM messages", None, [(4,)]),
        (
            "WITH RECURSIVE parts(n) AS (SELECT count(*) FROM parts UNION SELECT 2 FROM parts) FROM parts",
            None,
            [(1,), (2,)],
        ),
        ("SELECT ';' -- a comment;\n;", None, [(";",)]),
        ("SELECT DISTINCT timestamp::DATE::TEXT FROM messages", None, [("2026-01-01",)]),
        ("SELECT message_id FROM messages WHERE session_id = 'b'", None, [("m3",)]),
        ("SELECT count(*) FROM messages WHERE session_id IN ('a', 'zz') OR message_id = 'm3'", None, [(3,)]),
        ("PIVOT (SELECT session_id FROM messages) ON session_id IN ('a', 'b') USING count(*)", None, [(2, 1)]),
    ],
)
def test_rows(lake, sql, source, rows):
    assert lake.sql(sql, source=source).fetchall() == rows


@pytest.mark.parametrize(
    ("sql", "code", "telling"),
    [
        ("FROM mesages", "unknown_table", "Did you mean messages"),
        ("FROM tasks", "unknown_table", "swarm.tasks or platform.tasks"),
        ("FROM oauth_apps", "withheld", "holds credentials"),
        ("SELECT apikey FROM swarm.tasks", "withheld", "swarm.tasks.apiKey is withheld"),
        ("SELECT m.rol FROM messages m", "unknown_column", "Did you mean messages.role"),
        ("SELECT timestamp FROM parts", "unknown_column", "Other tables have messages.timestamp"),
        ("SELECT agent_id FROM messages", "unknown_column", "platform.messages is another table"),
        ("SELECT cost FROM swarm.tasks", "unknown_column", "Cost is in costs.totalCostUsd"),
        ("FROM parts WHERE json_extract(variant_data, '$.params.command') = 'ls'", "invalid_sql", "json_get_string"),
        ("SELECT julianday('now')", "invalid_sql", "--dialect sqlite"),
        ("SELECT 'é',\n  FROM FROM", "sql_syntax", "LINE 2:"),
        ("  -- nothing", "sql_syntax", "empty"),
        ("SELECT ?", "invalid_sql", "placeholders"),
        ("PIVOT messages ON role", "unsupported", "List the values"),
        ("SELECT " + "(1 + " * 5000 + "1" + ")" * 5000, "limit_exceeded", "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_errors_teach(lake, sql, code, telling):
    with pytest.raises(agentlake.Error) as caught:
        lake.sql(sql).fetchall()
    assert (caught.value.code, telling in str(caught.value)) == (code, True), str(caught.value)
    assert "#scan" not in str(caught.value)


def test_columns_are_named_as_duckdb_would(lake):
    sql = "SELECT 1 a, 2 a, count(*), (SELECT max(n) FROM (SELECT count(*) n FROM messages)) FROM messages"
    plain = duckdb.connect().execute(f"CREATE TABLE messages(n INT); {sql}")
    assert lake.sql(sql).columns == [name for name, *_ in plain.description]
    assert lake.sql("FROM (SELECT contains_tokens(role, 'a b') FROM messages)").columns == [
        "contains_tokens(\"role\", 'a b')"
    ]


def test_nothing_internal_is_listed(lake):
    visible = [column.name for column in MESSAGES.visible_columns]
    listed = (
        "SELECT column_name FROM information_schema.columns WHERE table_schema = 'core' AND table_name = 'messages'"
    )
    assert lake.sql("SELECT * FROM messages").columns == visible
    assert [row[0] for row in lake.sql("DESCRIBE messages")] == [row[0] for row in lake.sql(listed)] == visible
    assert ("swarm.tasks",) in lake.sql("SHOW TABLES").fetchall()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("options", WHOLE),
        ("to_json(m) -> 'options'", WHOLE),
        ("json_extract(options, '$')", WHOLE),
        ("options::VARCHAR", WHOLE),
        ("options.source", WHOLE["source"]),
        ("json_extract(options, '$.source')", WHOLE["source"]),
        ("json_extract(options, '$.source.raw_record')", WHOLE["source"]["raw_record"]),
        ("json_extract(options, '/source/raw_record/n')", 2),
        ("to_json(json_extract(options, '$.*.raw_record.n'))", [2]),
        ("options -> 'source' -> 'raw_record' -> 'n'", 2),
        ("json_get(json_get(options, 'source'), 'raw' || lower('_RECORD')) -> 'n'", 2),
        ("json_extract(m.options, '$.anthropic.usage.output')", 7),
        ("json_array(options ->> '$.source.line', options ->> '$.source.raw_record.n')", ["1", "2"]),
    ],
)
def test_options_is_whole_however_it_is_read(lake, expression, expected):
    [(value,)] = lake.sql(f"SELECT {expression} FROM messages m LIMIT 1").fetchall()
    assert json.loads(value) == expected


def test_parameters_by_position_and_by_name(lake):
    assert lake.sql("SELECT ?, count(*) FROM messages WHERE session_id = ?", ["'", "a"]).fetchall() == [("'", 2)]
    assert lake.sql("SELECT $n + $N", {"n": 2}).fetchall() == [(4,)]
    with pytest.raises(agentlake.Error, match="placeholders"):
        lake.sql("SELECT 1", [1])


def test_explain_says_which_files_and_rows_are_read(lake):
    def access(condition):
        return lake.sql(f"EXPLAIN ANALYZE SELECT count(*) FROM messages WHERE {condition}").fetchall()[0][1]

    assert access("session_id = 'b'") == "messages: scanned (1 of 2 files)"
    assert access("contains_tokens(search_text, '3')") == "messages: index finds 1 of 3 rows (no file is read)"
    assert access("search_text LIKE '%ote 1'") == "messages: index proposes 1 of 3 rows (1 of 2 files)"


def test_an_endless_query_times_out_and_the_lake_goes_on(lake):
    with pytest.raises(agentlake.Error) as caught:
        lake.sql(
            "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r", timeout=0.1
        ).pl()
    assert (caught.value.code, caught.value.exit_code) == ("timeout", 3)
    assert lake.sql("SELECT 1").fetchall() == [(1,)]


def test_sql_text_up_to_the_limit_runs(lake):
    longest = "SELECT length('" + "x" * (Limits().max_sql_bytes - 17) + "')"
    assert lake.sql(longest).fetchall() == [(Limits().max_sql_bytes - 17,)]
    with pytest.raises(agentlake.Error, match="max_sql_bytes"):
        lake.sql(longest + " ")


def test_threads_share_a_lake(lake):
    answers = {}

    def ask(number):
        answers[number] = (
            lake.sql("SELECT json_get_int(options, 'source', 'line') + ? FROM messages", [number]).head(1).rows
        )

    threads = [threading.Thread(target=ask, args=(number,)) for number in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == {number: [(number + 1,)] for number in range(8)}


def test_a_lake_follows_the_store_while_a_result_keeps_its_snapshot(tmp_path):
    with agentlake.open(write_store(tmp_path, [])) as lake:
        earlier = lake.sql("SELECT count(*) FROM messages")
        write_store(tmp_path, [(MESSAGES, [[{"session_id": "s"}]])])
        assert lake.sql("SELECT count(*) FROM messages").fetchall() == [(1,)]
    assert earlier.fetchall() == [(0,)]


@pytest.mark.parametrize("harm", [lambda data: data[:-9], lambda data: data[:40] + b"\xff" * 8 + data[48:]])
def test_a_damaged_data_file_is_named(tmp_path, harm):
    write_store(tmp_path, [(MESSAGES, [[{"session_id": "s"}]])])
    path = next((tmp_path / "data").iterdir())
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(agentlake.Error, match=path.name) as caught:
        agentlake.open(tmp_path).sql("FROM messages").fetchall()
    assert caught.value.code == "store_damaged"


@pytest.mark.parametrize(
    "expression",
    [
        "timestamp::DATE",
        "date_trunc('week', m.timestamp)",
        "date_trunc('month', timestamp)::DATE",
        "date_trunc('hour', timestamp)::VARCHAR",
        "date_part('hour', date_trunc('day', timestamp))",
        "extract(week FROM timestamp) + isodow(timestamp)",
        "strftime(timestamp, '%Y-%m-%d %H:%M')",
        "strftime(timestamp, '%H%z')",
    ],
)
def test_time_buckets_are_what_duckdb_gives(lake, expression):
    def answer(table):
        result = lake.sql(f"SELECT {expression}, count(*) FROM {table} m GROUP BY {expression} ORDER BY {expression}")
        return result.columns, result.types, result.fetchall()

    assert answer("messages") == answer("(FROM messages)")


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT options.json_extract_string('$.source.raw_record.n') FROM messages LIMIT 1", [("2",)]),
        ("SELECT count(*) FROM messages JOIN parts USING (session_id)", [(2,)]),
        ("SELECT count(*) FROM messages PIVOT (count(role) FOR session_id IN ('a'))", [(3,)]),
        ("SELECT #2 FROM messages WHERE session_id = 'b'", [("m3",)]),
        ("SELECT b FROM messages m(a, b) WHERE a = 'b'", [("m3",)]),
        ("SELECT (SELECT role) FROM messages LIMIT 1", [("user",)]),
    ],
)
def test_a_column_is_there_however_it_is_reached(lake, sql, rows):
    assert lake.sql(sql).fetchall() == rows
