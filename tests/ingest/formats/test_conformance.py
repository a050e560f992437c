"""What holds for every format."""

import bz2
import codecs
import gzip
import json
import lzma
import time
import tracemalloc

import pytest
import zstandard

from agentlake_engine.errors import SourceError
from agentlake_ingest.formats.registry import installed_formats
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import connect, fingerprints, formats_of, read, read_log
from tests.support import transcripts as t

WRITERS = {**c.FILES, **c.DATABASES}


@pytest.fixture(params=[*WRITERS, "agent-swarm"])
def read_conversation(request, tmp_path):
    def read_with(prompt=c.PROMPT):
        if request.param in WRITERS:
            return read(WRITERS[request.param](tmp_path, prompt))
        rows = c.log_rows(t.in_claude_session(c.SESSION, c.claude_records(prompt)))
        return read_log(c.SESSION, rows)

    return read_with


@pytest.fixture(params=c.FILES)
def file(request, tmp_path):
    return c.FILES[request.param](tmp_path / "dépôt")


@pytest.fixture(params=c.DATABASES)
def database(request, tmp_path):
    return c.DATABASES[request.param](tmp_path)


def insert_line(file, line):
    """Puts it on the file's fourth line, after a blank one."""
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join([*lines[:2], b"\n", line, b"\n", *lines[2:]]))


def test_every_format_is_in_this_suite(tmp_path):
    found = [each for write in WRITERS.values() for each in formats_of(write(tmp_path))]
    assert len(found) == len(WRITERS)
    assert set(found) == {each for each in installed_formats().values() if each.reads != "mirror"}


def test_session_and_text(read_conversation):
    reading = read_conversation()
    [session] = reading.sessions
    assert (session.id, session.project, session.created_at) == (c.SESSION, t.PROJECT, t.millis() * 1000)
    said = [
        (message.role, message.search_text, message.timestamp) for message in reading.messages if message.search_text
    ]
    assert said == [("user", c.PROMPT, t.millis() * 1000), ("assistant", c.ANSWER, t.millis(4) * 1000)]
    assert reading.notices == []


def test_tool_parts(read_conversation):
    reading = read_conversation()
    calls = {part.call_id: part.tool_name for part in reading.parts if part.type == "tool_call"}
    assert list(calls) == list(c.COMMANDS)
    results = [(message, part) for message in reading.messages for part in message.parts if part.type == "tool_result"]
    assert [part.call_id for _, part in results] == ["good", "bad", "refused"]
    for message, part in results:
        assert (message.role, part.provenance, part.tool_name) == ("tool", "injected", calls[part.call_id])
        assert part.variant.keys() == {"call_id", "name", "is_failure", "result"}


def test_facts_mean_the_same(read_conversation):
    reading = read_conversation()
    assert reading.outcomes == {"good": "ok", "bad": "error", "refused": "declined", "cut": "unfinished"}
    assert {use.call_id: use.command for use in reading.uses} == c.COMMANDS
    [bad] = [use for use in reading.uses if use.error_signature]
    assert (bad.exit_code, bad.error_signature, bad.duration_ms) == (2, "ls: <path>: No such file or directory", 2000)
    assert (len(reading.usages), reading.tokens) == (2, c.TOKENS)
    assert {fact.message_id for fact in reading.uses + reading.usages} <= {message.id for message in reading.messages}


@pytest.mark.parametrize(
    ("written", "stored"),
    [("a\udc80b", "a\ufffdb"), ("a\ud83d", "a\ufffd"), ("x\0needle", "x\0needle"), ("a\u2028b😀", "a\u2028b😀")],
    ids=["low surrogate", "high surrogate", "nul", "line separator"],
)
def test_odd_characters(read_conversation, written, stored):
    assert read_conversation(written).texts == [stored, c.ANSWER]


SAVED_AS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "byte order mark": lambda data: codecs.BOM_UTF8 + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \t\n\n"),
    "two records on a line": lambda data: data.replace(b"}\n{", b"}{", 2),
    "zeros before a line": lambda data: data.replace(b"}\n{", b"}\n\0\0\0{", 1),
    "no last line end": bytes.rstrip,
    "half a last line": lambda data: data + data[:30],
    "half a last character": lambda data: data + '{"text": "é'.encode()[:-1],
    "unescaped": lambda data: data.replace(b"\\u00e9", "é".encode()),
    "another zone": lambda data: data.replace(b"T09:00:00.000Z", b"T14:30:00.000+05:30"),
}


@pytest.mark.parametrize("change", SAVED_AS)
def test_a_file_as_users_save_it_reads_as_the_clean_one(file, change):
    clean = read(file)
    file.write_bytes(SAVED_AS[change](file.read_bytes()))
    saved = read(file)
    if change == "another zone":
        clean, saved = ([message.timestamp for message in each.messages] for each in (clean, saved))
    assert saved == clean


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs to change the process's zone")
def test_a_time_with_no_zone_is_in_utc(file):
    file.write_bytes(file.read_bytes().replace(b'.000Z"', b'"'))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        [session] = read(file).sessions
    time.tzset()
    assert session.created_at == t.millis() * 1000


@pytest.mark.parametrize(("suffix", "library"), [("zst", zstandard), ("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_reads_as_the_plain_one(file, suffix, library):
    data, packed = file.read_bytes(), file.with_suffix(f".jsonl.{suffix}")
    packed.write_bytes(library.compress(data[:100]) + library.compress(data[100:]))
    assert read(packed) == read(file)


@pytest.mark.parametrize(("damage", "cause"), [(b"", "cut short"), (b"\xff" * 2000, "damaged")], ids=["cut", "garbled"])
def test_a_damaged_compressed_file_is_an_error(file, damage, cause):
    [found], packed = formats_of(file), file.with_suffix(".jsonl.zst")
    packed.write_bytes(zstandard.compress(file.read_bytes())[:-20] + damage)
    with pytest.raises(SourceError, match=cause):
        read(packed, found=found)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"type": "us', "not valid JSON"),
        (b"\0\0\0", "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"a":' * 201 + b"1" + b"}" * 201, "max_json_depth"),
        (b"[" * 100_000, "max_json_depth"),
        (b'{"a": "' + b"x" * 200_000 + b'"}', "max_line_bytes"),
    ],
    ids=["broken", "zeros", "array", "deep", "very deep", "long"],
)
def test_a_bad_line_is_reported_and_the_rest_loads(file, line, cause):
    insert_line(file, line)
    reading = read(file, max_line_bytes=200_000)
    [notice] = reading.notices
    assert (notice.place, notice.line) == ("", 4)
    assert cause in notice.message
    assert (reading.texts, reading.tokens) == ([c.PROMPT, c.ANSWER], c.TOKENS)


def test_records_at_the_limits_load(file):
    first, rest = file.read_bytes().split(b"\n", 1)
    first = first[:-1] + b', "deep": ' + b"[" * 199 + b"]" * 199 + b', "long": "' + b"x" * 3_000_000 + b'"}'
    file.write_bytes(first + b"\r\n" + rest)
    assert read(file, max_line_bytes=len(first)).notices == []
    assert read(file, max_line_bytes=len(first) - 1).notices[0].line == 1


def test_a_line_past_the_limit_is_never_held_whole(file):
    [found] = formats_of(file)
    insert_line(file, b"x" * 30_000_000)
    tracemalloc.start()
    try:
        assert len(read(file, found=found, max_line_bytes=1_000_000).notices) == 1
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_numbers_that_json_cannot_hold_do_not_lose_a_record(file):
    odd = b'"odd": [NaN, -Infinity, 1e999, 123456789012345678901234567890, ' + b"9" * 5000 + b'], "type"'
    file.write_bytes(file.read_bytes().replace(b'"type"', odd))
    reading = read(file)
    assert (reading.texts, reading.notices) == ([c.PROMPT, c.ANSWER], [])


def test_invalid_utf8_is_replaced_and_reported(file):
    file.write_bytes(file.read_bytes().replace(b"\\u00e9", b"\xe9"))
    reading = read(file)
    assert reading.texts[0] == c.PROMPT.replace("é", "\ufffd")
    assert [notice.message for notice in reading.notices] == ["invalid UTF-8 replaced by U+FFFD"]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("history.jsonl", {"display": "hi", "timestamp": 1, "project": "/p", "sessionId": "s"}),
        ("history.jsonl", {"session_id": "s", "ts": 1, "text": "hi"}),
        ("journal.jsonl", {"type": "started", "parentUuid": None, "agentId": "a"}),
        ("events.jsonl", {"type": "click", "sessionId": "s", "timestamp": t.iso()}),
        ("orders.ndjson", {"id": "o1", "timestamp": t.iso(), "kind": "session", "data": {}}),
    ],
)
def test_other_files_are_not_recognised(tmp_path, name, record):
    assert formats_of(t.write_jsonl(tmp_path / name, [record])) == []


def test_another_applications_messages_are_not_recognised(tmp_path):
    schema = """
        CREATE TABLE sessions (id, agent_id); CREATE TABLE parts (id, name);
        CREATE TABLE messages (id, agent_id, role, content, created_at);
    """
    assert formats_of(t.write_tables(tmp_path / "platform.db", schema, {})) == []


def test_a_fingerprint_follows_every_table_of_its_session(database):
    with connect(database) as connection:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    seen = [fingerprints(database)]
    assert seen == [fingerprints(database)]
    for table in sorted(set(tables) - {"credential"}):
        with connect(database) as connection:
            column = "directory" if table in ("session", "session_v2") else "options" if table[-1] == "s" else "data"
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = 1", [json.dumps({"changed": 1})])
        assert fingerprints(database) not in seen
        seen.append(fingerprints(database))
    assert list(seen[-1]) == [c.SESSION]


def test_default_locations_follow_the_environment(tmp_path, monkeypatch):
    def locations():
        found = (path for each in installed_formats().values() for path in each.default_locations())
        return [path.relative_to(tmp_path).as_posix() for path in found]

    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "OPENCODE_DB"):
        monkeypatch.delenv(name, raising=False)
    assert locations() == [
        ".claude/projects",
        ".config/claude/projects",
        ".codex/sessions",
        ".codex/archived_sessions",
        ".local/share/opencode/opencode.db",
    ]
    for name, folder in (("CLAUDE_CONFIG_DIR", "a"), ("CODEX_HOME", "b"), ("XDG_DATA_HOME", "c")):
        monkeypatch.setenv(name, str(tmp_path / folder))
    t.write_opencode(tmp_path / "c/opencode/opencode-beta.db", "s", [])
    assert locations() == [
        "a/projects",
        "b/sessions",
        "b/archived_sessions",
        "c/opencode/opencode.db",
        "c/opencode/opencode-beta.db",
    ]
