"""Whatever is done to a record, the reader keeps its promises, and what it cannot store it reports."""

import copy
import json
import random
from contextlib import suppress

import pytest

from agentlake_ingest.formats.values import UnreadableError
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import connect, formats_of, read, read_log
from tests.ingest.formats.specimens import claude
from tests.support import transcripts as t

ROUNDS = 250
ODD_VALUES = [None, True, 0, -1, 1.5, 2**63, 10**30, 1e308, float("nan"), "", "x", "\ud800", "\0", [], [None], [[]], {}]
ODD_CELLS = [None, 0, -1, 1.5, 2**62, float("inf"), "", "x", "[]", "{}", b"\xff", c.SESSION, "u1"]
#: These make a message or a notice of every record.
ONE_FOR_ONE = ("claude-code", "codex", "pond")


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


@pytest.mark.parametrize("name", c.lines())
def test_changed_records(tmp_path, name):
    path, chance = c.specimens()[name].written(tmp_path), random.Random(1)
    [found] = formats_of(path)
    records = [*map(json.loads, path.read_bytes().splitlines()), *c.specimens()[name].more]
    for _ in range(ROUNDS):
        changed = mutated(records, chance)
        formats_of(t.write_jsonl(path, changed))
        reading = read(path, found=found)
        kept = (
            len(reading.messages)
            + (name != "claude-code") * len(reading.sessions)
            + (name == "pond") * len(reading.parts)
        )
        assert kept + len(reading.notices) >= (len(set(map(identity, changed))) if name in ONE_FOR_ONE else 1)


@pytest.mark.parametrize("name", c.documents())
def test_changed_documents(tmp_path, name):
    path, chance = c.specimens()[name].written(tmp_path), random.Random(5)
    [found], document, readings = formats_of(path), json.loads(path.read_bytes()), []
    for _ in range(ROUNDS):
        path.write_text(json.dumps(mutated(document, chance)))
        readings += [read(path, found=found)] if found in formats_of(path) else []
    assert sum(bool(reading.messages) for reading in readings) > ROUNDS / 2


@pytest.mark.parametrize("name", c.lines())
def test_changed_bytes(tmp_path, name):
    path, chance = c.specimens()[name].written(tmp_path), random.Random(2)
    [found], clean = formats_of(path), path.read_bytes()
    for _ in range(ROUNDS):
        data = bytearray(clean)
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(data))
            data[start : start + chance.randint(0, 3)] = chance.choice([chance.randbytes(2), b"\n", b'"', b"\\u", b""])
        path.write_bytes(data)
        with suppress(UnreadableError):
            reading = read(path, found=found)
            assert reading.messages or reading.notices


@pytest.mark.parametrize("name", c.databases())
def test_changed_cells(tmp_path, name):
    path, chance = c.specimens()[name].written(tmp_path), random.Random(3)
    [found], clean = formats_of(path), path.read_bytes()
    with connect(path) as database:
        cells = [
            (table, column, rowid, value)
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            for (column,) in database.execute(
                "SELECT name FROM pragma_table_info(?) WHERE NOT (pk AND type = 'INTEGER')", [table]
            ).fetchall()
            for rowid, value in database.execute(f'SELECT rowid, "{column}" FROM "{table}"')
        ]
    for _ in range(ROUNDS):
        path.write_bytes(clean)
        with connect(path) as database:
            database.execute("PRAGMA synchronous = OFF")
            for table, column, rowid, value in chance.sample(cells, 6):
                is_json = str(value).startswith("{") and chance.random() < 0.8
                odd = json.dumps(mutated(json.loads(value), chance)) if is_json else chance.choice(ODD_CELLS)
                database.execute(f'UPDATE OR IGNORE "{table}" SET "{column}" = ? WHERE rowid = ?', [odd, rowid])
        reading = read(path, found=found)
        assert len(reading.messages) >= 3 or reading.notices


def test_changed_log_rows():
    chance = random.Random(4)
    for _ in range(ROUNDS):
        rows = [
            row._replace(content=json.dumps(mutated(json.loads(row.content), chance)))
            for row in claude.log_rows(claude.records(c.Turn()))
        ]
        assert len(read_log("s", rows).messages) == len(rows)
