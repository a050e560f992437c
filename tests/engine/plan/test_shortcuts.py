"""Joins on OR, skipped files, time buckets and pages give the rows of a plain read of one file."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

import agentlake
from agentlake_engine.schema.core import MESSAGES
from tests.support.stores import source_table, write_store

DIALECTS = ("duckdb", "pond", "sqlite")
START = datetime(2025, 12, 25, tzinfo=UTC)
LINKS = dict.fromkeys(("id", "x", "y"), "BIGINT") | {"s": "VARCHAR", "t": "VARCHAR"}
BRANCHES = [
    *("b.x = a.x", "a.x = b.y", "b.x = a.y", "b.y = a.id", "b.s = a.s", "a.s = b.t", "a.x IN (b.x, b.y)"),
    *("(b.x = a.x AND b.s <> a.s)", "(b.y = a.x AND a.y IS NULL)", "b.id < a.x - 3"),
]
JOINS = [
    "SELECT a.id, b.id AS other FROM lab.a a JOIN lab.b b ON {0}",
    "SELECT a.id, b.id AS other FROM lab.a a LEFT JOIN lab.b b ON ({0}) AND b.id > 2",
    "SELECT a.id, b.id AS other FROM lab.a a FULL JOIN lab.b b ON {0}",
    "SELECT a.id, b.id AS other FROM lab.a a LEFT JOIN lab.b b ON a.id < b.id - 20 WHERE {0} OR a.x = a.y",
    "SELECT * FROM lab.a a, (SELECT id AS n, x AS p FROM lab.b) c RIGHT JOIN lab.b b ON c.p = b.id WHERE {0}",
    "SELECT b.*, c.id AS third FROM lab.a a JOIN lab.b b ON {0} LEFT JOIN lab.a c ON c.id = b.x OR c.x = b.x",
    "WITH b AS (SELECT * FROM lab.b WHERE id > 3) SELECT a.id, count(*) AS n FROM lab.a a, b WHERE {0} GROUP BY 1",
    "SELECT a.id, (SELECT count(*) FROM lab.b b WHERE {0}) AS n FROM lab.a a",
    "SELECT a.id FROM lab.a a WHERE NOT EXISTS (SELECT 1 FROM lab.b b WHERE {0})",
]
CONDITIONS = [
    *("timestamp < {t}", "timestamp >= {t}", "{t} > timestamp", "timestamp = {t}", "timestamp BETWEEN {t} AND {u}"),
    *("NOT timestamp <= {t}", "timestamp IS NULL", "session_id = {s}", "session_id > {s}", "session_id <= {s}"),
    *("session_id IN ({s}, 's03')", "role = 'user'", "contains_tokens(search_text, 'tea')"),
]
BUCKETS = ["CAST(timestamp AS DATE)", "date_trunc('week', timestamp)", "date_part('hour', timestamp)", "role"]
READS = [
    "SELECT message_id FROM core.messages WHERE {where}",
    "SELECT {bucket} AS bucket, count(*) AS n, max(length(search_text)) FROM core.messages WHERE {where} GROUP BY 1",
    "SELECT message_id, search_text FROM core.messages WHERE {where} ORDER BY timestamp DESC, message_id LIMIT 7",
    "SELECT a.id, message_id FROM lab.a a LEFT JOIN core.messages m ON m.seq = a.id WHERE {where}",
]


@pytest.fixture(scope="module")
def lakes(tmp_path_factory):
    """The same rows in many segments, some with sidecars, and in one."""
    draw = random.Random(0)

    def link(number):
        numbers, texts = [None, 0, 1, 2, 3, 4, 5], [None, "", "p", "q", "r"]
        return dict(zip(LINKS, (number, *draw.choices(numbers, k=2), *draw.choices(texts, k=2)), strict=True))

    def message(number):
        time = START + timedelta(hours=3 * (number + draw.randrange(12))) if number % 17 else None
        text = draw.choice([None, "tea " * 60, "milk"])
        keys = {"session_id": f"s{number // 10:02}", "message_id": f"m{number}", "seq": number}
        return keys | {"timestamp": time, "role": draw.choice(["user", "assistant"]), "search_text": text}

    tables = [(source_table("lab", name, **LINKS), [*map(link, range(30))]) for name in "ab"]
    tables.append((MESSAGES, [*map(message, range(160))]))
    cut = [(table, [rows[n : n + 20] for n in range(0, len(rows), 20)]) for table, rows in tables]
    with (
        agentlake.open(write_store(tmp_path_factory.mktemp("cut"), cut, sidecars=lambda n: n % 3)) as quick,
        agentlake.open(write_store(tmp_path_factory.mktemp("whole"), [(t, [rows]) for t, rows in tables])) as plain,
    ):
        yield quick, plain


def compared_plan(lakes, sql, dialect):
    found, expected = (lake.sql(sql, dialect=dialect, use_index=lake is lakes[0]) for lake in lakes)
    arrange = list if dialect == "sqlite" and "lab.b" in sql else Counter
    assert (found.columns, arrange(found.fetchall())) == (expected.columns, arrange(expected.fetchall())), sql
    return found._subquery.plan


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_join_on_or(lakes, dialect):
    draw = random.Random(dialect)
    conditions = [" OR ".join(draw.sample(BRANCHES, draw.choice([2, 2, 3]))) for _ in range(4 * len(JOINS))]
    statements = [join.format(condition) for join, condition in zip(JOINS * 4, conditions, strict=True)]
    assert sum("#branch" in compared_plan(lakes, sql, dialect).body for sql in statements) > len(statements) / 4


@pytest.mark.parametrize("dialect", DIALECTS)
def test_ranges_buckets_and_pages(lakes, dialect):
    draw = random.Random(dialect)

    def condition():
        times = sorted(START + timedelta(hours=3 * draw.randrange(175)) for _ in "tu")
        t, u = (f"'{time:%Y-%m-%dT%H:%M:%S}.000Z'" for time in times)
        return draw.choice(CONDITIONS).format(t=t, u=u, s=f"'s{draw.randrange(17):02}'")

    skipping = 0
    for read in READS * 10:
        where = draw.choice(["{}", "{} AND {}", "{} OR {}", "{} OR ({} AND {})"]).format(*(condition() for _ in "abc"))
        bucket = "date(timestamp)" if dialect == "sqlite" else draw.choice(BUCKETS)
        plan = compared_plan(lakes, read.format(where=where, bucket=bucket), dialect)
        skipping += any(len(scan.segments) < len(scan.table.segments) for scan in plan.scans)
    assert skipping >= 3


def test_an_unequal_row_in_a_range_exists_where_duckdb_finds_one(lakes):
    draw = random.Random(0)
    for _ in range(12):
        key, place = draw.choice(["b.s = a.s AND ", ""]), draw.choice(["x", "id"])
        within = f"b.{place} {draw.choice(['>', '>='])} a.x AND b.{place} {draw.choice(['<', '<='])} a.y + 1"
        unequal = draw.choice(["b.t <> a.t", "a.x <> b.y", "b.id / 9 <> a.x"])
        sql = f"SELECT id, EXISTS (SELECT 1 FROM lab.b b WHERE {key}{within} AND {unequal}) FROM lab.a a ORDER BY id"
        found = lakes[0].sql(sql, dialect="sqlite")
        assert "ASOF" in found._subquery.plan.body
        assert found.fetchall() == lakes[1].sql(sql.replace("/", "//")).fetchall(), sql


@pytest.mark.parametrize(
    ("rows", "is_known"),
    [
        ("WITH c AS (FROM messages), t AS (SELECT c.timestamp AS x FROM c)", True),
        ("WITH t AS (SELECT timestamp AS x FROM messages UNION ALL SELECT created_at FROM (FROM sessions))", True),
        ("WITH t AS (SELECT timestamp AS x FROM messages UNION ALL BY NAME SELECT created_at FROM sessions)", False),
        ("WITH t AS (SELECT timestamp::DATE AS x FROM messages)", False),
        ("WITH t(other, x) AS (SELECT timestamp AS x, timestamp::DATE FROM messages)", False),
        ("WITH t AS (SELECT * REPLACE (INTERVAL 9 DAY AS x) FROM (SELECT timestamp AS x FROM messages))", False),
        ("WITH t AS (SELECT unnest({'x': DATE '2020-01-01'}), timestamp AS x FROM messages)", False),
        ("WITH c AS (SELECT timestamp AS x FROM messages), t AS (WITH c AS (SELECT current_date AS x) FROM c)", False),
    ],
)
def test_a_time_is_followed_through_the_queries_that_pass_it_on(lakes, rows, is_known):
    sql = f"{rows} SELECT date_trunc('week', t.x), hour(t.x), count(*) FROM t GROUP BY ALL"
    plan = compared_plan(lakes, sql, "duckdb")
    assert ("make_timestamptz" in plan.body) == is_known
