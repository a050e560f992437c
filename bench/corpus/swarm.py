"""A database shaped like agent-swarm's. Every core makes rows, and one process inserts them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import orjson

from bench.corpus.activity import Activity
from bench.corpus.draws import SPAN_SECONDS, START, Sizes, api_id, iso, uuid
from bench.corpus.transcripts import SEED

Row = tuple[object, ...]

#: ``events`` and ``agent_log`` get half as many rows, and ``task_context_snapshots`` a quarter.
LOGS_PER_TASK = 200
_AGENTS = 24
_INDEXED = {
    "agent_tasks": "agentId status",
    "session_logs": "createdAt sessionId taskId",
    "agent_log": "agentId createdAt eventType taskId",
    "events": "agentId category createdAt event sessionId source status taskId",
    "task_context_snapshots": "sessionId taskId",
}
_TEXT = Sizes(30, 120, 600, 1500, 6000)
_RESULT = Sizes(10, 150, 1500, 5000, 30_000)
_LOG_EVENTS = {"task_progress": 70, "task_status_change": 15, "agent_status_change": 12, "task_created": 3}
_EVENTS = {"tool.start": 40, "tool.end": 40, "api.request": 15, "skill.invoke": 3, "session.resume": 2}


def write_swarm(path: Path, log_rows: int) -> None:
    tasks = max(1, log_rows // LOGS_PER_TASK)
    with Pool() as pool, closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -600000")
        database.executescript(Path(__file__).with_suffix(".sql").read_text())
        for tables in pool.imap(partial(_task, tasks), range(tasks), chunksize=8):
            for table, rows in tables.items():
                database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        for table, columns in _INDEXED.items():
            for column in columns.split():
                database.execute(f"CREATE INDEX idx_{table}_{column} ON {table} ({column})")
        database.executescript("ANALYZE; PRAGMA journal_mode = WAL")


def _task(tasks: int, number: int) -> dict[str, list[Row]]:
    activity = Activity(f"{SEED}/swarm/{number}")
    random, session = activity.random, activity.id
    activity.seconds = started = START + SPAN_SECONDS * number / tasks
    task, agent = f"task-{number:06}", f"agent-{int(_AGENTS * random.random() ** 2):02}"
    rows: dict[str, list[Row]] = defaultdict(list)
    for line, record in zip(range(LOGS_PER_TASK), _stream(activity), strict=False):
        now, content = activity.tick(), orjson.dumps({**record, "session_id": session}).decode()
        rows["session_logs"].append((uuid(random), task, session, 1, "claude", content, line % 50, now))
        if line % 2:
            [event] = random.choices(list(_EVENTS), list(_EVENTS.values()))
            kind = (event.partition(".")[0], event, "error" if activity.chance(0.05) else "ok", "worker")
            data = f'{{"toolName":"{random.choice(("Bash", "Bash", "Read", "Edit", "Grep"))}","step":{line}}}'
            duration = int(random.expovariate(1 / 900))
            rows["events"].append((uuid(random), *kind, agent, task, session, None, None, duration, data, now))
        else:
            [event] = random.choices(list(_LOG_EVENTS), list(_LOG_EVENTS.values()))
            change = (None, activity.writer.text("prose", 40)) if event == "task_progress" else ("idle", "busy")
            rows["agent_log"].append((uuid(random), event, agent, task, *change, None, now))
        if line % 4 == 0:
            used, event = random.randrange(5000, 20_000 + line * 900), "progress" if line % 96 else "compaction"
            usage = (used, 200_000, used / 2000, event, used * line, 300 * line)
            rows["task_context_snapshots"].append((uuid(random), task, agent, session, *usage, now))
    status = "failed" if activity.chance(0.1) else "completed"
    rows["agent_tasks"].append((task, agent, activity.prose(_TEXT), status, iso(started), activity.tick()))
    return rows


def _stream(activity: Activity) -> Iterator[dict[str, Any]]:
    """The lines that Claude Code prints as stream-json."""
    random = activity.random

    def assistant(block: dict[str, Any]) -> dict[str, Any]:
        usage = {"input_tokens": random.randint(1, 12), "output_tokens": random.randrange(20, 900)}
        message = {"id": api_id(random, "msg"), "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
        return {"type": "assistant", "message": {**message, "content": [block]}}

    yield {"type": "system", "subtype": "init", "cwd": activity.project}
    while True:
        if activity.chance(0.4):
            yield assistant({"type": "text", "text": activity.prose(_TEXT)})
        shell, call_id = activity.shell(_RESULT, 0.06), api_id(random, "toolu")
        name, params = ("Bash", {"command": shell.command})
        if activity.chance(0.5):
            name, params = random.choice(("Read", "Read", "Grep")), {"file_path": activity.path()}
        yield assistant({"type": "tool_use", "id": call_id, "name": name, "input": params})
        result = {"type": "tool_result", "tool_use_id": call_id, "content": shell.output}
        yield {"type": "user", "message": {"role": "user", "content": [{**result, "is_error": shell.exit_code != 0}]}}
