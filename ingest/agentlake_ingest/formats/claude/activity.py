"""Claude Code's prompts, events, titles and edits, from its raw records."""

import re
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import Activity, Call, text_of
from agentlake_ingest.formats.edits import Edit, edits_of, signed_lines
from agentlake_ingest.formats.records import Fact, Json, Message, Prompt, Session, Summary
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_int, as_list, as_object, as_text, dig

_INTERRUPTED = "[Request interrupted by user"
#: How a block of user text starts when the harness wrote it.
_HARNESS = (
    "<ide_",
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<system-reminder>",
    _INTERRUPTED,
)
_COMMAND_FIELD = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_NO_MODEL = "<synthetic>"


class ClaudeActivity(Activity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._named = False
        self._last_branch: str | None = None
        #: Early releases record a prompt that was typed during a turn only as a stay in the queue. Whether such a
        #: stay is a turn depends on the next operation on the queue, and on whether any other line has its words.
        self._waiting: Prompt | None = None
        self._waiting_words: set[str] = set()
        self._taken: dict[str, list[Prompt]] = {}
        self._delivered: set[str] = set()

    def origin(self, message: Message) -> str:
        record = raw_record(message)
        if record.get("uuid") == message.id:
            return message.id
        if record.get("type") == "queue-operation":
            return key_of(message.timestamp, record.get("operation"), record.get("content"))
        return super().origin(message)

    def observe(self, message: Message) -> None:
        record = raw_record(message)
        branch = as_text(record.get("gitBranch"))
        self.branch = None if branch == "HEAD" else branch
        self._last_branch = self.branch if "gitBranch" in record else self._last_branch
        if message.role == "assistant":
            model = as_text(dig(record, "message", "model"))
            if record.get("isApiErrorMessage") is True:
                self.api_error(message, record.get("apiErrorStatus"), record.get("error"), message.search_text)
            elif model != _NO_MODEL and (self.subagent or not _is_sidechain(record)):
                self.use_model(message, model)
        elif message.role == "user":
            for text in map(text_of, message.parts):
                if text.lstrip().startswith(_INTERRUPTED):
                    self.event(message, "interruption", text.strip("[] \n"))
        elif message.role == "system":
            self._observe_bookkeeping(message, record)

    def prompt(self, message: Message) -> str | None:
        record = raw_record(message)
        if message.role == "user":
            content = dig(record, "message", "content") or [
                {"type": part.type, "text": text_of(part)} for part in message.parts
            ]
        elif record.get("type") == "attachment" and dig(record, "attachment", "type") == "queued_command":
            content = record["attachment"].get("prompt")
        else:
            return None
        self._deliver(content)
        holder = as_object(record.get("attachment")) or record
        if holder.get("commandMode", "prompt") != "prompt" or dig(holder, "origin", "kind") not in (None, "human"):
            return None
        if holder.get("isMeta") is True or record.get("isCompactSummary") is True or _is_sidechain(record):
            return None
        return _typed(content)

    def edits(self, call: Call) -> list[Edit]:
        found = edits_of(call.use.tool_name or "", call.part.variant.get("params"), call.output)
        record = raw_record(call.answer) if call.answer else {}
        details = as_object(record.get("toolUseResult") or record.get("tool_use_result"))
        hunks = details.get("structuredPatch")
        if len(found) != 1 or (found[0].op == "add" and call.output.startswith("File created")):
            return found
        if details.get("type") == "create":
            return [found[0]._replace(op="add", removed=0)]
        if type(hunks) is list:
            lines = (line for hunk in hunks for line in as_list(dig(hunk, "lines")))
            return [Edit(found[0].path, "update", *signed_lines(lines))]
        return [found[0]._replace(op="update", removed=None) if found[0].op == "add" else found[0]]

    def settled(self) -> list[Fact]:
        ready = super().settled()
        if ready and (self._waiting or self._taken):
            undecided = [self._waiting, *(each for taken in self._taken.values() for each in taken)]
            self.ready = [fact for fact in ready if any(fact is each for each in undecided)]
            return [fact for fact in ready if not any(fact is each for each in undecided)]
        return ready

    def _observe_bookkeeping(self, message: Message, record: Json) -> None:
        kind = record.get("subtype") if record.get("type") == "system" else record.get("type")
        if kind == "api_error":
            error = as_object(record.get("error"))
            nested = dig(error, "error", "error", "message") or dig(error, "cause", "code") or error.get("message")
            self.api_error(message, as_int(error.get("status")), error.get("formatted") or nested)
        elif kind == "compact_boundary":
            details = as_object(record.get("compactMetadata") or record.get("compact_metadata"))
            tokens = as_int(details.get("preTokens", details.get("pre_tokens")))
            said = (as_text(details.get("trigger")), f"{tokens} tokens" if tokens else None)
            self.event(message, "compaction", ", ".join(filter(None, said)))
        elif kind == "custom-title" and as_text(record.get("customTitle")):
            self.title, self._named = record["customTitle"], True
        elif kind == "ai-title" and not self._named:
            self.title = as_text(record.get("aiTitle")) or self.title
        elif kind == "summary" and (leaf := as_text(record.get("leafUuid"))) and as_text(record.get("summary")):
            summary = Summary(key=leaf, message_id=message.id, timestamp=message.timestamp, summary=record["summary"])
            self.ready.append(summary)
        elif kind == "queue-operation" and not self.subagent:
            self._observe_queue(message, record)

    def _observe_queue(self, message: Message, record: Json) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting and record.get("operation") == "remove" and self._waiting_words.isdisjoint(self._delivered):
            waiting.is_turn = True
            for words in self._waiting_words:
                self._taken.setdefault(words, []).append(waiting)
        if record.get("operation") == "enqueue" and (text := _typed(record.get("content"))) is not None:
            self._waiting = self.open_span(message, text)
            self._waiting.is_turn, self._waiting.branch = False, self._last_branch
            self._waiting_words = set(map(key_of, _texts(record["content"])))

    def _deliver(self, content: Any) -> None:
        for words in map(key_of, _texts(content)):
            self._delivered.add(words)
            for repeated in self._taken.pop(words, ()):
                repeated.is_turn = False


def _is_sidechain(record: Json) -> bool:
    """The second is how the stream output marks a subagent's line."""
    return record.get("isSidechain") is True or bool(record.get("parent_tool_use_id"))


def _texts(content: Any) -> list[str]:
    blocks = [dig(block, "text") for block in content] if type(content) is list else [content]
    return [text for text in blocks if as_text(text)]


def _typed(content: Any) -> str | None:
    """The blocks that a person wrote. A slash command is its name and arguments."""
    own = [text for text in _texts(content) if not text.lstrip().startswith(_HARNESS)]
    if own and own[0].lstrip().startswith("<command-message>") and (fields := dict(_COMMAND_FIELD.findall(own[0]))):
        own[0] = f"{fields.get('name', '')} {fields.get('args', '')}".strip()
    shown = any(dig(block, "type") in ("image", "file") for block in as_list(content))
    return "\n".join(own) if own or shown else None
