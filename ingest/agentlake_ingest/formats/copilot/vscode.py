"""VS Code keeps a file for each chat: once one document, now a log of edits to that document."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.composing import without_session
from agentlake_ingest.formats.copilot.vscode_requests import VsCodeReader, VsCodeTally
from agentlake_ingest.formats.editors import WORKSPACE_FILE, path_of, workspace_folder
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import listed_records, skipped
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.values import as_list, as_object, as_objects, as_text, time_from_millis

AGENT = "vscode-copilot"

_REPLACE, _SET, _PUSH, _DELETE = range(4)
#: The rest is the state of the interface, such as a prompt that was never sent.
_DESCRIBING = ("version", "sessionId", "creationDate", "customTitle", "computedTitle", "responderUsername")
_FOLDERS = ("workspaceStorage", "globalStorage/emptyWindowChatSessions")
_EDITORS = ("<config>/Code", "<config>/Code - Insiders", "<config>/VSCodium", "~/.vscode-server/data")


class VsCodeChat(Format):
    name = AGENT
    title = "Copilot Chat in VS Code"
    places = tuple(Place(f"{editor}/User/{folder}") for editor in _EDITORS for folder in _FOLDERS)
    lacks = (
        "Usage before 2026, and since then mostly all but the last request of each turn, so that totals are a lower"
        " bound. The durations of calls, the git branch, and turns that were undone before a sync."
    )
    patterns = ("*.json", "*.jsonl")
    edited_by = "agent"
    reader = VsCodeReader
    tally = VsCodeTally

    def recognises(self, source: Input) -> bool:
        if source.opens_with("kind", "v"):
            return any(
                each.get("kind") == _REPLACE and "requests" in as_object(each.get("v")) for each in source.opening
            )
        return source.opens_with("responderUsername", "requests")

    def companions(self, path: Path) -> list[Path]:
        return [path.absolute().parent.parent / WORKSPACE_FILE]

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        header, rest = source.header()
        chat, notices = _replayed(as_object(header.get("v")), rest) if "kind" in header else (header, [])
        requests = as_objects(chat.get("requests"))
        if chat.get("requests") == []:
            # VS Code saves every chat that was opened.
            yield from notices
            return
        times = (chat.get("creationDate"), *(each.get("timestamp") for each in requests))
        created_at = next(filter(None, map(time_from_millis, times)), None) or source.modified_at
        session_id = as_text(chat.get("sessionId")) or (requests and as_text(requests[0].get("requestId")))
        if not (session_id and requests):
            yield from without_session(notices)
            return
        bases = (path_of(part.get("baseUri")) for each in requests for part in as_objects(each.get("response")))
        folder = workspace_folder(source.path.absolute().parent.parent, source.limits)
        yield Session(
            id=session_id,
            source_agent=AGENT,
            created_at=created_at,
            project=folder or next(filter(None, bases), UNKNOWN_PROJECT),
            options={
                "source": {"adapter": AGENT, "raw_record": {name: chat[name] for name in _DESCRIBING if name in chat}}
            },
        )
        yield from notices
        yield from listed_records(as_list(chat["requests"]), first=2)


def _replayed(chat: Json, lines: Iterable[Record | Notice]) -> tuple[Json, list[Notice]]:
    notices = []
    for line in lines:
        if isinstance(line, Notice):
            notices.append(line)
        elif line.data.get("kind") == _REPLACE and type(line.data.get("v")) is dict:
            chat = line.data["v"]
        else:
            try:
                _apply(chat, line.data)
            except (LookupError, TypeError, ValueError, AttributeError):
                notices.append(skipped(line.line, "an edit that does not fit the chat"))
    return chat, notices


def _apply(holder: Any, edit: Json) -> None:
    kind, (*above, last) = edit["kind"], as_list(edit["k"])
    for step in above:
        holder = holder.setdefault(step, {}) if type(step) is str else holder[step]
    if (type(last) is str) != (type(holder) is dict):
        raise TypeError
    if kind == _PUSH:
        items = as_list(holder.get(last) if type(holder) is dict else holder[last])
        holder[last] = items[: edit.get("i")] + edit.get("v", [])
    elif kind not in (_SET, _DELETE):
        raise ValueError
    elif type(holder) is list and last == len(holder):
        holder.append(edit.get("v"))
    else:
        holder[last] = edit.get("v")
