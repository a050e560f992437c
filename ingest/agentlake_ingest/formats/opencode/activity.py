"""opencode's prompts, events and edits. A fork's copies keep their times, and not their ids."""

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import Activity, Call, resolved, text_of
from agentlake_ingest.formats.edits import Edit, line_count
from agentlake_ingest.formats.parts import CONVERSATIONAL, INJECTED
from agentlake_ingest.formats.records import Json, Message, Operation, Session
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_int, as_list, as_object, as_text, dig

_OPERATIONS: dict[object, Operation] = {"add": "add", "added": "add", "delete": "delete", "deleted": "delete"}
#: The worktree of the project that holds every session outside a repository.
NO_REPOSITORY = "/"


class OpencodeActivity(Activity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._created_at = session.created_at
        self.title = as_text(raw_record(session).get("title"))
        self.root = as_text(dig(session.options, "source", "worktree"))

    def origin(self, message: Message) -> str:
        self.copied = message.timestamp < self._created_at
        calls = [part.call_id for part in message.parts]
        return key_of(message.timestamp, message.role, message.search_text, calls, self.subagent and message.id)

    def observe(self, message: Message) -> None:
        record = raw_record(message)
        if message.role == "assistant":
            self.use_model(message, as_text(record.get("modelID")) or as_text(dig(record, "model", "id")))
            if (root := as_text(dig(record, "path", "root"))) and root != NO_REPOSITORY:
                self.worktree = root
            if error := as_object(record.get("error")):
                self._fail(message, error)
        elif message.role == "user" and _is_compaction(message, record):
            self.event(message, "compaction")

    def prompt(self, message: Message) -> str | None:
        """A command that the person ran has its text in the same place, in 2.x."""
        if message.role != "user" or "command" in (record := raw_record(message)):
            return None
        said = [text_of(part) for part in message.parts if part.type == "text" and part.provenance == CONVERSATIONAL]
        return "\n".join(said) if said or record.get("files") else None

    def injected(self, message: Message) -> list[str]:
        """A command that starts a subagent has its brief in a part with no text."""
        briefs = (as_text(raw_record(part).get("prompt")) for part in message.parts)
        told = message.content if message.content == raw_record(message).get("text") else None
        return [*super().injected(message), *filter(None, (*briefs, told))]

    def edits(self, call: Call) -> list[Edit]:
        found, metadata = super().edits(call), as_object(dig(raw_record(call.part), "state", "metadata"))
        files = [as_object(each) for each in as_list(metadata.get("files")) or [metadata.get("filediff")] if each]
        if call.use.tool_name == "write":
            return [edit._replace(op="update", removed=None) if metadata.get("exists") else edit for edit in found]
        if call.use.tool_name == "edit":
            return [_edit(edit.path, files[0])._replace(op="update") if files else edit for edit in found]
        named = [(as_text(each.get("movePath") or each.get("filePath") or each.get("file")), each) for each in files]
        return [_edit(resolved(path, call.folder), each) for path, each in named if path] or found

    def _fail(self, message: Message, error: Json) -> None:
        name, details = error.get("name") or error.get("type"), as_object(error.get("data")) or error
        if name in ("MessageAbortedError", "aborted"):
            self.event(message, "interruption")
        elif name != "tool.interrupted":
            self.api_error(message, details.get("statusCode") or details.get("status"), name, details.get("message"))


def _is_compaction(message: Message, record: Json) -> bool:
    """1.x has a part for it. In 2.x it is the one kind of row with a summary and no text."""
    if "seq" in as_object(message.options.get("source")):
        return "text" not in record and [part.provenance for part in message.parts] == [INJECTED]
    return any(raw_record(part).get("type") == "compaction" for part in message.parts)


def _edit(path: str, file: Json) -> Edit:
    op = "move" if file.get("movePath") else _OPERATIONS.get(as_text(file.get("type") or file.get("status")), "update")
    # For a file that it deletes, opencode counts a line too many.
    whole = op == "delete" and type(file.get("before")) is str
    return Edit(
        path, op, as_int(file.get("additions")), line_count(file["before"]) if whole else as_int(file.get("deletions"))
    )
