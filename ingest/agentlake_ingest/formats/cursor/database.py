"""Reads the chats in the editor's database.

The file also holds sign-in tokens and keys, so only the table, the rows and the fields named here are ever stored.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, ComposingReader, Stopped, usage_within
from agentlake_ingest.formats.cursor.transcripts import AGENT
from agentlake_ingest.formats.editors import path_of, workspace_folder
from agentlake_ingest.formats.edits import signed_lines
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import (
    CONVERSATIONAL,
    INJECTED,
    UNKNOWN_PROJECT,
    file_part,
    reasoning_part,
    text_part,
)
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Message, Part, Record, Session
from agentlake_ingest.formats.sqlite_rows import (
    Locator,
    SessionTable,
    cell_text,
    fingerprints_of,
    open_beside,
    parse_cell,
)
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    UnreadableError,
    as_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    dig,
    json_or_text,
    parse_time,
    time_from_millis,
    words,
)

_TABLE = "cursordiskkv"
_CHAT, _BUBBLE = "composerData", "bubbleId"
_CHAT_FIELDS = words("""
    _v composerId name createdAt status unifiedMode modelConfig createdOnBranch subagentInfo workspaceIdentifier
    usageData
""")
_BUBBLE_FIELDS = words("""
    _v bubbleId type text thinking createdAt timingInfo modelInfo tokenCount toolFormerData errorDetails requestId
    usageUuid capabilityType isSimulatedMsg images workspaceUris
""")
#: Not ``params``, in which a search of the code has its index's key.
_CALL_FIELDS = words("tool toolCallId modelCallId name rawArgs result error status userDecision additionalData")
#: Those of ``params`` that stand in where the arguments are not recorded.
_PARAMS = words(
    "command cwd relativeWorkspacePath targetFile targetDirectory path pattern globPattern query searchTerm url"
)
_USER, _ASSISTANT = 1, 2


def _chat_of(key: str) -> str:
    kind, _, rest = key.partition(":")
    return rest.partition(":")[0] if kind in (_CHAT, _BUBBLE) else ""


def _table(source: Input) -> SessionTable:
    return SessionTable(source, _TABLE, "key", session_of=_chat_of)


class BubbleReader(ComposingReader):
    record_types = (str(_USER), str(_ASSISTANT))

    def type_of(self, record: Record) -> object:
        return str(record.data.get("type"))

    def add(self, record: Record) -> Iterable[Message]:
        bubble = record.data
        is_users, tool = bubble.get("type") == _USER, as_object(bubble.get("toolFormerData"))
        parts = [reasoning_part(thought)] if (thought := dig(bubble, "thinking", "text")) else []
        if said := bubble.get("text"):
            parts.append(text_part(said, INJECTED if bubble.get("isSimulatedMsg") else CONVERSATIONAL))
        parts += (file_part("image", None, None) for _ in as_list(bubble.get("images")))
        if tool.get("name") or tool.get("toolCallId"):
            parts += self._tool(
                tool, as_text(tool.get("toolCallId")) or as_text(bubble.get("bubbleId")) or self.numbered(record)
            )
        stated = parse_time(bubble.get("createdAt")) or time_from_millis(bubble.get("createdAt"))
        time = stated or time_from_millis(dig(bubble, "timingInfo", "clientRpcSendTime"))
        return self.compose(record, bubble.get("bubbleId"), time, "user" if is_users else "assistant", parts, "bubble")

    def _tool(self, tool: Json, call_id: str) -> Iterator[Part]:
        params = json_or_text(tool.get("rawArgs"), self.limits) or tool.get("params")
        yield self.call(call_id, tool.get("name"), params)
        status, result = tool.get("status"), json_or_text(tool.get("result"), self.limits)
        stopped: Stopped | None = "cancelled" if status == "cancelled" else None
        if tool.get("userDecision") == "rejected" or dig(result, "rejected") is True:
            stopped = "denied"
        if status not in ("completed", "error") and not stopped:
            return
        error = json_or_text(tool.get("error"), self.limits)
        printed = dig(result, "output") if "command" in as_object(params) else None
        said = (dig(error, "modelVisibleErrorMessage"), dig(error, "clientVisibleErrorMessage"), error, printed, result)
        chunks = [as_text(each.get("diffString")) or "" for each in as_objects(dig(result, "diff", "chunks"))]
        yield self.result(
            call_id,
            next((each for each in said if each is not None), ""),
            failed=status != "completed",
            exit_code=dig(result, "exitCodeV2") or dig(result, "exitCode"),
            stopped=stopped,
            change=(None, *signed_lines("\n".join(chunks).split("\n"))) if chunks else None,
        )


class BubbleActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        chat = raw_record(session)
        self.title, self.branch = as_text(chat.get("name")), as_text(chat.get("createdOnBranch"))
        #: Few bubbles name their model. The chat has the one that was chosen last.
        self.model = as_text(dig(chat, "modelConfig", "modelName"))

    def observe(self, message: Message) -> None:
        bubble = raw_record(message)
        if model := as_text(dig(bubble, "modelInfo", "modelName")):
            self.model = model
            self.use_model(message, model)
        if error := as_object(bubble.get("errorDetails")):
            self.api_error(message, error.get("title"), error.get("message"))


class BubbleTally(ComposedTally):
    activity_type = BubbleActivity
    activity: BubbleActivity
    times_results = False

    def observe(self, message: Message) -> None:
        """A turn's last bubble has counts that look like those of its last request, so more was spent."""
        bubble = raw_record(message)
        sent, received = (as_count(dig(bubble, "tokenCount", name)) for name in ("inputTokens", "outputTokens"))
        if sent or received:
            key = key_of(AGENT, bubble.get("usageUuid") or message.id, sent, received)
            usage = usage_within(key, message, self.activity.model, sent, received, cache_read=None, cache_write=None)
            usage.coverage = "lower_bound"
            self.count(usage)


class CursorDatabase(Format):
    name = AGENT
    title = "Cursor's editor"
    places = (Place("<config>/Cursor/User/globalStorage/state.vscdb"),)
    lacks = "The durations of calls, and most usage: older releases give a lower bound, and Cursor 3 gives nothing."
    #: A chat can have a transcript too, which has no results.
    rank = 35
    reads = "database"
    patterns = ("*.vscdb",)
    unread = (("workspaceStorage/*/state.vscdb", ""),)
    edited_by = "agent"
    reader = BubbleReader
    tally = BubbleTally

    def recognises(self, source: Input) -> bool:
        return _table(source).has("key", "value")

    def sessions(self, source: Input) -> dict[str, str]:
        return {chat_id: each for chat_id, each in fingerprints_of([_table(source)]).items() if chat_id}

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        reading = _Reading(source)
        for chat_id, rows in sorted(reading.table.locate(wanted or (), "key").items()):
            yield from reading.chat(chat_id, {cell_text(key): locator for (key,), locator in rows})


class _Reading:
    def __init__(self, source: Input) -> None:
        self.source, self.table = source, _table(source)
        self._notices: list[Notice] = []

    def chat(self, chat_id: str, rows: dict[str, Locator]) -> Iterator[Event]:
        """One that was opened and never used gives nothing."""
        chat = self._value(rows, f"{_CHAT}:{chat_id}") or {}
        listed = [
            f"{_BUBBLE}:{chat_id}:{each.get('bubbleId')}"
            for each in as_objects(chat.get("fullConversationHeadersOnly"))
        ]
        inline = as_objects(chat.get("conversation"))
        found = list(map(self._allowed, inline or (self._value(rows, key) or {} for key in listed or list(rows))))
        bubbles = [each for each in found if each]
        if not (inline or listed):
            bubbles.sort(key=lambda each: parse_time(each.get("createdAt")) or 0)
        if bubbles:
            yield self._session(chat_id, chat, bubbles)
            yield from (Record(number, bubble) for number, bubble in enumerate(bubbles, 2))
        for count, why in (
            (len(rows), "that its chat no longer lists"),
            (len(found) - len(bubbles), "that has no data"),
        ):
            if count > 0:
                yield Notice(place=self.table.name, message=f"skipped: a message {why}", count=count)
        yield from self._notices
        self._notices.clear()

    def _value(self, rows: dict[str, Locator], key: str) -> Json | None:
        """Takes the row out of ``rows``. Cursor deletes a value by making it NULL."""
        if key not in rows or (cell := self.table.row(rows.pop(key)).get("value")) is None:
            return None
        try:
            return parse_cell(cell, self.source.limits)
        except UnreadableError as error:
            self._notices.append(Notice(place=self.table.name, message=f"skipped in the row {key!r}: {error}"))
            return None

    def _allowed(self, bubble: Json) -> Json:
        allowed = _only(bubble, _BUBBLE_FIELDS)
        if tool := as_object(allowed.pop("toolFormerData", None)):
            params = _only(json_or_text(tool.get("params"), self.source.limits), _PARAMS)
            allowed["toolFormerData"] = {**_only(tool, _CALL_FIELDS), "params": params}
        return allowed

    def _session(self, chat_id: str, chat: Json, bubbles: list[Json]) -> Session:
        parent = as_text(dig(chat, "subagentInfo", "parentComposerId"))
        kind = as_text(dig(chat, "subagentInfo", "subagentTypeName")) or "subagent"
        uris = (
            dig(chat, "workspaceIdentifier", "uri"),
            *(uri for each in bubbles for uri in as_list(each.get("workspaceUris"))),
        )
        times = filter(None, (parse_time(each.get("createdAt")) for each in bubbles))
        return Session(
            id=chat_id,
            source_agent=f"{AGENT}/{kind}" if parent else AGENT,
            created_at=time_from_millis(chat.get("createdAt")) or next(times, 0),
            project=next(filter(None, map(path_of, uris)), None)
            or self._folders.get(parent or chat_id, UNKNOWN_PROJECT),
            parent_session_id=parent,
            subagent=bool(parent),
            options={"source": {"adapter": AGENT, "raw_record": _only(chat, _CHAT_FIELDS)}},
        )

    @cached_property
    def _folders(self) -> dict[str | None, str]:
        """By chat. Older releases list a workspace's chats only in a database of its own."""
        folders, limits = dict[str | None, str](), self.source.limits
        for path in sorted(self.source.path.absolute().parent.parent.glob("workspaceStorage/*/state.vscdb")):
            if folder := workspace_folder(path.parent, limits):
                with suppress(SourceError, UnreadableError), open_beside(path) as database:
                    for (cell,) in database.execute("SELECT value FROM ItemTable WHERE key = 'composer.composerData'"):
                        listed = as_objects(parse_cell(cell, limits).get("allComposers"))
                        folders |= {as_text(each.get("composerId")): folder for each in listed}
        return folders


def _only(value: Any, names: Collection[str]) -> Json:
    return {name: each for name, each in as_object(value).items() if name in names}
