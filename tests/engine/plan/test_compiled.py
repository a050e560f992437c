"""A statement is compiled once, and bound to the files of each snapshot."""

from datetime import UTC, datetime, timedelta

import pytest

import agentlake
from agentlake_engine.errors import LimitError, QueryError, UnknownColumnError
from agentlake_engine.plan import planner
from agentlake_engine.schema.core import MESSAGES
from tests.support.stores import source_table, write_store

ALL = ("duckdb", "pond", "sqlite")


@pytest.fixture
def compiled(monkeypatch):
    """The statements that have been compiled."""
    seen, real = [], planner.compile_statement

    def record(setting, translation, **options):
        seen.append(translation.sql)
        return real(setting, translation, **options)

    monkeypatch.setattr(planner, "compile_statement", record)
    return seen


def write_items(root, *segments, **types):
    table = source_table("lab", "items", indexed=("note",), **(types or {"n": "BIGINT", "note": "VARCHAR"}))
    return write_store(root, [(table, list(segments))])


@pytest.mark.parametrize("dialect", ALL)
def test_a_kept_statement_reads_the_new_snapshot(tmp_path, compiled, dialect):
    sql = "SELECT n FROM items WHERE contains_tokens(note, 'tea') ORDER BY n"
    with agentlake.open(write_items(tmp_path, [{"n": 1, "note": "tea"}, {"n": 2, "note": "milk"}])) as lake:
        before = lake.sql(sql, dialect=dialect)
        assert lake.sql(f"/* trace 7 */ {sql}", dialect=dialect).fetchall() == [(1,)]
        write_items(tmp_path, [{"n": 3, "note": "milk"}, {"n": 4, "note": "tea"}])
        assert lake.sql(sql, dialect=dialect).fetchall() == [(4,)]
        assert before.fetchall() == [(1,)]
    assert len(compiled) == 1


def test_a_table_that_changes_shape_is_compiled_for_again(tmp_path):
    with agentlake.open(write_items(tmp_path, [{"n": 1, "note": "tea"}])) as lake:
        assert lake.sql("FROM items").types == ["BIGINT", "VARCHAR"]
        assert lake.sql("SELECT n FROM items").fetchall() == [(1,)]
        write_items(tmp_path, [{"note": "tea"}], note="VARCHAR")
        assert lake.sql("FROM items").types == ["VARCHAR"]
        with pytest.raises(UnknownColumnError):
            lake.sql("SELECT n FROM items")


def test_a_compared_parameter_needs_no_compiling(lake, compiled):
    sql = "SELECT count(*) FROM messages WHERE session_id = ? AND search_text LIKE ? LIMIT ?"
    found = [lake.sql(sql, values).fetchall() for values in (["a", "note%", 1], ["b", "note%", 2], ["a", "% 2", 1])]
    assert found == [[(2,)], [(1,)], [(1,)]]
    assert len(compiled) == 1


def test_any_other_parameter_decides_afresh(lake):
    sql = "SELECT json_extract_string(options, ?) FROM messages LIMIT 1"
    assert lake.sql(sql, ["$.source.line"]).fetchall() == [("1",)]
    assert lake.sql(sql, ["$.source.raw_record.n"]).fetchall() == [("2",)]
    assert lake.sql(sql, ["$.anthropic.usage.*"]).types == ["VARCHAR[]"]
    assert [lake.sql("SELECT ?", [value]).types for value in (1, True, 2**40)] == [["INTEGER"], ["BOOLEAN"], ["BIGINT"]]
    with pytest.raises(QueryError, match="placeholders"):
        lake.sql(sql, [])


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "SELECT random(), now()"),
        ("pond", "SELECT random(), now()"),
        ("sqlite", "SELECT random()"),
        ("sqlite", "SELECT random() FROM sqlite_master LIMIT 1"),
        ("sqlite", "SELECT strftime('%f', 'no' || 'w')"),
    ],
)
def test_no_answer_is_kept(lake, dialect, sql):
    answers = [lake.sql(sql, dialect=dialect, source="core").fetchall()[0] for _ in range(200)]
    assert all(len(set(column)) > 1 for column in zip(*answers, strict=True))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """A file for each of four days, and one for now."""
    times = [*(datetime(2020, 1, day, 12, tzinfo=UTC) for day in (1, 2, 3, 4)), datetime.now(UTC) - timedelta(hours=1)]
    segments = [[{"session_id": f"s{n}", "timestamp": time}] for n, time in enumerate(times)]
    with agentlake.open(write_store(tmp_path_factory.mktemp("days"), [(MESSAGES, segments)])) as lake:
        yield lake


@pytest.mark.parametrize(
    ("condition", "sessions", "files"),
    [
        ("timestamp >= '2020-01-04 12:00:00'", "34", 2),
        ("timestamp <= TIMESTAMP '2020-01-02 12:00:00'", "01", 2),
        ("'2020-01-02 13:00:00+02:00' > timestamp", "0", 1),
        ("timestamp BETWEEN DATE '2020-01-02' AND DATE '2020-01-02' + 2", "12", 2),
        ("timestamp NOT BETWEEN DATE '2020-01-02' AND DATE '2020-01-04'", "034", 5),
        ("timestamp < '2020-01-02' OR (timestamp = '2020-01-03 12:00' AND session_id < 't')", "02", 2),
        ("timestamp < '2020-01-02' OR role IS NULL", "01234", 5),
        ("timestamp > now() - INTERVAL 7 DAY", "4", 1),
        ("timestamp < now() - INTERVAL 7 DAY", "0123", 5),
        ("timestamp > timestamp - INTERVAL 1 DAY", "01234", 5),
        ("timestamp > $since AND session_id <> 's4'", "3", 2),
        ("session_id > 's2' OR session_id IN ('s0')", "034", 4),
    ],
)
def test_files_are_left_out_by_their_ranges(days, condition, sessions, files):
    sql = f"SELECT string_agg(session_id[2], '' ORDER BY session_id) FROM messages WHERE {condition}"
    params = {"since": datetime(2020, 1, 4, tzinfo=UTC)} if "$" in condition else None
    assert days.sql(sql, params).fetchall() == [(sessions,)]
    assert f"({files} of 5 files)" in days.sql(f"EXPLAIN {sql}", params).fetchall()[0][1]


@pytest.mark.parametrize(
    ("sql", "answer"),
    [
        (f"SELECT {' + '.join(['id'] * 1000)} FROM swarm.tasks", 1000),
        (f"SELECT count(*) FROM swarm.tasks WHERE {' || '.join(['status'] * 1000)} LIKE 'done%'", 1),
        (f"SELECT count(*) FROM messages WHERE session_id = 'a' {' || $none' * 1000}", 2),
        (f"SELECT count(*) FROM swarm.tasks WHERE {' OR '.join(f'id = {n}' for n in range(1000))}", 1),
        (f"SELECT {'abs(' * 1000}id{')' * 1000} FROM swarm.tasks", 1),
        (f"SELECT sum(n) FROM ({' UNION ALL '.join(['SELECT 1 AS n'] * 1000)})", 1000),
        (f"FROM (SELECT 1 AS n{' UNION SELECT 2 EXCEPT SELECT 2' * 100})", 1),
        (f"SELECT id FROM {'(SELECT id FROM ' * 100}swarm.tasks{')' * 100}", 1),
        (f"SELECT count(*) FROM swarm.tasks{' LEFT JOIN (SELECT 1) ON true' * 260}", 1),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_long_statement_is_answered(lake, sql, answer):
    assert lake.sql(sql, {"none": ""} if "$" in sql else None).fetchall() == [(answer,)]


@pytest.mark.parametrize("dialect", ["pond", "sqlite"])
@pytest.mark.parametrize(
    ("term", "operator", "answer"), [("id", "+", 1000), ("status", "||", "done" * 1000)], ids=["+", "||"]
)
def test_so_is_a_translated_one(lake, dialect, term, operator, answer):
    sql = f"SELECT {operator.join([term] * 1000)} FROM swarm.tasks"
    assert lake.sql(sql, dialect=dialect).fetchall() == [(answer,)]


@pytest.mark.parametrize("terms", [1201, 50_000])
def test_a_deeper_one_is_refused_by_its_limit(lake, terms):
    with pytest.raises(LimitError, match="1,200 levels"):
        lake.sql(f"SELECT {' + '.join(['id'] * terms)} FROM swarm.tasks")
