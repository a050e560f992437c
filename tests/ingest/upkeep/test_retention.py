"""Forgetting by person, project or age, and excluding projects."""

import io
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from agentlake_engine.errors import NotFoundError, StoreError, UsageError
from agentlake_ingest.pipeline.leaving import project_pattern
from tests.support.syncing import column, contents, exchange, files_of, manifest_of, traces_of, value, write_swarm
from tests.support.transcripts import in_claude_session, iso, write_claude, write_claude_subagent, write_jsonl

DAY = 86_400


def sessions(store):
    return column(store, "SELECT session_id FROM sessions ORDER BY 1")


@pytest.fixture
def synced(store, projects, tmp_path):
    write_claude(projects, "old", exchange("a", "swordfish"))
    write_claude_subagent(projects, "old", "x", exchange("b", "swordfish"))
    write_claude(projects, "long", exchange("c") + exchange("d", at=3 * DAY))
    write_claude_subagent(projects, "long", "x", exchange("e"))
    private = in_claude_session("private", exchange("f", "walrus", 3 * DAY), "/home/ann/Diary/2026")
    write_jsonl(projects / "-home-ann-journal-folder" / "private.jsonl", private)
    write_claude(tmp_path / "bob", "bobs", exchange("g"))
    agentlake.sync(projects, store, user="ann")
    agentlake.sync(tmp_path / "bob", store, user="bob")
    return store


@pytest.mark.parametrize(
    ("rule", "going"),
    [
        ({"user": "bob"}, ["bobs"]),
        ({"project": "diary"}, ["private"]),
        ({"before": iso(DAY)}, ["bobs", "old", "old/agent-x"]),
        ({"before": iso(DAY), "user": "ann", "project": "my-app"}, ["old", "old/agent-x"]),
        ({"before": iso(3), "user": "bob"}, []),
    ],
)
def test_a_dry_run_lists_what_then_goes(synced, rule, going):
    before, held = files_of(synced), sessions(synced)
    assert list(agentlake.forget(store=synced, dry_run=True, **rule).sessions) == going
    assert files_of(synced) == before
    assert list(agentlake.forget(store=synced, **rule).sessions) == going
    agentlake.sync(store=synced)
    assert sessions(synced) == [each for each in held if each not in going]
    assert (manifest_of(synced).forgotten, agentlake.open(synced).status().forgotten) == ((), len(going))
    snapshot = manifest_of(synced).id
    assert (agentlake.forget(store=synced, **rule).sessions, manifest_of(synced).id) == ((), snapshot)


def test_the_rules_hold_for_what_turns_up_later(synced, projects, tmp_path):
    for rule in ({"user": "bob"}, {"project": "diary"}, {"before": iso(DAY)}):
        agentlake.forget(store=synced, **rule)
    write_claude(tmp_path / "bob", "bobs-new", exchange("h", "swordfish", 5 * DAY))
    write_claude(projects, "private-new", exchange("i", "swordfish", 5 * DAY), cwd="/diary")
    write_claude(projects, "found", exchange("j", "swordfish"))
    write_claude(projects, "old", exchange("a", "swordfish") + exchange("k", at=5 * DAY))
    write_claude_subagent(projects, "old", "y", exchange("l", "swordfish", 5 * DAY))
    write_claude(projects, "new", exchange("m", at=5 * DAY))
    report = agentlake.sync(store=synced)
    assert (report.sessions_changed, report.warnings) == (1, ("left out 4 sessions that an earlier `forget` covers",))
    assert (sessions(synced), traces_of(synced, "swordfish")) == (["long", "long/agent-x", "new"], [])
    agentlake.sync(projects, synced, user="bob")
    assert sessions(synced) == []


def test_a_time_to_come_does_not_shut_out_new_sessions(synced, projects):
    agentlake.forget(store=synced, before="2990-01-01")
    write_claude(projects, "new", exchange("m", at=900 * 365 * DAY))
    assert agentlake.sync(store=synced).rows["sessions"] == 1


def test_it_reaches_set_aside_files_exports_and_both_layouts(synced, tmp_path):
    places = {layout: tmp_path / layout for layout in ("store", "tables")}
    for layout, place in places.items():
        agentlake.publish(place, synced, layout=layout)
    for name in ("exports/result.csv", "damaged/file"):
        (synced / name).parent.mkdir()
        (synced / name).write_text("swordfish")
    assert len(agentlake.forget(store=synced, before=iso(DAY)).deleted_files) == 1
    for layout, place in places.items():
        assert traces_of(place, "swordfish")
        agentlake.publish(place, synced, layout=layout, grace=0)
    assert [traces_of(each, "swordfish") for each in (synced, *places.values())] == [[], [], []]


def test_a_slip_changes_nothing(synced):
    before = files_of(synced)
    for rule, known in (({"user": "Ann"}, "ann, bob"), ({"project": "dairy"}, "/srv/my-app")):
        with pytest.raises(NotFoundError, match=known):
            agentlake.forget(store=synced, **rule)
    for rule in ({}, {"user": ""}, {"project": " "}, {"before": "soon"}, {"session_id": "old", "user": "ann"}):
        with pytest.raises(UsageError):
            agentlake.forget(store=synced, **rule)
    assert agentlake.forget("old", synced, dry_run=True).sessions == ("old", "old/agent-x")
    assert files_of(synced) == before


def test_the_command_asks_on_a_terminal_and_needs_yes_elsewhere(synced, monkeypatch, capsys):
    def forget(*more, typed=None):
        stdin = io.StringIO(typed or "y\n")
        stdin.isatty = lambda: typed is not None
        monkeypatch.setattr("sys.stdin", stdin)
        return main(["forget", "--user", "bob", "--store", str(synced), *more]), "bobs" in sessions(synced)

    assert [forget(), forget("--dry-run"), forget(typed="\n")] == [(2, True), (0, True), (1, True)]
    assert "Would forget 1 session:\n  bobs" in capsys.readouterr().out
    assert [forget(typed="y\n"), forget("--yes")] == [(0, False), (0, False)]
    assert "--grace 0" in capsys.readouterr().err
    assert main(["sync", "--store", str(synced)]) == 0
    assert "forget --user bob" in capsys.readouterr().out


def test_one_damaged_record_of_the_erasures_loses_none_and_two_are_reported(synced):
    agentlake.forget(store=synced, user="bob")
    (synced / manifest_of(synced).erasures[0].path).unlink()
    assert agentlake.verify(synced, repair=True).ok
    (synced / manifest_of(synced).ledger.path).unlink()
    assert agentlake.verify(synced, repair=True).ok
    assert "bobs" not in sessions(synced)
    for file in manifest_of(synced).erasures:
        (synced / file.path).unlink()
    assert "excluded projects" in agentlake.verify(synced, repair=True).lost[0]


def test_a_copy_of_the_store_cannot_publish_over_a_rule(synced, tmp_path):
    agentlake.publish(tmp_path / "copy", synced)
    agentlake.restore(tmp_path / "copy", tmp_path / "twin")
    agentlake.forget(store=synced, user="bob")
    agentlake.forget("old", tmp_path / "twin")
    for layout in ("store", "tables"):
        agentlake.publish(tmp_path / layout, synced, layout=layout)
        with pytest.raises(StoreError, match="has forgotten"):
            agentlake.publish(tmp_path / layout, tmp_path / "twin", layout=layout)


def test_an_excluded_project_goes_stays_out_and_comes_back(synced, projects, tmp_path):
    before = contents(synced)
    report = agentlake.sync(store=synced, exclude_project=["/home/ann/diary", "nothing"])
    assert report.warnings == ("left out 1 session of excluded projects", "no project matches 'nothing' so far")
    write_claude_subagent(projects, "private", "x", exchange("h", "walrus"))
    agentlake.sync(store=synced)
    agentlake.publish(tmp_path / "copy", synced)
    assert traces_of(synced, "walrus") == traces_of(tmp_path / "copy", "journal-folder") == []
    assert agentlake.verify(tmp_path / "copy").ok
    next(projects.rglob("private/subagents/*")).unlink()
    assert agentlake.sync(store=synced, exclude_project="").sessions_changed == 1
    assert contents(synced) == before


def test_it_covers_a_databases_log(store, tmp_path):
    swarm = write_swarm(tmp_path / "swarm.db", "s", in_claude_session("s", exchange("a", "walrus"), "/diary"))
    agentlake.sync(swarm, store, exclude_project="diary")
    assert traces_of(store, "walrus") == []
    agentlake.sync(store=store, exclude_project=[])
    assert (sessions(store), value(store, "SELECT count(*) FROM session_logs")) == (["s"], 4)


def test_a_home_folder_in_a_pattern_is_this_users(store, projects):
    write_claude(projects, "s", exchange("a"), cwd=str(Path.home() / "private"))
    assert agentlake.sync(projects, store, exclude_project="~/private").rows["sessions"] == 0


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("/srv/app/", ["/srv/app", "/SRV/app/web"], ["/srv/app-legacy", "/old/srv/app"]),
        ("tax", ["/a/Taxes/b"], ["/a/t"]),
        ("*-private", ["/a/b-private", "/a/b-private/c"], ["/a/b-privateer"]),
        ("clients/*/legal", ["/a/clients/x/legal/y"], ["/a/myclients/x/legal", "/a/clients/x/legality"]),
        ("*/private/*", ["/a/private", "/a/private/b"], ["/a/privateer"]),
        ("C:\\work\\[x]?", ["c:/work/[x]1"], ["c:/work/x1"]),
        ("*a" * 30 + "b", ["/" + "a" * 40 + "b"], ["/" + "a" * 400]),
    ],
)
def test_patterns(pattern, matching, others):
    assert [each for each in (*matching, *others) if project_pattern(pattern).search(f"{each}/")] == matching
