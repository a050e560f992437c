"""pond's MCP tools. Like pond's, they answer in text alone, and wait for their turn when the server is busy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mcp_types as types

from agentlake.server.exports import MEDIA_TYPES
from agentlake.server.pond import arguments, errors, sql, transcripts
from agentlake.server.service import Service
from agentlake.server.tools import DEFAULT_SECONDS, Tool, tool_answer, tool_failure
from agentlake_engine.errors import Error, ExportError, UsageError

Given = dict[str, Any]

EXPORT_SCHEME = "pond-sql-export://"


async def _sql(service: Service, given: Given) -> types.CallToolResult:
    try:
        asked = arguments.SqlTool.checked(given)
        if asked.format not in arguments.FORMATS:
            raise UsageError(f"there is no format {asked.format!r}; the formats are {', '.join(arguments.FORMATS)}")
        how: Given = {"entry": "pond_sql", "seconds": asked.timeout_seconds, "wait": True, "sql": asked.query}
        if asked.format != "text":
            return await _export(service, asked, how)
        answer = await service.executor.run(partial(sql.table_text, query=asked.query), **how)
    except Error as error:
        return tool_failure(str(errors.reworded(error)))
    return tool_answer(answer, answer.value)


async def _export(service: Service, asked: arguments.SqlTool, how: Given) -> types.CallToolResult:
    forgotten = service.forgotten()
    with service.exports.draft(asked.format) as draft:
        task = partial(sql.export, query=asked.query, path=draft)
        answer = await service.executor.run(task, output=draft.parent, **how)
        path, size = service.exports.keep(draft)
    if service.forgotten() != forgotten:
        # It may hold the session, and have come too late to be erased with the other exports.
        path.unlink(missing_ok=True)
        raise ExportError("a session was forgotten while the query ran", hint="Run it again.")
    rows, columns = answer.value
    uri, summary = f"{EXPORT_SCHEME}{path.name}", f"{rows} row(s), {size} bytes ({asked.format})"
    lines = [
        f"Exported {summary}. Columns: {', '.join(columns)}.",
        f"Read it as the resource {uri} before it expires.",
        *([f"Local file: {path}"] if service.local else []),
    ]
    link = types.ResourceLink(
        uri=uri, name=path.name, description=summary, size=size, mime_type=MEDIA_TYPES[asked.format]
    )
    return tool_answer(answer, "\n".join(lines), link)


def _reader(name: str, task_for: Callable[[Given], Callable[..., str]]) -> Callable[..., Any]:
    async def call(service: Service, given: Given) -> types.CallToolResult:
        try:
            task = task_for(given)
            answer = await service.executor.run(task, entry=name, seconds=DEFAULT_SECONDS, wait=True)
        except Error as error:
            raise errors.rpc_error(error) from None
        return tool_answer(answer, answer.value)

    return call


def _search(given: Given) -> Callable[..., str]:
    asked = arguments.SearchTool.checked(given)
    return partial(transcripts.search_text, **asked.for_task(asked, project_contains=asked.project))


def _session(given: Given) -> Callable[..., str]:
    return partial(transcripts.session_text, **arguments.GetSession.checked(given).model_dump())


def _message(given: Given) -> Callable[..., str]:
    return partial(transcripts.message_text, **arguments.GetMessage.checked(given).model_dump())


TOOLS = (
    Tool(
        "pond_sql",
        "Query agent history with SQL",
        "Runs one read-only query, in DataFusion's dialect, on sessions, messages and parts, on tool_uses (one row per"
        " tool call, with its outcome), on token_usage (one row per model response, with its cost), and on synced"
        " databases. Use it to count and group, and to find text in tool calls and results. Dividing whole numbers"
        " drops the fraction, so a rate like sum(a) / sum(b) comes out 0: write 1.0 * sum(a) / sum(b), or use lake_sql."
        " json_extract keeps a string's quotes, and json_get_string does not. Read the resource"
        f" schema://pond-sql for columns, traps and examples. The table shows {sql.TEXT_ROWS} rows and"
        f" {sql.CELL_CHARACTERS} characters a cell, with the true total. format=parquet or ndjson exports everything.",
        arguments.SqlTool,
        _sql,
        max_characters=80_000,
    ),
    Tool(
        "pond_search",
        "Search past conversations",
        "Finds what users and assistants said in past sessions, ranked by BM25 and grouped by session. Give a few"
        " telling words. It does not see tool calls, results or reasoning, which pond_sql does, and it leaves out"
        " subagents unless session_id or source_agent names one.",
        arguments.SearchTool,
        _reader("pond_search", _search),
        max_characters=80_000,
    ),
    Tool(
        "pond_get_session",
        "Read a session",
        'Reads the conversation of one session, a page at a time. from="end" shows how it ended, which may differ from'
        " what was concluded earlier. Tool bodies are left out: pond_get_message has them.",
        arguments.GetSession,
        _reader("pond_get_session", _session),
        max_characters=200_000,
    ),
    Tool(
        "pond_get_message",
        "Read a message",
        "Reads one message in full, with its reasoning, tool calls and results, between its neighbours in the"
        " conversation.",
        arguments.GetMessage,
        _reader("pond_get_message", _message),
        max_characters=200_000,
    ),
)
