"""Gemini CLI keeps a file for each session: once one document, now lines that write a message again as it changes."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, ComposingReader, without_session
from agentlake_ingest.formats.gemini.content import response_part, responses, said_parts, usage_of, user_parts
from agentlake_ingest.formats.inputs import OPENING_LINES, Input
from agentlake_ingest.formats.jsonl import listed_records
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import CONVERSATIONAL, INJECTED, UNKNOWN_PROJECT, reasoning_part
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Fact, Json, Message, Part, Record, Session
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    as_list,
    as_object,
    as_objects,
    as_text,
    dig,
    folders_of,
    parse_time,
    path_text,
)

AGENT = "gemini-cli"

#: Early releases of Qwen Code wrote this format too.
_ANSWERS = ("gemini", "qwen")
_CHANGES = ("$set", "$patch", "$rewindTo")
_ENDED = ("success", "error", "cancelled")
_COUNTS = ("input", "cached", "tool", "output", "thoughts", "total")
_SUMMARY = "<state_snapshot>"


def _kind(data: Json) -> object:
    return next((name for name in (*_CHANGES, "projectHash") if name in data), data.get("type"))


def _is_summary(data: Json) -> bool:
    texts = (part.variant.get("text", "") for part in user_parts(data.get("content")) if part.provenance == INJECTED)
    return data.get("type") == "user" and any(text.lstrip().startswith((_SUMMARY, "<scratchpad>")) for text in texts)


class GeminiReader(ComposingReader):
    """Each line gives only what is new in it. What a later line rewinds or removes was still said, and paid for."""

    record_types = (*_ANSWERS, *_CHANGES, "projectHash", "user", "info", "error", "warning")

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        #: By message id, the calls that it has had, and whether each has ended.
        self._calls: dict[str, dict[str, bool]] = {}
        self._latest: dict[str, bool] = {}
        self._prompts: set[str] = set()
        #: After a compaction, the history that stays is written again under new ids.
        self._repeating = False

    def type_of(self, record: Record) -> object:
        return _kind(record.data)

    def add(self, record: Record) -> Iterable[Message]:
        data, kind = record.data, _kind(record.data)
        if kind in ("user", "info", "error", "warning", *_ANSWERS):
            return self._message(record)
        messages = self.compose(record, None, None, "system", [], kind)
        replaced = as_objects(dig(data, "$set", "messages"))
        self._repeating &= not replaced and kind != "$patch"
        for number, each in enumerate(replaced):
            if (own_id := as_text(each.get("id"))) and own_id not in self._calls:
                self._calls[own_id] = {}
                parts = said_parts(each.get("content"), INJECTED)
                messages += self.follow(record, f"{messages[0].id}:{number}", self.time, "system", parts)
        return messages

    def _message(self, record: Record) -> list[Message]:
        data, kind = record.data, record.data["type"]
        own_id = as_text(data.get("id")) or self.numbered(record)
        is_new, calls = own_id not in self._calls, self._calls.setdefault(own_id, {})
        role, parts = "system", said_parts(data.get("content"), INJECTED) if is_new else []
        ended: list[Json] = []
        if kind == "user" and is_new:
            role, parts = "user", self._user_parts(data)
        elif kind in _ANSWERS:
            role, parts = "assistant", self._answer_parts(data) if is_new else []
            for number, call in enumerate(as_objects(data.get("toolCalls"))):
                call = {**call, "id": as_text(call.get("id")) or f"{own_id}:{number}"}
                if call["id"] not in calls:
                    parts.append(self.call(call["id"], call.get("name"), call.get("args")))
                    calls[call["id"]], self._latest = False, calls
                if call.get("status") in _ENDED and not calls[call["id"]]:
                    calls[call["id"]] = True
                    ended.append(call)
        results, timestamp = list(map(self._result, ended)), parse_time(data.get("timestamp"))
        ended_at = max((parse_time(call.get("timestamp")) or 0 for call in ended), default=0)
        if not parts:
            return self.compose(record, is_new and own_id, ended_at or timestamp, role, results, kind)
        messages = self.compose(record, is_new and own_id, timestamp, role, parts, kind)
        return messages + self.follow(record, f"{messages[0].id}:results", ended_at or self.time, "tool", results)

    def _user_parts(self, data: Json) -> list[Part]:
        parts = user_parts(data.get("content"), data.get("displayContent"))
        said, answered = key_of(data.get("content")), responses(data.get("content"))
        self._repeating |= _is_summary(data)
        if answered or (self._repeating and said in self._prompts):
            for part in parts:
                part.provenance = INJECTED
        self._prompts.add(said)
        for each in answered:
            if self._latest.get(call_id := as_text(each.get("id")) or "") is False:
                self._latest[call_id] = True
                parts.append(response_part(self, call_id, each.get("response"), {}))
        return parts

    def _answer_parts(self, data: Json) -> list[Part]:
        """The harness puts words in the model's mouth, too. Those are parts, and have no model."""
        content = data.get("content")
        is_own = bool(data.get("model") or data.get("tokens")) or type(content) is not list
        self._repeating &= not is_own
        thoughts = [
            reasoning_part("\n".join(filter(None, map(as_text, (each.get("subject"), each.get("description"))))))
            for each in as_objects(data.get("thoughts"))
        ]
        said = said_parts(content, CONVERSATIONAL if is_own else INJECTED)
        return [*thoughts, *(part for part in said if part.type != "reasoning" or not thoughts)]

    def _result(self, call: Json) -> Part:
        """It may hold the responses of a whole batch of calls."""
        found = responses(result := call.get("result"))
        own = next((each for each in found if each.get("id") == call["id"]), found[0] if found else None)
        return response_part(self, call["id"], own.get("response") if own else result, call)


class GeminiActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self.title = None if self.subagent else as_text(raw_record(session).get("summary"))

    def observe(self, message: Message) -> None:
        data = raw_record(message)
        kind, text = data.get("type"), as_text(data.get("content")) or ""
        if not self.subagent:
            self.title = as_text(dig(data, "$set", "summary")) or self.title
        if kind in _ANSWERS:
            self.use_model(message, as_text(data.get("model")))
        elif kind == "error" and "API Error" in text:
            self.api_error(message, text)
        elif kind == "info" and text.startswith(("Request cancelled", "User cancelled the request")):
            self.event(message, "interruption")
        elif (message.role == "user" and _is_summary(data)) or (not data and _has_summary(message)):
            self.event(message, "compaction")


def _has_summary(message: Message) -> bool:
    return any(str(part.variant.get("text")).lstrip().startswith(_SUMMARY) for part in message.parts)


class GeminiTally(ComposedTally):
    activity_type = GeminiActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._session_id = session.id
        #: By key: whether an answer has had its counts.
        self._answers: dict[str, bool] = {}

    def observe(self, message: Message) -> None:
        data = raw_record(message)
        for each in (data, *as_objects(dig(data, "$set", "messages"))):
            tokens = as_object(each.get("tokens"))
            if each.get("type") in _ANSWERS and (tokens or each.get("model")):
                key = key_of(AGENT, each.get("id") or self._session_id, each.get("timestamp"))
                self._answers[key] = self._answers.get(key) or any(tokens.values())
                if any(tokens.values()):
                    self.count(usage_of(key, message, each.get("model"), list(map(tokens.get, _COUNTS))))

    def finish(self) -> Iterator[Fact]:
        self.lacks_usage = not all(self._answers.values())
        return super().finish()


class GeminiCli(Format):
    name = AGENT
    title = "Gemini CLI"
    places = (
        Place("~/.gemini/tmp", {"GEMINI_CLI_HOME": "~"}),
        Place("~/.cache/.gemini/tmp", {"GEMINI_CLI_HOME": "~"}, systems=("macOS",)),
    )
    lacks = "The git branch and remote. Files from October 2025 and before lack tool calls and some token counts."
    patterns = ("*.json", "*.jsonl")
    edited_by = "agent"
    resumable = True
    reader = GeminiReader
    tally = GeminiTally

    def recognises(self, source: Input) -> bool:
        return source.opens_with("sessionId", "projectHash")

    def companions(self, path: Path) -> list[Path]:
        folder = _project_folder(path)
        return [folder / ".project_root"] if folder else []

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        is_resumed, (header, rest) = source.is_resumed, source.header()
        messages = as_list(header.get("messages"))
        header = {name: value for name, value in header.items() if name != "messages"}
        opening = as_objects(messages) or list(islice(source.records(), OPENING_LINES))
        times = (header.get("startTime"), *(each.get("timestamp") for each in opening))
        created_at = next(filter(None, map(parse_time, times)), None)
        if not (as_text(header.get("sessionId")) and created_at):
            yield from without_session(rest)
            return
        yield _session(source, header, created_at, opening)
        yield from listed_records(() if is_resumed else messages, first=2)
        for line in rest:
            yield line if isinstance(line, Notice) else Record(line.number + len(messages), line.data, line=line.line)


def _session(source: Input, header: Json, created_at: int, messages: list[Json]) -> Session:
    is_qwen = any(each.get("type") == "qwen" for each in messages)
    session = Session(
        id=header["sessionId"],
        source_agent="qwen-code" if is_qwen else AGENT,
        created_at=created_at,
        project=_project(source, header, messages),
        options={"source": {"adapter": AGENT, "raw_record": header}},
    )
    if header.get("kind") == "subagent":
        session.subagent, session.source_agent = True, f"{session.source_agent}/subagent"
        above = source.path.absolute().parent
        if above.parent.name == "chats":
            session.parent_session_id = path_text(above.name)
        elif source.stem.startswith("session-"):
            # Before subagents had a folder, they had their parent's id.
            session.id, session.parent_session_id = f"{session.id}/{source.stem}", session.id
    return session


def _project_folder(path: Path) -> Path | None:
    return next((above.parent for above in path.absolute().parents[:2] if above.name == "chats"), None)


def _project(source: Input, header: Json, messages: list[Json]) -> str:
    """No record names it. Without the file that does, it is the one of the known folders that has the right hash."""
    if folder := _project_folder(source.path):
        with suppress(OSError):
            if root := Input(folder / ".project_root", source.limits).head.decode("utf-8-sig", "replace").strip():
                return root
    registry = source.companion(str(folder.parent.parent / "projects.json"))[0] if folder else {}
    listed = as_object(registry.get("projects"))
    calls = (call for each in messages for call in as_objects(each.get("toolCalls")))
    named = (value for call in calls for value in as_object(call.get("args")).values())
    for text in filter(as_text, chain(listed, as_list(header.get("directories")), named)):
        for each in folders_of(text):
            if hashlib.sha256(each.encode()).hexdigest() == header.get("projectHash"):
                return each
    name = path_text(folder.name) if folder else as_text(header.get("projectHash"))
    return next((root for root, short in listed.items() if root and short == name), name or UNKNOWN_PROJECT)
