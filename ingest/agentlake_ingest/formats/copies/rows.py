"""Takes rows that already have the core columns, and derives the columns that they lack."""

from typing import Any

from agentlake_ingest.formats.claude.tally import ClaudeTally
from agentlake_ingest.formats.parts import CONVERSATIONAL, INJECTED, UNKNOWN_PROJECT, message_of
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Json, Message, Part, Session
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.formats.tally import Tally
from agentlake_ingest.formats.values import as_int, as_object, as_text

_UNKNOWN_AGENT = "unknown"
#: Their tallies know pond's form of a message too.
_IN_POND = ("codex-cli", "opencode", "pi-coding-agent", "oh-my-pi")
_MAX_ORDINAL = 2**31 - 1
_TRUTHS = {"1": True, "true": True, "0": False, "false": False}


class CopyFormat(Format):
    """Holds the sessions of any agent."""

    def tally_of(self, session: Session) -> type[Tally]:
        """That of the format which has the agent's name, for rows that have its records.

        Any others may still have Anthropic's counts.
        """
        agent = session.source_agent.partition("/")[0]
        own = installed_formats().get(agent)
        return own.tally if own and own.reader and (agent in _IN_POND or "source" in session.options) else ClaudeTally


def is_subagent(source_agent: str) -> bool:
    """For rows that state no more than the core columns do."""
    return "/" in source_agent


def stored_session(session_id: str, created_at: int, row: Json) -> Session:
    agent = as_text(row.get("source_agent")) or _UNKNOWN_AGENT
    return Session(
        id=session_id,
        source_agent=agent,
        subagent=is_subagent(agent),
        created_at=created_at,
        project=as_text(row.get("project")) or UNKNOWN_PROJECT,
        parent_session_id=as_text(row.get("parent_session_id")),
        parent_message_id=as_text(row.get("parent_message_id")),
        options=as_object(row.get("options")),
    )


def stored_message(message_id: str, timestamp: int, row: Json, parts: list[Part]) -> Message:
    parts.sort(key=lambda part: part.ordinal or 0)
    taken = {part.id for part in parts}
    for ordinal, part in enumerate(parts):
        if not part.id and (default := f"{message_id}:{ordinal:04}") in taken:
            part.id = f"{default}:unnamed"
    role, options = as_text(row.get("role")) or "system", as_object(row.get("options"))
    message = message_of(message_id, timestamp, role, parts, options, _string(row.get("content")))
    message.source_agent, message.project = as_text(row.get("source_agent")), as_text(row.get("project"))
    if "search_text" in row:
        message.search_text = _string(row["search_text"])
    return message


def stored_part(row: Json, variant: Json, data: bytes | None) -> Part:
    kind, ordinal = as_text(row.get("type")) or "text", as_int(row.get("ordinal"))
    is_tool = kind in ("tool_call", "tool_result")
    failed = row.get("is_failure", variant.get("is_failure") if kind == "tool_result" else None)
    return Part(
        id=as_text(row.get("id")) or "",
        type=kind,
        provenance=as_text(row.get("provenance")) or (INJECTED if kind == "tool_result" else CONVERSATIONAL),
        variant=variant,
        tool_name=as_text(row.get("tool_name", variant.get("name") if is_tool else None)),
        call_id=as_text(row.get("call_id", variant.get("call_id" if is_tool else "tool_call_id"))),
        is_failure=_TRUTHS.get(str(failed).lower()),
        options=as_object(row.get("options")),
        data=data,
        ordinal=ordinal if ordinal is not None and abs(ordinal) <= _MAX_ORDINAL else None,
    )


def _string(value: Any) -> str | None:
    return value if type(value) is str else None
