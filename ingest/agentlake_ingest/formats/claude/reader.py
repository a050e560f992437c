"""Reads the records of Claude Code's own files, which tell more than its stream output does."""

from collections.abc import Iterable

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.claude.messages import BLOCK_TYPES, ClaudeMessages, as_prompt
from agentlake_ingest.formats.memo import Memo
from agentlake_ingest.formats.protocol import Reader
from agentlake_ingest.formats.records import Message, Record, Session
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_list, dig, parse_time

_SOURCE_FIELDS = (
    ("parent_uuid", "parentUuid"),
    ("is_sidechain", "isSidechain"),
    ("user_type", "userType"),
    ("entrypoint", "entrypoint"),
    ("cwd", "cwd"),
    ("version", "version"),
    ("git_branch", "gitBranch"),
    ("request_id", "requestId"),
    ("raw_type", "type"),
)
_RECORD_TYPES = """
    user assistant system attachment progress summary queue-operation last-prompt ai-title custom-title tag pr-link
    agent-name agent-color agent-setting mode permission-mode bridge-session worktree-state relocated task-summary
    file-history-snapshot attribution-snapshot content-replacement history-suppression isolation-latch
    fork-context-ref speculation-accept marble-origami-commit marble-origami-snapshot marble-origami-reset
    cost-state file-history-delta api-request api-request-blob api-request-shape atis-latch session-owner tools-used
"""
#: How many messages after a prompt was queued its own record can still come.
_QUEUE_REACH = 500


class ClaudeReader(Reader):
    """A record's ``source`` may have ``spilled``: the whole of each result that it only previews, by call id."""

    record_types = frozenset(_RECORD_TYPES.split())

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._messages = ClaudeMessages()
        self._queue = _Queue()

    def add(self, record: Record) -> Iterable[Message]:
        data = record.data
        for block in as_list(dig(data, "message", "content")):
            self.check_type(dig(block, "type"), BLOCK_TYPES, "content")
        source = {name: value for name, field in _SOURCE_FIELDS if (value := data.get(field)) is not None}
        source["line"] = record.number
        timestamp = parse_time(data.get("timestamp")) or self.session.created_at
        message = self._messages.message(data, self.numbered(record), timestamp, source, record.source.get("spilled"))
        return self._queue.add(message) if message else ()

    def finish(self) -> Iterable[Message]:
        return self._queue.release(0)


class _Queue:
    """Early releases record a prompt that was typed during a turn only as a stay in the queue.

    It was sent if the next operation removes it, and it needs a message if no other record has its words. Until that
    is known, what follows it waits.
    """

    def __init__(self) -> None:
        self._held: list[Message] = []
        #: By id, each as the prompt that it may be. The last still waits for the next operation if ``_entered``.
        self._undecided: dict[str, Message] = {}
        self._entered: str | None = None
        self._said = Memo[str, None]()

    def add(self, message: Message) -> list[Message]:
        record = raw_record(message)
        if record.get("type") == "queue-operation":
            if record.get("operation") != "remove" or record.get("reason") not in (None, "absorbed_mid_turn"):
                self._undecided.pop(self._entered or "", None)
            self._entered = None
            if record.get("operation") == "enqueue" and (prompt := as_prompt(message, record.get("content"))):
                self._entered, self._undecided[message.id] = message.id, prompt
        elif message.role == "user":
            self._hear(message)
        elif (queued := dig(record, "attachment", "prompt")) and (prompt := as_prompt(message, queued)):
            self._hear(prompt)
        if not self._held and not self._undecided:
            return [message]
        self._held.append(message)
        return self.release(_QUEUE_REACH)

    def _hear(self, message: Message) -> None:
        for words in _words(message):
            self._said[words] = None

    def release(self, reach: int) -> list[Message]:
        released = []
        while self._held:
            prompt = self._undecided.get(self._held[0].id)
            if prompt and any(words in self._said for words in _words(prompt)):
                prompt = None
            if prompt and len(self._held) <= reach:
                break
            message = self._held.pop(0)
            self._undecided.pop(message.id, None)
            released.append(prompt if prompt and message.id != self._entered else message)
        return released


def _words(message: Message) -> set[str]:
    return {key_of(part.variant["text"]) for part in message.parts if "text" in part.variant}
