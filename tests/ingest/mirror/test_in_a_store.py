"""The mirror as a user meets it: through a sync, and read by DuckDB."""

import agentlake
from agentlake_ingest.mirror import lineage, mirror, planning
from tests.support.databases import SECRET, fetch, run_script, swarm_database
from tests.support.mirrors import exactly
from tests.support.syncing import manifest_of, rows, traces_of
from tests.support.transcripts import core_message, core_part, core_session, write_core


def test_queries_give_sqlites_rows_and_no_file_has_a_secret(tmp_path):
    path, store = swarm_database(tmp_path / "swarm.db"), tmp_path / "store"
    agentlake.sync([path], store, secrets="*", index="*")
    assert traces_of(store, SECRET)
    for table in manifest_of(store).tables:
        if table.schema == "swarm":
            assert exactly(rows(store, f"FROM swarm.{table.name}")) == exactly(
                fetch(path, f"SELECT * FROM {table.name}")
            )
    agentlake.sync([path], store, secrets=())
    assert not traces_of(store, SECRET)


def test_forgetting_withholds_views_and_full_text_copies_of_conversations(tmp_path):
    path, store = tmp_path / "chat.db", tmp_path / "store"
    said = {"gone": "zebrafish", "kept": "hello"}
    write_core(
        path,
        [
            core_session(name, [core_message(name, "user", [core_part("text", text=word)])])
            for name, word in said.items()
        ],
    )
    run_script(
        path,
        """CREATE VIEW bodies AS SELECT * FROM parts; CREATE VIEW again AS SELECT * FROM bodies;
        CREATE VIRTUAL TABLE parts_fts USING fts5(variant_data); INSERT INTO parts_fts SELECT variant_data FROM parts;
        CREATE VIEW unrelated AS SELECT 1 AS one""",
    )
    agentlake.sync([path], store)
    assert "zebrafish" in repr(rows(store, "FROM chat.again"))

    agentlake.forget("gone", store)
    for _ in range(2):
        assert not traces_of(store, "zebrafish")
        assert {"bodies", "again", "parts_fts"} <= {each.table for each in manifest_of(store).source("chat").withheld}
        assert rows(store, "FROM chat.unrelated") == [(1,)]
        agentlake.sync([run_script(path, "CREATE TABLE IF NOT EXISTS later (a)")], store)


def test_what_older_rules_let_in_goes_though_the_database_is_unchanged(tmp_path, monkeypatch):
    store, path = tmp_path / "store", tmp_path / "app.db"
    run_script(
        path,
        f"""CREATE TABLE users (id, password); CREATE TABLE old (id, password);
        INSERT INTO users VALUES (1, '{SECRET}');
        CREATE VIEW v AS SELECT password AS p FROM users FULL JOIN old USING (password)""",
    )
    with monkeypatch.context() as older:
        older.setattr(mirror, "RULES_VERSION", 1)
        older.setattr(planning, "_remembered", {})
        older.setattr(lineage.Lineage, "_joined", lambda *_: ())
        agentlake.sync([path], store)
    assert traces_of(store, SECRET)
    agentlake.sync([path], store)
    assert not traces_of(store, SECRET)
