"""Damage is found, never built on, and repaired as far as the sources allow."""

import json
import os
import shutil
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.errors import StoreDamagedError, StoreFormatError
from tests.support.syncing import column, contents, exchange, execute, files_of, manifest_of, unlisted_files, value
from tests.support.transcripts import write_claude

HITS = "SELECT count(*) FROM messages WHERE contains_tokens(search_text, 'walrus')"


@pytest.fixture(autouse=True)
def synced(store, projects, tmp_path):
    for name in "ab":
        write_claude(projects, name, exchange(name, "walrus"))
    agentlake.sync([projects, execute(tmp_path / "app.db", "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2)")], store)


def segment_of(store, table, schema="core"):
    return manifest_of(store).table(schema, table).segments[0]


def flip_a_bit(path):
    """As a failing disk does it: the size and the time stay."""
    found, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns))


FILES = {
    **{
        table: lambda store, table=table: segment_of(store, table).file.path
        for table in ("sessions", "messages", "parts", "token_usage", "#tool_claims", "#session_details", "#context")
    },
    "source table": lambda store: segment_of(store, "t", "app").file.path,
    "index": lambda store: max(segment_of(store, "parts").index.files, key=lambda file: file.bytes).path,
    "ledger": lambda store: manifest_of(store).ledger.path,
    "schema": lambda store: manifest_of(store).source("app").schema.path,
    "manifest": lambda store: f"manifests/{manifest_of(store).id}.json",
    "spare": lambda store: f"meta/manifest-{manifest_of(store).id}.json.zst",
    "pointer": lambda store: "CURRENT",
}


@pytest.mark.parametrize("damage", [flip_a_bit, os.unlink])
@pytest.mark.parametrize("which", FILES)
def test_any_file_is_found_damaged_and_repaired(store, projects, which, damage):
    before = contents(store)
    assert agentlake.verify(store).ok
    damage(store / FILES[which](store))
    damaged = files_of(store)
    assert not agentlake.verify(store).ok
    assert files_of(store) == damaged
    report = agentlake.verify(store, repair=True)
    assert (report.repaired, report.lost) == (True, ())
    assert (agentlake.verify(store).ok, contents(store), unlisted_files(store)) == (True, before, [])
    assert agentlake.sync(store=store).sessions_changed == 0


def test_repair_says_what_no_source_holds_any_more(store, projects, tmp_path):
    (projects / "-srv-my-app" / "a.jsonl").unlink()
    (tmp_path / "app.db").unlink()
    for which in ("messages", "source table"):
        (store / FILES[which](store)).write_bytes(b"nothing reads")
    report = agentlake.verify(store, repair=True)
    assert not report.ok
    assert report.lost[0].startswith("2 rows of app.t")
    assert report.lost[1:] == ("session a, which its source no longer holds: 4 of 4 messages",)
    assert column(store, "SELECT DISTINCT session_id FROM messages") == ["b"]
    assert [Path(path).read_bytes() for path in report.set_aside] == [b"nothing reads"] * 2
    assert agentlake.verify(store).ok


def test_kept_history_survives_the_loss_of_the_ledger(store, projects):
    before = contents(store)
    (projects / "-srv-my-app" / "a.jsonl").unlink()
    (store / FILES["ledger"](store)).unlink()
    agentlake.verify(store, repair=True)
    agentlake.sync(store=store)
    assert contents(store) == before


@pytest.mark.parametrize(
    ("which", "damage"),
    [
        ("messages", os.unlink),
        ("messages", flip_a_bit),
        ("ledger", flip_a_bit),
        ("manifest", flip_a_bit),
        ("pointer", os.unlink),
    ],
)
def test_a_sync_does_not_build_on_damage(store, projects, which, damage):
    damage(store / FILES[which](store))
    damaged = files_of(store)
    write_claude(projects, "a", exchange("a", "changed"))
    with pytest.raises(StoreDamagedError, match="verify --repair"):
        agentlake.sync(store=store)
    assert files_of(store) == damaged


def test_a_store_without_pointer_and_manifests_is_not_taken_for_a_new_one(store, projects):
    before = contents(store)
    (store / "CURRENT").unlink()
    shutil.rmtree(store / "manifests")
    with pytest.raises(StoreDamagedError):
        agentlake.sync(projects, store)
    agentlake.verify(store, repair=True)
    assert contents(store) == before


def test_an_index_swapped_for_another_costs_no_hit_and_the_next_sync_rebuilds_it(store):
    folder = store / segment_of(store, "messages").index.path
    shutil.rmtree(folder)
    shutil.copytree(store / segment_of(store, "parts").index.path, folder)
    assert value(store, HITS) == 4
    assert agentlake.sync(store=store).warnings == ("a damaged index of messages was rebuilt",)
    assert (value(store, HITS), agentlake.verify(store).ok) == (4, True)


@pytest.mark.parametrize(
    "act",
    [
        lambda store: agentlake.sync(store=store),
        lambda store: agentlake.verify(store),
        lambda store: agentlake.verify(store, repair=True),
        lambda store: agentlake.forget("a", store),
    ],
)
def test_a_newer_format_is_refused_by_name(store, act):
    path = store / FILES["manifest"](store)
    path.write_text(json.dumps({"format": 99, "shape": "unknown"}))
    before = files_of(store)
    with pytest.raises(StoreFormatError, match="format 99"):
        act(store)
    assert files_of(store) == before
