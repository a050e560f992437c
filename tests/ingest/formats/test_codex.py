import json

import pytest

from tests.ingest.formats.reading import counts, read
from tests.support import transcripts as t

PARENT, CHILD, SIBLING, GRANDCHILD = (t.codex_id(number) for number in (10, 20, 30, 40))
DAY = 86_400


def work(turn, total, last, at=0):
    call = [t.codex_call(f"call_{turn}", at=at, cmd="ls"), t.codex_output(f"call_{turn}", "", at, exit_code=0)]
    return [*t.codex_turn(t.codex_id(turn), at), *call, t.codex_tokens(total, last, at)]


def running(call_id, process):
    return t.codex_output(
        call_id, f"Chunk ID: 1\nWall time: 1.0 seconds\nProcess running with session ID {process}\nOutput:\n"
    )


def test_a_repeated_token_event_is_no_new_response(tmp_path):
    events = [
        t.codex_tokens(100, 100),
        t.codex_tokens(100, 100),
        t.codex_event("token_count", info=None),
        t.codex_tokens(250, 150),
    ]
    assert [usage.input_tokens for usage in read(t.write_codex(tmp_path, PARENT, events)).usages] == [100, 150]


def test_with_only_totals_a_response_is_their_difference(tmp_path):
    events = [t.codex_event("token_count", info={"total_token_usage": {"input_tokens": total}}) for total in (100, 250)]
    assert read(t.write_codex(tmp_path, PARENT, events)).tokens == 250


def test_cached_and_reasoning_tokens_are_taken_out_of_their_totals(tmp_path):
    usage = {"input_tokens": 80, "cached_input_tokens": 60, "output_tokens": 7, "reasoning_output_tokens": 3}
    [found] = read(t.write_codex(tmp_path, PARENT, [*t.codex_turn(CHILD), t.codex_tokens(usage, usage)])).usages
    assert (counts(found), found.model, found.provider) == ((20, 60, 0, 4, 3), "gpt-5", "openai")


def test_a_replayed_token_event_has_its_originals_key(tmp_path):
    replay = [t.codex_tokens(100, 100, DAY), t.codex_tokens(130, 30, DAY)]
    reading = read(
        t.write_codex(tmp_path, PARENT, [t.codex_tokens(100, 100)]),
        t.write_codex(tmp_path, CHILD, replay, DAY, forked_from_id=PARENT),
    )
    original, replayed, own = reading.usages
    assert original.key == replayed.key != own.key
    assert (original.echo, replayed.echo, reading.sessions[1].parent_session_id) == (False, True, PARENT)


def test_unrelated_sessions_that_do_alike_both_count(tmp_path):
    reading = read(*(t.write_codex(tmp_path, each, work(50, 100, 100)) for each in (PARENT, CHILD)))
    assert (reading.tokens, len({use.key for use in reading.uses})) == (200, 2)


def test_each_piece_of_a_familys_work_has_one_original(tmp_path):
    inherited = [t.codex_meta(PARENT), *work(11, 100, 100, DAY)]
    child = [*inherited, *work(21, 130, 30, DAY)]
    grandchild = [t.codex_meta(CHILD, forked_from_id=PARENT), *child, *work(41, 135, 5, DAY)]
    reading = read(
        t.write_codex(tmp_path, PARENT, work(11, 100, 100)),
        t.write_codex(tmp_path, CHILD, child, DAY, forked_from_id=PARENT),
        t.write_codex(tmp_path, SIBLING, [*inherited, *work(31, 130, 30, DAY)], DAY, forked_from_id=PARENT),
        t.write_codex(tmp_path, GRANDCHILD, grandchild, DAY, forked_from_id=CHILD),
    )
    assert reading.tokens == 100 + 30 + 30 + 5
    for facts in (reading.uses, reading.usages):
        assert sorted(fact.key for fact in facts if not fact.echo) == sorted({fact.key for fact in facts})


def test_a_fork_that_points_at_its_history_does_not_count_the_inherited_total(tmp_path):
    records = [t.codex_tokens(100, 100), *work(21, 130, 30)]
    reading = read(t.write_codex(tmp_path, CHILD, records, history_base={"thread_id": PARENT}))
    assert (reading.tokens, reading.sessions[0].parent_session_id) == (30, PARENT)


@pytest.mark.parametrize(
    ("meta", "agent"),
    [
        ({"source": {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}}, "codex-cli/subagent"),
        ({"source": {"subagent": "review"}, "parent_thread_id": PARENT}, "codex-cli/review"),
        ({"forked_from_id": PARENT}, "codex-cli"),
    ],
)
def test_parents(tmp_path, meta, agent):
    [session] = read(t.write_codex(tmp_path, CHILD, [], **meta)).sessions
    assert (session.id, session.parent_session_id, session.source_agent) == (CHILD, PARENT, agent)


def test_a_prompt_comes_once_however_often_events_repeat_it(tmp_path):
    records = [
        t.codex_message("developer", "rules"),
        t.codex_message("user", "<environment_context>x</environment_context>"),
        t.codex_message("user", "hi"),
        t.codex_event("user_message", message="hi"),
        t.codex_event("item_completed", item={"type": "UserMessage", "content": [t.text("hi")]}),
    ]
    messages = read(t.write_codex(tmp_path, PARENT, records)).messages
    assert [(each.id.removeprefix(PARENT), each.role, each.search_text) for each in messages] == [
        (":000002", "system", None),
        (":000003", "user", None),
        (":000004", "user", "hi"),
        (":000005:raw", "system", None),
        (":000006:raw", "system", None),
    ]


def test_the_first_generation(tmp_path):
    context = t.codex_message("user", "<environment_context>\n  <cwd>/old/app</cwd>\n</environment_context>")
    output = json.dumps({"output": "boom", "metadata": {"exit_code": 1, "duration_seconds": 0.5}})
    items = [
        context,
        t.codex_message("user", "hi"),
        t.codex_call("c", "shell", command=["bash", "-lc", "make"]),
        t.codex_output("c", output),
    ]
    header = {"id": PARENT, "timestamp": t.iso(), "instructions": None}
    reading = read(
        t.write_jsonl(tmp_path / "old.jsonl", [header, {"record_type": "state"}, *(item["payload"] for item in items)])
    )
    assert (reading.sessions[0].id, reading.sessions[0].project, reading.texts) == (PARENT, "/old/app", ["hi"])
    [use] = reading.uses
    assert (use.command, use.exit_code, use.error_signature, use.duration_ms) == ("make", 1, "boom", 500)


def test_a_damaged_header_loses_only_itself(tmp_path):
    path = t.write_codex(tmp_path, PARENT, [t.codex_message("user", "hi")])
    path.write_bytes(path.read_bytes()[9:])
    reading = read(path)
    assert (reading.sessions[0].id, reading.texts, reading.notices[0].line) == (PARENT, ["hi"], 1)


@pytest.mark.parametrize(
    ("output", "outcome", "exit_code"),
    [
        ("Exit code: 3\nWall time: 1 seconds\nOutput:\nno", "error", 3),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1\nProcess exited with code 1", "ok", 0),
        (
            "Command: cat <<E\nExit code: 9\nE\nChunk ID: a\nWall time: 1.0 seconds\nProcess exited with code 0\n",
            "ok",
            0,
        ),
        ("the log says\nProcess exited with code 1", "ok", None),
        ("apply_patch verification failed: no such lines", "error", None),
        ("Total output lines: 282\n\nfailed in sandbox: no", "error", None),
        ("Wall time: 4.1 seconds\naborted by user", "declined", None),
        ([t.text("Script failed\nWall time 0.1 seconds\nOutput:\n"), t.text("TypeError: x")], "error", None),
    ],
)
def test_failure_is_read_from_the_header_alone(tmp_path, output, outcome, exit_code):
    reading = read(t.write_codex(tmp_path, PARENT, [t.codex_call("c"), t.codex_output("c", output)]))
    assert (reading.uses[0].outcome, reading.uses[0].exit_code) == (outcome, exit_code)
    assert reading.parts[1].is_failure is (outcome != "ok")


def test_a_long_command_fails_once(tmp_path):
    records = [
        *(
            t.codex_call("polled", cmd="make"),
            running("polled", 7),
            t.codex_call("alone", cmd="test"),
            running("alone", 8),
        ),
        t.codex_call("poll", "write_stdin", session_id=7),
        *(t.codex_event("exec_command_end", call_id=call_id, exit_code=1) for call_id in ("polled", "alone")),
        t.codex_output("poll", "", exit_code=1),
    ]
    uses = read(t.write_codex(tmp_path, PARENT, records)).uses
    assert {use.call_id: (use.command, use.outcome) for use in uses} == {
        "polled": ("make", "ok"),
        "poll": ("make", "error"),
        "alone": ("test", "error"),
    }


@pytest.mark.parametrize("codes", [(2,), (0, 2)])
def test_a_script_fails_with_any_command_that_it_ran(tmp_path, codes):
    run = {"type": "CommandExecution", "id": "unrelated", "command": ["sh", "-c", "make"], "cwd": "/"}
    records = [
        t.codex_item("custom_tool_call", call_id="c", name="exec", input="await tools.exec_command({cmd: 'make'})"),
        *(t.codex_event("item_completed", item={**run, "exit_code": code}) for code in codes),
        t.codex_item("custom_tool_call_output", call_id="c", output=[t.text("Script completed\nOutput:\n")]),
    ]
    reading = read(t.write_codex(tmp_path, PARENT, records))
    [use], [call, result] = reading.uses, reading.parts
    assert (use.tool_name, use.outcome, use.exit_code, result.is_failure) == ("exec_command", "error", 2, True)
    assert use.command.split() == ["make"] * len(codes)
    assert ("executions" in call.variant["params"]) == (len(codes) > 1)


def test_patches_malformed_arguments_and_images(tmp_path):
    image = {"type": "input_image", "image_url": "data:image/png;base64,QUJD"}
    records = [
        t.codex_item(
            "custom_tool_call", call_id="p", name="apply_patch", input="*** Begin Patch\n*** Add File: a b.py\n+x"
        ),
        t.codex_item("function_call", call_id="m", name="shell", arguments='{"command": ['),
        t.codex_item("message", role="user", content=[image]),
    ]
    reading = read(t.write_codex(tmp_path, PARENT, records))
    assert [use.file_path for use in reading.uses] == ["a b.py", None]
    assert reading.parts[1].variant["params"] == '{"command": ['
    assert (reading.texts, reading.parts[2].data) == (["image/png"], None)


def test_an_output_written_twice_counts_once(tmp_path):
    reading = read(t.write_codex(tmp_path, PARENT, [t.codex_call("c"), running("c", 7), running("c", 7)]))
    assert [use.outcome for use in reading.uses] == ["ok"]


def test_a_rollout_is_one_session_whether_plain_or_compressed(tmp_path):
    forms = [(PARENT, ".jsonl.zst"), (CHILD, ".jsonl"), (CHILD, ".jsonl.zst")]
    reading = read(*(t.write_codex(tmp_path, each, [], suffix=suffix) for each, suffix in forms))
    assert [session.id for session in reading.sessions] == [PARENT, CHILD, CHILD]


def test_a_silent_failure_is_not_named_by_its_envelope(tmp_path):
    output = json.dumps({"output": "", "metadata": {"exit_code": 1, "duration_seconds": 0.5}})
    records = [t.codex_call("c", "shell", command=["false"]), t.codex_output("c", output)]
    [use] = read(t.write_codex(tmp_path, PARENT, records)).uses
    assert (use.outcome, use.error_signature) == ("error", "failed with no error message")
