import json
import os

import pytest

import agentlake
from agentlake.read import matching
from agentlake.read.wording import names_in
from agentlake_engine.plan import search_functions
from agentlake_engine.search import nearest
from agentlake_engine.search.encoder import MOST_CHARACTERS, pieces
from tests.support.models import write_model
from tests.support.servers import serving
from tests.support.transcripts import claude_assistant, claude_user, tool_result, tool_use, write_claude

CROWD = 30


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meaning")
    projects, history = folder / "projects", [claude_user("u1", "Time to deploy.")]
    crowd = [claude_user(f"c{n}", f"Count walrus number {n}.", n) for n in range(CROWD)]
    write_claude(projects, "crowd", crowd)
    write_claude(projects, "far", [claude_user("f1", "One seal, and the invoice for its payment.")], cwd="/srv/far")
    write_claude(projects, "ops", [*history, {"type": "custom-title", "customTitle": "Sluggish pages"}])
    write_claude(projects, "ops-fork", [*history, claude_user("u2", "Thanks.", 50)])
    run = [claude_assistant("a1", [tool_use("c1", command="make")], 1)]
    run.append(claude_user("r1", [tool_result("c1", "undefined: ship_it_now, econnreset, walrus")], 2))
    write_claude(projects, "build", [claude_user("b1", "Nothing much. " * 500 + "\n\nThe password, the login."), *run])
    agentlake.sync(projects, folder / "lake", embed=write_model(folder / "model"))
    return folder / "lake"


@pytest.fixture(scope="module")
def lake(store):
    with agentlake.open(store) as lake:
        yield lake


@pytest.fixture(params=["listed", "as a frame"])
def either_way(request, monkeypatch):
    if request.param != "listed":
        monkeypatch.setattr(search_functions, "_MOST_LISTED", 0)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT session_id FROM {near} LIMIT 1", [("crowd",)]),
        ("SELECT session_id FROM {near} ORDER BY _score DESC LIMIT 2", [("crowd",)] * 2),
        ("SELECT message_id FROM {near} ORDER BY _score DESC, message_id DESC LIMIT 1 OFFSET 1", [("c8",)]),
        ("SELECT message_id FROM {near} WHERE project = '/srv/far' ORDER BY _score DESC LIMIT 1", [("f1",)]),
        ("SELECT message_id FROM {near} WHERE session_id <> 'crowd' ORDER BY _score DESC LIMIT 1", [("f1",)]),
        (
            "SELECT n.message_id FROM {near} AS n JOIN sessions AS s ON s.session_id = n.session_id"
            " WHERE s.project = '/srv/far' ORDER BY n._score DESC LIMIT 1",
            [("f1",)],
        ),
        ("SELECT session_id FROM {near} GROUP BY 1 ORDER BY max(_score) DESC LIMIT 2", [("crowd",), ("far",)]),
        ("SELECT count(*) - (SELECT count(search_text) FROM messages) FROM {near}", [(0,)]),
    ],
)
@pytest.mark.parametrize("dialect", ["duckdb", "pond", "sqlite"])
def test_filters_and_joins_come_before_any_cut(lake, either_way, dialect, sql, rows):
    assert lake.sql(sql.format(near="semantic('messages', 'pinniped')"), dialect=dialect).fetchall() == rows


def test_scores_are_cosines_however_the_file_is_read(lake, monkeypatch):
    sql = "SELECT message_id, _score FROM semantic('messages', 'billing')"
    scores = dict(lake.sql(sql).fetchall())
    # f1 has two words of that topic, one of another, and seven that the model does not know.
    assert (scores["f1"], scores["c0"]) == (pytest.approx(2 / (4 + 1 + 0.35**2) ** 0.5, abs=0.005), 0)
    monkeypatch.setattr(nearest, "_BLOCK_CHUNKS", 7)
    assert dict(lake.sql(sql).fetchall()) == scores


def test_the_cut_changes_speed_only(lake, either_way):
    sql = "SELECT *, root_session_id FROM semantic('messages', ?) ORDER BY _score DESC, session_id, message_id LIMIT 3"
    assert lake.sql(sql, ["billing"]).fetchall() == lake.sql(sql, ["billing"], use_index=False).fetchall()
    assert "vectors rank the best" in lake.sql(f"EXPLAIN {sql}", ["billing"]).fetchall()[0][1]


def test_a_view_and_a_second_search_have_scores_of_their_own(lake, store, either_way):
    (store / "views.sql").write_text("CREATE VIEW seals AS FROM semantic('messages', 'seal') WHERE _score > 0.3;")
    sql = (
        "SELECT session_id FROM seals JOIN semantic('messages', 'billing') AS b USING (session_id) WHERE b._score > 0.3"
    )
    try:
        assert lake.sql(sql).fetchall() == [("far",)]
    finally:
        (store / "views.sql").unlink()


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("FROM semantic('parts', 'a')", "has no vectors"),
        ("FROM semantic('messages', ' ')", "is empty"),
        ("FROM semantic('messages')", "takes two strings"),
        ("SELECT semantic('messages', 'a')", "belongs in FROM"),
    ],
)
def test_a_wrong_call_names_its_fault(lake, sql, cause):
    with pytest.raises(agentlake.QueryError, match=cause):
        lake.sql(sql)


@pytest.mark.parametrize(
    ("words", "options", "first"),
    [
        ("release", {}, ("ops", "user")),
        ("latency", {}, ("ops", "title")),
        ("credentials", {}, ("build", "user")),
        ("release the ship_it_now", {}, ("build", "tool_result")),
        ("econnreset", {}, ("build", "tool_result")),
        ("walrus", {}, ("crowd", "user")),
        ("pinniped -walrus", {}, ("far", "user")),
        ('pinniped "the invoice"', {}, ("far", "user")),
        ("pinniped", {"project": "far"}, ("far", "user")),
    ],
)
def test_the_first_hit_by_meaning(lake, monkeypatch, words, options, first):
    monkeypatch.setattr(matching, "_DEPTH", 5)
    [hit] = lake.search(words, mode="meaning", limit=1, **options).hits
    assert (hit.session_id, hit.kind) == first


def test_a_crowded_session_does_not_hide_the_next_nor_does_a_copy_show(lake, monkeypatch):
    monkeypatch.setattr(matching, "_DEPTH", 5)
    assert [hit.session_id for hit in lake.search("pinniped", mode="meaning", by="session", limit=2).hits] == [
        "crowd",
        "far",
    ]
    assert [hit.session_id for hit in lake.search("ship", mode="meaning").hits if hit.message_id == "u1"] == ["ops"]
    # A word in a tool's output does not go before what was said in other words.
    assert [hit.session_id for hit in lake.search("walrus", mode="meaning", by="session").hits[:2]] == ["crowd", "far"]


def test_only_what_cannot_be_prose_is_a_name():
    names = "retry_budget useEffect BadZipFile ECONNRESET main.go src/app/ui std::vec 3f2a91c"
    assert names_in(f"GitHub JSON e.g. and/or 2026 v2 user-facing iPhone don't {names}").must == tuple(names.split())


@pytest.mark.parametrize("text", ["", "x" * 95, "One. Two, three.\n\nFour\nfive " * 9, "文。" * 40])
def test_the_chunks_are_the_whole_text(text):
    assert "".join(pieces(text, 20)) == text and all(len(piece) <= 20 for piece in pieces(text, 20))


def test_a_servers_workers_search_by_meaning(store):
    with serving(store) as server:
        found = server.http.post("/api/search", json={"words": "release", "mode": "meaning"}).json()
        assert found["hits"][0]["session_id"] == "ops"
        asked = {"protocol_version": 1, "query": "pinniped", "mode": "vector"}
        found = server.http.post("/v1/search", json=asked).json()
        assert [each["session_id"] for each in found["sessions"]][:2] == ["crowd", "far"]
        found = server.http.post("/v1/search", json=asked | {"filters": {"project": {"contains": "far"}}}).json()
        assert [match["message_id"] for each in found["sessions"] for match in each["matches"]] == ["f1"]
        assert "session ops " in json.dumps(
            server.call("lake_search", words="release", mode="meaning", limit=1).model_dump()
        )


SESSIONS = {
    "sign-in": ("Users get logged out every few minutes.", "people keep losing their authentication"),
    "charts": ("Make the bar graph's colours readable for colour-blind people.", "accessible palette for plots"),
    "memory": ("The worker's RSS keeps growing until the kernel kills it.", "process runs out of RAM"),
    "invoices": ("Round VAT per line instead of on the total.", "sales tax calculation"),
}


def test_the_default_model_finds_paraphrases(tmp_path):
    if not os.environ.get("REQUIRE_MODEL"):
        pytest.skip("this test downloads the embedding model from Hugging Face: set REQUIRE_MODEL=1 to run it")
    for session, (said, _) in SESSIONS.items():
        write_claude(tmp_path / "projects", session, [claude_user(session, said)])
    write_claude(tmp_path / "projects", "odd", [claude_user("o1", "漢" * 2000 + "\0" + " " * MOST_CHARACTERS)])
    assert agentlake.sync(tmp_path / "projects", tmp_path / "lake", embed=True).embedded == 5
    with agentlake.open(tmp_path / "lake") as lake:
        assert [lake.search(asked, mode="meaning").hits[0].session_id for _, asked in SESSIONS.values()] == [*SESSIONS]
