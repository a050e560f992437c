"""``Lake`` as a library."""

import dataclasses
import shutil
from datetime import date
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from tests.support.transcripts import claude_assistant, claude_user, iso, tool_result, tool_use, write_claude


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    # The result bears an earlier time than its call, as it can in a real transcript.
    lines = [
        claude_user("z-prompt", "find the walrus", 0),
        claude_assistant("y-call", [tool_use("c1", command="grep walrus")], 5),
        claude_user("x-result", [tool_result("c1", "no walrus", error=True)], 4),
    ]
    write_claude(folder / "projects", "hunt", lines)
    agentlake.sync([folder / "projects"], folder / "lake")
    return folder / "lake"


@pytest.fixture(scope="module")
def lake(store):
    with agentlake.open(store) as lake:
        yield lake


def test_a_transcript_is_in_the_order_in_which_it_was_written(lake):
    assert [message.message_id for message in lake.transcript("hu").messages] == ["z-prompt", "y-call", "x-result"]


def test_a_store_of_the_first_format_gives_the_same_kinds_and_messages_before_and_after_a_sync(tmp_path):
    store = shutil.copytree(Path(__file__).parents[2] / "released" / "format-1-agents", tmp_path / "lake")

    def outlines():
        with agentlake.open(store) as lake:
            read = [lake.transcript(key) for (key,) in lake.sql("SELECT session_id FROM sessions ORDER BY 1")]
            return [(each.session.kind, {message.message_id for message in each.messages}) for each in read]

    before = outlines()
    assert {"main", "subagent"} <= {kind for kind, _ in before}
    write_claude(tmp_path / "projects", "~last", [claude_user("u1", "later")])
    agentlake.sync([f"later={tmp_path / 'projects'}"], store)
    assert outlines() == [*before, ("main", {"u1"})]


def test_results_are_the_exported_dataclasses(lake):
    found, transcript, schema = lake.search("walrus", within="conversation"), lake.transcript("hunt"), lake.schema()
    values = {
        agentlake.Hits: found,
        agentlake.Hit: found.hits[0],
        agentlake.Transcript: transcript,
        agentlake.SessionHeader: transcript.session,
        agentlake.TranscriptPart: transcript.messages[0].parts[0],
        agentlake.Schema: schema,
        agentlake.ColumnInfo: schema.tables[0].columns[0],
        agentlake.Status: lake.status(),
    }
    assert all(type(value) is kind and dataclasses.asdict(value) for kind, value in values.items())


def test_a_report_takes_its_options_in_pythons_forms(lake):
    day = date.fromisoformat(iso()[:10])
    for by in ("tool,day", ["tool", "day"]):
        result = lake.report("failures", by=by, since=day, until=day, limit=5)
        assert (result.fetchall()[0][:3], result.warnings) == (("Bash", day, 1), ())
    with pytest.raises(TypeError, match="no option 'projet'"):
        lake.report("cost", projet="x")


def test_columns_by_name_are_listed_and_marked(store, lake, capsys):
    [messages] = lake.schema("messages").tables
    by_name = [column.name for column in messages.columns if column.by_name]
    assert {"seq", "root_session_id"} <= {*by_name}
    assert lake.sql("FROM messages").columns == [column.name for column in messages.columns if not column.by_name]
    assert lake.sql(f"SELECT {', '.join(by_name)} FROM messages").columns == by_name
    assert main(["schema", "--store", str(store)]) == main(["schema", "messages", "--store", str(store)]) == 0
    shown = capsys.readouterr().out
    assert "By name: seq, " in shown and ["seq", "BIGINT", "by", "name"] in [
        line.split()[:4] for line in shown.splitlines()
    ]
