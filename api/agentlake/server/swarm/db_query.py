"""``POST /api/db-query`` and the ``db-query`` tool."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import mcp_types as types
from fastapi import APIRouter, Request
from pydantic import Field, model_validator
from starlette.responses import Response

from agentlake.server.http.responses import respond, service_of
from agentlake.server.requests import Arguments
from agentlake.server.service import Service
from agentlake.server.swarm.results import http_document, text_of, tool_document
from agentlake.server.tools import Tool, tool_answer, tool_failure
from agentlake.server.workers.bodies import write_as_json
from agentlake_engine import settings as known
from agentlake_engine.errors import Error, QueryTimeoutError, SeveralStatementsError

router = APIRouter(tags=["agent-swarm"])

_HTTP_SQL_CHARACTERS = 10_000
_COMMENT = r"--[^\n]*+|/\*.*?(?:\*/|\Z)"
_TOKEN = rf"""{_COMMENT}|'[^']*+'?|"[^"]*+"?|`[^`]*+`?|\[[^]]*+]?|[^;]"""
_SECOND_STATEMENT = re.compile(rf"[\s;]*+(?>{_TOKEN})*+;(?>{_COMMENT}|[\s;])*+.", re.S)


class ToolArguments(Arguments):
    sql: str | None = Field(None, description="One read-only statement in SQLite's dialect")
    query: str | None = Field(None, description="Another name for sql")
    params: list[Any] = Field([], description="Values for the statement's placeholders")

    @model_validator(mode="after")
    def _has_statement(self) -> Self:
        if self.sql is None and self.query is None:
            raise ValueError("Either sql or query is required")
        return self

    @property
    def statement(self) -> str:
        return self.query or "" if self.sql is None else self.sql


class QueryRequest(ToolArguments):
    sql: str | None = Field(None, min_length=1, max_length=_HTTP_SQL_CHARACTERS, examples=["SELECT 1"])
    query: str | None = Field(None, min_length=1, max_length=_HTTP_SQL_CHARACTERS, description="Another name for sql")


@router.post("/api/db-query", openapi_extra=QueryRequest.as_body())
async def run_query(request: Request) -> Response:
    """Runs one statement in SQLite's dialect. `total` counts all rows of the result, also those past the row cap."""
    service, asked = service_of(request), QueryRequest.from_json(await request.body())
    # agent-swarm says this even while it is too busy to run anything.
    if _SECOND_STATEMENT.match(asked.statement):
        raise SeveralStatementsError("Only one SQL statement is allowed")
    max_rows = service.settings[known.HTTP_MAX_ROWS]
    task = partial(http_document, sql=asked.statement, params=asked.params, max_rows=max_rows)
    write = partial(write_as_json, task=task)
    with _budget(service, known.HTTP_BUDGET_MS) as seconds:
        return await respond(service, write, entry="/api/db-query", seconds=seconds, sql=asked.statement)


async def _call_tool(service: Service, arguments: dict[str, Any]) -> types.CallToolResult:
    max_rows, max_bytes = service.settings[known.MCP_MAX_ROWS], service.settings[known.MCP_MAX_BYTES]
    try:
        asked = ToolArguments.checked(arguments)
        task = partial(tool_document, sql=asked.statement, params=asked.params, max_rows=max_rows, max_bytes=max_bytes)
        with _budget(service, known.MCP_BUDGET_MS) as seconds:
            answer = await service.executor.run(task, entry="db-query", seconds=seconds, sql=asked.statement)
    except Error as error:
        message, hint = f"Query error: {error.message}", {"details": f"hint: {error.hint}"} if error.hint else {}
        return tool_failure(message, *hint.values(), structured={"success": False, "message": message, **hint})
    return tool_answer(answer, text_of(answer.value), structured=answer.value)


@contextmanager
def _budget(service: Service, setting: known.Number) -> Iterator[float | None]:
    seconds = service.settings.budget_seconds(setting)
    try:
        yield seconds
    except QueryTimeoutError:
        raise QueryTimeoutError(
            f"Query exceeded the {(seconds or 0) * 1000:.0f}ms budget and was stopped",
            hint=f"Filter earlier or select fewer long columns. {setting.key} sets the budget.",
        ) from None


TOOL = Tool(
    "db-query",
    "Execute database query",
    "Runs one read-only statement in SQLite's dialect on a snapshot of the database. Counts and sums over whole tables,"
    " however large, are fine. List tables with sqlite_master and columns with pragma_table_info('table'); the resource"
    " schema://pond-sql has notes on them. Rows and time are capped, and total is the number of rows before the cap."
    " Search indexed text with contains_tokens(column, 'words') or FROM fts('table', 'words'). Dividing whole numbers"
    " drops the fraction.",
    ToolArguments,
    _call_tool,
)
