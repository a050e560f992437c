from pathlib import Path

import duckdb
import pytest

import agentlake
from agentlake_engine.dialects import DIALECTS, load_dialect
from agentlake_engine.plan.plans import Plan
from agentlake_engine.run.database import Database, Resources
from agentlake_engine.run.subquery import Subquery
from agentlake_engine.store.folder import Store
from tests.support.stores import source_table, write_store

LINES = Path(__file__).with_name("refused.sql").read_text().splitlines()
REFUSED = [line for line in LINES if not line.startswith("--")]
#: SQLite answers these from the schema alone, and its users rely on that.
FINE_IN_SQLITE = ("PRAGMA", "EXPLAIN (", 'SELECT "#row"')


@pytest.fixture
def plain_root(tmp_path):
    return write_store(tmp_path / "lake", [(source_table("app", "t", role="VARCHAR"), [[{"role": "user"}]])])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_statement_is_refused_and_nothing_changes(plain_root, tmp_path, dialect):
    before = contents(tmp_path)
    places = {"file": next((plain_root / "data").iterdir()), "out": tmp_path / "out"}
    answered = []
    with agentlake.open(plain_root) as lake:
        for line in REFUSED:
            if dialect == "sqlite" and line.startswith(FINE_IN_SQLITE):
                continue
            try:
                lake.sql(line.format(**places), dialect=dialect).fetchall()
                answered.append(line)
            except agentlake.Error as error:
                assert error.exit_code == 2, line
    assert answered == []
    assert contents(tmp_path) == before


@pytest.fixture
def database(plain_root, tmp_path):
    return Database(Store(plain_root), load_dialect("duckdb"), Resources(), str(tmp_path / "spill"))


@pytest.fixture
def cursor(database):
    return database.cursor()


def test_the_second_layer_alone_stops_a_write_in_a_cte(plain_root, database, cursor):
    before = contents(plain_root)
    plan = Plan(f"WITH w AS (COPY (SELECT 1) TO '{next((plain_root / 'data').iterdir())}') SELECT * FROM w")
    statement = Subquery(plan, ["n"], ["BIGINT"], database)
    with pytest.raises(duckdb.Error):
        statement.run(cursor, statement.select(["*"])).fetchall()
    assert contents(plain_root) == before


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_text('{root}/CURRENT')",
        "FROM read_text('{root}/data/../CURRENT')",
        "COPY (SELECT 1) TO '{root}/out.csv'",
        "SET enable_external_access = true",
        "SET threads = 1",
        "LOAD httpfs",
    ],
)
def test_the_third_layer_alone_keeps_to_the_data_files(plain_root, cursor, sql):
    with pytest.raises((duckdb.PermissionException, duckdb.InvalidInputException)):
        cursor.execute(sql.format(root=plain_root)).fetchall()
