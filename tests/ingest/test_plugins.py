"""Another package adds a format and a derived table, and is upgraded and removed."""

import json
import shutil
from pathlib import Path

import pytest

import agentlake
from agentlake_ingest.discover import summary
from agentlake_ingest.formats import registry
from agentlake_ingest.report import Gaps
from tests.support.syncing import column, contents, exchange, rows, traces_of, value
from tests.support.transcripts import iso, write_claude

ENTRY_POINTS = """
[agentlake.formats]
chats = chat_format:Chats
[agentlake.tables]
words = word_table:WORD_COUNTS
"""
WORDS = "SELECT session_id, role, words FROM word_counts WHERE role = 'user' ORDER BY 1"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays the package out as pip does. With no entry points, it is removed."""
    site = shutil.copytree(Path(__file__).with_name("package"), tmp_path / "site")
    (site / "our_package-1.0.dist-info").mkdir()
    (site / "our_package-1.0.dist-info/METADATA").write_text("Name: our-package\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(site)

    def installed(entry_points):
        (site / "our_package-1.0.dist-info/entry_points.txt").write_text(entry_points)
        registry._load.cache_clear()

    yield installed
    installed("")


@pytest.fixture
def chat(install, projects, store):
    said = [{"role": "user", "text": "three short words"}, {"role": "assistant", "text": "walrus", "tokens": 7}]
    path = projects / "one.chat"
    path.write_text(json.dumps({"chat_id": "c", "folder": "/srv", "said": [{**each, "at": iso()} for each in said]}))
    write_claude(projects, "s", exchange("x", "two words"))
    assert agentlake.sync(projects, store).rows["sessions"] == 1
    install(ENTRY_POINTS)
    assert agentlake.sync(store=store).warnings == ()
    return path


def test_an_existing_store_gains_both_and_the_table_follows_every_change(chat, projects, store):
    assert rows(store, WORDS) == [("c", "user", 3), ("s", "user", 2)]
    assert value(store, "SELECT total_tokens FROM token_usage WHERE source_agent = 'our-chat'") == 7
    assert "How many words they said." in repr(agentlake.open(store).schema("word_counts"))
    write_claude(projects, "s", exchange("x", "two words") + exchange("y", "more", at=9))
    agentlake.sync(store=store, user="ada")
    agentlake.forget("c", store)
    assert rows(store, WORDS) == [("s", "user", 3)]
    assert (column(store, "SELECT DISTINCT user_name FROM word_counts"), traces_of(store, "walrus")) == (["ada"], [])


def test_a_corrected_reader_reaches_a_session_whose_file_is_gone(chat, store, monkeypatch):
    import chat_format

    chat.unlink()
    agentlake.sync(store=store)
    monkeypatch.setattr(chat_format, "text_part", lambda text, part=chat_format.text_part: part(f"{text} indeed"))
    assert not agentlake.sync(store=store).changed
    monkeypatch.setattr(chat_format.Chats, "version", 2)
    steps = set()
    assert agentlake.sync(store=store, progress=lambda step, *_: steps.add(step)).sessions_changed == 1
    assert "Upgrading sessions" in steps
    assert rows(store, WORDS)[0] == ("c", "user", 4)
    assert column(store, "SELECT session_id FROM fts('messages', 'indeed')") == ["c", "c"]


@pytest.mark.parametrize("broken", ["text_part", "Usage"])
def test_a_reader_or_tally_that_fails_on_stored_records_loses_nothing(chat, store, monkeypatch, broken):
    import chat_format

    chat.unlink()
    before = contents(store)
    monkeypatch.setattr(chat_format, broken, None)
    monkeypatch.setattr(chat_format.Chats, "version", 2)
    assert "could not be counted again" in agentlake.sync(store=store).warnings[0]
    assert contents(store) == before


def test_the_store_stays_usable_without_the_package(chat, install, projects, store):
    before = contents(store)
    install("")
    warnings = "\n".join(agentlake.sync(store=store).warnings)
    assert "the format our-chat is not installed" in warnings
    assert "the table word_counts was removed" in warnings
    assert contents(store) == {name: held for name, held in before.items() if name != "word_counts"}
    (store / agentlake.open(store).manifest.ledger.path).unlink()
    assert agentlake.verify(store, repair=True).ok
    install(ENTRY_POINTS)
    agentlake.sync(store=store)
    assert contents(store) == before


def test_a_broken_package_is_named_and_the_sync_goes_on(install, projects, store):
    install("[agentlake.formats]\nlost = no_such_module:Lost\n[agentlake.tables]\nbad = word_table:BROKEN\n")
    write_claude(projects, "s", exchange("x"))
    report = agentlake.sync(projects, store)
    assert [each.split()[:3] for each in report.warnings] == [
        ["no_such_module:Lost", "cannot", "be"],
        ["the", "table", "broken"],
    ]
    assert report.rows["sessions"] == 1


def test_a_format_tells_its_gaps(install, projects, store):
    install(ENTRY_POINTS)
    answers = {
        "a-whole": {"tokens": 7, "usage": {"recorded_cost": 0.5}},
        "b-summed": {"tokens": 7, "usage": {"coverage": "total", "recorded_cost": 0}},
        "c-no-input": {"tokens": 7, "usage": {"input_tokens": None}},
        "d-silent": {},
    }
    for name, answer in answers.items():
        said = [{"role": "assistant", **answer}, {"role": "narrator"}]
        said = [{**each, "text": name, "at": iso()} for each in said]
        (projects / f"{name}.chat").write_text(json.dumps({"chat_id": name, "folder": "/srv", "said": said}))
    (projects / "old").mkdir()
    (projects / "old/chat.txt").write_text("hello")
    (projects / "notes.txt").write_text("hello")
    [source] = agentlake.sync(projects, store).sources
    gaps = """
        SELECT usage_coverage, coverage, input_tokens, total_tokens, cost_usd, cost_source
        FROM sessions LEFT JOIN token_usage USING (session_id) ORDER BY session_id
    """
    assert rows(store, gaps) == [
        ("complete", "response", 0, 7, 0.5, "recorded"),
        ("totals", "total", 0, 7, None, None),
        ("lower_bound", "lower_bound", None, 7, None, None),
        ("not_recorded", None, None, None, None, None),
    ]
    assert {(Path(each.place).name, each.message, each.count) for each in source.notices} == {
        ("our-chat", "unknown type of record: narrator", 4),
        ("chat.txt", "not read: it is a chat of the first release", 1),
    }
    with agentlake.open(store) as lake:
        assert lake.report("cost").warnings == Gaps(2, 1, 1, 1).sentences()
        assert lake.report("cost", group={"session": "d-silent"}).warnings == Gaps(not_recorded=1).sentences()
        assert lake.report("cost", group={"session": "a-whole"}).warnings == ()


def test_health_has_every_unknown_type_and_unread_file_whatever_else_is_wrong(install, projects, store, monkeypatch):
    install(ENTRY_POINTS)
    monkeypatch.setattr(summary, "MAX_UNREAD", 250)
    path = write_claude(projects, "s", exchange("x"))
    path.write_bytes(path.read_bytes() + b"no JSON\n" * 300)
    said = [{"role": "narrator", "text": "once", "at": iso()}] * 3
    (projects / "z.chat").write_text(json.dumps({"chat_id": "z", "folder": "/srv", "said": said}))
    (projects / "old").mkdir()
    for number in range(260):
        (projects / f"old/{number}.txt").write_text("hello")
    agentlake.sync(projects, store)
    with agentlake.open(store) as lake:
        assert [row[:3] for row in lake.report("health", by="finding").fetchall()] == [
            ("file was not read", 251, 260),
            ("record type is unknown", 1, 3),
            ("record was skipped or altered", 201, 300),
        ]
