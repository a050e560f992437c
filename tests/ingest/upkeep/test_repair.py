"""A repair keeps all that can still be read, when no source has it any more."""

import errno
import os
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import agentlake
from agentlake_engine.errors import StoreError
from agentlake_engine.store import folder
from tests.support import transcripts as t
from tests.support.syncing import column, contents, exchange, files_of, manifest_of, traces_of, value

COUNTS = "SELECT (SELECT count(*) FROM messages) || ' ' || (SELECT sum(total_tokens) FROM token_usage)"


@pytest.fixture
def history(store, projects):
    """A store whose transcripts are gone."""
    t.write_claude(projects, "a", [record for n in range(20) for record in exchange(f"a{n}", f"walrus {n}", 4 * n)])
    t.write_codex(projects, t.codex_id(1), [t.codex_message("user", "otter"), t.codex_tokens(15, 15, at=1)])
    agentlake.sync(projects, store)
    shutil.rmtree(projects)
    projects.mkdir()
    agentlake.sync(store=store)
    return store


def flip_in(store, table, name, back=3):
    """One bit near the end of a column's data."""
    path = store / manifest_of(store).table("core", table).segments[0].file.path
    group = pq.read_metadata(path).row_group(0)
    [chunk] = [group.column(at) for at in range(group.num_columns) if group.column(at).path_in_schema == name]
    data = bytearray(path.read_bytes())
    data[(chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - back] ^= 4
    path.write_bytes(data)
    return bytes(data)


@pytest.mark.parametrize(
    ("table", "name"),
    [
        *(("messages", name) for name in ("message_id", "timestamp", "search_text", "seq", "#digest")),
        *(("parts", name) for name in ("variant_data", "type", "message_id")),
        ("#usage_claims", "total_tokens"),
    ],
)
def test_what_follows_from_the_raw_records_is_made_again(history, table, name):
    before = contents(history)
    damaged = flip_in(history, table, name)
    report = agentlake.verify(history, repair=True)
    assert (report.lost, contents(history)) == ((), before)
    agentlake.sync(store=history)
    assert [Path(path).read_bytes() for path in report.set_aside] == [damaged]


def test_a_raw_record_that_cannot_be_read_costs_only_itself(history):
    texts, counts = column(history, "SELECT search_text FROM messages ORDER BY session_id, seq"), value(history, COUNTS)
    flip_in(history, "messages", "raw_record", back=40)
    report = agentlake.verify(history, repair=True)
    assert report.lost
    assert all("the raw_record of" in line for line in report.lost)
    assert column(history, "SELECT search_text FROM messages ORDER BY session_id, seq") == texts
    assert (value(history, COUNTS), agentlake.verify(history).ok) == (counts, True)


def test_forgetting_a_session_deletes_a_damaged_file_that_may_hold_it(history):
    flip_in(history, "messages", "seq")
    set_aside = agentlake.verify(history, repair=True).set_aside
    assert agentlake.forget("a", history).deleted_files == set_aside
    assert traces_of(history, "walrus") == []


def test_a_file_that_cannot_be_read_stops_the_repair(history, monkeypatch):
    before, checksum = files_of(history), folder.checksum
    failing = manifest_of(history).table("core", "messages").segments[0].file.path

    def fail(path):
        if str(path).endswith(failing):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return checksum(path)

    monkeypatch.setattr(folder, "checksum", fail)
    with pytest.raises(StoreError, match="cannot be read"):
        agentlake.verify(history, repair=True)
    assert files_of(history) == before


def test_kept_messages_and_their_source_outlast_the_ledger(history, projects):
    resumed = exchange("later", at=500)
    t.write_claude(projects, "a", resumed[:2])
    agentlake.sync(store=history)
    (history / manifest_of(history).ledger.path).write_bytes(b"damaged")
    assert agentlake.verify(history, repair=True).ok
    t.write_claude(projects, "a", resumed[:3])
    agentlake.sync(store=history)
    assert value(history, "SELECT count(*) FROM messages WHERE session_id = 'a'") == 83
    assert column(history, "SELECT source_name FROM sessions") == ["projects"] * 2
    assert agentlake.remove("projects", history).sessions == 2
