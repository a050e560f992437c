import pytest

from tests.ingest.formats.conversation import Turn
from tests.ingest.formats.reading import connect, counts, fingerprints, formats_of, read
from tests.ingest.formats.specimens import opencode
from tests.support import transcripts as t

M1, M2 = (t.opencode_message(f"m{number}", "user", [t.text(f"prompt {number}")], at=number) for number in (1, 2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "opencode.db"


def test_a_database_of_the_second_generation_alone(path):
    reading = read(t.write_opencode(path, "s", [M1], 2))
    assert (len(reading.sessions), len(reading.messages)) == (1, 1)
    with connect(path) as database:
        assert formats_of(path)[0].consumed_tables(database) is None


@pytest.mark.parametrize(("copied", "expected"), [([M1, M2], ["m1", "m2"]), ([], ["m1"])])
def test_an_upgraded_database_gives_each_message_once(path, copied, expected):
    t.write_opencode(path, "s", [M1])
    reading = read(t.write_opencode(path, "s", copied, 2))
    assert ([message.id for message in reading.messages], reading.notices) == (expected, [])


def test_only_the_sessions_asked_for_are_read_and_changed(path):
    before = fingerprints(t.write_opencode(path, "b", [M1]))
    t.write_opencode(path, "a", [M2])
    assert fingerprints(path)["b"] == before["b"]
    assert [session.id for session in read(path).sessions] == ["a", "b"]
    assert read(path, session_ids=["b"]).texts == ["prompt 1"]


@pytest.mark.parametrize("generation", [1, 2])
def test_a_forks_copies_are_echoes_with_the_originals_keys(path, generation):
    t.write_opencode(path, "a", opencode.messages(Turn()))
    t.write_opencode(
        path, "b", [{**each, "id": f"new-{each['id']}"} for each in opencode.messages(Turn())], generation, at=60
    )
    original, fork = (read(path, session_ids=[each]) for each in "ab")
    assert {(fact.key, True) for fact in original.uses + original.usages if not fact.echo} == {
        (fact.key, fact.echo) for fact in fork.uses + fork.usages
    }


def test_subagents_and_forks(path):
    t.write_opencode(path, "child", [], 2, parent_id="s", agent="explore")
    t.write_opencode(path, "fork", [], 2, fork_session_id="s", fork_boundary={"type": "through", "messageID": "m1"})
    assert [(each.source_agent, each.parent_session_id, each.parent_message_id) for each in read(path).sessions] == [
        ("opencode/explore", "s", None),
        ("opencode", "s", "m1"),
    ]


@pytest.mark.parametrize(
    ("total", "version", "output"), [(30, "1.19.5", 15), (35, "1.2.18", 20), (None, "1.2.18", 15), (None, "2.2.5", 20)]
)
def test_reasoning_is_counted_once_whether_or_not_the_output_includes_it(path, total, version, output):
    message = t.opencode_message("m", "assistant", [], tokens=t.opencode_tokens(10, 20, 5, total=total))
    [usage] = read(t.write_opencode(path, "s", [message], version=version)).usages
    assert counts(usage) == (10, 0, 0, output, 5)


def test_parts_of_the_first_generation(path):
    items = [
        {"type": "step-start"},
        {"type": "text", "text": "reminder", "synthetic": True},
        {"type": "file", "mime": "text/plain", "filename": "a.txt", "url": "file:///a.txt"},
        t.opencode_tool("c1", "invalid", output="no such tool"),
        t.opencode_tool("c2", "read", output="x\0needle", filePath="/a.txt"),
    ]
    reading = read(t.write_opencode(path, "s", [t.opencode_message("m", "assistant", items)]))
    assert reading.texts == ["a.txt\ntext/plain\nfile:///a.txt"]
    assert [message.id for message in reading.messages] == ["m", "prt_m_3/result", "prt_m_4/result"]
    assert [(use.outcome, use.file_path) for use in reading.uses] == [("error", None), ("ok", "/a.txt")]
    assert (reading.parts[0].variant, reading.parts[-1].variant["result"]) == ({}, "x\0needle")


def test_other_messages_of_the_second_generation(path):
    messages = [
        t.opencode_message("m1", "synthetic", [t.text("note")]),
        t.opencode_message("m2", "shell", [], command="ls", output="a.txt"),
        t.opencode_message("m3", "system", [t.text("tools changed")]),
        t.opencode_message("m4", "idle", []),
    ]
    assert [
        (each.role, each.search_text, each.content) for each in read(t.write_opencode(path, "s", messages, 2)).messages
    ] == [
        ("user", None, None),
        ("user", "ls", None),
        ("system", None, "tools changed"),
        ("system", None, "idle"),
    ]


def test_damaged_and_orphaned_rows_are_reported(path):
    with connect(t.write_opencode(path, "s", [M1, M2])) as database:
        database.execute("UPDATE part SET data = '{' WHERE message_id = 'm1'")
        database.execute("INSERT INTO part VALUES ('p', 'gone', 's', '{}')")
        database.execute("INSERT INTO message VALUES ('m', 'gone', 0, '{}')")
    reading = read(path)
    assert reading.texts == ["prompt 2"]
    assert sorted(notice.place for notice in reading.notices) == ["message", "part", "part.data"]
