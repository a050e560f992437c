"""The reports on turns, events and changes, and the keys, filters, zones and orders that all reports share."""

import os
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from agentlake.read.reports import REPORTS
from agentlake.read.reports.clocks import local_time
from tests.support.syncing import command
from tests.support.transcripts import (
    PROJECT,
    claude_assistant,
    claude_user,
    codex_id,
    codex_message,
    codex_tokens,
    codex_turn,
    iso,
    text,
    tool_result,
    tool_use,
    write_claude,
    write_claude_subagent,
    write_codex,
)

HOUR, DAY = 3600, 86_400
#: At three dollars a million, it costs 30 cents.
USAGE = {"input_tokens": 100_000, "cache_read_input_tokens": 0, "output_tokens": 0}


def call(name, output, at, tool="Bash", error=False, seconds=1, **params):
    return [
        claude_assistant(f"{name}-call", [tool_use(name, tool, **params)], at, tokens=USAGE, gitBranch="fix"),
        claude_user(f"{name}-result", [tool_result(name, output, error)], at + seconds),
    ]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Ann works on Monday at 09:00 and 23:00 UTC, and Bo on Tuesday, in one checkout."""
    folder = tmp_path_factory.mktemp("activity")
    records = [
        claude_user("ask", "fix it", gitBranch="fix"),
        {"type": "system", "subtype": "api_error", "uuid": "error", "timestamp": iso(2), "error": {"status": 500}},
        *call("test", "Exit code 1\nboom", 10, error=True, seconds=30, command="cd app && pytest"),
        *call("write", "File created", 50, "Write", file_path=f"{PROJECT}/a.py", content="1\n2\n3\n"),
        claude_user("stop", [text("[Request interrupted by user]")], 60),
        claude_user("again", "ship it", 14 * HOUR, gitBranch="fix"),
        *call("commit", "[fix 1234567] Fix", 14 * HOUR + 19, command="git commit -m Fix"),
        {"type": "ai-title", "aiTitle": "A fix"},
    ]
    write_claude(folder / "ann", "main", records)
    write_claude(folder / "ann", "empty", [claude_user("clear", "<command-name>/clear</command-name>")])
    write_claude_subagent(folder / "ann", "main", "warm", [claude_user("w", "Warmup"), claude_assistant("x", "Ready")])
    write_claude_subagent(folder / "ann", "main", "help", call("mcp", "down", 20, "mcp__my-db__query", error=True))
    spent = {"input_tokens": 1000, "cached_input_tokens": 750}
    asked = [*codex_turn(codex_id(2), DAY), codex_message("user", "look", DAY), codex_tokens(spent, spent, DAY)]
    write_codex(folder / "bo", codex_id(1), asked, DAY, git={"repository_url": "git@host.example:acme/app.git"})
    for user in ("ann", "bo"):
        agentlake.sync(folder / user, folder / "lake", user=user, machine=f"{user}-pc")
    return folder / "lake"


def report(store, name, only, **question):
    with agentlake.open(store) as lake:
        return [tuple(row[each] for each in only.split()) for row in lake.report(name, **question).arrow().to_pylist()]


def test_time(store):
    only = "turns active_ms median_turn_ms interruptions api_errors tool_calls failures failed_ms retry_ms"
    assert report(store, "time", only, by="total", user="ANN") == [(2, 80_000, 40_000, 1, 1, 4, 2, 31_000, 8000)]
    assert report(store, "time", "program failed_ms", by="program", sort="failed")[0] == ("pytest", 30_000)
    assert report(store, "time", "model turns", by="model") == [("claude-sonnet-4-5", 2), ("gpt-5", 1)]


def test_changes(store):
    only = "branch files lines_added lines_removed commits pull_requests cost_usd cost_per_commit_usd"
    assert report(store, "changes", only, by="branch")[0] == ("fix", 1, 3, 0, 1, 0, 1.2, 1.2)
    assert report(store, "changes", "repo sessions") == [("host.example/acme/app", 4)]


def test_changes_go_down_to_a_file_or_a_commit(store):
    file = "host.example/acme/app/a.py"
    assert report(store, "changes", "file edits sessions", by="file") == [(file, 1, 1)]
    assert report(store, "changes", "kind message_id detail", by=[]) == [
        ("commit", "commit-call", "Fix"),
        ("edit", "write-call", None),
    ]
    assert report(store, "changes", "session_id", by=[], group={"file": file}) == [("main",)]
    behind = report(store, "changes", "session_id lines_added commits", by="session", group={"commit": "1234567"})
    assert behind == [("main", 3, 1), ("main/agent-help", 0, 0), ("main/agent-warm", 0, 0)]
    assert report(store, "changes", "commit_sha files commits", by="commit") == [("1234567", 1, 1)]


def test_the_filters_by_branch_and_model(store):
    assert report(store, "cost", "model", by="model", model="GPT") == [("gpt-5",)]
    assert report(store, "changes", "commits", by="total", branch="fix", model="sonnet") == [(1,)]
    for name in ("activity", "time", "changes"):
        assert report(store, name, "user_name", by="user", model="gpt") == [("bo",)]
    with agentlake.open(store) as lake:
        assert [hit.session_id for hit in lake.search("look", model="gpt").hits] == [codex_id(1)]
        assert not lake.search("look", model="sonnet").hits
        assert "The store has gpt-5, claude-sonnet-4-5" in lake.report("changes", model="opus").warnings[0]
        assert "The store has fix" in lake.report("cost", branch="fx").warnings[0]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Oslo", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_written_out_offsets_give_the_times_that_duckdb_gives(store, zone):
    moments = """
        SELECT date_trunc('year', now()) + to_minutes(30 * n) - to_microseconds(early) AS timestamp
        FROM range(-53000, 18000) AS halves(n), (VALUES (0), (1)) AS sides(early)"""
    wrong = f"FROM ({moments}) WHERE {local_time(zone)} IS DISTINCT FROM timezone('{zone}', timestamp)"
    with agentlake.open(store) as lake:
        assert lake.sql(wrong).head(3).rows == []


def test_the_new_keys(store):
    assert report(store, "cost", "root_session_id sessions", by="root") == [("main", 3), (codex_id(1), 1)]
    assert report(store, "cost", "user_name machine cache_hit_pct", by="user,machine") == [
        ("ann", "ann-pc", 0),
        ("bo", "bo-pc", 75),
    ]
    assert report(store, "failures", "mcp_server program", by="mcp_server,program") == [
        ("my-db", None),
        (None, "pytest"),
    ]


@pytest.mark.parametrize(("repo", "turns"), [("APP", 3), ("acme/app", 3), ("host.example/acme/app", 3), ("pp", 0)])
def test_a_repository_is_chosen_by_the_end_of_its_name(store, repo, turns):
    assert report(store, "time", "turns", by="total", repo=repo) == [(turns,)]
    with agentlake.open(store) as lake:
        assert any("host.example/acme/app" in each for each in lake.report("time", repo=repo).warnings) == (not turns)


def test_a_zone_moves_days_and_dates(store, monkeypatch):
    monday, tuesday = date(2026, 3, 2), date(2026, 3, 3)
    assert report(store, "time", "day turns") == [(tuesday, 1), (monday, 2)]
    assert report(store, "time", "day turns", tz="europe/oslo") == [(tuesday, 2), (monday, 1)]
    monkeypatch.setenv("AGENTLAKE_TZ", "Europe/Oslo")
    assert report(store, "time", "day turns", until="2026-03-02") == [(monday, 1)]
    local = command(store, "report", "sessions", "--tz", "local", "--user", "bo")
    printed = subprocess.run(local, env={**os.environ, "TZ": "Asia/Tokyo", "COLUMNS": "200"}, capture_output=True)
    assert b"2026-03-03 18:00" in printed.stdout


def test_a_period_is_compared_with_the_one_before(store):
    only = "messages previous_messages change_pct"
    days = report(store, "activity", only)
    assert days == [(4, 16, -75), (16, None, None)]
    assert report(store, "activity", only, since="2026-03-03") == days[:1]
    assert report(store, "activity", only, by="month,day", group={"day": "2026-03-03"}) == days[:1]
    assert report(store, "activity", only, by="repo", since="2026-03-03", until="2026-03-03") == days[:1]
    assert report(store, "activity", only, by="user", since="2026-03-03", until="2026-03-03") == [(4, None, None)]
    assert report(store, "activity", only, by="total", since="0001-01-05") == [(20, 0, None)]


def test_sessions_are_titled_and_sorted_and_leave_out_stubs(store):
    assert report(store, "sessions", "session_id first_prompt title", sort="cost") == [
        ("main", "fix it", "A fix"),
        ("main/agent-help", "fix it", None),
        (codex_id(1), "look", None),
    ]
    assert report(store, "sessions", "session_id", sort="cost_usd:asc")[0] == (codex_id(1),)
    assert report(store, "sessions", "first_prompt", sort="first_prompt")[-1] == ("look",)
    assert len(report(store, "sessions", "session_id", all=True)) == 5


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--sort", "size"], "cost_usd, total_tokens"),
        (["--sort", "cost:up"], ":asc"),
        (["--tz", "Mars"], "no time zone"),
    ],
)
def test_bad_usage_is_named(store, capsys, arguments, complaint):
    assert main(["report", "cost", *arguments, "--store", str(store)]) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("name", REPORTS)
def test_a_store_of_the_first_release_answers_or_asks_for_a_sync(tmp_path, name):
    old = shutil.copytree(Path(__file__).parents[2] / "released" / "format-1-agents", tmp_path / "lake")
    with agentlake.open(old) as lake:
        if name not in ("time", "changes"):
            assert lake.report(name, since="2020-01-01", tz="Europe/Oslo").fetchall() or name == "secrets"
        with pytest.raises(agentlake.Error) as raised:
            lake.report(name, repo="app").fetchall()
    assert "sync" in f"{raised.value}" or name == "health"
