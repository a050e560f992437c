"""``format-1-agents`` is what the first release made of ``sources``. A sync brings it to today's format."""

import json
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import FORMAT
from agentlake_ingest.commit import draft
from agentlake_ingest.commit.ledger import decode_ledger
from agentlake_ingest.pipeline import upgrade
from tests.ingest.commit import faulty_sync
from tests.support.syncing import column, contents, exchange, manifest_of, rows, unlisted_files
from tests.support.transcripts import write_claude

HERE = Path(__file__).parent
RECORDS = "SELECT session_id, message_id, options -> 'source' -> 'raw_record' FROM messages ORDER BY 1, 2"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(HERE / "format-1-agents", tmp_path / "lake")


@pytest.fixture
def sources(tmp_path):
    root = shutil.copytree(HERE / "sources", tmp_path / "sources")
    return [f"agents={root / 'agents'}", f"swarm={root / 'swarm.db'}"]


@pytest.fixture
def fresh(sources, tmp_path):
    agentlake.sync(sources, tmp_path / "fresh")
    return contents(tmp_path / "fresh", ["synced_at"])


def migrated_without_sources(store):
    with pytest.raises(SourceError, match="does not exist"):
        agentlake.sync(store=store)
    return contents(store, ["synced_at"])


def test_without_its_sources_it_keeps_every_record_and_ends_as_a_fresh_sync_does(old, fresh):
    before = rows(old, RECORDS)
    assert migrated_without_sources(old) == fresh
    assert (manifest_of(old).format, rows(old, RECORDS), unlisted_files(old)) == (FORMAT, before, [])


def test_without_its_sources_it_gets_the_figures_that_its_release_got_wrong(tmp_path):
    """Its sessions have an advisor, a relay, a queued prompt, a compaction and a message of two steps."""
    store = shutil.copytree(HERE / "format-1-miscounted", tmp_path / "lake")

    def figures():
        return [
            column(store, "SELECT sum(total_tokens) FROM token_usage GROUP BY session_id ORDER BY session_id"),
            column(store, "SELECT sum(cost_usd) FROM token_usage WHERE session_id = 'steps'"),
            column(store, "SELECT outcome FROM tool_uses ORDER BY call_id"),
            column(
                store, "SELECT search_text FROM messages WHERE session_id = 'queued' AND search_text > '' ORDER BY 1"
            ),
            column(store, "SELECT source_agent FROM sessions WHERE session_id = 'steps'"),
        ]

    editor = "<ide_opened_file>a.py</ide_opened_file>"
    assert figures() == [[10, 37, 15, 205, 31], [None], ["error", "ok"], [editor, "first"], ["opencode"]]
    migrated_without_sources(store)
    assert figures() == [[710, 946, 15, 310, 42], [0.5], ["declined", "error"], ["and the walrus", "first"], ["kilo"]]


def test_with_its_sources_it_ends_the_same_and_has_nothing_to_say(old, sources, fresh):
    assert agentlake.sync(sources, old).warnings == ()
    assert contents(old, ["synced_at"]) == fresh


@pytest.mark.parametrize("step", [None, *upgrade.MIGRATIONS[1]], ids=lambda step: getattr(step, "__name__", "none"))
def test_no_step_can_be_left_out(old, tmp_path, monkeypatch, step):
    """Its ledger has lost a session, as format 1's repair left it, and the sync names only a new source."""

    def without_the_fork(data):
        ledger = decode_ledger(data)
        for place, _ in list(ledger.copies(["fork"])):
            ledger.drop(place)
        return ledger

    monkeypatch.setattr(draft, "decode_ledger", without_the_fork)
    monkeypatch.setitem(upgrade.MIGRATIONS, 1, tuple(each for each in upgrade.MIGRATIONS[1] if each is not step))
    agentlake.sync(write_claude(tmp_path / "own", "logged", exchange("w")[:2]), old)
    state = """
        SELECT count(*) FILTER (session_id = 'fork'), count(*) FILTER (session_id = 'logged'),
            bool_and(machine IS NOT NULL) FILTER (session_id = 'main')
        FROM messages
    """
    assert (rows(old, state) == [(6, 2, True)]) == (step is None)


def test_a_new_column_asks_for_a_sync(old):
    with pytest.raises(agentlake.Error, match="seq") as raised:
        rows(old, "SELECT seq FROM messages")
    assert "sync" in f"{raised.value.message} {raised.value.hint}"


def test_it_can_be_killed_at_any_step(old, sources, fresh, tmp_path):
    before, store, formats = rows(old, RECORDS), tmp_path / "killed", set()
    with subprocess.Popen([sys.executable, faulty_sync.__file__], stdin=-1, stdout=-1, text=True) as faulty:
        for step in count(0, 3):
            shutil.rmtree(store, ignore_errors=True)
            shutil.copytree(old, store)
            print(json.dumps([str(store), sources, "kill", step]), file=faulty.stdin, flush=True)
            if int(faulty.stdout.readline()) != -signal.SIGKILL:
                break
            formats.add(manifest_of(store).format)
            assert (rows(store, RECORDS), agentlake.verify(store).ok) == (before, True)
            if step % 15 == 0:
                agentlake.sync(sources, store)
                assert contents(store, ["synced_at"]) == fresh
    assert formats == {1, FORMAT}


def test_forgetting_migrates_too(old):
    assert agentlake.forget("main", old).sessions == ("main", "main/agent-a1")
    assert (manifest_of(old).format, len(rows(old, "FROM sessions"))) == (FORMAT, 6)


def test_a_repair_saves_what_reads_of_a_file_without_checksums(old):
    before = rows(old, "SELECT session_id, message_id FROM messages ORDER BY ALL")
    path = old / manifest_of(old).table("core", "messages").segments[0].file.path
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert agentlake.verify(old, repair=True).set_aside
    assert rows(old, "SELECT session_id, message_id FROM messages ORDER BY ALL") == before
