"""A small database in the shape of agent-swarm's."""

import random
from datetime import datetime, timedelta
from pathlib import Path

from agentlake.demo.claude import TOOLS, conversation
from agentlake.demo.files import Insert, new_database, to_json
from agentlake.demo.stories import DAYS, Story, invent, iso, new_id, start_times

TASKS = 40
AGENTS = ("lead", "builder", "reviewer", "researcher")
MODEL = "claude-sonnet-4-6"
_SCRIPTS = {"boot-triage": "Sort the tasks left from the last run", "tool-usage": "Count tool calls", "scratch-1": None}
_FAILURES = ("Timeout after 600s", "Rate limit reached", "The tests still fail")
_CONTEXT_TOKENS = 200_000


def write_swarm(path: Path, now: datetime) -> None:
    chance, founded = random.Random("swarm"), now - timedelta(days=DAYS + 1)
    with new_database(path, "swarm.sql") as insert:
        for name in AGENTS:
            insert(
                "agents", id=f"agent-{name}", name=name, isLead=name == "lead", status="idle", createdAt=iso(founded)
            )
        for name, description in _SCRIPTS.items():
            script = {"name": name, "description": description, "isScratch": description is None}
            insert("scripts", id=f"script-{name}", **script, createdByAgentId="agent-lead", createdAt=iso(founded))
        for number, started in enumerate(start_times(chance, now, TASKS), 1):
            story, agent = invent(chance, started, most_steps=8), f"agent-{chance.choice(AGENTS)}"
            failure = chance.choice(_FAILURES) if chance.random() < 0.2 else None
            task = _task(insert, chance, number, agent, story, failure)
            _session(insert, chance, task, agent, story, failure)
            if number % 2:
                _script_run(insert, chance, agent, story.ended)
        insert(
            "kv_entries", namespace="shared", key="last-triage", value='"done"', updated_at=int(now.timestamp() * 1000)
        )


def _task(insert: Insert, chance: random.Random, number: int, agent: str, story: Story, failure: str | None) -> str:
    task, status = f"task-{number:03}", "failed" if failure else "completed"
    insert(
        "agent_tasks",
        id=task,
        agentId=agent,
        parentTaskId=f"task-{number - 1:03}" if number % 5 == 0 else None,
        task=story.prompt,
        status=status,
        source=chance.choice(("slack", "github", "schedule", "api")),
        tags=to_json(chance.sample(("bug", "feature", "urgent"), chance.randint(0, 2))),
        priority=chance.choice((30, 50, 50, 80)),
        model=MODEL,
        output=None if failure else story.ending,
        failureReason=failure,
        credentialKeySuffix=chance.choice(("a1b2c", "d3e4f")),
        createdAt=iso(story.started),
        lastUpdatedAt=iso(story.ended),
        finishedAt=iso(story.ended),
    )
    for moment, old, new in ((story.started, "pending", "in_progress"), (story.ended, "in_progress", status)):
        change = {"eventType": "task_status_change", "oldValue": old, "newValue": new}
        insert("agent_log", id=new_id(chance), agentId=agent, taskId=task, **change, createdAt=iso(moment))
    return task


def _session(insert: Insert, chance: random.Random, task: str, agent: str, story: Story, failure: str | None) -> None:
    def record(table: str, moment: datetime, **row: object) -> None:
        insert(table, id=new_id(chance), taskId=task, sessionId=story.id, createdAt=iso(moment), **row)

    opening = {"type": "system", "subtype": "init", "cwd": story.project, "model": MODEL}
    for line, (moment, fields) in enumerate([(story.started, opening), *conversation(chance, story, MODEL)]):
        record("session_logs", moment, iteration=1, cli="claude", content=to_json(fields), lineNumber=line % 10)
    for step in story.steps:
        event = {"category": "tool", "event": "tool.end", "status": "error" if step.exit_code else "ok"}
        took = (step.answered - step.called) // timedelta(milliseconds=1)
        record(
            "events",
            step.answered,
            agentId=agent,
            **event,
            durationMs=took,
            data=to_json({"toolName": TOOLS[step.action][0]}),
        )
    usages, used = [*(step.usage for step in story.steps), story.ending_usage], story.ending_usage.cached
    fresh, cached, output = (sum(getattr(usage, part) for usage in usages) for part in ("fresh", "cached", "output"))
    percent = round(100 * used / _CONTEXT_TOKENS, 1)
    record("task_context_snapshots", story.ended, agentId=agent, contextUsedTokens=used, contextPercent=percent)
    record(
        "session_costs",
        story.ended,
        agentId=agent,
        totalCostUsd=round((3.75 * fresh + 0.3 * cached + 15 * output) / 1e6, 4),
        inputTokens=3 * len(usages),
        outputTokens=output,
        cacheReadTokens=cached,
        cacheWriteTokens=fresh,
        durationMs=(story.ended - story.started) // timedelta(milliseconds=1),
        numTurns=len(usages),
        model=MODEL,
        isError=failure is not None,
    )


def _script_run(insert: Insert, chance: random.Random, agent: str, started: datetime) -> None:
    kind, error = chance.choice(("inline", "durable")), "Timeout after 30s" if chance.random() < 0.15 else None
    insert(
        "script_runs",
        id=new_id(chance),
        agentId=agent,
        scriptName=chance.choice(list(_SCRIPTS)),
        kind=kind,
        status="failed" if error else "completed",
        error=error,
        startedAt=iso(started) if kind == "inline" else f"{started:%Y-%m-%d %H:%M:%S}",
        finishedAt=iso(started + timedelta(seconds=30 if error else chance.uniform(1, 20))),
    )
