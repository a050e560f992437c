"""Finding, naming and remembering sources, and what happens when one fails."""

import os
import shutil
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.errors import NoStoreError, SourceError, StoreError, UsageError
from tests.support.syncing import column, contents, exchange, execute, files_of, manifest_of, traces_of, value
from tests.support.transcripts import (
    codex_id,
    codex_message,
    opencode_message,
    text,
    write_claude,
    write_codex,
    write_opencode,
)

SESSIONS = "SELECT session_id FROM sessions ORDER BY 1"


def database(path, word="one"):
    path.parent.mkdir(exist_ok=True)
    return execute(path, f"CREATE TABLE t (a, b); INSERT INTO t VALUES ('{word}', 2); CREATE TABLE u (c)")


def names(store):
    return sorted(source.name for source in manifest_of(store).sources)


def test_a_folder_gives_transcripts_of_every_kind_at_any_depth(store, projects):
    write_claude(projects / "laptop" / ".claude", "claude", exchange("x"))
    write_codex(projects / "desktop", codex_id(1), [codex_message("user", "hi")])
    write_opencode(projects / "opencode" / "opencode.db", "open", [opencode_message("m", "user", [text("hi")])])
    database(projects / "state.sqlite")
    (projects / "history.jsonl").write_text('{"display": "hi"}\n')
    (projects / "empty.jsonl").touch()
    (projects / "loop").symlink_to(projects)
    os.mkfifo(projects / "pipe.jsonl")
    (source,) = agentlake.sync(projects, store).sources
    assert column(store, SESSIONS) == [codex_id(1), "claude", "open"]
    assert [Path(notice.place).name for notice in source.notices] == ["history.jsonl", "state.sqlite"]
    assert not agentlake.sync(store=store).changed


def test_a_store_inside_its_source_is_passed_over(projects):
    write_claude(projects, "s", exchange("x"))
    agentlake.sync(projects, projects / "lake")
    assert not agentlake.sync(store=projects / "lake").changed


def test_a_file_name_that_is_not_unicode(store, projects):
    folder = projects / os.fsdecode(b"caf\xe9")
    write_claude(folder, "s", exchange("x"))
    (folder / "other.jsonl").write_text("[]\n")
    assert "caf\\udce9" in agentlake.sync(projects, store).sources[0].notices[0].place
    assert column(store, SESSIONS) == ["s"]


def test_a_folder_of_databases_stands_for_them(store, projects):
    database(projects / "first.db"), database(projects / "second.db")
    agentlake.sync(projects, store)
    assert names(store) == ["first", "second"]
    assert not agentlake.sync(projects, store).changed


def test_first_use_finds_the_default_locations(store, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    (tmp_path / "codex" / "sessions").mkdir(parents=True)
    with pytest.raises(SourceError, match="default locations"):
        agentlake.sync(store=store)
    write_claude(tmp_path / "claude" / "projects", "s", exchange("x"))
    agentlake.sync(store=store)
    assert names(store) == ["claude_code"]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("agent-swarm-db.sqlite", "agent_swarm_db"),
        ("Café 1.db", "cafe_1"),
        ("2026.db", "_2026"),
        ("main.db", "main_db"),
    ],
)
def test_default_names(store, tmp_path, file, name):
    agentlake.sync(database(tmp_path / file), store)
    assert value(store, f"SELECT a FROM {name}.t") == "one"


@pytest.mark.parametrize(
    "arguments", [["core={a}"], ["MAIN={a}"], ["a b={a}"], ["x="], ["x={a}", "x={b}"], ["{a}", "{b}"]]
)
def test_bad_and_clashing_names_are_refused(store, tmp_path, arguments):
    paths = {folder: database(tmp_path / folder / "app.db") for folder in "ab"}
    with pytest.raises(UsageError):
        agentlake.sync([argument.format(**paths) for argument in arguments], store)
    assert not (store / "CURRENT").exists()


def test_folders_of_one_name_are_numbered(store, tmp_path):
    for machine in "ab":
        write_claude(tmp_path / machine / "projects", machine, exchange(machine))
        agentlake.sync(tmp_path / machine / "projects", store)
    assert names(store) == ["projects", "projects_2"]


def test_a_source_can_be_renamed_moved_and_synced_by_name(store, tmp_path):
    path = database(tmp_path / "app.db")
    agentlake.sync(path, store)
    agentlake.sync(f"shop={path}", store)
    assert (names(store), value(store, "SELECT a FROM shop.t")) == (["shop"], "one")
    moved = database(tmp_path / "k=v" / "moved.db", "two")
    agentlake.sync(f"shop={moved}", store)
    execute(moved, "UPDATE t SET a = 'three'")
    agentlake.sync("shop", store)
    agentlake.sync(str(moved), store)
    assert (names(store), value(store, "SELECT a FROM shop.t")) == (["shop"], "three")


def test_a_selection_is_remembered_until_it_is_changed(store, tmp_path):
    path = database(tmp_path / "app.db", "swordfish")
    agentlake.sync(path, store)
    agentlake.sync(store=store, exclude=["t.a", "u"])
    execute(path, "UPDATE t SET b = 3")
    assert "app.u" not in agentlake.sync(path, store).rows
    assert (contents(store)["app.t"], traces_of(store, "swordfish")) == (["(3,)"], [])
    agentlake.sync(store=store, exclude="", index="t.a")
    assert manifest_of(store).table("app", "t").segments[0].index.columns == ("a",)
    agentlake.sync(store=store, index="auto")
    assert manifest_of(store).table("app", "t").segments[0].index is None


BAD_SOURCES = {
    "does not exist": lambda path: None,
    "is empty": Path.touch,
    "holds no transcripts": Path.mkdir,
    "holds no tables": lambda path: execute(path, "PRAGMA user_version = 1"),
    "neither a SQLite database nor a transcript": lambda path: path.write_text("just words\n"),
    "neither a file nor a folder": os.mkfifo,
    "corrupt": lambda path: path.write_bytes(database(path).read_bytes()[:100] + b"\xff" * 8092),
}


@pytest.mark.parametrize("cause", BAD_SOURCES)
def test_a_bad_new_source_is_named_and_changes_nothing(store, projects, tmp_path, cause):
    BAD_SOURCES[cause](tmp_path / "bad.db")
    with pytest.raises(SourceError, match=f"bad.db.* {cause}"):
        agentlake.sync(tmp_path / "bad.db", store)
    with pytest.raises(NoStoreError):
        agentlake.open(store)
    write_claude(projects, "s", exchange("x"))
    agentlake.sync(projects, store)
    before = files_of(store)
    with pytest.raises(SourceError):
        agentlake.sync(tmp_path / "bad.db", store)
    assert files_of(store) == before


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"garbage" * 1000)])
def test_a_failing_source_keeps_its_data_and_the_others_go_on(store, projects, tmp_path, damage):
    path = database(tmp_path / "app.db")
    write_claude(projects, "a", exchange("x"))
    agentlake.sync([path, projects], store)
    shutil.copy(path, tmp_path / "backup")
    damage(path)
    write_claude(projects, "b", exchange("y"))
    with pytest.raises(SourceError) as raised:
        agentlake.sync(store=store)
    assert [source.name for source in raised.value.report.failed] == ["app"]
    assert (column(store, SESSIONS), value(store, "SELECT a FROM app.t")) == (["a", "b"], "one")
    assert str(path) in manifest_of(store).source("app").error
    shutil.copy(tmp_path / "backup", path)
    agentlake.sync(store=store)
    assert manifest_of(store).source("app").error is None


def test_a_database_that_goes_bad_inside_a_folder_fails_it_and_the_rest_loads(store, projects):
    path = write_opencode(projects / "opencode.db", "open", [opencode_message("m", "user", [text("hi")])])
    agentlake.sync(projects, store)
    path.write_bytes(path.read_bytes()[:100] + b"\xff" * 8092)
    write_claude(projects, "claude", exchange("x"))
    with pytest.raises(SourceError, match=r"opencode\.db"):
        agentlake.sync(store=store)
    assert column(store, SESSIONS) == ["claude", "open"]


def test_an_archive_that_breaks_off_is_reported_and_fails_the_source_only_if_it_was_whole_before(store, projects):
    records = [codex_message("user", f"message {number}") for number in range(3000)]
    broken, whole = (write_codex(projects, codex_id(number), records, suffix=".jsonl.zst") for number in (1, 2))
    broken.write_bytes(broken.read_bytes()[:-100])
    (notice,) = agentlake.sync(projects, store).sources[0].notices
    assert (notice.place, "cut short" in notice.message) == (str(broken), True)
    assert not agentlake.sync(store=store).changed
    whole.write_bytes(whole.read_bytes()[:-100])
    with pytest.raises(SourceError, match="cut short"):
        agentlake.sync(store=store)
    assert value(store, "SELECT count(*) FROM messages WHERE session_id = ?", codex_id(2)) == 3000


def test_a_folder_with_other_files_is_refused_as_a_store(store, projects):
    write_claude(projects, "s", exchange("x"))
    (store / "data").mkdir(parents=True)
    (store / "data" / "0123456789.parquet").write_text("mine")
    with pytest.raises(StoreError, match="is not a store"):
        agentlake.sync(projects, store)
    assert list(files_of(store)) == ["data/0123456789.parquet"]
