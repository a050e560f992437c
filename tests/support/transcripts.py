"""Small builders of every transcript format's input.

Times are given as seconds after :data:`START`. A builder returns plain records, so a test can change any field.
"""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import zstandard

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
PROJECT = "/srv/my-app"


def iso(at=0):
    return (START + timedelta(seconds=at)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def millis(at=0):
    return round((START.timestamp() + at) * 1000)


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def write_jsonl(path, records):
    """A name that ends in ``.zst`` gets a compressed file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = jsonl(records)
    path.write_bytes(zstandard.compress(data) if path.suffix == ".zst" else data)
    return path


def write_tables(path, schema, tables):
    """Adds rows, given as dicts, to a database. Nested values are stored as JSON text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(schema)
        for table, rows in tables.items():
            for row in rows:
                values = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
                database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", values)
    return path


# Claude Code


def text(words):
    return {"type": "text", "text": words}


def tool_use(call_id, name="Bash", **params):
    return {"type": "tool_use", "id": call_id, "name": name, "input": params}


def tool_result(call_id, content, error=False):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **({"is_error": True} if error else {})}


def claude_user(uuid, content, at=0, **fields):
    message = {"role": "user", "content": content}
    return {"type": "user", "uuid": uuid, "timestamp": iso(at), "message": message, **fields}


def claude_assistant(uuid, content, at=0, response=None, tokens=(10, 5), model="claude-sonnet-4-5", **fields):
    """``content`` is text or a list of blocks, and ``tokens`` is the input and output or a whole usage object."""
    usage = tokens if isinstance(tokens, dict) else {"input_tokens": tokens[0], "output_tokens": tokens[1]}
    blocks = [text(content)] if isinstance(content, str) else content
    message = {"id": response or f"msg_{uuid}", "role": "assistant", "model": model, "content": blocks, "usage": usage}
    return {"type": "assistant", "uuid": uuid, "timestamp": iso(at), "message": message, **fields}


def in_claude_session(session_id, records, cwd=PROJECT):
    return [{"sessionId": session_id, "cwd": cwd, "version": "2.1.0", **record} for record in records]


def write_claude(projects, session_id, records, cwd=PROJECT):
    return write_jsonl(projects / "-srv-my-app" / f"{session_id}.jsonl", in_claude_session(session_id, records, cwd))


def write_claude_subagent(projects, parent_id, agent_id, records, agent_type=None, below="subagents"):
    path = projects / "-srv-my-app" / parent_id / below / f"agent-{agent_id}.jsonl"
    marked = [{"agentId": agent_id, "isSidechain": True, **record} for record in records]
    write_jsonl(path, in_claude_session(parent_id, marked))
    if agent_type:
        path.with_suffix(".meta.json").write_text(json.dumps({"agentType": agent_type}))
    return path


# Codex


def codex_id(number):
    """Ids of sessions and turns, which sort as their numbers do."""
    return f"{number:08x}-0000-7000-8000-000000000000"


def codex_line(kind, payload, at=0):
    return {"timestamp": iso(at), "type": kind, "payload": payload}


def codex_meta(session_id, at=0, **fields):
    meta = {"id": session_id, "timestamp": iso(at), "cwd": PROJECT, "source": "cli", "model_provider": "openai"}
    return codex_line("session_meta", {**meta, **fields}, at)


def codex_item(kind, at=0, **fields):
    return codex_line("response_item", {"type": kind, **fields}, at)


def codex_event(kind, at=0, **fields):
    return codex_line("event_msg", {"type": kind, **fields}, at)


def codex_turn(turn_id, at=0, model="gpt-5"):
    return [codex_event("task_started", at, turn_id=turn_id), codex_line("turn_context", {"model": model}, at)]


def codex_message(role, words, at=0):
    kind = "output_text" if role == "assistant" else "input_text"
    return codex_item("message", at, role=role, content=[{"type": kind, "text": words}])


def codex_call(call_id, name="exec_command", at=0, **arguments):
    return codex_item("function_call", at, call_id=call_id, name=name, arguments=json.dumps(arguments))


def codex_output(call_id, output, at=0, exit_code=None):
    if exit_code is not None:
        output = f"Chunk ID: 1a\nWall time: 2.0 seconds\nProcess exited with code {exit_code}\nOutput:\n{output}"
    return codex_item("function_call_output", at, call_id=call_id, output=output)


def codex_tokens(total, last, at=0):
    """Each count is a number of input tokens, or a whole usage object."""
    total, last = (each if isinstance(each, dict) else {"input_tokens": each} for each in (total, last))
    return codex_event("token_count", at, info={"total_token_usage": total, "last_token_usage": last})


def write_codex(sessions, session_id, records, at=0, suffix=".jsonl", **meta):
    path = sessions / "2026" / "03" / "02" / f"rollout-2026-03-02T09-00-00-{session_id}{suffix}"
    return write_jsonl(path, [codex_meta(session_id, at, **meta), *records])


# opencode

_OPENCODE_SESSION = "id TEXT PRIMARY KEY, parent_id, directory, title, version, agent, time_created, time_updated"
OPENCODE_V1 = f"""
    CREATE TABLE IF NOT EXISTS credential (id TEXT PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS session ({_OPENCODE_SESSION});
    CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, message_id, session_id, data);
"""
OPENCODE_V2 = f"""
    CREATE TABLE IF NOT EXISTS credential (id TEXT PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS session_v2 ({_OPENCODE_SESSION}, fork_session_id, fork_boundary);
    CREATE TABLE IF NOT EXISTS session_message (id TEXT PRIMARY KEY, session_id, type, seq, time_created, data);
"""


def opencode_message(message_id, role, items, at=0, **data):
    """``items`` are from :func:`text` and :func:`opencode_tool`. An assistant's ``tokens`` go in ``data``."""
    return {"id": message_id, "role": role, "items": items, "at": at, "data": data}


def opencode_tokens(sent=10, output=5, reasoning=0, **fields):
    return {"input": sent, "output": output, "reasoning": reasoning, "cache": {"read": 0, "write": 0}, **fields}


def opencode_tool(call_id, name="bash", output="", status="completed", exit_code=None, at=0, **params):
    state = {"status": status, "input": params, "metadata": {"exit": exit_code}, "time": {"start": millis(at)}}
    if status != "running":
        state["output" if status == "completed" else "error"] = output
        state["time"]["end"] = millis(at + 2)
    return {"type": "tool", "callID": call_id, "tool": name, "state": state}


def write_opencode(path, session_id, messages, generation=1, at=0, **columns):
    """Adds a session. Writing both generations to one path makes an upgraded database."""
    session = {"id": session_id, "directory": PROJECT, "version": "1.19.5", "time_created": millis(at), **columns}
    if generation == 2:
        rows = [_v2_row(session_id, 3 * seq, message) for seq, message in enumerate(messages)]
        return write_tables(path, OPENCODE_V2, {"session_v2": [session], "session_message": rows})
    rows = {"session": [session], "message": [], "part": []}
    for message in messages:
        data = {"role": message["role"], "time": {"created": millis(message["at"])}, "modelID": "gpt-5"}
        rows["message"].append({"id": message["id"], "session_id": session_id, "data": {**data, **message["data"]}})
        for number, item in enumerate(message["items"]):
            owners = {"message_id": message["id"], "session_id": session_id}
            rows["part"].append({"id": f"prt_{message['id']}_{number}", **owners, "data": item})
    return write_tables(path, OPENCODE_V1, rows)


def write_opencode_files(folder, session_id, messages, at=0, **fields):
    """The JSON files of the releases before 1.2. Returns the session's own."""
    root, name = folder / "storage", f"ses_{session_id.removeprefix('ses_')}"
    for message in messages:
        data = {"role": message["role"], "time": {"created": millis(message["at"])}, "modelID": "gpt-5"}
        write_jsonl(root / "message" / name / f"{message['id']}.json", [{**data, **message["data"]}])
        for number, item in enumerate(message["items"]):
            write_jsonl(root / "part" / message["id"] / f"prt_{message['id']}_{number}.json", [item])
    session = {"id": session_id, "directory": PROJECT, "version": "1.1.0", "time": {"created": millis(at)}, **fields}
    return write_jsonl(root / "session" / "project" / f"{name}.json", [session])


def _v2_row(session_id, seq, message):
    data = {"time": {"created": millis(message["at"])}}
    if message["role"] == "assistant":
        data |= {"model": {"id": "gpt-5"}, "content": [_v2_item(item) for item in message["items"]]}
    elif message["items"]:
        data["text"] = message["items"][0]["text"]
    data |= message["data"]
    return {"id": message["id"], "session_id": session_id, "type": message["role"], "seq": seq, "data": data}


def _v2_item(item):
    if item["type"] != "tool":
        return item
    state = dict(item["state"])
    time = state.pop("time")
    if "output" in state:
        state["content"] = [text(state.pop("output"))]
    if "error" in state:
        state["error"] = {"type": "tool.execution", "message": state["error"]}
    time = {"created": time["start"], "completed": time.get("end")}
    return {"type": "tool", "id": item["callID"], "name": item["tool"], "state": state, "time": time}


# Copies of the core tables

CORE_TABLES = """
    CREATE TABLE IF NOT EXISTS sessions (
        session_id TEXT PRIMARY KEY, parent_session_id, parent_message_id, source_agent, created_at, project, options);
    CREATE TABLE IF NOT EXISTS messages (
        session_id, message_id, timestamp, role, source_agent, project, content, search_text, embedding_model, options);
    CREATE TABLE IF NOT EXISTS parts (
        session_id, message_id, id, ordinal, type, provenance, tool_name, call_id, is_failure, variant_data, options);
"""


def core_session(session_id, messages, at=0, source_agent="claude-code", **columns):
    """A session for :func:`write_pond` or :func:`write_core`."""
    row = {"source_agent": source_agent, "created_at": iso(at), "project": PROJECT, "options": {}, **columns}
    return {"id": session_id, "row": row, "messages": messages}


def core_message(message_id, role, parts, at=0, **columns):
    return {"id": message_id, "row": {"timestamp": iso(at), "role": role, "options": {}, **columns}, "parts": parts}


def core_part(kind, provenance="conversational", options=None, **variant):
    return {"row": {"type": kind, "provenance": provenance, "options": options or {}}, "variant": variant}


def _core_rows(sessions):
    """Each row's kind, its id, its other columns and, for a part, its variant."""
    for session in sessions:
        yield "session", session["id"], session["row"], None
        for message in session["messages"]:
            yield "message", message["id"], {"session_id": session["id"], **message["row"]}, None
            for ordinal, part in enumerate(message["parts"]):
                row = {"session_id": session["id"], "message_id": message["id"], "ordinal": ordinal, **part["row"]}
                yield "part", f"{message['id']}:{ordinal:04}", row, part["variant"]


def pond_records(sessions):
    rows = _core_rows(sessions)
    return [{"kind": kind, "data": {"id": key, **row, **(variant or {})}} for kind, key, row, variant in rows]


def write_pond(path, sessions):
    return write_jsonl(path, pond_records(sessions))


def write_core(path, sessions):
    tables = {"sessions": [], "messages": [], "parts": []}
    for kind, key, row, variant in _core_rows(sessions):
        if kind == "part":
            tool = {"tool_name": variant.get("name"), "call_id": variant.get("call_id")}
            tables["parts"].append(
                {"id": key, **row, **tool, "is_failure": variant.get("is_failure"), "variant_data": variant}
            )
            if row["provenance"] == "conversational" and row["type"] == "text" and variant.get("text"):
                message = tables["messages"][-1]
                words = re.sub("[\ud800-\udfff]", "\ufffd", variant["text"])
                message["search_text"] = "\n".join(filter(None, [message.get("search_text"), words]))
        else:
            tables[f"{kind}s"].append({f"{kind}_id": key, **row})
    return write_tables(path, CORE_TABLES, tables)
