"""Columns that are there only by name, and those that are looked up in another table."""

import pytest
from msgspec.structs import replace

import agentlake
from agentlake_engine.errors import QueryError, UnknownColumnError, UnknownTableError
from agentlake_engine.schema import hints
from tests.support.named import NOTES, write_named

ALL = ("duckdb", "pond", "sqlite")
VISIBLE = ["session_id", "body"]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    with agentlake.open(write_named(tmp_path_factory.mktemp("named") / "store")) as lake:
        yield lake


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The same rows, without the columns and tables that came later."""
    with agentlake.open(write_named(tmp_path_factory.mktemp("released") / "store", released=True)) as lake:
        yield lake


def answer(lake, sql, dialect="duckdb"):
    result = lake.sql(sql, dialect=dialect)
    return result.columns, sorted(result.fetchall(), key=repr)


@pytest.mark.parametrize("dialect", ALL)
@pytest.mark.parametrize(
    ("sql", "columns", "rows"),
    [
        ("SELECT seq, repo FROM notes", ["seq", "repo"], [(1, "lake"), (1, None), (2, "lake"), (7, "pond")]),
        ("SELECT n.repo FROM notes n WHERE n.seq = 7", ["repo"], [("pond",)]),
        ("SELECT core.notes.repo FROM core.notes WHERE seq = 7", ["repo"], [("pond",)]),
        ("SELECT * FROM notes WHERE repo = 'pond'", VISIBLE, [("b", "old tea")]),
        ("SELECT n.*, n.seq FROM notes n WHERE repo = 'pond'", [*VISIBLE, "seq"], [("b", "old tea", 7)]),
        ("SELECT seq FROM notes WHERE is_copy", ["seq"], [(2,)]),
        ("SELECT count(*) AS n FROM notes WHERE NOT is_copy", ["n"], [(3,)]),
        (
            "SELECT repo, count(*) AS n FROM notes n GROUP BY n.repo ORDER BY n DESC LIMIT 1",
            None,
            [("lake", 2)],
        ),
        ("SELECT repo, count(*) AS notes FROM notes GROUP BY 1 HAVING notes > 1", None, [("lake", 2)]),
        ("SELECT max(seq) AS seq FROM notes WHERE seq < 7", ["seq"], [(2,)]),
        ("SELECT coalesce(repo, '-') AS repo FROM notes WHERE repo IS NULL", ["repo"], [("-",)]),
        ("SELECT repo, n.repo AS own FROM notes n JOIN lab.jobs j ON j.seq = n.seq", None, [("job", "pond")]),
        ("SELECT seq FROM notes JOIN lab.owners USING (repo)", ["seq"], [(7,)]),
        ("SELECT owner FROM lab.owners JOIN notes USING (repo)", ["owner"], [("ada",)]),
        ("SELECT n.* FROM notes n JOIN lab.owners USING (repo)", VISIBLE, [("b", "old tea")]),
        ("SELECT * FROM notes JOIN lab.owners USING (repo)", None, [("b", "old tea", "pond", "ada")]),
        ("SELECT * FROM notes a JOIN notes b USING (repo) WHERE a.seq = 7", VISIBLE * 2, [("b", "old tea") * 2]),
        ("SELECT a.seq FROM notes a NATURAL JOIN notes b WHERE b.repo IS NULL", None, [(1,)]),
        ("SELECT seq FROM notes WHERE repo IN (SELECT repo FROM notes WHERE seq = 7)", None, [(7,)]),
        ("SELECT turn FROM core.steps WHERE repo IN (SELECT repo FROM notes WHERE seq = 7)", None, [(2,)]),
        (
            "SELECT (SELECT owner FROM lab.owners o WHERE o.repo = n.repo) FROM notes n WHERE seq = 7",
            None,
            [("ada",)],
        ),
        ("SELECT (SELECT max(seq) FROM notes) AS seq FROM lab.owners", ["seq"], [(7,)]),
        (
            "SELECT n FROM roster JOIN (SELECT repo, count(*) AS n FROM notes GROUP BY repo) c USING (repo)",
            None,
            [(2,)],
        ),
        ("SELECT x.repo FROM (SELECT repo, seq FROM notes) x WHERE seq = 7", ["repo"], [("pond",)]),
        (
            "WITH a AS (SELECT repo, max(seq) AS top FROM notes GROUP BY repo) SELECT repo, top, n FROM a"
            " JOIN (SELECT repo, count(*) AS n FROM notes GROUP BY repo) b USING (repo)",
            None,
            [("lake", 2, 2), ("pond", 7, 1)],
        ),
        ("SELECT * FROM notes WHERE seq = 7 UNION ALL SELECT 'x', 'y'", VISIBLE, [("b", "old tea"), ("x", "y")]),
        ("SELECT seq FROM notes UNION SELECT seq FROM notes ORDER BY seq DESC LIMIT 1", None, [(7,)]),
        ("SELECT seq, repo FROM fts('notes', 'tea') WHERE _score > 0", None, [(2, "lake"), (7, "pond")]),
        ("SELECT * FROM contains_tokens('notes', 'tea') WHERE repo = 'pond'", VISIBLE, [("b", "old tea")]),
        ("SELECT * FROM core.steps", ["session_id", "turn", "repo"], [("a", 1, "lake"), ("b", 2, "pond")]),
        ("SELECT * FROM steps", ["title"], [("build",)]),
        ("SELECT machine, seq FROM notes WHERE seq = 7", None, [(None, 7)]),
    ],
)
def test_a_column_is_there_when_named(named, dialect, sql, columns, rows):
    found = answer(named, sql, dialect)
    assert found[1] == rows
    assert columns in (None, found[0])


@pytest.mark.parametrize("dialect", ALL)
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM notes",
        "SELECT * FROM notes NATURAL JOIN (SELECT 'a' AS session_id, repo FROM lab.jobs) j",
        "SELECT repo, seq FROM notes, lab.jobs",
        "SELECT (SELECT count(*) FROM notes WHERE repo = 'job') FROM lab.jobs",
        "SELECT (SELECT count(*) FROM notes j WHERE j.session_id < repo) FROM lab.jobs j",
        "SELECT body AS repo FROM notes WHERE repo = 'old tea'",
        "SELECT body AS seq, count(*) FROM notes GROUP BY seq ORDER BY seq",
        "WITH c(repo) AS (SELECT 'x') SELECT repo FROM notes, c",
    ],
)
def test_a_statement_that_needs_none_keeps_its_meaning(named, released, dialect, sql):
    assert answer(named, sql, dialect) == answer(released, sql, dialect)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "DESCRIBE notes"),
        ("duckdb", "SELECT * FROM information_schema.columns WHERE table_name = 'notes'"),
        ("duckdb", "SELECT repo FROM notes, (SELECT unnest({'repo': 'x'}))"),
        ("duckdb", "SELECT * FROM lab.jobs, LATERAL (SELECT count(*) FROM notes WHERE repo = 'job')"),
        ("duckdb", "SELECT repo FROM notes repo"),
        ("duckdb", "SELECT list_transform([1], lambda seq: seq + 1) FROM notes"),
        ("sqlite", 'SELECT "repo" FROM notes'),
        ("sqlite", "PRAGMA table_info(notes)"),
    ],
)
def test_so_does_one_in_a_dialects_own_words(named, released, dialect, sql):
    assert answer(named, sql, dialect) == answer(released, sql, dialect)


@pytest.mark.parametrize(
    "listed",
    [
        "n",
        "to_json(n)",
        "COLUMNS(*)",
        "COLUMNS('.*o.*')",
        "COLUMNS(lambda c: c > 'a')",
        "* LIKE '%o%'",
        "* EXCLUDE (body)",
        "#2",
    ],
)
@pytest.mark.parametrize("name", ["repo", "n.repo"])
def test_a_named_column_stays_out_of_whole_rows(named, released, listed, name):
    found = answer(named, f"SELECT {listed} FROM notes n WHERE {name} = 'pond'")
    assert found == answer(released, f"SELECT {listed} FROM notes n WHERE session_id = 'b'")


def test_an_expression_is_named_as_it_was_written(named):
    assert answer(named, "SELECT max(n.seq), min(repo.upper()) FROM notes n") == (
        ["max(n.seq)", "min(repo.upper())"],
        [(7, "LAKE")],
    )


@pytest.mark.parametrize("dialect", ALL)
def test_a_wrong_name_is_still_an_error(named, dialect):
    with pytest.raises(QueryError, match=r"(?i)ambiguous"):
        named.sql("SELECT repo FROM notes a, notes b", dialect=dialect)
    with pytest.raises(QueryError, match=r"(?i)ambiguous"):
        named.sql("SELECT repo, n.seq FROM notes n, lab.jobs, lab.owners", dialect=dialect)
    with pytest.raises(UnknownColumnError, match=r"Did you mean notes\.repo.*by name seq, repo"):
        named.sql("SELECT repos FROM notes", dialect=dialect)
    with pytest.raises(UnknownColumnError):
        named.sql("SELECT repo FROM (SELECT * FROM notes WHERE repo = 'pond')", dialect=dialect)
    with pytest.raises(UnknownColumnError):
        named.sql("SELECT line FROM notes", dialect=dialect)


def test_a_lookup_is_joined_only_when_named(named):
    def joins(sql):
        return any("JOIN" in plan.upper() for _, plan in named.sql(f"EXPLAIN {sql}").fetchall())

    assert joins("SELECT repo FROM core.steps")
    assert not joins("SELECT count(*) FROM core.steps WHERE turn = 1")
    assert not joins("SELECT *, seq FROM notes")


@pytest.mark.parametrize("dialect", ALL)
def test_what_an_older_store_lacks_is_promised(released, monkeypatch, dialect):
    monkeypatch.setattr(hints, "TABLES", (NOTES, replace(NOTES, name="later")))
    with pytest.raises(UnknownColumnError, match="next sync adds it to notes"):
        released.sql("SELECT repo FROM notes", dialect=dialect)
    with pytest.raises(UnknownTableError, match="next sync adds it"):
        released.sql("SELECT 1 FROM later", dialect=dialect)


@pytest.mark.parametrize("order", ["ALL", "ALL DESC", "COLUMNS(*)", "*"])
@pytest.mark.parametrize(
    "select",
    [
        "SELECT repo, count(*) FROM notes GROUP BY ALL",
        "SELECT -seq, body FROM notes",
        "SELECT -n.seq, body FROM notes n",
        "SELECT -a.seq, -b.seq FROM notes a JOIN notes b USING (repo)",
    ],
)
def test_order_by_all_means_the_select_list(named, select, order):
    by_position = "1 DESC, 2 DESC" if "DESC" in order else "1, 2"
    assert (
        named.sql(f"{select} ORDER BY {order}").fetchall() == named.sql(f"{select} ORDER BY {by_position}").fetchall()
    )
