"""The tasks that describe a snapshot to an agent. The prose is in the two Markdown files beside this."""

from dataclasses import asdict
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

import msgspec

from agentlake.read.schema import ColumnInfo, TableInfo
from agentlake.read.sessions import is_subagent
from agentlake.read.status import embedding_status
from agentlake.server.pond.messages import records
from agentlake_engine.store.manifest import CORE

if TYPE_CHECKING:
    from agentlake.lake import Lake

_TYPES = {"VARCHAR": "text", "TIMESTAMP WITH TIME ZONE": "timestamp"}
_AGENTS = """
    SELECT split_part(source_agent, '/', 1) AS agent, count(*) AS sessions,
           count(*) FILTER ({}) AS subagents,
           min(created_at)::DATE AS first, max(created_at)::DATE AS last
    FROM core.sessions GROUP BY agent ORDER BY sessions DESC, agent"""


def sql_guide(lake: "Lake") -> str:
    tables = lake.schema().tables
    core = "\n".join(_described(table) for table in tables if table.schema == CORE)
    others = "\n".join(_described(table) for table in tables if table.schema != CORE)
    return _filled("sql_guide.md", snapshot=lake.manifest.id, core=core, others=others or "This store has none.\n")


def reading_guide(lake: "Lake") -> str:
    line = "- {agent}: {sessions} sessions, of which {subagents} are subagents, from {first} to {last}"
    agents = "\n".join(line.format_map(row) for row in records(lake, _AGENTS.format(is_subagent(lake.manifest)), []))
    return _filled("reading_guide.md", snapshot=lake.manifest.id, agents=agents or "No sessions yet.")


def stats(lake: "Lake") -> str:
    tables = [table for table in lake.manifest.tables if not table.internal]
    rows = {table.qualified_name: table.rows for table in tables}
    searchable = lake.sql("SELECT count(search_text) FROM core.messages").fetchall()[0][0]
    indices = [
        {
            "table": table.qualified_name,
            "columns": table.indexed,
            "unindexed_rows": sum(segment.rows for segment in table.segments if not segment.index),
        }
        for table in tables
        if table.indexed
    ]
    document = {
        "snapshot": lake.manifest.id,
        "corpus": {name: rows[name] for name in ("sessions", "messages", "parts")}
        | {"searchable_messages": searchable},
        "embeddings": {"enabled": True, **asdict(vectors)}
        if (vectors := embedding_status(lake.manifest))
        else {"enabled": False},
        "indices": indices,
        "tables": rows,
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode()


def _filled(name: str, **values: str) -> str:
    return Template(files(__package__).joinpath(name).read_text("utf-8")).safe_substitute(values)


def _described(table: TableInfo) -> str:
    if table.schema == CORE:
        name, columns = (
            table.name,
            "\n".join(f"- {_typed(column)}: {column.note}".removesuffix(": ") for column in table.columns),
        )
    else:
        name, columns = f"{table.schema}.{table.name}", ", ".join(map(_typed, table.columns))
    size = "" if table.rows is None else f" ({table.rows:,} rows)"
    return "\n".join([f"### {name}{size}", *table.notes, columns, ""])


def _typed(column: ColumnInfo) -> str:
    kind = _TYPES.get(column.type, column.type.lower())
    return f"{column.name} {kind}{' (indexed)' * column.indexed}{' (by name)' * column.by_name}"
