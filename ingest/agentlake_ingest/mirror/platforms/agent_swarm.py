"""agent-swarm: its credentials, and the traps in its tables."""

from collections.abc import Set

from agentlake_engine.store.manifest import Note
from agentlake_ingest.mirror.platforms.base import Platform

LOGS = "session_logs"

_TELLING_TABLES = {"agent_tasks", "agent_log", "session_costs", LOGS, "task_context_snapshots", "oauth_authorizations"}
_LARGE = "Counts, sums and scans of the whole table are fine here: no query reaches the live database."
_ORDER = "id is random text, so rowid is the only record of the order of insertion."
_MILLISECONDS = "Times are integers, in milliseconds since 1970."

_NOTES = (
    Note(
        table="agent_tasks",
        text="A task has no cost column. Sum session_costs.totalCostUsd, joined on taskId = agent_tasks.id.",
        guesses=("cost", "costUsd", "totalCost", "totalCostUsd", "inputTokens", "outputTokens"),
    ),
    Note(
        table="agent_tasks",
        text="A task has no metadata column. Its JSON is in tags, dependsOn and providerMeta; agent_log has metadata.",
        guesses=("metadata",),
    ),
    Note(
        table="agent_tasks",
        text="Only a child's parentTaskId links it to its parent: join child.parentTaskId = parent.id.",
        guesses=("childTaskId", "childTaskIds", "children", "parentId", "subtasks"),
    ),
    Note(
        table="agent_tasks",
        text="lastUpdatedAt misses some changes, such as a new title. finishedAt says when a task ended.",
        guesses=("updatedAt", "completedAt"),
    ),
    Note(
        table="agent_tasks",
        text="Times are text like 2026-01-31T09:00:00.000Z, here and in most tables. datetime() writes a space for the "
        "T, so createdAt > datetime('now', '-1 day') lets in all of yesterday. Compare julianday() of both sides.",
    ),
    Note(
        table="session_costs",
        text="A task can have several rows, so sum totalCostUsd by taskId before joining to other detail.",
        guesses=("cost", "costUsd", "totalCost"),
    ),
    Note(
        table="scripts",
        text="The author of a script is createdByAgentId.",
        guesses=("agentId",),
    ),
    Note(table="scripts", text="Throwaway scripts are listed too. Filter on isScratch = 0 to audit the catalog."),
    Note(
        table="script_runs",
        text="A run has no duration column. In seconds it is (julianday(finishedAt) - julianday(startedAt)) * 86400.",
        guesses=("duration", "durationMs"),
    ),
    Note(
        table="script_runs",
        text="startedAt has a T in some rows and a space in others, so sort and compare julianday(startedAt).",
    ),
    Note(
        table=LOGS,
        text="content is one line of a harness's output, shaped by cli, and not always JSON: test json_valid(content) "
        "before extracting. Claude's conversations are also in the core tables, with source_agent 'agent-swarm'.",
    ),
    Note(table=LOGS, text="lineNumber starts again with each uploaded batch, so it does not order a session."),
    *(
        Note(table=table, text=f"{_LARGE} {_ORDER}")
        for table in (LOGS, "agent_log", "events", "task_context_snapshots")
    ),
    *(Note(table=table, text=_MILLISECONDS) for table in ("kv_entries", "budgets", "pricing")),
    Note(table="budget_refusal_notifications", text="createdAt is an integer, in milliseconds since 1970."),
    Note(table="permission_audit", text="ts is text like 2026-01-31 09:00:00. Rows go after 30 days by default."),
    Note(table="memory_retrieval", text="The rows of searches go after 90 days."),
    Note(table="swarm_config", text="A secret that nobody flagged with isSecret is stored like any other value."),
)


def _recognises(tables: Set[str]) -> bool:
    return "swarm_config" in tables or len(_TELLING_TABLES & tables) > 1


AGENT_SWARM = Platform(
    name="agent-swarm",
    recognises=_recognises,
    notes=_NOTES,
    secret_tables=("oauth_apps", "oauth_authorizations", "oauth_pending"),
    secret_columns=("mcp_servers.headers", "page_versions.snapshot", "services.env"),
    embedding_columns=(
        "agents.setupscript",
        "app_user_config.values",
        "kv_entries.value",
        "mcp_servers.args",
        "mcp_servers.url",
        "workflow_versions.snapshot",
        "workflows.triggers",
    ),
    full_text_copies={"memory_fts": "agent_memory"},
    session_columns={LOGS: "sessionid"},
)
