"""Codex has no error flag: how a call ended must be read from the text of its output."""

import re
from typing import Any, NamedTuple

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.values import as_int, as_object, json_or_text

_HEADER = re.compile(
    r"(?:(?:Chunk ID: |Wall time:? |Exit code: |Process exited |Process running |Original token count: "
    r"|Total output lines: |Script (?:completed|failed|running))[^\n]*\n?)+(?:Output:\n?)?"
)
_AFTER_COMMAND = re.compile(r"\n(?=Chunk ID: \w+\nWall time: |Wall time: [\d.]+ seconds\nProcess )")
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})\b", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\S+)", re.MULTILINE)
_WALL_TIME = re.compile(r"^Wall time:? (\d{1,9}(?:\.\d+)?) seconds", re.MULTILINE)
#: How the harness's own error messages start.
_PLAIN_ERROR = re.compile(
    r"(?:[a-z_]+ ){0,2}(?:failed|rejected|aborted|timed out)\b|(?:execution |tool call )?[Ee]rr(?:or)?:"
    r"|unsupported (?:custom tool )?call|unable to |invalid |approval policy is |agent with id \S+ not found"
)


class Output(NamedTuple):
    #: Without the header.
    text: str
    failed: bool
    exit_code: int | None = None
    duration_ms: int | None = None
    #: The id under which a command that has not ended can be polled.
    process: str | None = None


def read_output(result: Any, limits: Limits) -> Output:
    """Only the header counts, since a body may quote the same words."""
    if type(result) is str and result.startswith("{") and '"exit_code"' in result:
        result = json_or_text(result, limits)
    text = output_text(result)
    if "exit_code" in (metadata := as_object(as_object(result).get("metadata"))):
        code, seconds = as_int(metadata["exit_code"]), metadata.get("duration_seconds")
        text = "" if result.get("output") == "" else text
        return Output(text, bool(code), code, as_int(seconds * 1000) if isinstance(seconds, int | float) else None)
    echoed = _AFTER_COMMAND.search(text) if text.startswith("Command: ") else None
    header = _HEADER.match(text, echoed.end() if echoed else 0)
    if header is None:
        return Output(text, as_object(result).get("success") is False or bool(_PLAIN_ERROR.match(text)))
    body = text[header.end() :]
    exited, running, wall_time = _EXIT.search(header[0]), _RUNNING.search(header[0]), _WALL_TIME.search(header[0])
    code = int(exited[1]) if exited else None
    if exited or running or header[0].startswith("Script "):
        failed = bool(code) or header[0].startswith("Script failed")
    else:
        failed = bool(_PLAIN_ERROR.match(body.lstrip()))
    return Output(
        body,
        failed,
        code,
        round(float(wall_time[1]) * 1000) if wall_time else None,
        running[1] if running else None,
    )


def runs_of(params: Any) -> list[dict[str, Any]]:
    """The commands that a call to the script tool ran, as its params record them."""
    fields = as_object(params)
    if "script" not in fields:
        return []
    runs = fields.get("executions", [fields] if "command" in fields else [])
    return [as_object(run) for run in runs] if type(runs) is list else []
