"""Maps opencode's messages. A tool's row holds both call and result, and the result becomes a message of its own."""

from collections.abc import Iterable, Iterator
from typing import Any

from agentlake_ingest.formats.parts import (
    CONVERSATIONAL,
    INJECTED,
    call_part,
    file_part,
    message_of,
    reasoning_part,
    result_part,
    text_part,
)
from agentlake_ingest.formats.protocol import Reader
from agentlake_ingest.formats.records import Json, Message, Part, Record
from agentlake_ingest.formats.tally import raw_record
from agentlake_ingest.formats.values import as_list, as_object, as_text, dig, time_from_millis

AGENT = "opencode"
_MESSAGE_TYPES = """
    user assistant system synthetic skill shell compaction idle agent-switched model-switched location-switched
"""
_PARTS = "text reasoning tool file patch snapshot step-start step-finish compaction subtask agent retry"
_PART_TYPES = frozenset(_PARTS.split())


def options_of(record: Any, **source: Any) -> Json:
    return {"source": {"adapter": AGENT, "raw_record": record, **source}}


class OpencodeReader(Reader):
    """A record's ``source`` has its row's ``id`` and ``time``, and then ``parts`` in 1.x or ``kind`` and ``seq``.

    It may have ``spilled``: the whole of each output that was cut short, by its :func:`spill_path`.
    """

    record_types = frozenset(_MESSAGE_TYPES.split())

    def type_of(self, record: Record) -> object:
        # A message of 1.x whose data is unreadable has a notice already.
        return record.source.get("kind", record.data.get("role", "system"))

    def add(self, record: Record) -> Iterator[Message]:
        row = record.source
        if "parts" in row:
            message = _v1_message(row["id"], row["time"], record.data, row["parts"])
        else:
            message = _v2_message(row["id"], row["time"], record.data, row["kind"], row["seq"])
        for part in message.parts:
            if part.options:
                self.check_type(raw_record(part).get("type"), _PART_TYPES, "part")
        return _with_results(message, row.get("spilled", {}))


def spill_path(item: Any) -> str | None:
    return as_text(dig(item, "state", "metadata", "outputPath"))


def stored_record(message: Message) -> Record | Message:
    """A result has no record. It may be from the 1.x version of a message that is stored as 2.x has it."""
    source, data = as_object(message.options.get("source")), raw_record(message)
    items = [(part.id, dig(part.options, "source", "raw_record")) for part in message.parts]
    row: Json = {"id": message.id, "time": message.timestamp}
    if "seq" in source and data:
        return Record(0, data, {**row, "kind": _stored_kind(message, data), "seq": source["seq"]})
    whole = data and all(item is not None for _, item in items)
    return Record(0, data, {**row, "parts": items}) if whole else message


def _stored_kind(message: Message, data: Json) -> str:
    """A 2.x row's type is not in its data, but shows in what was made of it."""
    if message.role == "system":
        return "system" if message.content == as_text(data.get("text")) else message.content or ""
    if message.role == "assistant" or not message.parts or message.parts[-1].provenance == CONVERSATIONAL:
        return message.role
    return "shell" if len(message.parts) > 1 else "synthetic" if "text" in data else "compaction"


def _v1_message(message_id: str, timestamp: int, data: Json, items: Iterable[tuple[str, Json]]) -> Message:
    """From a row of ``message``, and the ids and data of its rows in ``part``."""
    role = data["role"] if data.get("role") in ("user", "assistant") else "system"
    parts = [_part(item, part_id) for part_id, item in items]
    return message_of(message_id, timestamp, role, parts, options_of(data))


def _v2_message(message_id: str, timestamp: int, data: Json, kind: str, seq: object) -> Message:
    """From a row of ``session_message``."""
    role, content, parts = "user", None, []
    if kind == "assistant":
        role, parts = kind, [_part(item) for item in as_list(data.get("content"))]
    elif kind == "user":
        texts = [] if data.get("text") is None else [text_part(data["text"])]
        parts = texts + [_file(as_object(file)) for file in as_list(data.get("files"))]
    elif kind in ("synthetic", "skill", "compaction"):
        parts = [text_part(data.get("text", data.get("summary")), INJECTED)]
    elif kind == "shell":
        parts = [
            text_part(data.get("command")),
            text_part(dig(data, "output", "output") or data.get("output"), INJECTED),
        ]
    else:
        role, content = "system", (as_text(data.get("text")) if kind == "system" else as_text(kind))
    return message_of(message_id, timestamp, role, parts, options_of(data, seq=seq), content)


def _part(item: Any, part_id: str = "") -> Part:
    fields = as_object(item)
    kind = fields.get("type")
    if kind == "text":
        # A plugin's notes to the user are ignored: the model never sees them.
        injected = fields.get("synthetic") is True or fields.get("ignored") is True
        part = text_part(fields.get("text"), INJECTED if injected else CONVERSATIONAL)
    elif kind == "reasoning":
        part = reasoning_part(fields.get("text"))
    elif kind == "tool":
        call_id, name = fields.get("callID") or fields.get("id"), fields.get("tool") or fields.get("name")
        part = call_part(call_id, name, dig(fields, "state", "input"), provider_executed=fields.get("executed") is True)
    elif kind == "file":
        part = _file(fields)
    else:
        part = text_part(None, INJECTED)
    part.id, part.options = part_id, options_of(item)
    return part


def _file(file: Json) -> Part:
    name, url = file.get("filename") or file.get("name"), file.get("url") or file.get("uri")
    return file_part(file.get("mime"), name, url)


def _with_results(message: Message, spilled: dict[str | None, str]) -> Iterator[Message]:
    yield message
    for call in message.parts:
        item = call.options["source"]["raw_record"] if call.type == "tool_call" else {}
        state = as_object(item.get("state"))
        if state.get("status") not in ("completed", "error"):
            continue
        failed = state["status"] == "error"
        bodies = (state.get(name) for name in (("error", "output", "content") if failed else ("output", "content")))
        rest = {name: value for name, value in state.items() if name != "input"}
        result = next((body for body in bodies if body is not None), rest)
        ended_at = time_from_millis(dig(state, "time", "end") or dig(item, "time", "completed")) or message.timestamp
        part = result_part(call.call_id, call.tool_name, spilled.get(spill_path(item), result), failed=failed)
        answer = message_of(f"{call.id}/result", ended_at, "tool", [part], {AGENT: {"synthetic": True}})
        answer.abridged = spill_path(item) not in (None, *spilled)
        yield answer
