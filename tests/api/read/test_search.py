import pytest

import agentlake
from agentlake.cli import main
from agentlake.read.wording import all_words, any_word
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    tool_result,
    tool_use,
    write_claude,
    write_claude_subagent,
)

HISTORY = [
    claude_user("u1", "Why does the walrus importer drop rows?", 0),
    claude_assistant("a1", [tool_use("call-1", command="grep walrus importer.py")], 1),
    claude_user("u2", [tool_result("call-1", "walrus.skip_blank = True")], 2),
]
TITLE = {"type": "custom-title", "customTitle": "Tusk migrations"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    ann, bob = folder / "ann", folder / "bob"
    write_claude(ann, "first", [*HISTORY, TITLE])
    write_claude(ann, "later-fork", [*HISTORY, claude_user("u3", "Try the narwhal importer instead.", 60)])
    write_claude_subagent(ann, "first", "x1", [claude_user("s1", "Count the walrus rows.", 3)])
    write_claude(bob, "other", [claude_user("o1", "Feed the walrus a herring.", 90)], cwd="/srv/zoo")
    for source in (ann, bob):
        agentlake.sync(source, folder / "lake", user=source.name)
    return str(folder / "lake")


@pytest.fixture(scope="module")
def lake(store):
    with agentlake.open(store) as lake:
        yield lake


def places(found):
    return [(hit.session_id, hit.message_id) for hit in found.hits]


@pytest.mark.parametrize("mode", ["words", "any", "substring"])
@pytest.mark.parametrize(("words", "message"), [("drop", "u1"), ("grep", "a1"), ("skip_blank", "u2")])
def test_copied_history_is_found_once_where_it_belongs(lake, mode, words, message):
    found = lake.search(words, mode=mode)
    assert (places(found), found.total) == ([("first", message)], 1)


def test_any_word_will_do_and_more_of_them_rank_higher(lake):
    assert lake.search("the narwhal importer zebra").total == 0
    found = lake.search("the narwhal importer zebra", mode="any")
    assert [hit.message_id for hit in found.hits] == ["u3", "u1", "a1"]
    assert [found.hits[0].snippet[a:b] for a, b in found.hits[0].highlights] == ["narwhal", "importer"]


def test_phrases_and_exclusions_hold_with_any_word(lake):
    assert places(lake.search('herring "walrus rows"', mode="any")) == [("first/agent-x1", "s1")]
    assert places(lake.search("herring narwhal -importer", mode="any")) == [("other", "o1")]
    assert lake.search("why does", mode="any").total == 1


def test_by_session_gives_the_best_hit_of_each_root(lake):
    every, found = lake.search("walrus").hits, lake.search("walrus", by="session")
    assert {hit.session_id: hit.root_session_id for hit in every}["first/agent-x1"] == "first"
    assert found.total == 2
    assert set(found.hits) == {next(hit for hit in every if hit.root_session_id == root) for root in ("first", "other")}


@pytest.mark.parametrize(
    ("words", "mode"), [("migration tusks", "words"), ("tusk zebra", "any"), ("k mig", "substring")]
)
def test_a_title_is_found_and_leads_to_its_sessions_start(lake, words, mode):
    [hit] = lake.search(words, mode=mode).hits
    assert (hit.kind, hit.session_id, hit.message_id, hit.snippet) == ("title", "first", "u1", "Tusk migrations")
    assert hit.highlights
    for narrowed in ({"user": "bob"}, {"since": "2030-01-01"}, {"within": "tools"}):
        assert not lake.search(words, mode=mode, **narrowed).hits


@pytest.mark.parametrize("terms", [all_words("walrus row"), any_word('rows herring "the walrus" -feed')])
def test_titles_are_scored_as_the_index_scores(lake, terms):
    key = "session_id || message_id"
    texts = lake.sql(f"SELECT {key}, search_text FROM messages WHERE search_text IS NOT NULL").fetchall()
    ranked = lake.sql(f"SELECT {key}, _score FROM fts('messages', ?)", [terms.query()]).fetchall()
    assert len(ranked) == 3 and terms.scores(dict(texts)) == pytest.approx(dict(ranked))


def test_users_and_repositories_narrow_a_search(lake):
    assert places(lake.search("walrus", user="bob")) == places(lake.search("walrus", repo="zoo")) == [("other", "o1")]


def test_text_goes_on_to_partial_matches_and_says_so(lake, store, capsys):
    assert not lake.search("herring walrus", partial=True).partial
    assert not lake.search("zebra quagga", partial=True).partial
    assert main(["search", "herring", "zebra", "--store", store]) == 0
    said = capsys.readouterr().out
    assert said.startswith("No hit has all the words.") and "1 of 1 partial matches" in said
    assert main(["search", "herring", "zebra", "--store", store, "--format", "json"]) == 0
    assert '"total":0' in capsys.readouterr().out.replace(" ", "")
