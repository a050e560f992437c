import json
from datetime import UTC, datetime, timedelta

import pytest

import agentlake
from agentlake.cli import main
from agentlake.read.reports import REPORTS
from agentlake_engine.store.manifest import Source
from tests.support.databases import fetch, platform_database, run_script, swarm_database
from tests.support.leaks import leak
from tests.support.stores import write_store
from tests.support.syncing import exchange, write_swarm
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    iso,
    tool_result,
    tool_use,
    write_claude,
    write_claude_subagent,
    write_tables,
)

DAY = 86_400
AWKWARD = "/srv/it's {keys}\n\x1b[2J"
COSTS = """CREATE TABLE session_costs (
    id TEXT, sessionId TEXT, taskId TEXT, createdAt TEXT, model TEXT, totalCostUsd REAL,
    inputTokens INTEGER, outputTokens INTEGER, cacheReadTokens INTEGER, cacheWriteTokens INTEGER)"""


def call(name, tool, output, at, error=True, **response):
    return [
        claude_assistant(f"{name}-call", [tool_use(name, tool)], at, **response),
        claude_user(f"{name}-result", [tool_result(name, output, error)], at + 1),
    ]


def synced(folder, *sources):
    agentlake.sync(sources, folder / "store")
    return folder / "store"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    projects = folder / "projects"
    first = [
        claude_user("prompt", "fix the build"),
        *call("a", "Read", "File does not exist.", 10),
        *call("b", "Read", "contents", 20, error=False),
    ]
    write_claude(projects, "first", first)
    write_claude(projects, "fork", [*first, *call("c", "Read", "File does not exist.", DAY)])
    write_claude_subagent(projects, "first", "x1", call("d", "Grep", "bad pattern", 30), "Explore")
    write_claude(
        projects,
        "odd",
        call("e", "Edit\x1b[31m", f"no match\n{leak('github-pat').text}", 8 * DAY, model="homemade"),
        cwd=AWKWARD,
    )
    return synced(folder, projects)


@pytest.fixture
def report(capsys):
    def run(store, *arguments, only):
        assert main(["report", *arguments, "--store", str(store), "--format", "ndjson"]) == 0
        rows = map(json.loads, capsys.readouterr().out.splitlines())
        return [tuple(row[name] for name in only.split()) for row in rows]

    return run


def test_failures_count_each_call_once_and_give_the_latest_as_the_example(store, report):
    only = "tool_name error_signature failures calls failure_pct sessions example_session example_message"
    assert report(store, "failures", only=only)[0] == ("Read", "File does not exist.", 2, 3, 66.7, 2, "fork", "c-call")
    assert report(store, "failures", "--by", "total", only="failures calls") == [(4, 5)]


def test_periods_come_newest_first_and_weeks_begin_on_monday(store, report):
    assert report(store, "failures", "--by", "week", only="week failures") == [("2026-03-09", 1), ("2026-03-02", 3)]


@pytest.mark.parametrize(
    ("filters", "failures"),
    [
        (["--since", "2026-03-03"], 2),
        (["--until", "2026-03-03"], 3),
        (["--until", "2026-03-02T10:00:20+01:00"], 1),
        (["--project", "MY-APP"], 3),
        (["--project", AWKWARD], 1),
        (["--agent", "claude-code"], 4),
        (["--agent", "claude-code/Explore"], 1),
        (["--agent", "claude"], 0),
    ],
)
def test_filters(store, report, filters, failures):
    assert report(store, "activity", "--by", "total", *filters, only="failures") == [(failures,)]


def test_an_unknown_model_has_unpriced_tokens_and_no_cost(store, report):
    known, unknown = report(store, "cost", "--by", "model", only="model cost_usd total_tokens unpriced_tokens")
    assert known == ("claude-sonnet-4-5", pytest.approx(4 * (10 * 3 + 5 * 15) / 1e6), 60, 0)
    assert unknown == ("homemade", None, 15, 15)
    assert report(store, "health", only="finding subject") == [("model has no price", "homemade")]


def test_activity_and_sessions(store, report):
    days = report(store, "activity", only="day sessions prompts messages tool_calls")
    assert days == [("2026-03-10", 1, 0, 2, 1), ("2026-03-03", 1, 0, 2, 1), ("2026-03-02", 3, 2, 12, 3)]
    sessions = report(store, "sessions", only="session_id first_prompt failures unpriced_tokens")
    assert sessions[:2] == [("odd", None, 1, 15), ("fork", "fix the build", 1, 0)]


@pytest.mark.parametrize(
    ("name", "measure"), [("failures", "failures"), ("cost", "total_tokens"), ("activity", "messages")]
)
def test_every_group_is_the_sum_of_the_rows_behind_it(store, name, measure):
    with agentlake.open(store) as lake:

        def rows(**question):
            result = lake.report(name, **question)
            return [dict(zip(result.columns, row, strict=True)) for row in result.head(None, as_text=True).rows]

        [total] = rows(by=("total",))
        for dimension in REPORTS[name].dimensions:
            groups = rows(by=(dimension,))
            assert sum(int(group[measure]) for group in groups) == int(total[measure])
            for group in groups:
                behind = rows(by=(), group={dimension: next(iter(group.values()))})
                assert sum(int(row.get(measure, 1)) for row in behind) == int(group[measure])


@pytest.mark.parametrize("name", REPORTS)
def test_shown_sql_runs_as_it_stands(store, capsys, name):
    def output(*arguments):
        assert main([*arguments, "--store", str(store)]) == 0
        return capsys.readouterr().out

    asked = ["report", name, "--since", "2026-03-01", *(["--project", AWKWARD] * (name != "health"))]
    sql, rows = output(*asked, "--show-sql"), output(*asked, "--format", "ndjson")
    assert rows
    assert output("sql", sql, "--format", "ndjson") == rows
    assert "\x1b" not in sql + output(*asked)


@pytest.mark.parametrize("name", REPORTS)
def test_a_store_without_rows_gives_none(tmp_path, report, name):
    assert report(write_store(tmp_path, []), name, only="") == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["cost", "--by", "tool"], "has no 'tool'"),
        (["health", "--project", "app"], "has no 'project'"),
        (["sessions", "--by", "day"], "has no groups"),
        (["cost", "--since", "yesterday"], "is not a time"),
    ],
)
def test_bad_usage_is_named(store, capsys, arguments, complaint):
    assert main(["report", *arguments, "--store", str(store)]) == 2
    assert complaint in capsys.readouterr().err


def test_swarm_costs_replace_the_usage_that_they_cover(tmp_path, report):
    swarm, copy = tmp_path / "swarm.db", tmp_path / "copy.db"
    for session, task in (("by-session", "t1"), ("by-task", "t2"), ("uncovered", "t3")):
        write_swarm(swarm, session, exchange(session, at=60), task)
    # The worker's own file is older than the log, so the responses that both hold count in it.
    write_claude(tmp_path / "projects", "worker", exchange("by-task", at=-60))
    costs = [("by-session", None, 1.5, 1000), ("elsewhere", "t2", 2.0, 2000), ("no-price", None, 0, 400)]
    rows = [
        {"id": session, "sessionId": session, "taskId": task, "totalCostUsd": usd, "inputTokens": tokens}
        | {"createdAt": iso(), "model": "opus"}
        for session, task, usd, tokens in costs
    ]
    write_tables(swarm, COSTS, {"session_costs": rows})
    write_tables(copy, COSTS, {"session_costs": rows[:1]})
    store = synced(tmp_path, swarm, copy, tmp_path / "projects")
    assert report(store, "cost", "--by", "session", only="session_id cost_usd total_tokens unpriced_tokens") == [
        ("elsewhere", 2.0, 2000, 0),
        ("by-session", 1.5, 1000, 0),
        ("uncovered", pytest.approx(0.00021), 30, 0),
        ("no-price", None, 400, 400),
    ]


def test_health_finds_crashed_runs_drifted_counts_and_skipped_records(tmp_path, report):
    platform, now = platform_database(tmp_path / "platform.db"), datetime.now(UTC)
    run_script(
        platform,
        f"""
        UPDATE workflow_runs SET status = 'completed'; UPDATE agent_runs SET status = 'completed';
        UPDATE workflow_runs SET status = 'running', created_at = '{now - timedelta(hours=2):%F %T}' WHERE id = 1;
        UPDATE workflow_runs SET status = 'running', created_at = '{now:%F %T}' WHERE id = 2;
        UPDATE documents SET chunks_count = (SELECT count(*) FROM document_chunks WHERE document_id = documents.id);
        DELETE FROM document_chunks WHERE document_id = 1;""",
    )
    transcript = write_claude(tmp_path / "projects", "cut", exchange("cut")[:2])
    transcript.write_bytes(b"not JSON\n" + transcript.read_bytes())
    found = report(synced(tmp_path, platform, tmp_path / "projects"), "health", only="finding subject session_id")
    assert found == [
        ("run looks crashed", "workflow_runs 1", None),
        ("count has drifted", "documents 1", None),
        ("record was skipped or altered", f"{transcript}:1", None),
        ("call never finished", "Bash", "cut"),
    ]


def test_health_finds_the_swarms_stuck_tasks(tmp_path, report):
    swarm = swarm_database(tmp_path / "swarm.db")
    stuck = fetch(swarm, "SELECT id FROM agent_tasks LIMIT 1")[0][0]
    run_script(
        swarm,
        f"""
        UPDATE agent_tasks SET status = 'completed';
        UPDATE agent_tasks SET status = 'in_progress', lastUpdatedAt = '2020-01-01T00:00:00Z' WHERE id = '{stuck}';""",
    )
    subjects = [subject for (subject,) in report(synced(tmp_path, swarm), "health", only="subject")]
    assert [subject for subject in subjects if subject.startswith("agent_tasks")] == [f"agent_tasks {stuck}"]


def test_a_source_is_stale_only_if_no_sync_has_checked_it(tmp_path, report):
    old = round((datetime.now(UTC) - timedelta(days=3, hours=1)).timestamp() * 1e6)
    errors = {"broken": "the file is gone", "stale": None, "unchanged": None}
    sources = [Source(name=name, path=f"/srv/{name}", synced_at=old, error=error) for name, error in errors.items()]
    store = write_store(tmp_path, [], sources)
    (store / "checked").mkdir()
    (store / "checked" / "unchanged").touch()
    assert report(store, "health", only="finding source detail") == [
        ("sync failed", "broken", "the file is gone"),
        ("source is stale", "stale", "not synced for 3 days"),
    ]
