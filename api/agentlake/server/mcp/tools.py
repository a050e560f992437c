"""agentlake's own tools. What they say of tables, reports and options is made from the declarations of those."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import mcp_types as types
from pydantic import AliasChoices, ConfigDict, Field

from agentlake.read.reports import REPORTS, report
from agentlake.read.schema import schema
from agentlake.read.search import search
from agentlake.read.transcript import transcript
from agentlake.server.mcp import answers
from agentlake.server.requests import Arguments, arguments_of
from agentlake.server.service import Service
from agentlake.server.tools import DEFAULT_SECONDS, MOST_SECONDS, Tool, tool_answer, tool_failure
from agentlake_engine.errors import Error
from agentlake_engine.schema import TABLES
from agentlake_engine.store.manifest import Column, Table

# What is derived answers most questions, and an agent takes the first table that looks right.
_TABLES = sorted((table for table in TABLES if not table.internal), key=lambda table: bool(table.key))


def _column(column: Column) -> str:
    """With its values, if its description begins by listing them. An agent would otherwise guess them."""
    values = re.match(r"(\w+(?:, \w+)+ or \w+)\.", column.description)
    return f"{column.name} [{values[1]}]" if values else column.name


def _columns(table: Table) -> str:
    visible = ", ".join(map(_column, table.visible_columns))
    by_name = ", ".join(_column(column) for column in table.nameable_columns if column.by_name)
    return " ".join([f"{table.name}({visible}{f'; by name: {by_name}' * bool(by_name)})", *table.notes])


class Rows(Arguments):
    limit: int = Field(100, ge=0, le=1000, description="Rows to show. The true total is always given")
    timeout_seconds: float = Field(DEFAULT_SECONDS, gt=0, le=MOST_SECONDS)


class Statement(Rows):
    model_config = ConfigDict(extra="forbid")

    # Some clients cut a tool's description at 2,048 characters, and none cuts this one.
    sql: str = Field(
        validation_alias=AliasChoices("sql", "query"),
        description="One read-only statement. A column by name is there when it is named, and absent from SELECT *.\n"
        + "\n".join(map(_columns, _TABLES)),
    )
    params: list[Any] | dict[str, Any] | None = Field(None, description="Values for ? by position, or for $name")
    source: str | None = Field(None, description="The synced database in which to look up bare table names first")


def _tool(task: Callable[..., str], title: str, description: str, model: type[Arguments]) -> Tool:
    name = f"lake_{task.__name__}"

    async def call(service: Service, given: dict[str, Any]) -> types.CallToolResult:
        try:
            options = model.checked(given).model_dump(exclude_none=True)
            how = {"seconds": options.pop("timeout_seconds", DEFAULT_SECONDS), "sql": options.get("sql", "")}
            answer = await service.executor.run(partial(task, **options), entry=name, wait=True, **how)
        except Error as error:
            return tool_failure(f"error ({error.code}): {error}")
        return tool_answer(answer, answer.value)

    return Tool(name, title, description, model, call, answers.CHARACTERS)


TOOLS = (
    _tool(
        answers.sql,
        "Analyse agent history with SQL",
        "Runs one read-only query in DuckDB's SQL on everything that AI agents did. Times are in UTC, and 7 / 2 is 3.5."
        " Choose the table by what one of its rows is:\n"
        + "".join(f"- {table.name}: {table.description}\n" for table in _TABLES)
        + "A synced database is a schema, as in swarm.agent_tasks; lake_schema lists those, and the store's own"
        " views. Find words with"
        " contains_tokens(text, 'words') or ILIKE, and rank them with FROM fts('messages', 'words').",
        Statement,
    ),
    _tool(
        answers.report,
        "Run a ready-made analysis",
        "Answers the common questions without SQL, and counts each call and response once. The reports are:\n"
        + "".join(f"- {name}: {each.summary}\n" for name, each in REPORTS.items())
        + "For anything else, use lake_sql.",
        arguments_of(report, Rows),
    ),
    _tool(
        answers.search,
        "Search past sessions",
        "Finds where words occur in what people and agents said, and in tools' calls and results, subagents included."
        " Give a few telling words, or a sentence with by=session and mode=meaning (mode=any where that is refused)."
        " To count matches or group them, use lake_sql.",
        arguments_of(search),
    ),
    _tool(
        answers.transcript,
        "Read a session",
        f"Reads a session in order, with its tool calls and results, {answers.MESSAGES} messages at a time. It takes"
        " the session and message ids that the other tools give.",
        arguments_of(transcript),
    ),
    _tool(
        answers.schema,
        "Describe the tables",
        "Lists this store's tables, views and macros, with columns and traps, those of synced databases included."
        " Given a table, it adds types, the meaning of each column, and example queries.",
        arguments_of(schema),
    ),
)
