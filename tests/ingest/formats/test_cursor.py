import json
import os

import pytest

import agentlake
from agentlake_ingest.formats.editors import path_of
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import edits, events, prompts, read
from tests.ingest.formats.specimens import cursor as p
from tests.support import transcripts as t
from tests.support.syncing import rows, traces_of


def test_the_database_takes_the_place_of_a_transcript(projects, store):
    p.write_transcript(projects, p.lines(c.Turn()))
    p.write_transcript(projects, [p.said("user", "a brief")], "subagents/child.jsonl")
    agentlake.sync(projects, store)
    p.write_database(projects, p.bubbles(c.Turn()), name="A title")
    p.write_database(projects, [], "never-used")
    agentlake.sync(store=store)
    stats = "SELECT source_agent, root_session_id, title, turns, calls, failures FROM session_stats ORDER BY 1"
    assert rows(store, stats) == [
        ("cursor", c.SESSION, "A title", 1, 4, 1),
        ("cursor/subagent", c.SESSION, None, 0, 0, 0),
    ]


def test_a_database_that_is_named_gives_no_tables(tmp_path, store):
    agentlake.sync(p.write_database(tmp_path, p.bubbles(c.Turn())), store)
    assert (rows(store, "SELECT count(*) FROM turns"), traces_of(store, c.SECRET)) == ([(1,)], [])


def test_a_transcripts_times_prompts_and_events(tmp_path):
    ended = [{"type": "turn_ended", "status": "error", "error": why} for why in ("User aborted request", "Gone")]
    plain = p.write_transcript(tmp_path, [p.said("user", "typed"), p.said("user", "<system_reminder>Go"), *ended])
    os.utime(plain, (1000, 1000))
    reading = read(plain)
    assert (reading.sessions[0].created_at, reading.sessions[0].project) == (1000_000_000, "srv-my-app")
    assert (prompts(reading), events(reading)) == (["typed"], [("interruption", None), ("api_error", "Gone")])
    dated = read(p.write_transcript(tmp_path, [*p.lines(c.Turn()), *p.lines(c.Turn(1))]))
    assert [message.timestamp for message in dated.messages[2:4]] == [t.millis(at) * 1000 for at in (0, 60)]


def test_an_older_chat_has_its_project_in_its_workspaces_database(projects, store):
    result = json.dumps({"diff": {"chunks": [{"diffString": "  a\n- b\n+ c\n+ d"}]}})
    tool = {"name": "edit_file", "rawArgs": '{"target_file": "a.py"}', "status": "completed", "result": result}
    said = [p.bubble("u", 1, text="typed"), p.bubble("e", 2, toolFormerData=tool)]
    path = p.write_database(projects, said, unlisted=[p.bubble("undone", 1, text="x")], workspaceIdentifier=None)
    listed = {"key": "composer.composerData", "value": {"allComposers": [{"composerId": c.SESSION}]}}
    workspace = t.write_tables(projects / "User/workspaceStorage/ab/state.vscdb", p.TABLES, {"ItemTable": [listed]})
    workspace.with_name("workspace.json").write_text(json.dumps({"folder": "file:///srv/old%20app"}))
    assert edits(read(path)) == [("/srv/old app/a.py", "update", 2, 1)]
    assert [use.file_path for use in read(path).uses] == ["a.py"]
    [notice] = agentlake.sync(projects, store).sources[0].notices
    assert "no longer lists" in notice.message


@pytest.mark.parametrize(
    ("uri", "path"),
    [("file:///c%3A/My%20App/", "C:\\My App"), ("vscode-remote://ssh-remote%2Bbox/srv", "/srv"), ("//[", None)],
)
def test_a_folder_from_its_uri(uri, path):
    assert path_of(uri) == path


def test_files_that_are_not_read_get_a_notice(projects, store):
    p.write_transcript(projects, p.lines(c.Turn()))
    names = ["app/.aider.chat.history.md", "chats/ab/cd/store.db", "history-session-state/session_1.json"]
    names += ["p/agent-transcripts/old.txt", "sessions/ab/cd/wire.jsonl"]
    for name in names:
        t.write_jsonl(projects / name, [{}])
    notices = sorted(agentlake.sync(projects, store).sources[0].notices, key=lambda notice: notice.place)
    for notice, agent in zip(notices, ["Aider", "Cursor", "Copilot", "Cursor", "Kimi"], strict=True):
        assert notice.message.startswith("not read") and agent in notice.message
