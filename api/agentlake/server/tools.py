"""What an MCP tool of this server consists of."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import mcp_types as types

from agentlake.server.requests import Arguments
from agentlake.server.service import Service
from agentlake.server.workers.executor import Answer

SNAPSHOT_META = "agentlake/snapshot"
DEFAULT_SECONDS, MOST_SECONDS = 30, 600


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    arguments: type[Arguments]
    #: Checks the arguments itself, since each tool has its own way to report a fault.
    call: Callable[[Service, dict[str, Any]], Awaitable[types.CallToolResult]]
    #: Claude Code shows a result up to this length, where it would otherwise save it to a file.
    max_characters: int | None = None

    def listing(self) -> types.Tool:
        return types.Tool(
            name=self.name,
            title=self.title,
            description=self.description,
            input_schema=self.arguments.input_schema(),
            annotations=types.ToolAnnotations(
                read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
            ),
            _meta={"anthropic/maxResultSizeChars": self.max_characters} if self.max_characters else None,
        )


def tool_answer(
    answer: Answer[Any], *blocks: str | types.ResourceLink, structured: dict[str, Any] | None = None
) -> types.CallToolResult:
    """Warnings come last, in blocks of their own, so that a client which parses the first is not misled."""
    lines = (f"warning: {warning}" for warning in answer.warnings)
    content = _content(*blocks, *(line for line in lines if not any(line in str(block) for block in blocks)))
    return types.CallToolResult(content=content, structured_content=structured, _meta={SNAPSHOT_META: answer.snapshot})


def tool_failure(*blocks: str, structured: dict[str, Any] | None = None) -> types.CallToolResult:
    return types.CallToolResult(content=_content(*blocks), structured_content=structured, is_error=True)


def _content(*blocks: str | types.ResourceLink) -> list[types.ContentBlock]:
    return [types.TextContent(text=block) if isinstance(block, str) else block for block in blocks]
