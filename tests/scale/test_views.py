"""A store's own views and macros, from S3 and on a cluster."""

import shutil

import pytest

import agentlake
from agentlake.demo import build_demo
from agentlake_engine.store.remote import RemoteStore

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("cache")]

VIEWS = """
    CREATE VIEW failed (tool) AS SELECT tool_name, duration_ms FROM tool_uses WHERE outcome = 'error';
    CREATE VIEW slow AS FROM failed WHERE duration_ms > 0;
    CREATE MACRO seconds(ms) AS ms // 1000;"""
QUERY = "SELECT tool, max(seconds(duration_ms)) AS longest FROM slow GROUP BY tool ORDER BY tool"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    build_demo(store := tmp_path_factory.mktemp("views") / "lake")
    (store / "views.sql").write_text(VIEWS)
    return store


def test_a_reader_in_s3_follows_them_and_asks_for_them_only_when_it_needs_to(demo, url, tmp_path, monkeypatch):
    store, asked, views = shutil.copytree(demo, tmp_path / "lake"), [], RemoteStore.own_file
    monkeypatch.setattr(RemoteStore, "own_file", lambda self, name: asked.append(1) or views(self, name))
    agentlake.publish(url, store)
    with agentlake.open(url) as remote, agentlake.open(store) as local:
        assert remote.sql("SELECT count(*) FROM sessions").fetchall() and not asked
        for dialect in ("sqlite", "pond", "duckdb"):
            assert remote.sql(QUERY, dialect=dialect).fetchall() == local.sql(QUERY).fetchall() != []
        (store / "views.sql").write_text("CREATE VIEW slow AS SELECT 1; CREATE VIEW fresh AS SELECT 2")
        agentlake.publish(url, store)
        assert remote.sql("FROM fresh, slow").fetchall() == [(2, 1)]
        assert [table.name for table in remote.schema().tables if table.rows is None] == ["slow", "fresh"]


def test_a_cluster_runs_them(demo, sail):
    with agentlake.open(demo) as lake:
        assert lake.sql(QUERY, engine="spark", remote=sail.remote).fetchall() == lake.sql(QUERY).fetchall()
