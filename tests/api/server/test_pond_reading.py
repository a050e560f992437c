"""pond's search, get-session and get-message, as routes and as tools."""

import pytest
from mcp.shared.exceptions import MCPError

FIRST = {"id": "first", "source_agent": "claude-code", "project": "/srv/my-app", "created_at": "2026-03-02T09:00:00Z"}


@pytest.fixture
def post(server):
    return lambda route, **body: server.http.post(f"/v1/{route}", json={"protocol_version": 1, **body}).json()


@pytest.fixture
def lines(server):
    return lambda tool, **arguments: server.call(tool, **arguments).content[0].text.splitlines()


def rule(text):
    return f"--- {text} ---".ljust(72, "-")


def ids(messages):
    return [message["id"] for message in messages]


def test_search_groups_hits_by_session(post):
    found = post("search", query="WALRUS retrying")
    assert (found["matched_total"], found["searchable_in_scope"], found["has_more"]) == (4, 35, False)
    best, other = found["sessions"]
    matches = best.pop("matches")
    assert best == {
        "session_id": "first",
        "project": "/srv/my-app",
        "source_agent": "claude-code",
        "session_messages_count": 4,
        "matched_message_count": 2,
    }
    assert [match["message_id"] for match in matches] == ["a4", "a1"]
    assert matches[1] == {
        "message_id": "a1",
        "role": "user",
        "timestamp": "2026-03-02T09:00:00Z",
        "text": "Why does the walrus retry so often?",
        "score": 1,
    }
    assert all(0 < match["score"] < 1 for match in other["matches"])


@pytest.mark.parametrize(
    ("options", "sessions"),
    [
        ({"sort_by": "recency", "query": "walrus retry"}, ["later", "first"]),
        ({"limit": 1, "query": "walrus retry"}, ["first"]),
        ({"filters": {"project": {"contains": "other"}}}, ["later"]),
        ({"filters": {"project": {"regex": "^/srv/my"}}}, ["first"]),
        ({"filters": {"from_date": "2026-03-04"}}, ["later"]),
        ({"filters": {"to_date": "2026-03-02", "project": None}}, ["first"]),
        ({"filters": {"source_agent": "claude-code"}}, ["later", "first"]),
        ({"filters": {"source_agent": "claude"}}, []),
        ({"filters": {"source_agent": "claude-code/Explore"}}, ["first/agent-x1"]),
        ({"filters": {"session_id": "first/agent-x1"}}, ["first/agent-x1"]),
    ],
)
def test_search_options(post, options, sessions):
    found = post("search", **{"query": "walrus", **options})
    assert [session["session_id"] for session in found["sessions"]] == sessions
    assert found["has_more"] == ("limit" in options)


@pytest.mark.parametrize(
    "options",
    [{"mode": "vector"}, {"query": " "}, {"filters": {"from_date": "March"}}, {"filters": {"project": {"regex": "("}}}],
)
def test_search_refuses(post, options):
    assert post("search", **{"query": "walrus", **options})["error"]["code"] == "validation_failed"


def test_the_search_tool(lines):
    summary, key, _, session, _, hit, text, *_ = lines("pond_search", query="walrus retry", project="my-app")
    assert summary.startswith(
        "pond_search: 2 matching messages (33 searchable in scope), showing 2 hits from 1 session."
    )
    assert key.startswith("key: ")
    assert session == rule("session [1] best 1.00 | 2/4 matched | /srv/my-app | claude-code | first")
    assert hit.endswith(" | assistant | 2026-03-02 09:00:03Z | a4 | /srv/my-app | claude-code | first ---")
    assert text == "The walrus retries because the test times out."
    assert "35 searchable messages in scope" in lines("pond_search", query="narwhal")[0]


def test_the_search_tool_keeps_to_its_budget_and_says_what_it_left_out(lines):
    answer = lines("pond_search", query="note")
    assert len("\n".join(answer)) < 11_000
    shown = sum(line.startswith("--- [") for line in answer)
    assert f"showing {shown} hits" in answer[0] and answer[-1].startswith(f"... {30 - shown} more match(es)")


def test_a_session(post):
    page = post("get-session", session_id="first")
    assert page.pop("messages")[1] == {
        "id": "a2",
        "role": "assistant",
        "timestamp": "2026-03-02T09:00:01.500Z",
        "text": "I will look.",
        "parts_summary": [{"kind": "tool_call", "label": "Bash", "call_id": "call-1"}],
    }
    assert page == {"session": FIRST, "scope": "session", "before_remaining": 0, "after_remaining": 0}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"id": "long"}, (0, ["m00", "m01"], 28)),
        ({"id": "long", "from": "end"}, (28, ["m28", "m29"], 0)),
        ({"id": "long", "from": "end", "after_message_id": "m04"}, (5, ["m05", "m06"], 23)),
        ({"id": "long", "before_message_id": "m01"}, (0, ["m00"], 29)),
        ({"id": "long", "after_message_id": "m29"}, (30, [], 0)),
        ({"id": "m10"}, (10, ["m10", "m11"], 18)),
        ({"id": "a3"}, (2, ["a4"], 0)),
    ],
)
def test_pages(post, options, expected):
    page = post("get-session", limit=2, **options)
    assert (page["before_remaining"], ids(page["messages"]), page["after_remaining"]) == expected
    assert page.get("resolved_from_message_id") == (None if options["id"] == "long" else options["id"])


def test_a_page_ends_at_its_budget_and_the_next_goes_on_from_there(post):
    first = post("get-session", id="long", limit=1000)["messages"]
    rest = post("get-session", id="long", limit=1000, after_message_id=first[-1]["id"])["messages"]
    assert rest and ids(first + rest) == [f"m{n:02}" for n in range(30)]


def test_the_session_tool(lines):
    summary, key, *rest = lines("pond_get_session", id="first", limit=2)
    assert summary.startswith("pond_get_session: session first, messages 1-2 of 3") and key.startswith("key: ")
    assert rest[4:9] == [
        rule("[2] assistant | 2026-03-02 09:00:01Z | a2"),
        "I will look.",
        "  -> Bash [call-1]",
        "",
        "session first | claude-code | /srv/my-app",
    ]
    assert rest[9].startswith("... 1 later messages; pass after_message_id=a2")
    assert rest[-2].startswith("subagents (1)") and rest[-1] == "  first/agent-x1 | claude-code/Explore"


def test_a_message(post):
    found = post("get-message", message_id="a3", context_before=1)
    assert (found["scope"], found["session"], ids(found["siblings"])) == ("message", FIRST, ["a2", "a4"])
    assert found["target"] == {"id": "a3", "role": "tool", "timestamp": "2026-03-02T09:00:02Z"}
    assert (found["target_parts_remaining"], found["context_before"], found["context_after"]) == (0, 1, 3)
    (part,) = found["target_parts"]
    wanted = {"type": "tool_result", "name": "Bash", "is_failure": True, "result": "line one\nerror: no such file"}
    assert part.items() >= wanted.items()


def test_the_message_tool(lines):
    answer = lines("pond_get_message", id="a3")
    start = answer.index(rule("[3] > tool | 2026-03-02 09:00:02Z | a3"))
    assert answer[start + 1 : start + 4] == ["  <- Bash [call-1] (failed)", "     line one", "     error: no such file"]


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "name"),
    [
        ("pond_get_session", {"id": "nope"}, -32012, "not_found"),
        ("pond_get_session", {"id": "first", "after_message_id": "m01"}, -32010, "validation_failed"),
        ("pond_get_message", {"id": "nope"}, -32012, "not_found"),
        ("pond_get_message", {"id": "first"}, -32010, "validation_failed"),
        ("pond_search", {"query": "x", "mode": "vector"}, -32010, "validation_failed"),
    ],
)
def test_faults_are_protocol_errors(server, tool, arguments, code, name):
    with pytest.raises(MCPError) as raised:
        server.call(tool, **arguments)
    assert (raised.value.code, raised.value.data) == (code, {"pond_code": name, "retryable": False})
