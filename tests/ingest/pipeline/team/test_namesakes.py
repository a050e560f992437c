"""Sessions on several machines that have one id."""

import shutil

import pytest

import agentlake
from tests.support.syncing import column, contents, exchange, rows, traces_of
from tests.support.team import totals
from tests.support.transcripts import claude_assistant, codex_id, tool_use, write_claude, write_claude_subagent

RANDOM = codex_id(7)
IDS = pytest.mark.parametrize("name", ["20261225_1", RANDOM])


def local(user):
    """With the ids of calls and responses that any machine might give."""
    call = claude_assistant(f"{user}-5", [tool_use("call_1", command="ls")], 4, response="msg_1")
    return [*exchange(user, user), call]


@IDS
def test_the_same_session_is_united(team, name):
    team.laptop("bob", **{name: exchange("a") + exchange("b", at=10)})
    team.sync()
    ann = team.laptop("ann", **{name: exchange("a") + exchange("c", "swordfish", 20)})
    team.sync()
    assert (team.owners(), totals(team.hub)) == ({name: "ann"}, (12, 3, 90))
    agentlake.forget(name, ann.store)
    ann.publish()
    assert "stays since another source holds it" in team.sync().warnings[0]
    assert (team.owners(), totals(team.hub), traces_of(team.hub, "swordfish")) == ({name: "bob"}, (8, 2, 60), [])


@IDS
@pytest.mark.parametrize("at_once", [True, False])
def test_unrelated_sessions_stay_apart_with_their_subagents_calls_and_responses(team, name, at_once):
    for user in ("ann", "bob", "cy"):
        write_claude_subagent(team.laptop(user).projects, name, user, exchange(f"{user}-sub"))
        team.laptop(user, **{name: local(user)})
        at_once or team.sync()
    team.laptop("dee", **{name: local("bob") + exchange("more", at=30)})
    team.sync()
    assert totals(team.hub) == (31, 10, 255)
    families = "SELECT root_session_id, list(DISTINCT user_name), count(*) FROM sessions GROUP BY 1 ORDER BY 1"
    assert rows(team.hub, families) == [
        (name, ["ann"], 2),
        (f"{name}@bob-pc", ["bob"], 2),
        (f"{name}@cy-pc", ["cy"], 2),
    ]
    before = contents(team.hub)
    shutil.move(team.laptop("cy").url, f"{team.url}/moved")
    team.sync()
    assert contents(team.hub) == before


def test_forgetting_one_leaves_its_namesakes_and_later_ones(team):
    team.laptop("ann", s=local("ann"))
    bob = team.laptop("bob", s=local("bob"))
    team.sync()
    agentlake.forget("s", team.hub)
    team.laptop("ann", s=local("ann") + exchange("more", at=30))
    team.laptop("anns-other", s=local("ann"))
    team.laptop("cy", s=local("cy"))
    team.sync()
    assert team.sessions() == ["s@bob-pc", "s@cy-pc"]
    agentlake.forget("s", bob.store)
    bob.publish()
    team.sync()
    assert team.sessions() == ["s@cy-pc"]


@pytest.mark.parametrize("order", ["own first", "own last", "together"])
def test_the_hubs_own_session_keeps_its_id(team, order):
    team.laptop("ann", s=local("ann"))
    own = write_claude(team.folder / "own", "s", local("hub"))
    for sources in {"own first": [own, team.url], "own last": [team.url, own], "together": [[own, team.url]]}[order]:
        agentlake.sync(sources, team.hub, user="hub")
    assert (team.owners(), totals(team.hub)) == ({"s": "hub", "s@ann-pc": "ann"}, (10, 4, 90))
    assert column(team.hub, "SELECT DISTINCT session_id FROM fts('messages', 'ann')") == ["s@ann-pc"]


def test_a_hub_of_hubs_knows_a_session_under_either_id(team):
    team.laptop("ann", s=local("ann"))
    bob = team.laptop("bob", s=local("bob"))
    team.sync()
    top = team.folder / "top"
    agentlake.sync(bob.url, team.folder / "other")
    agentlake.sync(team.folder / "other", top)
    agentlake.sync(team.hub, top)
    assert totals(top) == totals(team.hub) == (10, 4, 90)
    assert rows(top, "SELECT session_id, user_name FROM sessions ORDER BY 1") == [("s", "bob"), ("s@ann-pc", "ann")]
