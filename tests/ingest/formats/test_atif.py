import pytest

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import counts, read
from tests.ingest.formats.specimens.atif import call, save, step, trajectory
from tests.support.syncing import column, rows, value
from tests.support.transcripts import write_jsonl

STATS = "SELECT kind, turns, calls, total_tokens FROM session_stats ORDER BY ALL"
SPENT = {"prompt_tokens": 10, "completion_tokens": 5}
WORK = step("agent", "Looking.", tool_calls=[call("call_0", "ls")], observation={"results": [{"content": "a"}]})
OPENING = [step("user", "Begin."), {**WORK, "metrics": SPENT}]
COPIED = [{**each, "is_copied_context": True} for each in (OPENING[0], WORK)]


def refers(**reference):
    return step("system", observation={"results": [{"subagent_trajectory_ref": [reference]}]})


def test_a_run_in_several_files_is_one_session_with_its_subagents(projects, store):
    handoff = refers(trajectory_path="trajectory.summarization-1.json")
    first = trajectory([*OPENING, handoff], session_id=c.SESSION, continued_trajectory_ref="trajectory.cont-1.json")
    save(projects / "trajectory.json", {**first, "final_metrics": {"total_prompt_tokens": 999}})
    report = agentlake.sync(projects, store)
    assert sum("is missing" in notice.message for notice in report.sources[0].notices) == 2

    for name, answer in (("cont-1", "Later."), ("summarization-1", "In short.")):
        steps = [*COPIED, step("agent", answer, metrics=SPENT)]
        save(projects / f"trajectory.{name}.json", trajectory(steps, session_id=c.SESSION))
    assert agentlake.sync(store=store).sources[0].notices == ()
    assert rows(store, STATS) == [("main", 1, 1, 30), ("subagent", 0, 0, 15)]
    said = f"SELECT search_text FROM messages WHERE session_id = '{c.SESSION}' AND role = 'assistant' ORDER BY seq"
    assert column(store, said) == ["Looking.", "Looking.", "Later."]
    assert column(store, "SELECT kind FROM session_events") == ["compaction"]


@pytest.mark.parametrize("ids", [{}, {"session_id": "run-1"}], ids=["no id", "one id"])
def test_trials_stay_apart_though_their_ids_and_calls_repeat(projects, store, ids):
    child = trajectory(OPENING, "helper", trajectory_id="child", **ids)
    for trial in "ab":
        steps = [step("user", f"Task {trial}"), OPENING[1], refers(trajectory_id="child")]
        save(projects / trial / "trajectory.json", trajectory(steps, subagent_trajectories=[child], **ids))
    agentlake.sync(projects, store)
    assert rows(store, STATS) == [("main", 1, 1, 15)] * 2 + [("subagent", 0, 1, 15)] * 2
    assert column(store, "SELECT DISTINCT source_agent FROM sessions ORDER BY 1") == ["our-agent", "our-agent/helper"]


def test_one_result_ends_all_the_calls_of_its_step_and_times_none(tmp_path):
    steps = [{**WORK, "tool_calls": [call("a", "ls"), call("b", "pwd")]}]
    uses = read(save(tmp_path / "t.json", trajectory(steps))).uses
    assert [(use.outcome, use.duration_ms) for use in uses] == [("ok", None)] * 2


@pytest.mark.parametrize(
    ("agent", "extra", "expected"),
    [
        ("claude-code", {"cache_creation_input_tokens": 3}, (7, 0, 3, 5, 0)),
        ("codex", {"reasoning_output_tokens": 2}, (10, 0, 0, 3, 2)),
        ("opencode", {"cache_write_tokens": 3, "reasoning_tokens": 2}, (10, 0, 3, 5, 2)),
    ],
)
def test_each_converters_counts(tmp_path, agent, extra, expected):
    path = save(tmp_path / "t.json", trajectory([step("agent", metrics={**SPENT, "extra": extra})], agent))
    assert list(map(counts, read(path).usages)) == [expected]


@pytest.mark.parametrize(("metrics", "expected"), [(None, (70, "totals")), (SPENT, (15, "lower_bound"))])
def test_final_metrics_stand_in_for_steps_without_any(projects, store, metrics, expected):
    final = {"total_prompt_tokens": 50, "total_completion_tokens": 20}
    save(projects / "t.json", trajectory([step("agent", "Hm", metrics=metrics)], final_metrics=final))
    agentlake.sync(projects, store)
    assert rows(store, "SELECT total_tokens, usage_coverage FROM session_stats") == [expected]


def test_a_damaged_file_is_reported(projects, store):
    save(projects / "whole.json", trajectory(OPENING))
    (projects / "cut.json").write_bytes((projects / "whole.json").read_bytes()[:-40])
    [notice] = agentlake.sync(projects, store).sources[0].notices
    assert notice.message.endswith("cut.json: not valid JSON")


def test_an_export_of_every_format_syncs_back_with_the_same_calls_and_tokens(projects, store, tmp_path):
    facts = """
        SELECT source_agent, (SELECT list((command, outcome, exit_code, duration_ms) ORDER BY command) FROM tool_uses),
            turns, total_tokens
        FROM session_stats
    """
    for name in ("claude-code", "codex", "amp", "droid", "goose", "hermes", "otel-genai"):
        first, second, exported = (tmp_path / name / each for each in ("first", "second", "out.jsonl"))
        c.specimens()[name].write(projects / name, [c.Turn()])
        agentlake.sync(projects / name, first)
        with agentlake.open(first) as lake:
            lake.export_sessions(format="atif", output=exported)
        agentlake.sync(exported, second)
        assert rows(second, facts) == rows(first, facts), name
        agentlake.sync(exported, first)
        assert value(first, "SELECT sum(total_tokens) FROM token_usage") == c.TOKENS


def test_a_users_own_records_with_like_fields_are_still_a_table(tmp_path, store):
    record = {"id": "T-0000000a-1", "step_id": 1, "agent": "lead", "batches": [], "note": {"schema_version": "ATIF-v1"}}
    agentlake.sync(write_jsonl(tmp_path / "tickets.ndjson", [record] * 3), store)
    assert value(store, "SELECT count(*) FROM tickets") == 3
