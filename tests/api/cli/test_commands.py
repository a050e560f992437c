"""The commands that read a store."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

import agentlake
from agentlake.cli import main
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    text,
    tool_result,
    tool_use,
    write_claude,
    write_claude_subagent,
)

ESCAPE = "\x1b]0;title\x07\x1b[2J"
DAY = 86_400
#: As Python gives an argument from a terminal in Latin-1.
LATIN1 = "caf\udce9"
REDRAWN = "\x1b[32mbuilt\x1b[0m\r\n 10%\r 55%\r100%\r\n"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    deploy = [
        claude_user("u1", f"Why are the deployments failing? {ESCAPE} 今日は検索テストです"),
        claude_assistant("a1", [text("Let me look."), tool_use("c1", command='grep "max retries" build.log')], at=1),
        claude_user("u2", [tool_result("c1", "noise " * 400 + "\nError: deployment ECONNRESET", error=True)], at=2),
    ]
    write_claude(folder / "projects", "abc-deploy", deploy, cwd="/w/shop")
    write_claude_subagent(folder / "projects", "abc-deploy", "x1", [claude_user("u3", "explore")], "Explore")
    write_claude(
        folder / "projects", "abd-other", [claude_user("u4", "one deployment works", at=3 * DAY)], cwd="/w/blog"
    )
    build = [
        claude_assistant("a2", [tool_use("c2", command="make")]),
        claude_user("u5", [tool_result("c2", REDRAWN)], at=1),
    ]
    write_claude(folder / "projects", "xyz-build", build)
    agentlake.sync([str(folder / "projects")], store=folder / "lake")
    return str(folder / "lake")


@pytest.fixture
def run(store, capsys):
    def command(*arguments, code=0):
        found = main([*arguments, "--store", store])
        out, err = capsys.readouterr()
        assert found == code, err
        return out if code == 0 else err

    return command


def test_text_is_capped_and_says_so(run):
    lines = run("sql", "SELECT n, repeat('x', 500) AS long FROM range(250) t(n)").splitlines()
    assert len(lines) == 103
    assert lines[2].endswith("[+380 chars]")
    assert lines[-1].startswith("(250 rows in") and "first 100" in lines[-1]


def test_other_formats_are_complete(run, tmp_path):
    assert len(run("sql", "FROM range(250)", "--format", "ndjson").splitlines()) == 250
    run("sql", "FROM range(?::INT)", "--param", "250", "-o", str(tmp_path / "out.parquet"))
    assert pl.read_parquet(tmp_path / "out.parquet").height == 250
    limited = json.loads(run("sql", "FROM range(250)", "--format", "json", "--limit", "2"))
    assert (limited["rows"], limited["total"], limited["truncated"]) == ([[0], [1]], 250, True)


def test_a_query_file_as_windows_saves_it(run, tmp_path):
    (tmp_path / "q.sql").write_bytes("-- note\r\nSELECT 'é\r\n' AS a;\r\n".encode("utf-8-sig"))
    assert json.loads(run("sql", "-f", str(tmp_path / "q.sql"), "--format", "ndjson")) == {"a": "é\n"}


@pytest.mark.parametrize(
    ("arguments", "code", "telling"),
    [
        (["sql", "DELETE FROM messages"], 2, "read-only"),
        (["sql"], 2, "give one statement"),
        (["sql", "-f", "missing.sql"], 2, "cannot read missing.sql"),
        (["sql", "SELECT 1", "-o", "out.xlsx"], 2, "cannot tell the format"),
        (["sql", "SELECT 1", "--source", "nope"], 2, "no source 'nope'"),
        (["sql", "SELECT count(*) FROM range(1e15::BIGINT)", "--timeout", "0.1"], 3, "0.1s limit"),
        (["search", "!!"], 2, "--substring"),
        (["search", "a", "--since", "soon"], 2, "not a time"),
        (["show", "zzz"], 1, "no such session"),
        (["show", "ab"], 1, "2 sessions begin with"),
        (["schema", "prats"], 2, "Did you mean parts"),
        (["sql", "SELECT 1", "-o", "~nouser/x.csv"], 2, "no home folder ~nouser"),
        (["sql", "-f", "~nouser/x.sql"], 2, "no home folder ~nouser"),
        (["report", "cost", "-o", "~nouser/x.csv"], 2, "no home folder ~nouser"),
        (["search", LATIN1], 2, "not valid UTF-8"),
        (["search", "--substring", LATIN1], 2, "not valid UTF-8"),
        (["search", "a", "--project", LATIN1], 2, "not valid UTF-8"),
        (["report", "cost", "--agent", LATIN1], 2, "not valid UTF-8"),
        (["report", "cost", "--since", LATIN1], 2, "not valid UTF-8"),
        (["report", "cost", "--by", LATIN1], 2, "has no"),
        (["show", LATIN1], 2, "not valid UTF-8"),
        (["show", "abc", "--around", LATIN1], 1, "has no message"),
        (["schema", LATIN1], 2, "no such table"),
        (["sql", "SELECT 1", "--source", LATIN1], 2, "no source"),
        *((["sql", "SELECT ?", "--param", LATIN1, "--dialect", name], 2, "UTF-8") for name in ("duckdb", "pond")),
    ],
)
def test_a_mistake_has_an_exit_code_and_a_cause(run, arguments, code, telling):
    assert telling in run(*arguments, code=code)


@pytest.mark.parametrize(
    ("arguments", "messages"),
    [
        (["deployment"], {"u1", "u2", "u4"}),
        (["deployment", "fails"], {"u1"}),
        (['deployment -works -"error deployment"'], {"u1"}),
        (["検索"], {"u1"}),
        (["deployment", "--within", "tools"], {"u2"}),
        (["deployment", "--project", "BLOG"], {"u4"}),
        (["explore", "--agent", "claude-code"], {"u3"}),
        (["explore", "--agent", "claude"], set()),
        (["connres"], set()),
        (["--substring", "connres"], {"u2"}),
        (["--substring", '"max ret'], {"a1"}),
        (["--substring", "nError"], set()),
        (["--substring", "is_failure"], set()),
    ],
)
def test_search_finds(run, arguments, messages):
    found = json.loads(run("search", *arguments, "--format", "json"))
    assert ({hit["message_id"] for hit in found["hits"]}, found["total"]) == (messages, len(messages))
    assert all(hit["highlights"] for hit in found["hits"])


def test_search_dates_take_in_whole_days(run):
    def hits(*options):
        return json.loads(run("search", "deployment", "--format", "json", *options))["hits"]

    first_day = min(hit["timestamp"] for hit in hits())[:10]
    assert {hit["message_id"] for hit in hits("--since", first_day, "--until", first_day)} == {"u1", "u2"}


def test_a_snippet_shows_the_match_deep_in_a_result(run):
    [hit] = json.loads(run("search", "econnreset", "--format", "json"))["hits"]
    assert [hit["snippet"][start:stop] for start, stop in hit["highlights"]] == ["ECONNRESET"]


def test_show_reads_as_a_conversation(run):
    shown = run("show", "abc")
    marks = ["Subagent: abc-deploy/agent-x1", "Why are", "Let me look.", "-> Bash", "<- Bash (failed)", "see --full"]
    assert [shown.index(mark) for mark in marks] == sorted(shown.index(mark) for mark in marks)
    assert "ECONNRESET" in run("show", "abc", "--full")
    assert "Messages 2 to 2 of 3" in run("show", "abc", "--around", "a1", "--limit", "1")


def test_show_prints_output_as_a_terminal_left_it(run):
    assert "\n     built\n     100%\n" in run("show", "xyz")
    assert json.loads(run("show", "xyz", "--format", "json"))["messages"][1]["parts"][0]["text"] == REDRAWN


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (
            ["report", "failures", "--agent", "claude"],
            "no agent matches 'claude'. The store has claude-code, claude-code/Explore.",
        ),
        (
            ["report", "cost", "--project", "shoq", "--format", "csv"],
            "no project matches 'shoq'. The store has /w/shop, ",
        ),
        (["search", "deployment", "--agent", "codex"], "no agent matches 'codex'"),
        (["report", "activity", "--since", "2999-01-01"], "nothing happened since 2999-01-01. The store runs from 20"),
        (["search", "deployment", "--since", "2999-01-01", "--until", "2001-01-01"], "and until 2001-01-01"),
        (["sql", "FROM sessions", "--source", "PROJECTS"], "WHERE source_name = 'projects'"),
        (["report", "failures", "--agent", "claude-code", "--project", "blog", "--since", "2001-01-01"], None),
        (["search", "absent", "--project", "blog"], None),
        (["sql", "FROM sessions", "--source", "core"], None),
    ],
)
def test_a_filter_that_matches_nothing_warns(store, capsys, arguments, warning):
    assert main([*arguments, "--store", store]) == 0
    said = capsys.readouterr().err
    assert said.startswith("warning: ") and warning in said if warning else said == ""


@pytest.mark.parametrize(
    "before", [["--store", "a", "--store", "b"], ["--store=a", "--sto", "sql"], ["--store", "status"]]
)
def test_the_last_store_that_is_named_counts(store, capsys, before):
    assert main([*before, "--store", store, "sql", "SELECT 'search'"]) == 0


@pytest.mark.parametrize("command", ["status", "sync", "verify", "demo", "serve"])
def test_a_store_in_the_home_of_nobody_is_refused(capsys, command):
    assert main([command, "--store", "~nouser/lake", *["--port", "0"] * (command == "serve")]) == 2
    assert "no home folder ~nouser" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments", [["sql", "SELECT '検索 →'"], ["show", "abc"], ["search", "検索"], ["show", "検索"]]
)
def test_redirected_output_is_utf8_whatever_the_code_page(store, arguments):
    command = [sys.executable, "-m", "agentlake", *arguments, "--store", store]
    ended = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert ended.returncode == (arguments == ["show", "検索"])
    assert "検索".encode() in ended.stdout + ended.stderr


def test_terminal_escapes_stay_text(run):
    outputs = [
        run("show", "abc"),
        run("sql", f'SELECT search_text AS "{ESCAPE}" FROM messages'),
        run("sql", f'FROM "{ESCAPE}"', code=2),
    ]
    assert all("\x1b" not in output and "\\x1b]0;title" in output for output in outputs)
    assert "failing? 今日" in " ".join(run("search", "failing").split())


def test_schema_and_status_describe_the_snapshot(run):
    assert "search_text*" in run("schema")
    assert "json_get_string" in run("schema", "parts")
    status = json.loads(run("status", "--format", "json"))
    assert {table["name"]: table["rows"] for table in status["tables"]}["sessions"] == 4
    assert status["snapshot"] in run("status")


def test_a_store_that_was_never_synced_is_not_created(tmp_path, capsys):
    assert main(["sql", "SELECT 1", "--store", str(tmp_path / "none")]) == 1
    assert "agentlake sync" in capsys.readouterr().err
    assert not (tmp_path / "none").exists()


def test_a_closed_pipe_is_no_error(store):
    command = [sys.executable, "-m", "agentlake", "sql", "-", "--format", "csv", "--store", store]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        process.stdin.write(b"FROM range(200000)")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
