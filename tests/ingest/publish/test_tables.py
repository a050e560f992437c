"""``publish --layout tables``. The scale suite runs ``TestAnyTablesTarget`` on S3 as well."""

import io
import json
import shutil
from collections import Counter
from itertools import count
from pathlib import Path

import duckdb
import polars
import pyarrow.parquet as pq
import pytest

import agentlake
from agentlake_engine.errors import StoreError
from agentlake_ingest.publish.targets import open_to_read
from tests.support.publishing import stop
from tests.support.syncing import exchange, execute, manifest_of, traces_of
from tests.support.transcripts import write_claude


def publish(url, store, **options):
    return agentlake.publish(url, store, layout="tables", **options)


def messages(url):
    """How often a reader that takes every file finds each message."""
    place = open_to_read(url)
    files = (place.get(key).data for key, _ in place.list("messages") if key.endswith(".parquet"))
    return Counter(each for data in files for each in pq.read_table(io.BytesIO(data))["message_id"].to_pylist())


def is_complete(url):
    return json.loads(open_to_read(url).get("snapshot.json").data)["complete"]


def through_views(folder, store):
    """As ``contents`` gives them."""
    with duckdb.connect() as database:
        database.execute(f"SET TimeZone = 'UTC'; {Path(folder, 'views.sql').read_text()}")
        found = {}
        for table in manifest_of(store).tables:
            if not table.internal:
                name = f'"{table.name}"' if table.schema == "core" else f'{table.schema}."{table.name}"'
                rows = database.sql(f"FROM {name}")
                assert rows.columns == [column.name for column in table.nameable_columns]
                found[table.qualified_name] = sorted(map(repr, rows.to_arrow_table().to_pylist()))
        return found


def through_agentlake(store):
    with agentlake.open(store) as lake:
        return {
            table.qualified_name: sorted(map(repr, rows.arrow().to_pylist()))
            for table in lake.manifest.tables
            if not table.internal
            for names in [", ".join(f'"{each.name}"' for each in table.nameable_columns)]
            for rows in [lake.sql(f'SELECT {names} FROM {table.schema}."{table.name}"')]
        }


class TestAnyTablesTarget:
    def test_only_what_changed_is_written(self, history, url):
        first = publish(url, history[0])
        assert (first.copied_files, publish(url, history[0]).copied_files) == (first.files, 0)
        report = publish(url, history[1])
        assert 0 < report.copied_files < report.files
        assert (len(messages(url)), is_complete(url)) == (8, True)

    def test_stopped_at_any_write_it_has_no_row_twice(self, history, url, tmp_path, monkeypatch):
        relabelled = shutil.copytree(history[0], tmp_path / "relabelled")
        agentlake.sync(store=relabelled, user="someone else")
        kind, seen = type(open_to_read(url)), set()
        for step in count(0, 3):
            publish(url, history[1], force=step > 0)
            writes = count()

            def counted(method, step=step, writes=writes):
                return lambda *arguments: stop() if next(writes) == step else method(*arguments)

            with monkeypatch.context() as patch:
                for name in ("move", "delete"):
                    patch.setattr(kind, name, counted(getattr(kind, name)))
                try:
                    publish(url, relabelled)
                    break
                except KeyboardInterrupt:
                    assert set(messages(url).values()) <= {1}
                    assert not is_complete(url) or len(messages(url)) == 8
                    seen.add(is_complete(url))
            publish(url, relabelled)
            assert (list(messages(url).values()), is_complete(url)) == ([1] * 12, True)
            assert not list(open_to_read(url).list("_waiting"))
        assert False in seen

    def test_an_older_snapshot_and_the_other_layout_are_refused(self, history, url):
        publish(url, history[1])
        with pytest.raises(StoreError, match="which is newer"):
            publish(url, history[0])
        with pytest.raises(StoreError, match="--layout tables"):
            agentlake.publish(url, history[1], force=True)
        publish(url, history[0], force=True)
        assert len(messages(url)) == 4


def test_duckdb_and_polars_read_every_column_after_every_change(store, projects, tmp_path):
    folder = tmp_path / "bi [x]=1"
    script = """
        CREATE TABLE "a/b" (mixed, data BLOB); INSERT INTO "a/b" VALUES (1, x'00'), ('two', NULL);
        CREATE TABLE users (name, password); INSERT INTO users VALUES ('ann', 'swordfish');
        CREATE TABLE empty (a INTEGER);
    """
    write_claude(projects, "a", exchange("a"))
    changes = [
        lambda: agentlake.sync([projects, execute(tmp_path / "messages.db", script)], store),
        lambda: agentlake.sync(write_claude(projects, "fork", exchange("a") + exchange("b", at=9)), store),
        lambda: agentlake.sync([projects, "fork"], store, user="someone else"),
        lambda: agentlake.forget("a", store),
        lambda: agentlake.sync(execute(tmp_path / "messages.db", "DROP TABLE users"), store),
    ]
    for change in changes:
        change()
        publish(folder, store)
        assert through_views(folder, store) == through_agentlake(store)
        assert traces_of(folder, "swordfish") == []
    assert not (folder / "messages-source/users").exists()
    frame = polars.read_parquet(list(folder.glob("messages/**/*.parquet")), glob=False)
    assert frame["options"].str.json_path_match("$.source.raw_record.uuid").to_list() == frame["message_id"].to_list()
    assert frame["user_name"].unique().to_list() == ["someone else"]


def test_a_store_of_the_first_release_gives_the_tables_that_it_has(tmp_path):
    old = shutil.copytree(Path(__file__).parents[2] / "released/format-1-agents", tmp_path / "old")
    publish(tmp_path / "tables", old)
    assert through_views(tmp_path / "tables", old) == through_agentlake(old)
