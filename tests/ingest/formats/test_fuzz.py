"""Whatever is done to a record, the reader keeps its promises, and what it cannot store it reports."""

import copy
import json
import random

import pytest

from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import connect, formats_of, read, read_log
from tests.support import transcripts as t

ROUNDS = 250
ODD_VALUES = [None, True, 0, -1, 1.5, 2**63, 10**30, 1e308, float("nan"), "", "x", "\ud800", "\0", [], [None], [[]], {}]
ODD_CELLS = [None, 0, -1, 1.5, 2**62, float("inf"), "", "x", "[]", "{}", b"\xff", c.SESSION, "u1"]
#: Records that reach the code which the plain conversation does not.
MORE = {
    "claude-code": [
        t.claude_user("i", [{"type": "image", "source": {"data": "QQ=="}}], toolUseResult={"durationMs": 1}),
        {"type": "progress", "data": {"message": t.claude_assistant("p", "hi")}},
        {"type": "attachment", "attachment": {"content": "x"}, "agentId": "a"},
    ],
    "codex": [
        t.codex_meta(t.codex_id(0), forked_from_id="root"),
        t.codex_item("custom_tool_call", call_id="s", name="exec", input="tools.exec_command()"),
        t.codex_event(
            "item_completed", item={"type": "CommandExecution", "id": "cut", "command": ["a"], "exit_code": 1}
        ),
        t.codex_item(
            "custom_tool_call_output", call_id="s", output={"metadata": {"exit_code": 1, "duration_seconds": 1}}
        ),
        t.codex_output("cut", "Process running with session ID 7\n"),
        t.codex_call("poll", "write_stdin", session_id=7),
        t.codex_output("poll", "", exit_code=1),
    ],
    "pond": t.pond_records(
        [
            t.core_session(
                "z", [t.core_message("m", "user", [t.core_part("file", data={"kind": "bytes", "value": [1]})])]
            )
        ]
    ),
}


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def identity(record):
    """Claude Code's lines with one uuid may be replays, which are left out."""
    return json.dumps((isinstance(record, dict) and record.get("uuid")) or record)


def mutated(value, chance):
    """Some fields get an odd value, or that of another field, or go."""
    value = copy.deepcopy(value)
    for _ in range(chance.randint(1, 6)):
        if found := list(slots(value)):
            (holder, key), (other, other_key) = chance.choice(found), chance.choice(found)
            holder[key] = copy.deepcopy(chance.choice(ODD_VALUES) if chance.random() < 0.8 else other[other_key])
            if chance.random() < 0.1:
                del holder[key]
    return value


@pytest.mark.parametrize("name", c.FILES)
def test_changed_records(tmp_path, name):
    path, chance = c.FILES[name](tmp_path), random.Random(1)
    [found] = formats_of(path)
    records = [*map(json.loads, path.read_bytes().splitlines()), *MORE[name]]
    for _ in range(ROUNDS):
        changed = mutated(records, chance)
        formats_of(t.write_jsonl(path, changed))
        reading = read(path, found=found)
        kept = (
            len(reading.messages)
            + (name != "claude-code") * len(reading.sessions)
            + (name == "pond") * len(reading.parts)
        )
        assert kept + len(reading.notices) >= len(set(map(identity, changed)))


@pytest.mark.parametrize("name", c.FILES)
def test_changed_bytes(tmp_path, name):
    path, chance = c.FILES[name](tmp_path), random.Random(2)
    [found], clean = formats_of(path), path.read_bytes()
    for _ in range(ROUNDS):
        data = bytearray(clean)
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(data))
            data[start : start + chance.randint(0, 3)] = chance.choice([chance.randbytes(2), b"\n", b'"', b"\\u", b""])
        path.write_bytes(data)
        reading = read(path, found=found)
        assert reading.messages or reading.notices


@pytest.mark.parametrize("name", c.DATABASES)
def test_changed_cells(tmp_path, name):
    path, chance = c.DATABASES[name](tmp_path), random.Random(3)
    [found], clean = formats_of(path), path.read_bytes()
    with connect(path) as database:
        cells = [
            (table, column, rowid, value)
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall()
            for rowid, value in database.execute(f"SELECT rowid, {column} FROM {table}")
        ]
    for _ in range(ROUNDS):
        path.write_bytes(clean)
        with connect(path) as database:
            database.execute("PRAGMA synchronous = OFF")
            for table, column, rowid, value in chance.sample(cells, 6):
                is_json = str(value).startswith("{") and chance.random() < 0.8
                odd = json.dumps(mutated(json.loads(value), chance)) if is_json else chance.choice(ODD_CELLS)
                database.execute(f"UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid = ?", [odd, rowid])
        reading = read(path, found=found)
        assert len(reading.messages) >= 3 or reading.notices


def test_changed_log_rows():
    chance = random.Random(4)
    for _ in range(ROUNDS):
        rows = [
            row._replace(content=json.dumps(mutated(json.loads(row.content), chance)))
            for row in c.log_rows(c.claude_records())
        ]
        assert len(read_log("s", rows).messages) == len(rows)
