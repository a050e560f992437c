"""What holds for every format once it is in a store. The specimens are described in ``conversation``."""

import os
import shutil

import pytest

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import formats_of
from tests.support.syncing import column, contents, rows, traces_of, value

TURNS = [c.Turn(), c.Turn(1, "second walrus", "answered")]
SAID = "SELECT search_text FROM messages WHERE search_text IS NOT NULL ORDER BY seq"


@pytest.fixture(params=c.specimens())
def specimen(request):
    return c.specimens()[request.param]


@pytest.fixture
def write(specimen, projects):
    def written(turns):
        shutil.rmtree(projects)
        path = specimen.write(projects, turns)
        # For the formats that have no other time.
        os.utime(path, (1_800_000_000, 1_800_000_000))
        return path

    return written


def test_a_session_that_grew_is_counted_once_and_as_a_first_sync_would(specimen, write, projects, store, tmp_path):
    for turns in (TURNS[:1], TURNS):
        write(turns)
        report = agentlake.sync(projects, store)
        assert (report.warnings, report.sessions_changed) == ((), 1)
    assert not agentlake.sync(store=store).changed
    agentlake.sync(projects, tmp_path / "fresh")
    assert contents(store) == contents(tmp_path / "fresh")

    failures = list((c.OUTCOMES | specimen.outcomes).values()).count("error")
    assert rows(store, "SELECT session_id, kind, turns, calls, failures, total_tokens FROM session_stats") == [
        (specimen.session, "main", 2, 8, 2 * failures, specimen.tokens and 2 * specimen.tokens)
    ]
    assert rows(store, "SELECT prompt, calls FROM turns ORDER BY turn") == [(turn.prompt, 4) for turn in TURNS]
    assert (value(store, "SELECT usage_coverage FROM sessions") == "not_recorded") == (specimen.tokens is None)
    assert traces_of(store, c.SECRET) == []


def test_history_outlasts_its_source_and_is_read_again_until_forgotten(specimen, write, projects, store, monkeypatch):
    [found] = formats_of(write(TURNS))
    agentlake.sync(projects, store)
    before = contents(store)
    if found.edited_by != "application":
        write(TURNS[:1])
        agentlake.sync(store=store)
        assert column(store, SAID) == [said for turn in TURNS for said in (turn.prompt, turn.answer)]
        assert specimen.running_total or contents(store)["token_usage"] == before["token_usage"]
        write(TURNS)
        agentlake.sync(store=store)
        shutil.rmtree(projects)
        projects.mkdir()

    steps = set()
    monkeypatch.setattr(type(found), "version", found.version + 1)
    agentlake.sync(store=store, progress=lambda step, *_: steps.add(step))
    assert "Upgrading sessions" in steps
    assert contents(store) == before

    assert traces_of(store, "walrus")
    agentlake.forget(specimen.session, store)
    write([*TURNS, c.Turn(2)])
    agentlake.sync(store=store)
    assert (value(store, "SELECT count(*) FROM messages"), traces_of(store, "walrus")) == (0, [])
