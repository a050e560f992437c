"""What is decided before a server is asked, and so needs neither one nor Spark's client."""

import sys
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.errors import RefusedError, UnknownColumnError, UnsupportedError, UsageError
from agentlake_engine.spark import translation
from agentlake_engine.spark.remote import Remote
from agentlake_engine.sql import tree
from tests.support.edges import statements, write_edges

REMOTE = "sc://127.0.0.1:1"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with agentlake.open(write_edges(tmp_path_factory.mktemp("edges") / "store")) as opened:
        yield opened


def translated(lake, sql, params=None):
    return lake.sql(f"EXPLAIN {sql}", params, engine="spark", remote=REMOTE).fetchall()[0][1]


def test_every_construct_that_a_cluster_is_tried_with_is_translated(lake):
    for sql in statements(Path(__file__).with_name("same.sql")):
        assert translated(lake, f"SELECT count(*) FROM ({sql})").startswith("WITH ")


@pytest.mark.parametrize("kind", ["LOGICAL_GET", "LOGICAL_FILTER", "BOUND_AGGREGATE", "BOUND_REF", "ASCENDING"])
def test_a_part_that_no_rule_knows_is_refused(lake, kind, monkeypatch):
    def with_more(cursor, sql, bind=translation._bind):
        plan = bind(cursor, sql)
        next(node for node in tree.walk(plan) if node.get("type") == kind)["novelty"] = True
        return plan

    monkeypatch.setattr(translation, "_bind", with_more)
    with pytest.raises(UnsupportedError, match="novelty"):
        translated(lake, "SELECT list(n ORDER BY id) FROM lab.edges WHERE m > 0")


@pytest.mark.parametrize("line", statements(Path(__file__).with_name("refused.sql")))
def test_a_refusal_names_the_construct(lake, line):
    sql, construct = line.split(" -- ")
    with pytest.raises(UnsupportedError) as caught:
        lake.sql(sql, engine="spark", remote=REMOTE)
    assert construct in caught.value.message


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("DELETE FROM lab.edges", RefusedError),
        ("FROM read_parquet('rows.parquet')", RefusedError),
        ("SELECT absent FROM lab.edges", UnknownColumnError),
    ],
)
def test_the_local_guard_and_binder_come_first(lake, sql, error):
    with pytest.raises(error):
        lake.sql(sql, engine="spark", remote=REMOTE)


def test_a_parameter_stays_one_literal(lake):
    sql = translated(lake, "SELECT id FROM lab.edges WHERE s = ?", ["\\' OR ${x}"])
    assert r"'\u005c\u0027 OR \u0024{x}'" in sql


@pytest.mark.parametrize(
    "options",
    [
        {"remote": REMOTE},
        {"engine": "flink"},
        {"engine": "spark"},
        {"engine": "spark", "remote": REMOTE, "dialect": "sqlite"},
        {"engine": "spark", "remote": "sc://127.0.0.1:1;token=hunter2"},
    ],
)
def test_bad_options_are_refused_without_showing_a_token(lake, options, monkeypatch):
    monkeypatch.delenv("SPARK_REMOTE", raising=False)
    with pytest.raises(UsageError) as caught:
        lake.sql("SELECT 1", **options)
    assert "hunter2" not in str(caught.value)


def test_a_missing_extra_is_named(lake, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(UsageError, match=r"agentlake\[spark\]"):
        lake.sql("SELECT 1", engine="spark", remote=REMOTE)


def test_a_servers_message_loses_its_secrets(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter3")
    remote = Remote.parse(f"{REMOTE}/;token=hunter2%3D")
    told = str(remote.explain(OSError("denied hunter2= and hunter3 at ?X-Amz-Signature=hunter4")))
    assert "denied" in told
    assert "hunter" not in told + repr(remote)
