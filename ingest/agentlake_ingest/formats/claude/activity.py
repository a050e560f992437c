"""Claude Code's prompts, events, titles and edits, from its raw records."""

import re

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import Activity, Call, text_of
from agentlake_ingest.formats.claude.messages import HARNESS, attached_prompt, is_command, is_from_person
from agentlake_ingest.formats.edits import Edit, edits_of, signed_lines
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import Json, Message, Session, Summary
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_int, as_list, as_object, as_text, dig

_INTERRUPTED = "[Request interrupted by user"
#: Where an attachment or a system record has its words, and those that only list what the model may use.
_WORDS = ("prompt", "content", "text", "message", "messages", "stdout", "stderr", "blockingError", "planContent")
_LISTINGS = ("skill_listing",)
_COMMAND_FIELD = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_NO_MODEL = "<synthetic>"


class ClaudeActivity(Activity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._named = False
        self._last_branch: str | None = None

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
        if message.role == "user" and record.get("type") == "queue-operation":
            self.branch = self._last_branch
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
        """The parts are judged again, since those of a copy were marked by another reader."""
        record, message = raw_record(message), attached_prompt(message) or message
        if message.role != "user" or not is_from_person(record) or _is_sidechain(record):
            return None
        own = [_command(text) if is_command(part) else text for part in message.parts if (text := text_of(part))]
        own = [text for text in own if not HARNESS.match(text)]
        return "\n".join(own) if own or any(part.type == "file" for part in message.parts) else None

    def injected(self, message: Message) -> list[str]:
        if message.role != "system" or (record := raw_record(message)).get("type") not in ("attachment", "system"):
            return super().injected(message)
        holder = as_object(record.get("attachment")) or record
        fields = (
            () if holder.get("type") in _LISTINGS else (dig(holder, name, name) or holder.get(name) for name in _WORDS)
        )
        return list(dict.fromkeys(output_text(field).strip() for field in fields if field and type(field) is not dict))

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


def _is_sidechain(record: Json) -> bool:
    """The second is how the stream output marks a subagent's line."""
    return record.get("isSidechain") is True or bool(record.get("parent_tool_use_id"))


def _command(text: str) -> str:
    """Its name and arguments."""
    fields = dict(_COMMAND_FIELD.findall(text))
    return f"{fields.get('name', '')} {fields.get('args', '')}".strip()
