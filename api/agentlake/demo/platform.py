"""A small database in the shape of the nine-table agent platform's."""

import random
from datetime import datetime
from pathlib import Path

from agentlake.demo.files import Insert, new_database, to_json
from agentlake.demo.stories import new_id, start_times

RUNS = 36
_TOOLS = {1: ("web_search", "search", "summarize"), 2: ("calculator", "web_search"), 3: ("calendar",)}
_EXCHANGES = {
    1: ("What do the two vendors charge for support?", "One includes support, and the other adds twelve percent."),
    2: ("How did revenue change since last quarter?", "It rose by four percent, mostly from renewals."),
    3: ("Find an hour for the review next week.", "Tuesday at ten is free for everyone."),
}
_TOOL_ERRORS = ("Request timed out after 30 seconds", "Rate limit exceeded", "Invalid argument: query is empty")
#: Each document's agent and real number of chunks. The second document claims six.
_CHUNKS = {1: (1, 4), 2: (1, 3), 3: (2, 5)}
_STAGES = ("plan", "gather", "write")


def write_platform(path: Path, now: datetime) -> None:
    chance = random.Random("platform")
    with new_database(path, "platform.sql") as insert:
        for document, (agent, count) in _CHUNKS.items():
            for index in range(count):
                insert(
                    "document_chunks", document_id=document, agent_id=agent, chunk_index=index, vector_id=new_id(chance)
                )
        for number, started in enumerate(start_times(chance, now, RUNS), 1):
            agent, stamp, in_workflow = chance.choice(list(_TOOLS)), f"{started:%Y-%m-%d %H:%M:%S.%f}", number % 3 == 0
            _run(insert, chance, agent, stamp, in_workflow)
            if in_workflow:
                _workflow(insert, chance, agent, stamp, running=number % 12 == 0)


def _run(insert: Insert, chance: random.Random, agent: int, stamp: str, in_workflow: bool) -> None:
    for role, content in zip(("user", "assistant"), _EXCHANGES[agent], strict=True):
        insert("messages", agent_id=agent, role=role, content=content, created_at=stamp)
    failure = "The prompt is longer than the model's context window" if chance.random() < 0.15 else None
    run = insert("agent_runs", agent_id=agent, status="failed" if failure else "completed", error_message=failure)
    for _ in range(chance.randint(1, 4)):
        error = chance.choice(_TOOL_ERRORS) if chance.random() < 0.15 else None
        insert(
            "tool_calls",
            agent_id=agent,
            agent_run_id=run,
            tool_name=chance.choice(_TOOLS[agent]),
            success="false" if error else "true",
            error_message=error,
            estimated_cost=f"{chance.uniform(0.001, 0.05):.6f}" if in_workflow else None,
            created_at=stamp,
        )


def _workflow(insert: Insert, chance: random.Random, agent: int, stamp: str, *, running: bool) -> None:
    run = insert(
        "workflow_runs",
        agent_id=agent,
        workflow_name=chance.choice(("research", "weekly_report")),
        status="running" if running else "completed",
        quality_score=None if running else f"{chance.uniform(0.55, 0.98):.2f}",
        final_output=None if running else to_json({"summary": _EXCHANGES[agent][1], "sources": chance.randint(1, 6)}),
        created_at=stamp,
    )
    for stage in _STAGES[:1] if running else _STAGES:
        insert("workflow_steps", workflow_run_id=run, name=stage)
