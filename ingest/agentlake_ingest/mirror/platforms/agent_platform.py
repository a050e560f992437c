"""The nine-table agent platform: the traps in its tables, and helper views that step around them."""

import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

import orjson

from agentlake_engine.store.manifest import Note
from agentlake_ingest.mirror.ddl import quote
from agentlake_ingest.mirror.platforms.base import Platform, StoredTables
from agentlake_ingest.mirror.reading import Field, Reading

_TABLES = {
    "agents",
    "agent_runs",
    "document_chunks",
    "documents",
    "messages",
    "tasks",
    "tool_calls",
    "workflow_runs",
    "workflow_steps",
}
#: A run looks crashed once the database has recorded something this much later than its start.
CRASHED_AFTER_SECONDS = 3600

_NOTES = (
    Note(
        table="agents",
        text="enabled_tools is one comma-separated text, so LIKE '%search%' also finds web_search. agent_tools has "
        "one row for each tool.",
        guesses=("tools", "tool_name"),
    ),
    Note(table="agents", text="Deleting an agent deletes its rows in all other tables, here too at the next sync."),
    Note(
        table="messages",
        text="An exchange is two rows; order by created_at or id. A bare `messages` is the core table of transcripts, "
        "unless this source is the --source.",
    ),
    Note(
        table="agent_runs",
        text="Where status is 'failed', error_message has the model's own error.",
        guesses=("error",),
    ),
    Note(
        table="tasks", text="due_date is free text. Its order is not that of time, and it is not to be cast to a date."
    ),
    Note(
        table="tool_calls",
        text="success is the text 'true' or 'false'. tool_calls_typed has it as a boolean.",
        guesses=("status", "failed", "is_error"),
    ),
    Note(
        table="tool_calls",
        text="estimated_cost is text, and NULL outside workflow stages, so its sum is not the total spend. "
        "tool_calls_typed has it as a number.",
        guesses=("cost", "cost_usd"),
    ),
    Note(table="documents", text="chunks_count is stored, and can drift from the chunks: see documents_drifted."),
    Note(
        table="document_chunks",
        text="agent_id repeats the document's. vector_id points into Chroma, which keeps vectors of deleted chunks.",
        guesses=("embedding", "vector"),
    ),
    Note(
        table="workflow_runs",
        text="quality_score and final_output are text. workflow_runs_typed has them as a number and as JSON.",
        guesses=("score", "output"),
    ),
    Note(table="workflow_runs", text="A crashed run stays 'running': see workflow_runs_unfinished."),
    Note(table="workflow_steps", text="Order by id for the order in time."),
    Note(table="agent_tools", text="One row for each name in agents.enabled_tools, with its position from 1."),
    Note(
        table="tool_calls_typed",
        text="tool_calls with success as a boolean and estimated_cost as a number, or NULL if unreadable. "
        "Only workflow stages have a cost.",
    ),
    Note(
        table="workflow_runs_typed",
        text="workflow_runs with quality_score as a number and final_output as JSON, or NULL if unreadable.",
    ),
    Note(
        table="workflow_runs_unfinished",
        text="The runs whose status is 'running'. looks_crashed says that one began over an hour before as_of, the "
        "newest created_at in the database. It does not follow the clock: for that, compare created_at with now().",
    ),
    Note(
        table="documents_drifted",
        text="The documents whose chunks_count differs from actual_chunks, the rows they have.",
    ),
)


def _boolean(value: object) -> bool | None:
    return {"true": True, "1": True, "false": False, "0": False}.get(str(value).strip().lower())


def _number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _json(value: object) -> str | None:
    try:
        orjson.loads(text := str(value))
    except orjson.JSONDecodeError:
        return None
    return text


_AS_BOOLEAN = Field("", "", "BOOLEAN", convert=_boolean, type="BOOLEAN")
_AS_NUMBER = Field("", "", "REAL", convert=_number, type="DOUBLE")
_AS_JSON = Field("", "", "TEXT", convert=_json, type="JSON")

_SPLIT_TOOLS = """(
    WITH RECURSIVE split(agent_id, step, tool_name, rest) AS (
        SELECT id, 0, '', enabled_tools || ',' FROM agents
        UNION ALL
        SELECT agent_id, step + 1, trim(substr(rest, 1, instr(rest, ',') - 1), char(9, 10, 13, 32)),
               substr(rest, instr(rest, ',') + 1)
        FROM split WHERE instr(rest, ',')
    )
    SELECT agent_id, tool_name, row_number() OVER (PARTITION BY agent_id ORDER BY min(step)) AS position
    FROM split WHERE tool_name <> '' GROUP BY agent_id, tool_name ORDER BY agent_id, position
)"""
_COUNTED_DOCUMENTS = """documents LEFT JOIN (
    SELECT document_id AS `#document`, count(*) AS `#chunks` FROM document_chunks GROUP BY 1
) ON `#document` = id"""


def _helpers(tables: StoredTables) -> Iterator[Reading]:
    def has(table: str, *columns: str) -> bool:
        return tables.get(table, {}).keys() >= set(columns)

    if has("agents", "id", "enabled_tools"):
        columns = {"agent_id": "INTEGER", "tool_name": "TEXT", "position": "INTEGER"}
        fields = tuple(Field(name, name, declared) for name, declared in columns.items())
        yield Reading("agent_tools", "helper", fields, _SPLIT_TOOLS)
    yield from _typed(tables, "tool_calls", {"success": _AS_BOOLEAN, "estimated_cost": _AS_NUMBER})
    yield from _typed(tables, "workflow_runs", {"quality_score": _AS_NUMBER, "final_output": _AS_JSON})
    if has("workflow_runs", "status"):
        yield _unfinished_runs(tables)
    if has("documents", "id", "chunks_count") and has("document_chunks", "document_id"):
        actual = Field("actual_chunks", "coalesce(`#chunks`, 0)", "INTEGER")
        drifted = f"coalesce(chunks_count, 0) <> {actual.expression}"
        yield Reading(
            "documents_drifted", "helper", _extended(tables["documents"], actual), _COUNTED_DOCUMENTS, drifted
        )


def _typed(tables: StoredTables, table: str, forms: Mapping[str, Field]) -> Iterator[Reading]:
    if forms.keys() & tables.get(table, {}).keys():
        fields = tuple(
            replace(forms[name], name=field.name, expression=field.expression) if name in forms else field
            for name, field in tables[table].items()
        )
        yield Reading(f"{table}_typed", "helper", fields, f"{table} NOT INDEXED")


def _unfinished_runs(tables: StoredTables) -> Reading:
    """Time is measured on the database's own records, since a stored ``now`` would go stale unnoticed."""
    runs = tables["workflow_runs"]
    newest = " UNION ALL ".join(
        f"SELECT max(julianday(created_at)) AS day FROM {quote(table)}"
        for table in sorted(_TABLES)
        if "created_at" in tables.get(table, {})
    )
    as_of = f"(SELECT max(day) FROM ({newest}))" if newest else "NULL"
    started = "julianday(created_at)" if "created_at" in runs else "NULL"
    crashed = f"round(({as_of} - {started}) * 86400) > {CRASHED_AFTER_SECONDS}"
    fields = _extended(
        runs,
        replace(_AS_BOOLEAN, name="looks_crashed", expression=crashed),
        Field("as_of", f"datetime({as_of})", "TEXT"),
    )
    return Reading("workflow_runs_unfinished", "helper", fields, "workflow_runs NOT INDEXED", "status = 'running'")


def _extended(fields: Mapping[str, Field], *added: Field) -> tuple[Field, ...]:
    return tuple({**fields, **{field.name: field for field in added}}.values())


def _recognises(tables: Set[str]) -> bool:
    """An older release may lack a table or two."""
    return len(_TABLES - tables) <= 2


AGENT_PLATFORM = Platform(name="agent-platform", recognises=_recognises, notes=_NOTES, helpers=_helpers)
