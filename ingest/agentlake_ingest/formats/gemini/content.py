"""The parts, tool responses and token counts of Google's API, as both agents record them."""

import re
from typing import Any

from agentlake_ingest.formats.composing import Change, ComposingReader, Stopped, usage_within
from agentlake_ingest.formats.edits import diff_lines
from agentlake_ingest.formats.parts import CONVERSATIONAL, INJECTED, file_part, reasoning_part, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Usage
from agentlake_ingest.formats.values import as_count, as_known_count, as_object, as_text, dig

#: How user text starts when the harness wrote it.
_INJECTED_OPENINGS = (
    *("<session_context>", "<hook_context>", "<state_snapshot>", "<scratchpad>", "<system-reminder>"),
    *("<task-notification>", "<qwen:", "[System: ", "System: Please continue.", "System: Potential loop detected."),
    *("This is the Gemini CLI.", "This is the Qwen Code.", "I ran the following shell command:", "[Function Response:"),
    *("Here is the user's editor context", "Here is a summary of changes in the user's editor context"),
)
#: What follows is the content of files that the user named.
_ATTACHED = "--- Content from referenced files ---"
_DENIED = re.compile(
    r"(?:\[Operation Cancelled\] (?:Reason: )?)?(?:User (?:denied|did not allow)|Tool execution.{0,80} denied by)"
)
_COMMAND_HEAD = re.compile(
    r"(?:<untrusted_context>\n)?(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.DOTALL
)
_COMMAND_FOOT = re.compile(
    r"</untrusted_context>|(?:Signal|Background PIDs|Process Group PGID): .*|\w[\w ]*: \((?:none|empty)\)|"
)


def listed(content: Any) -> list[Json]:
    """Content is text, a part, or a list of either."""
    items = content if type(content) is list else [content]
    return [{"text": item} if type(item) is str else item for item in items if type(item) in (str, dict)]


def said_parts(content: Any, provenance: str = CONVERSATIONAL) -> list[Part]:
    """All but calls and their responses."""
    parts = []
    for item in listed(content):
        if file := as_object(item.get("inlineData") or item.get("fileData")):
            parts.append(file_part(file.get("mimeType"), file.get("displayName"), file.get("fileUri")))
            parts[-1].provenance = provenance
        elif text := item.get("text"):
            parts.append(reasoning_part(text) if item.get("thought") else text_part(text, provenance))
        elif not item.keys() & {"text", "functionCall", "functionResponse", "thoughtSignature"}:
            parts.append(text_part(item, INJECTED))
    return parts


def user_parts(content: Any, shown: Any = None) -> list[Part]:
    """``shown`` is what the user typed, where the harness sent something else, as for a slash command."""
    parts, attached = [], False
    for part in said_parts(content):
        typed, mark, rest = part.variant.get("text", "").partition(_ATTACHED)
        if mark and typed.strip() and not attached:
            parts.append(text_part(typed.removesuffix("\n")))
            part, typed = text_part(mark + rest), ""
        attached |= bool(mark)
        if attached or typed.lstrip().startswith(_INJECTED_OPENINGS):
            part.provenance = INJECTED
        parts.append(part)
    if shown is None:
        return parts
    displayed = [part for part in user_parts(shown) if part.type == "text"]
    texts = [part.variant for part in displayed]
    sent = [part for part in parts if part.variant not in texts]
    for part in sent:
        part.provenance = INJECTED if part.type == "text" else part.provenance
    return [*displayed, *sent]


def responses(content: Any) -> list[Json]:
    return [found for item in listed(content) if (found := as_object(item.get("functionResponse")))]


def response_part(reader: ComposingReader, call_id: Any, response: Any, ending: Json) -> Part:
    """``ending`` has the call's ``status`` and ``resultDisplay``, where those are recorded."""
    error, status, display = dig(response, "error"), ending.get("status"), ending.get("resultDisplay")
    output = next((each for each in (error, dig(response, "output"), response, display) if each is not None), None)
    stopped: Stopped | None = "cancelled" if status == "cancelled" else None
    if type(output) is str:
        stopped = "denied" if (stopped or error) and _DENIED.match(output) else stopped
        output = _printed(output)
    return reader.result(
        call_id,
        output,
        failed=status in ("error", "cancelled") or (status is None and bool(error)),
        exit_code=dig(display, "exitCode"),
        stopped=stopped,
        duration_ms=ending.get("durationMs"),
        change=_change(as_object(display)),
    )


def _printed(output: str) -> str:
    """A command's output and exit code, without the form in which the model was given them."""
    if not (head := _COMMAND_HEAD.match(output)):
        return output
    lines = output[head.end() :].removeprefix("(empty)").split("\n")
    foot = max(len(lines) - 8, 1)
    return "\n".join([*lines[:foot], *(line for line in lines[foot:] if not _COMMAND_FOOT.fullmatch(line))])


def _change(display: Json) -> Change | None:
    if (diff := as_text(display.get("fileDiff"))) is None:
        return None
    added, removed = (as_known_count(dig(display, "diffStat", f"model_{how}_lines")) for how in ("added", "removed"))
    if not display.get("fileDiffTruncated"):
        added, removed = diff_lines(diff)
    return "add" if display.get("isNewFile", not display.get("originalContent", True)) else "update", added, removed


def usage_of(key: str, message: Message, model: Any, counts: list[Any]) -> Usage:
    """``counts`` are of the prompt, its cached part, tools' prompts, the answer, the thoughts and the total.

    Only the total tells whether a provider counts the thoughts in the answer too.
    """
    prompt, cached, tool, answer, thoughts, total = map(as_count, counts)
    apart = not total or total >= prompt + answer + thoughts or thoughts > answer
    sent = None if as_known_count(counts[0]) is None else prompt + tool
    received = None if as_known_count(counts[3]) is None and not total else answer + thoughts * apart
    return usage_within(key, message, model, sent, received, cache_read=cached, reasoning=thoughts)
