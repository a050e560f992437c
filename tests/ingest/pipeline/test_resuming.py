"""A transcript that grows is read from a checkpoint, and the store ends as if it had been read in one go."""

import os
import pickle
import random
import sqlite3
from contextlib import closing

import pytest

import agentlake
from agentlake_ingest.formats import jsonl as lines
from agentlake_ingest.pipeline import checkpoints, resuming
from tests.ingest.formats.conversation import Turn, specimens
from tests.support.syncing import column, contents, exchange, manifest_of, traces_of, value
from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    codex_call,
    codex_id,
    codex_message,
    codex_meta,
    codex_output,
    codex_tokens,
    codex_turn,
    in_claude_session,
    iso,
    jsonl,
    tool_result,
    tool_use,
    write_claude,
)


@pytest.fixture(autouse=True)
def parsed(monkeypatch):
    """Every transcript is long enough. Gives the numbers of the lines that a sync has read, looks ahead left out."""
    monkeypatch.setattr(resuming, "LEAST_BYTES", 0)
    monkeypatch.setattr(resuming, "LEAST_NEW_BYTES", 0)
    seen, read_lines = [], lines.read_lines

    def noting(path, limits, bookmark=None):
        for event in read_lines(path, limits, bookmark):
            seen.extend([event.line] if bookmark else [])
            yield event

    monkeypatch.setattr("agentlake_ingest.formats.inputs.read_lines", noting)
    return seen


def append(path, data):
    with path.open("ab") as file:
        file.write(data if isinstance(data, bytes) else jsonl(in_claude_session("s", data)))


def assert_as_if_read_once(store, projects):
    agentlake.sync([projects], store=(fresh := store.with_name("fresh")))
    assert contents(store) == contents(fresh)
    return fresh


def claude_lines(draw):
    """With all that reaches back: results, repeated records and responses, and prompts that wait in the queue."""
    records = [claude_user("first", "begin")]
    for at in range(1, 50):
        old = draw.randrange(at)
        queued = {"type": "queue-operation", "timestamp": iso(at), "content": f"prompt {at + 2}"}
        records += draw.choice(
            [
                [claude_user(f"u{at}", f"prompt {at}", at)],
                [claude_assistant(f"a{at}", [tool_use(f"c{at % 7}", command="git push")], at)],
                [claude_assistant(f"a{at}", [tool_use(f"c{at % 7}", "Write", file_path="a", content="b")], at)],
                [claude_user(f"r{at}", [tool_result(f"c{old % 7}", "failed", error=at % 2)], at)],
                [claude_assistant(f"a{at}", "more", at, response=f"msg_{old % 3}" + "0aB" * 8, tokens=(10, at))],
                [draw.choice(records)],
                [claude_user("first", f"the same id {at}", at)],
                [{**queued, "operation": "enqueue"}, {**queued, "operation": "remove"}],
                [{"type": "never-seen", "timestamp": iso(at)}],
            ]
        )
    return jsonl(in_claude_session("s", records)) + b"{broken\n"


def codex_lines(draw):
    records = [codex_meta(codex_id(1))]
    for at in range(1, 50):
        records += draw.choice(
            [
                [*codex_turn(codex_id(at + 1), at), codex_message("user", f"prompt {at}", at)],
                [codex_call(f"c{at % 5}", at=at, cmd="pytest")],
                [codex_output(f"c{draw.randrange(5)}", "1 failed", at, exit_code=at % 2)],
                [codex_message("assistant", "done", at), codex_tokens(at * 10, 10, at)],
                [draw.choice(records)],
            ]
        )
    return jsonl(records)


@pytest.mark.parametrize(("lines_of", "seed"), [(claude_lines, 0), (claude_lines, 1), (codex_lines, 0)])
def test_a_transcript_cut_anywhere_gives_what_one_reading_does(store, projects, parsed, lines_of, seed):
    draw = random.Random(seed)
    data, path = lines_of(draw), projects / "s.jsonl"
    data = data.replace(b"\n", b"\r\n") if seed else data
    ends = [at + 1 for at, byte in enumerate(data) if byte == ord("\n")]
    cuts = sorted({*draw.sample(ends, 6), *(end - 9 for end in draw.sample(ends[1:], 2)), len(data)})
    for start, end in zip([0, *cuts], cuts, strict=False):
        append(path, data[start:end])
        agentlake.sync([projects], store=store)
    assert len(parsed) == len(set(parsed)) > 40
    fresh = assert_as_if_read_once(store, projects)
    assert manifest_of(store).sources[0].notices == manifest_of(fresh).sources[0].notices


@pytest.mark.parametrize("name", ["pi", "openclaw", "gemini-cli", "qwen-code", "kimi-code"])
def test_another_agents_transcript_is_read_on(store, projects, parsed, name):
    turns = [Turn(0), Turn(1)]
    for count in (1, 2):
        specimens()[name].write(projects, turns[:count])
        agentlake.sync([projects], store=store)
    assert len(parsed) == len(set(parsed)) > 10
    assert_as_if_read_once(store, projects)


@pytest.fixture
def transcript(store, projects):
    path = write_claude(projects, "s", [*exchange("a", "hunter2"), *exchange("b", "zebra", 10)[:2]])
    agentlake.sync([projects], store=store)
    return path


def test_a_secret_scrubbed_in_place_leaves_the_store_though_the_file_also_grew(store, projects, transcript):
    transcript.write_bytes(transcript.read_bytes().replace(b"zebra", b"XXXXX"))
    append(transcript, exchange("c", at=20))
    agentlake.sync([projects], store=store)
    assert traces_of(store, "zebra") == []
    assert_as_if_read_once(store, projects)


def test_a_last_record_without_a_line_end_is_not_read_twice(store, projects, transcript):
    append(transcript, jsonl(in_claude_session("s", [{"type": "summary", "summary": "x"}])).rstrip())
    agentlake.sync([projects], store=store)
    append(transcript, b"\n")
    append(transcript, exchange("c", at=20))
    agentlake.sync([projects], store=store)
    assert_as_if_read_once(store, projects)


def test_forgetting_takes_the_checkpoint_too(store, transcript):
    assert any(name.startswith("checkpoints/") for name in traces_of(store, "zebra") + traces_of(store, "b-call"))
    agentlake.forget("s", store=store)
    assert traces_of(store, "b-call") == []


def test_a_checkpoint_of_a_sync_that_was_never_committed_is_not_used(store, projects, transcript, monkeypatch):
    append(transcript, exchange("c", at=20))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("agentlake_ingest.pipeline.complete.compact", lambda draft: 1 / 0)
        agentlake.sync([projects], store=store)
    append(transcript, exchange("d", at=30))
    agentlake.sync([projects], store=store)
    assert_as_if_read_once(store, projects)


@pytest.mark.parametrize("damage", ["DELETE FROM pieces WHERE memo", "UPDATE pieces SET data = x'00' WHERE memo", None])
def test_a_damaged_checkpoint_costs_only_a_whole_reading(store, projects, transcript, damage):
    (path,) = (store / "checkpoints").iterdir()
    if damage:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(damage)
    else:
        path.write_bytes(b"no database")
    append(transcript, exchange("b", "zebra", 10)[2:])
    agentlake.sync([projects], store=store)
    assert column(store, "SELECT outcome FROM tool_uses") == ["ok", "ok"]
    assert_as_if_read_once(store, projects)


def test_a_checkpoint_can_make_only_the_classes_of_the_formats(tmp_path):
    with closing(checkpoints.CheckpointFile(tmp_path / "file")) as file:
        for data in (pickle.dumps(os.getcwd), b"cagentlake_ingest.formats.feeds\nPath\n."):
            with pytest.raises(pickle.UnpicklingError, match="cannot hold"):
                file.loads(data)


def test_only_the_transcripts_that_were_written_last_keep_one(store, projects, parsed, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_CHECKPOINTS", 1)
    newest = write_claude(projects, "s", exchange("a"))
    for name, age in (("t", 60), ("u", 9_000_000)):
        os.utime(write_claude(projects, name, exchange(name)), (written := newest.stat().st_mtime - age, written))
    agentlake.sync([projects], store=store)
    assert len(list((store / "checkpoints").iterdir())) == 1
    parsed.clear()
    append(newest, [claude_user("more", "more", 9)])
    agentlake.sync([projects], store=store)
    assert (parsed, value(store, "SELECT max(seq) FROM messages")) == ([5], 5)
