"""A hub that syncs other stores. The scale suite runs ``TestAnyPlace`` on S3 as well."""

import shutil
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from agentlake_engine.errors import SourceError
from agentlake_ingest.formats import registry
from agentlake_ingest.formats.claude.files import ClaudeCode
from agentlake_ingest.publish.targets import open_target
from tests.ingest.test_watch import watching
from tests.support.syncing import contents, exchange, execute, manifest_of, rows, traces_of, value, write_swarm
from tests.support.team import totals
from tests.support.transcripts import write_claude, write_claude_subagent

RELEASED = Path(__file__).parents[3] / "released"
UNLABELLED = ("source_name", "synced_at", "user_name", "machine")


def notices(report):
    return "\n".join(f"{each.place}: {each.message}" for source in report.sources for each in source.notices)


class TestAnyPlace:
    def test_it_picks_up_machines_and_changes_with_their_labels(self, team):
        ann = team.laptop("ann", a=exchange("a"))
        team.sync()
        assert contents(team.hub) == contents(ann.store)
        assert not team.sync().changed
        team.laptop("bob", b=exchange("b"))
        team.laptop("ann", a=exchange("a") + exchange("c", at=9), d=exchange("d"))
        assert team.sync().sessions_changed == 3
        assert totals(team.hub) == (16, 4, 120)
        ann.push(user="anna")
        assert team.sync().sessions_changed == 0
        assert rows(team.hub, "SELECT DISTINCT source_name, user_name, machine FROM tool_uses ORDER BY ALL") == [
            ("team", "anna", "ann-pc"),
            ("team", "bob", "bob-pc"),
        ]

    def test_what_a_laptop_forgets_or_excludes_goes(self, team):
        ann = team.laptop("ann")
        ann.write("private", exchange("p", "swordfish"), cwd="/home/ann/diary")
        write_claude_subagent(ann.projects, "gone", "a1", exchange("s", "swordfish"))
        team.laptop("ann", gone=exchange("g", "swordfish"), stays=exchange("x"))
        team.sync()
        (team.hub / "exports").mkdir()
        (team.hub / "exports/result.csv").write_text("swordfish")
        agentlake.forget("gone", ann.store)
        ann.push(exclude_project="diary")
        assert team.sync().warnings == ("erased 3 sessions that another store has erased",)
        assert (team.sessions(), traces_of(team.hub, "swordfish")) == (["stays"], [])
        ann.push(exclude_project="")
        team.sync()
        assert team.sessions() == ["private", "stays"]

    def test_damaged_machines_are_all_named_and_the_rest_goes_on(self, team, capsys):
        laptops = [team.laptop(user, **{user: exchange(user)}) for user in ("ann", "bob", "cy")]
        team.sync()
        for laptop in laptops:
            team.laptop(laptop.user, **{f"{laptop.user}2": exchange(f"{laptop.user}2")})
        newest = manifest_of(laptops[0].store).table("core", "parts").segments[-1].file
        with open_target(laptops[0].url) as target:
            target.put(newest.path, b"x" * newest.bytes)
        with open_target(laptops[1].url) as target:
            target.put("CURRENT", b"{/")
        assert main(["sync", "--store", str(team.hub)]) == 1
        printed = capsys.readouterr().err
        assert [laptop.url in printed for laptop in laptops] == [True, True, False]
        assert team.sessions() == ["ann", "bob", "cy", "cy2"]
        for laptop in laptops:
            laptop.publish(force=True)
        team.sync()
        assert totals(team.hub) == (24, 6, 180)

    def test_a_machine_that_is_gone_keeps_its_history_and_labels(self, team):
        ann = team.laptop("ann", a=exchange("a"), b=exchange("b", "swordfish"))
        team.laptop("bob", c=exchange("c"))
        team.sync()
        with open_target(ann.url) as target:
            for key, _ in list(target.list()):
                target.delete(key)
        report = team.sync()
        assert ann.url in report.warnings[0]
        assert "ann-pc" in notices(team.sync())
        assert team.owners() == {"a": "ann", "b": "ann", "c": "bob"}
        agentlake.forget("b", ann.store)
        ann.url += "-elsewhere"
        ann.publish()
        assert "ann-pc" not in notices(team.sync())
        assert (team.sessions(), traces_of(team.hub, "swordfish")) == (["a", "c"], [])

    def test_its_own_copies_below_the_same_place_do_no_harm(self, team):
        ann = team.laptop("ann", a=exchange("a"), b=exchange("b"))
        team.sync()
        agentlake.publish(f"{team.url}/backup", team.hub)
        agentlake.publish(f"{team.url}/tables", team.hub, layout="tables")
        agentlake.forget("a", ann.store)
        ann.publish()
        team.sync()
        agentlake.publish(f"{team.url}/backup", team.hub)
        assert (team.sync().changed, team.sessions()) == (False, ["b"])

    def test_a_forgotten_person_stays_out_and_can_be_let_in_again(self, team):
        team.laptop("ann", a=exchange("a", "swordfish"))
        team.laptop("bob", b=exchange("b"))
        team.sync()
        assert agentlake.forget(store=team.hub, user="ann").sessions == ("a",)
        team.laptop("ann", c=exchange("c", "swordfish"), b=exchange("b") + exchange("d", "swordfish", at=9))
        assert "forgotten user" in notices(team.sync())
        assert (team.owners(), traces_of(team.hub, "swordfish")) == ({"b": "bob"}, [])
        agentlake.forget(store=team.hub, user="ann", lift=True)
        team.sync()
        assert (team.sessions(), totals(team.hub)) == (["b", "c"], (12, 3, 90))


def test_a_working_store_can_be_named_and_the_hubs_own_can_lie_beside_it(team):
    ann = team.laptop("ann", a=exchange("a"))
    shutil.copytree(ann.store, team.folder / "all/ann")
    for source, hub in ((ann.store, team.hub), (team.folder / "all", team.folder / "all/hub")):
        agentlake.sync(source, hub)
        assert not agentlake.sync(store=hub).changed
        assert contents(hub) == contents(ann.store)
    for own in (ann.store, ann.url):
        with pytest.raises(SourceError, match="store that is being synced"):
            agentlake.sync(own, ann.store)


def test_a_working_store_among_transcripts_is_passed_over_with_a_notice(team):
    ann = team.laptop("ann", a=exchange("a"))
    write_claude(team.folder / "home", "own", exchange("o"))
    shutil.copytree(ann.store, team.folder / "home/demo")
    assert "demo: skipped" in notices(agentlake.sync(team.folder / "home", team.hub))
    assert team.sessions() == ["own"]


@pytest.mark.parametrize("how", ["edit", "middle", "drop_kept"])
def test_what_a_laptop_scrubs_goes_and_what_it_keeps_stays(team, how):
    first, secret, last = exchange("a"), exchange("b", "swordfish", 10), exchange("c", at=20)
    ann = team.laptop("ann", s=[*first, *secret, *last])
    team.sync()
    if how == "drop_kept":
        team.laptop("ann", s=first)
        team.sync()
        assert contents(team.hub) == contents(ann.store)
        assert totals(team.hub)[0] == 12
        ann.push(drop_kept="s")
    else:
        team.laptop("ann", s=[*first, *(exchange("b", "****", 10) if how == "edit" else ()), *last])
    assert "as the stores that they came from did" in team.sync().warnings[0]
    assert (contents(team.hub), traces_of(team.hub, "swordfish")) == (contents(ann.store), [])


@pytest.mark.parametrize("how", ["removed", "begun again"])
def test_what_a_laptop_merely_lacks_stays(team, how):
    ann = team.laptop("ann", a=exchange("a") + exchange("b", at=9), c=exchange("c"))
    team.sync()
    before = contents(team.hub)
    shutil.rmtree(ann.projects)
    ann.write("a", exchange("a"))
    agentlake.remove("projects", ann.store) if how == "removed" else shutil.rmtree(ann.store)
    agentlake.sync(ann.projects, ann.store, user="ann", machine="ann-pc")
    ann.publish(force=True)
    team.sync()
    assert contents(team.hub) == before


def test_a_scrub_waits_for_the_other_machine_that_holds_the_session(team):
    shared, secret = exchange("a"), exchange("b", "swordfish", 10)
    ann, bob = team.laptop("ann", s=shared + secret), team.laptop("bob", s=shared)
    team.sync()
    ann.write("s", shared)
    ann.push(drop_kept="s")
    Path(bob.url, "CURRENT").write_text("{/")
    with pytest.raises(SourceError, match="bob"):
        team.sync()
    bob.publish(force=True)
    team.sync()
    assert (totals(team.hub)[0], traces_of(team.hub, "swordfish")) == (4, [])


def test_a_format_that_the_hub_lacks_is_taken_as_it_was_counted(team, monkeypatch):
    ann = team.laptop("ann", a=exchange("a"))
    for records in (exchange("a"), exchange("a") + exchange("b", at=9)):
        team.laptop("ann", a=records)
        with monkeypatch.context() as patch:
            patch.delitem(registry.installed_formats(), ClaudeCode.name)
            team.sync()
        assert contents(team.hub) == contents(ann.store)


def test_a_new_reader_on_the_hub_needs_no_machine(team, monkeypatch):
    team.laptop("ann", a=exchange("a"))
    team.sync()
    before = contents(team.hub)
    shutil.rmtree(Path(team.laptop("ann").url, "data"))
    monkeypatch.setattr(ClaudeCode, "version", ClaudeCode.version + 1)
    team.sync()
    assert contents(team.hub) == before


def test_a_store_of_the_first_release_gives_what_its_sources_would(team):
    old = shutil.copytree(RELEASED / "format-1-agents", Path(team.url, "old-pc"))
    sources = shutil.copytree(RELEASED / "sources", team.folder / "sources")
    agentlake.sync([sources / "agents", sources / "swarm.db"], team.folder / "fresh")
    assert "source tables were left out (swarm)" in notices(team.sync())
    fresh = {name: held for name, held in contents(team.folder / "fresh", UNLABELLED).items() if "." not in name}
    assert contents(team.hub, UNLABELLED) == fresh
    assert rows(team.hub, "SELECT DISTINCT user_name, machine FROM sessions") == [(None, "old-pc")]
    agentlake.sync(old, team.folder / "alone", user="ann")
    assert value(team.folder / "alone", "SELECT DISTINCT user_name FROM sessions") == "ann"
    agentlake.forget("main", old)
    assert team.sync().sessions_changed == 2


def test_a_databases_deletions_reach_the_hub_and_the_end_of_its_laptop_does_not(team):
    ann = team.laptop("ann")
    for name in ("one", "two"):
        swarm = write_swarm(team.folder / "swarm.db", name, exchange(name))
    for script in ("", "DELETE FROM session_logs WHERE sessionId = 'one'"):
        agentlake.sync(execute(swarm, script), ann.store)
        ann.publish()
        team.sync()
    shutil.rmtree(ann.url)
    team.sync()
    assert team.sessions() == ["two"]


def test_hubs_that_read_each_other_count_once_and_let_go(team):
    ann = team.laptop("ann", a=exchange("a", "swordfish"), b=exchange("b") + exchange("c", "swordfish", 10))
    hubs = [team.hub, team.folder / "second"]

    def go_round():
        for number, hub in [*enumerate(hubs)] * 2:
            agentlake.sync(team.url, hub)
            agentlake.publish(f"{team.url}/hub{number}", hub, grace=0)
        agentlake.sync([f"{team.url}/hub0", f"{team.url}/hub1"], team.folder / "top")
        return [contents(each) == contents(ann.store) for each in (*hubs, team.folder / "top")]

    assert go_round() == [True] * 3
    agentlake.forget("a", ann.store)
    ann.write("b", exchange("b"))
    ann.push(drop_kept="b")
    assert go_round() == [True] * 3
    assert traces_of(team.folder / "top", "swordfish") == []


def test_a_repair_keeps_the_labels_and_reads_lost_rows_again(team):
    ann = team.laptop("ann", a=exchange("a"))
    team.laptop("bob", b=exchange("b"))
    team.sync()
    before = contents(team.hub)
    (team.hub / manifest_of(team.hub).table("core", "parts").segments[0].file.path).unlink()
    assert agentlake.verify(team.hub, repair=True).ok
    shutil.rmtree(ann.url)
    (team.hub / manifest_of(team.hub).ledger.path).unlink()
    assert agentlake.verify(team.hub, repair=True).ok
    assert contents(team.hub) == before


def test_a_new_session_needs_none_of_the_older_files(team):
    ann = team.laptop("ann", a=exchange("a"), z=exchange("z"))
    team.sync()
    old = [manifest_of(ann.store).table("core", name).segments[0].file.path for name in ("messages", "parts")]
    team.laptop("ann", m=exchange("m"))
    for path in old:
        Path(ann.url, path).unlink()
    team.sync()
    assert contents(team.hub) == contents(ann.store)


def test_a_watcher_sees_a_new_machine(team):
    team.laptop("ann", a=exchange("a"))
    with watching(team.url, team.hub) as reports:
        assert next(reports).rows["sessions"] == 1
        team.laptop("bob", b=exchange("b"))
        assert any(report.rows["sessions"] == 2 for report in reports)
