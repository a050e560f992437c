"""A few made-up sessions in pond's three tables, and a table of awkward values for testing expressions."""

import json
import random
from datetime import UTC, datetime, timedelta

START = datetime(2026, 5, 28, 21, 14, 22, tzinfo=UTC)
PROMPTS = [
    "Fix the OCC retry loop in snake_case names",
    "why is 50% of the cache cold?",
    "Résumé of the déjà vu bug, straße 7",
    "add tests\nthen run cargo test",
    "deploy forty-two to staging 日本語",
    "see PR #123 and issue #45",
]
CALLS = [
    ("Bash", {"command": "git commit -m 'fix'", "timeout": 120000}),
    ("Bash", {"command": "cargo test --all", "run_in_background": True}),
    ("Bash", {"command": 'rg -n "TODO\\b" src'}),
    ("Read", {"file_path": "/src/app/main.rs", "limit": 40}),
    ("Edit", {"file_path": "/src/app/lib_test.py", "old_string": "a\nb", "new_string": "é"}),
    ("TodoWrite", {"todos": [{"content": "one", "status": "done"}, {"content": "two", "status": "open"}]}),
    ("mcp__pond__pond_sql", {"query": "SELECT 1"}),
]
RESULTS = ["ok", "error: exit code 101\n\x1b[31mFAILED\x1b[0m", [{"type": "text", "text": "Timeout after 30s"}], None]

#: Columns: an id, a BIGINT, an INTEGER, a DOUBLE, a boolean, free text, a number as text, and two timestamps.
SAMPLE_TYPES = {
    "id": "BIGINT",
    "i": "BIGINT",
    "o": "INTEGER",
    "f": "DOUBLE",
    "b": "BOOLEAN",
    "s": "VARCHAR",
    "n": "VARCHAR",
    "t": "TIMESTAMP WITH TIME ZONE",
    "u": "TIMESTAMP WITH TIME ZONE",
}
_SAMPLES = [
    (7, 3, 2.5, True, "hello wide_world", "10", "2026-06-05T08:14:22.123", "2026-06-01T01:02:03"),
    (-7, 2, -2.7, False, "Déjà vu, naïve ٣ café", "9", "2026-01-31T23:59:59.999999", "2026-03-08T09:30:00"),
    (0, -1, 0.00001, True, "", "-3", "2024-02-29T00:00:00", "2024-02-29T00:00:00.5"),
    (123456, 10, 1234.5678, False, " 50% a\\b\nA.b/c ", "007", "2025-12-29T12:00:00", "2025-11-02T05:45:10"),
    (2, 1, 0.125, None, "a,b,,c", "2", "2026-06-07T17:05:09.000456", "2026-06-07T03:00:00"),
    (None,) * 8,
]


def samples():
    return [
        dict(
            zip(
                SAMPLE_TYPES, (number, *row[:6], *(t and datetime.fromisoformat(f"{t}Z") for t in row[6:])), strict=True
            )
        )
        for number, row in enumerate(_SAMPLES)
    ]


def as_json(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def transcripts():
    """Rows by table name."""
    chance = random.Random(5)
    tables = {"sessions": [], "messages": [], "parts": []}
    for number in range(9):
        session = {
            "session_id": f"s{number}",
            "parent_session_id": f"s{number - 1}" if number % 3 == 2 else None,
            "source_agent": ("claude-code", "codex-cli", "claude-code/explore")[number % 3],
            "created_at": START + timedelta(hours=31 * number),
            "project": ("/home/dev/pond", "/home/dev/my_app")[number % 2],
            "options": as_json({"source": {"adapter": "test", "version": f"2.{number % 2}"}}),
        }
        tables["sessions"].append(session)
        _converse(session, tables, chance)
    return tables


def _converse(session, tables, chance):
    clock = session["created_at"]

    def say(role, kind, data, options=None, **columns):
        nonlocal clock
        clock += timedelta(milliseconds=chance.randrange(200, 900_000))
        keys = {"session_id": session["session_id"], "message_id": f"m{len(tables['messages']):03}"}
        shared = {name: session[name] for name in ("source_agent", "project")}
        message = {"timestamp": clock, "role": role, "search_text": data.get("text"), "options": as_json(options or {})}
        tables["messages"].append(keys | shared | message)
        provenance = "injected" if role == "tool" else "conversational"
        part = {"id": f"{keys['message_id']}:0000", "ordinal": 0, "type": kind, "provenance": provenance}
        tables["parts"].append(keys | part | {"variant_data": as_json(data), "options": "{}"} | columns)

    for turn in range(chance.randrange(2, 6)):
        say(
            "user", "text", {"text": chance.choice(PROMPTS)}, {"source": {"git_branch": chance.choice(["main", "fix"])}}
        )
        usage = {"input_tokens": chance.randrange(900), "output_tokens": chance.randrange(1, 300)}
        model = {"anthropic": {"id": f"r{turn}", "model": chance.choice(["opus", "haiku"]), "usage": usage}}
        name, params = chance.choice(CALLS)
        tool = {"tool_name": name, "call_id": f"c{len(tables['parts'])}"}
        say("assistant", "tool_call", {"name": name, "params": params, "provider_executed": False}, model, **tool)
        result = chance.choice(RESULTS)
        failed = result in RESULTS[1:3]
        say("tool", "tool_result", {"name": name, "is_failure": failed, "result": result}, is_failure=failed, **tool)
        say("assistant", "text", {"text": chance.choice(PROMPTS).upper()}, model)
