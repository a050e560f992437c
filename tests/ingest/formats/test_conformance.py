"""What holds for every format's reader. The specimens are described in ``conversation``."""

import bz2
import codecs
import gzip
import json
import lzma
import pickle
import time
import tracemalloc

import pytest
import zstandard

from agentlake_engine.errors import SourceError
from agentlake_ingest.formats.records import Message, Record, Session
from agentlake_ingest.formats.registry import installed_formats
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import connect, fingerprints, formats_of, opened, read, read_log
from tests.ingest.formats.specimens import claude
from tests.support import transcripts as t

SPECIMENS = c.specimens()


@pytest.fixture(params=[*SPECIMENS, "agent-swarm"])
def specimen(request):
    return SPECIMENS.get(request.param) or c.Specimen(request.param, None)


@pytest.fixture
def read_conversation(specimen, tmp_path):
    def read_with(prompt=c.PROMPT):
        if specimen.write:
            return read(specimen.written(tmp_path, prompt))
        return read_log(c.SESSION, claude.log_rows(t.in_claude_session(c.SESSION, claude.records(c.Turn(0, prompt)))))

    return read_with


@pytest.fixture(params=c.lines())
def file(request, tmp_path):
    return SPECIMENS[request.param].written(tmp_path / "dépôt")


@pytest.fixture(params=c.documents())
def document(request, tmp_path):
    return SPECIMENS[request.param].written(tmp_path / "dépôt")


@pytest.fixture(params=c.databases())
def database(request, tmp_path):
    return SPECIMENS[request.param].written(tmp_path)


def insert_line(file, line):
    """Puts it on the file's fourth line, after a blank one."""
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join([*lines[:2], b"\n", line, b"\n", *lines[2:]]))


def test_every_format_is_in_this_suite_and_knows_only_its_own(tmp_path):
    found = {name: formats_of(each.written(tmp_path / name)) for name, each in SPECIMENS.items()}
    assert {name: each for name, each in found.items() if len(each) != 1} == {}
    assert {each for [each] in found.values()} == {f for f in installed_formats().values() if f.reads != "mirror"}


def test_session_and_text(specimen, read_conversation):
    reading = read_conversation()
    [session] = reading.sessions
    assert (session.id, session.project, session.subagent) == (specimen.session, specimen.project, False)
    said = [message for message in reading.messages if message.search_text]
    assert [(each.role, each.search_text) for each in said] == [("user", c.PROMPT), ("assistant", c.ANSWER)]
    if "times" not in specimen.lacks:
        assert [session.created_at, *(each.timestamp for each in said)] == [t.millis(at) * 1000 for at in (0, 0, 4)]
    assert reading.notices == []


def test_tool_parts(specimen, read_conversation):
    reading = read_conversation()
    calls = {part.call_id: part.tool_name for part in reading.parts if part.type == "tool_call"}
    assert "call ids" in specimen.lacks or list(calls) == list(c.COMMANDS)
    results = [(message, part) for message in reading.messages for part in message.parts if part.type == "tool_result"]
    assert [part.call_id for _, part in results] == ([] if "results" in specimen.lacks else list(calls)[:3])
    for message, part in results:
        assert (message.role, part.provenance, part.tool_name) == ("tool", "injected", calls[part.call_id])
        assert part.variant.keys() == {"call_id", "name", "is_failure", "result"}


def test_facts_mean_the_same(specimen, read_conversation):
    reading = read_conversation()
    outcomes = {c.COMMANDS[kind]: outcome for kind, outcome in (c.OUTCOMES | specimen.outcomes).items()}
    assert sorted((use.command, use.outcome) for use in reading.uses) == sorted(outcomes.items())
    [bad] = [use for use in reading.uses if use.command == c.COMMANDS["bad"]]
    if bad.outcome == "error":
        assert bad.error_signature == "ls: <path>: No such file or directory"
        assert bad.exit_code == (None if "exit codes" in specimen.lacks else 2)
        assert bad.duration_ms == (None if "durations" in specimen.lacks else 2000)
    assert all(use.outcome == "error" for use in reading.uses if use.error_signature)
    assert (len(reading.usages), reading.tokens) == (
        (specimen.responses, specimen.tokens) if specimen.tokens else (0, 0)
    )
    assert {fact.message_id for fact in reading.uses + reading.usages} <= {message.id for message in reading.messages}


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_reader_and_its_tally_can_be_set_aside_at_any_record(tmp_path, name):
    path = SPECIMENS[name].written(tmp_path)
    [found], messages = formats_of(path), []
    with opened(path) as source:
        for event in found.read(source, found.sessions(source)):
            if isinstance(event, Session):
                limits = source.limits
                reader, tally = found.reader and found.reader(event, limits), found.tally_of(event)(event, limits)
            for message in reader.add(event) if isinstance(event, Record) else [event]:
                if isinstance(message, Message):
                    tally.add(message)
                    messages.append(message)
            reader, tally = pickle.loads(pickle.dumps((reader, tally)))
    for message in reader.finish() if reader else ():
        tally.add(message)
        messages.append(message)
    assert messages == read(path).messages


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
    clean = read(file)
    insert_line(file, line)
    reading = read(file, max_line_bytes=200_000)
    [notice] = reading.notices
    assert (notice.place, notice.line) == ("", 4)
    assert cause in notice.message
    assert (reading.texts, reading.tokens) == (clean.texts, clean.tokens)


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
    assert {notice.message for notice in reading.notices} == {"invalid UTF-8 replaced by U+FFFD"}


@pytest.mark.parametrize("change", ["crlf", "byte order mark", "unescaped", "indented", "compressed"])
def test_a_document_as_users_save_it_reads_as_the_clean_one(document, change):
    clean, data = read(document), document.read_bytes()
    if change == "compressed":
        document = document.rename(document.with_suffix(".json.gz"))
    changes = {**SAVED_AS, "compressed": gzip.compress}
    document.write_bytes(changes.get(change, bytes)(json.dumps(json.loads(data), indent=4).encode()))
    assert read(document) == clean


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


def test_a_fingerprint_follows_every_cell_that_is_read(database):
    """A format that gives no fingerprints has them made from what it reads."""
    clean, before, reading = database.read_bytes(), fingerprints(database), read(database)
    assert before == fingerprints(database)
    [found] = formats_of(database)
    with connect(database) as connection:
        cells = connection.execute(
            "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table' AND NOT pk"
        ).fetchall()
    for table, column in cells if before else ():
        database.write_bytes(clean)
        with connect(database) as connection:
            connection.execute(f'UPDATE OR IGNORE "{table}" SET "{column}" = ?', [json.dumps({"changed": 1})])
        with opened(database) as source:
            assert found.sessions(source) != before or read(database, found=found) == reading, (table, column)


@pytest.mark.parametrize("name", [name for name, each in SPECIMENS.items() if each.moved_by])
def test_default_locations_follow_the_environment(tmp_path, monkeypatch, name):
    [found], moved_by = formats_of(SPECIMENS[name].written(tmp_path)), SPECIMENS[name].moved_by
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in (*moved_by, "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(variable, raising=False)
    assert found.default_locations()
    assert all(path.is_relative_to(tmp_path) and "moved" not in path.parts for path in found.default_locations())
    for variable, below in moved_by.items():
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(tmp_path / "moved"))
            assert tmp_path / "moved" / below in found.default_locations()


def test_where_the_first_three_agents_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "OPENCODE_DB"):
        monkeypatch.delenv(name, raising=False)
    t.write_opencode(tmp_path / ".local/share/opencode/opencode-beta.db", "s", [])
    formats = [each for each in installed_formats().values() if each.name.startswith(("claude", "codex", "opencode"))]
    assert [path.relative_to(tmp_path).as_posix() for each in formats for path in each.default_locations()] == [
        ".claude/projects",
        ".config/claude/projects",
        ".config/Claude/local-agent-mode-sessions",
        ".codex/sessions",
        ".codex/archived_sessions",
        ".local/share/opencode/opencode.db",
        ".local/share/opencode/opencode-beta.db",
        ".local/share/opencode/storage/session",
        ".local/share/opencode/project",
    ]
