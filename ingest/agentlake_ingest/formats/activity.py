"""What people and agents did in a session: its prompts, events, edits and git activity.

The base class finds prompts, edits and git activity in the parts alone. A format's subclass adds what only its
records tell, usually all in :meth:`Activity.observe`.
"""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field

from xxhash import xxh3_64_hexdigest

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.commands import git_actions, may_use_git, remote_name
from agentlake_ingest.formats.edits import Edit, edits_of, is_edit_tool
from agentlake_ingest.formats.parts import CONVERSATIONAL, INJECTED, UNKNOWN_PROJECT, output_text
from agentlake_ingest.formats.records import (
    EventKind,
    Fact,
    FileEdit,
    GitEvent,
    InjectedText,
    Json,
    Message,
    Part,
    Prompt,
    Session,
    SessionEvent,
    ToolUse,
)
from agentlake_ingest.formats.values import RANDOM_ID

#: How the agents word a call that was not permitted.
DENIED = re.compile(
    r"(?:<tool_use_error>|Error: )?(?:The user doesn['’]t want to|Claude requested permissions|Permission to use"
    r"|Permission for this action|This command requires approval|This Bash command contains multiple"
    r"|(?:exec command|patch) rejected by user|The user rejected permission|The user has specified a rule)"
)
_WORDS_OF_USER = re.compile(r"the user said:\s*(.+)", re.DOTALL)
_RATE_LIMIT = re.compile(
    r"(?i)(?:^|error:? |status:? |status code:? |http )429\b|too many requests"
    r"|rate.?limit(?:_|ed\b|$|.{0,30}(?:exceed|reach))|usage.?limit|\blimit reached|hit your (?:\w+ )?limit"
)
_ROOTED = re.compile(r"[/~\\]|[A-Za-z]:[/\\]|\w+://")
_DETAIL_CHARS, _OPENING_CHARS = 2000, 200
#: How many results are held for a call that has not come yet. A copy is sorted by a clock that can run backwards.
_EARLY_RESULTS = 4


@dataclass
class Call:
    """One that may change files or use git, until it has ended."""

    use: ToolUse
    part: Part
    #: The folder against which its relative paths are resolved.
    folder: str
    #: The message with its result, and all that it has printed.
    answer: Message | None = None
    output: str = ""
    #: Its command has failed or is still running, whatever the outcome of the call that started it.
    unsuccessful: bool = False
    #: The changes that the agent has recorded apart from the call. They count whatever the call's outcome.
    recorded: list[Edit] = field(default_factory=list)


class Activity:
    """Takes the messages of one session from its tally. The attributes hold for the message in hand."""

    def __init__(self, session: Session, limits: Limits) -> None:
        self.limits, self.subagent = limits, session.subagent
        #: Of the session. The last that are set stand.
        self.title: str | None = None
        self.remote: str | None = None
        #: The top folder of the repository's main checkout, and that of the worktree if the session is in one.
        self.root: str | None = None
        self.worktree: str | None = None
        #: The git branch, and the working folder.
        self.branch: str | None = None
        self.folder = session.project
        #: The message is known to be history that a fork or resume copied.
        self.copied = False

        self.messages = 0
        self.calls: dict[str, Call] = {}
        self.ready: list[Fact] = []
        self._first_branch: str | None = None
        self._opening: str | None = None
        self._forked, self._ended_at = bool(session.parent_session_id), session.created_at
        self._span: Prompt | None = None
        self._model: str | None = None
        self._early: dict[str, tuple[Message, Part]] = {}
        self._repeats = Counter[tuple[str | None, str]]()
        self._git_keys: set[str] = set()

    def observe(self, message: Message) -> None:
        """Sets the attributes above, and calls :meth:`event`, :meth:`api_error` and :meth:`use_model`."""

    def origin(self, message: Message) -> str:
        """Equal for a message and its copies in other sessions. Messages that are copied together may share it."""
        if RANDOM_ID.search(message.id):
            return message.id
        return f"{message.id} {message.timestamp} {message.search_text}"

    def prompt(self, message: Message) -> str | None:
        """What a person typed, or None if the message is no prompt. A picture alone is empty text."""
        if message.role != "user":
            return None
        said = [part for part in message.parts if part.provenance == CONVERSATIONAL]
        text = "\n".join(filter(None, map(text_of, said)))
        return text if text or any(part.type == "file" for part in said) else None

    def injected(self, message: Message) -> list[str]:
        """The words of a user's or a system message that are not in its search text, and that a search should find."""
        return [text_of(part) for part in message.parts if part.type == "text" and part.provenance == INJECTED]

    def edits(self, call: Call) -> list[Edit]:
        """What a successful call changed."""
        found = edits_of(call.use.tool_name or "", call.part.variant.get("params"), call.output)
        return [edit._replace(path=resolved(edit.path, call.folder)) for edit in found]

    def may_edit(self, use: ToolUse) -> bool:
        return is_edit_tool(use.tool_name or "")

    def event(self, message: Message, kind: EventKind, detail: str | None = None) -> None:
        self._repeats[message.origin, kind] += 1
        event = SessionEvent(
            key=f"{message.origin} {kind} {self._repeats[message.origin, kind]}",
            message_id=message.id,
            timestamp=message.timestamp,
            echo=self.copied,
            kind=kind,
            detail=detail[:_DETAIL_CHARS] if detail else None,
        )
        self.place(event)
        self.ready.append(event)
        if kind == "interruption" and self._span:
            self._span.interrupted, self._span.ended_at = True, max(self._span.ended_at, message.timestamp)

    def api_error(self, message: Message, *said: object) -> None:
        """From its status, name and words, whichever are recorded. They tell whether it is a rate limit instead."""
        words = [str(each) for each in dict.fromkeys(each for each in said if type(each) in (str, int) and each)]
        limited = any(_RATE_LIMIT.search(each[:_DETAIL_CHARS]) for each in words)
        self.event(message, "rate_limit" if limited else "api_error", ": ".join(words))

    def use_model(self, message: Message, model: str | None) -> None:
        """An event, if it is another than the one before."""
        if model and self._model and model != self._model:
            self.event(message, "model_change", f"{self._model} -> {model}")
        self._model = model or self._model

    def add(self, message: Message) -> None:
        self.messages += 1
        message.origin = self.origin(message)
        self.observe(message)
        message.branch, message.echo = self.branch, self.copied
        self._first_branch = self._first_branch or self.branch
        self._forked |= self.copied
        self._ended_at = max(self._ended_at, message.timestamp)
        if message.role == "assistant" or message.role == "tool":
            self._note_work(message)
            return
        if message.role == "user" and not (self._opening or self.copied) and message.search_text:
            self._opening = message.search_text[:_OPENING_CHARS]
        if not self.subagent and (text := self.prompt(message)) is not None:
            self._open_span(message, text)
        if text := "\n".join(self.injected(message)).strip():
            self._note_injected(message, text)

    def _note_injected(self, message: Message, text: str) -> None:
        digest = xxh3_64_hexdigest(text.encode())
        self._repeats[message.origin, digest] += 1
        key = f"{message.origin} {digest} {self._repeats[message.origin, digest]}"
        fact = InjectedText(key=key, message_id=message.id, timestamp=message.timestamp, echo=self.copied, text=text)
        self.place(fact)
        self.ready.append(fact)

    def _open_span(self, message: Message, text: str) -> None:
        number = self._span.span + 1 if self._span else 1
        self.ready += [self._span] if self._span else []
        self._span = Prompt(
            key=str(number),
            message_id=message.id,
            timestamp=message.timestamp,
            branch=self.branch,
            span=number,
            prompt=text,
        )

    def place(self, fact: Fact) -> None:
        """Puts a fact on the branch, and in the turn, of the message in hand."""
        fact.branch, fact.span = self.branch, self._span.span if self._span else 0

    def watch(self, use: ToolUse, part: Part) -> None:
        if self.may_edit(use) or (use.command and may_use_git(use.command)):
            if abandoned := self.calls.get(call_id := use.call_id or part.id):
                self._conclude(abandoned)
            self.calls[call_id] = Call(use, part, self.folder)
            if early := self._early.pop(call_id, None):
                self._answer(self.calls[call_id], *early)

    def hear(self, message: Message, result: Part, *, awaited: bool) -> None:
        self._note_work(message)
        if result.is_failure and DENIED.match(output := output_text(result.variant.get("result"))):
            said = _WORDS_OF_USER.search(output)
            self.event(message, "permission_denied", said[1].strip() if said else output)
        if call := self.calls.get(result.call_id or ""):
            self._answer(call, message, result)
        elif not awaited:
            self._early[result.call_id or ""] = message, result
            if len(self._early) > _EARLY_RESULTS:
                del self._early[next(iter(self._early))]

    def settled(self) -> list[Fact]:
        """The facts that no later message can change."""
        for call_id, call in list(self.calls.items()) if self.calls else ():
            if call.answer and call.use.outcome != "unfinished":
                self._conclude(self.calls.pop(call_id))
        ready, self.ready = self.ready, []
        return ready

    def finish(self) -> list[Fact]:
        for call in self.calls.values():
            self._conclude(call)
        return [*self.ready, *([self._span] if self._span else [])]

    def details(self) -> Json:
        """The session's own values in ``#session_details``."""
        return {
            "forked": self._forked,
            "title": self.title,
            "opening": self._opening,
            "branch": self._first_branch,
            "remote": self.remote and remote_name(self.remote),
            "root": self.root,
            "worktree": self.worktree,
            "messages": self.messages,
            "ended_at": self._ended_at,
        }

    def printed(self, call: Call, result: Part) -> str:
        return output_text(result.variant.get("result"))

    def _note_work(self, message: Message) -> None:
        if self._span and message.timestamp > self._span.ended_at:
            self._span.ended_at = message.timestamp

    def _answer(self, call: Call, message: Message, result: Part) -> None:
        call.answer = message
        call.output += self.printed(call, result)

    def _conclude(self, call: Call) -> None:
        use, succeeded = call.use, call.use.outcome == "ok" and not call.unsuccessful
        edits = call.recorded or (self.edits(call) if succeeded and self.may_edit(use) else [])
        shared: Json = {name: getattr(use, name) for name in ("message_id", "call_id", "timestamp", "echo", "span")}
        self.ready += (
            FileEdit(
                key=f"{use.key} {edit.path}",
                path=edit.path,
                op=edit.op,
                lines_added=edit.added,
                lines_removed=edit.removed,
                recorded=bool(call.recorded),
                branch=use.branch,
                **shared,
            )
            for edit in _by_file(edits)
        )
        actions = git_actions(use.command, call.output, succeeded=succeeded) if use.command else ()
        for kind, name, branch, sha, url, detail in actions:
            if (key := url or f"{use.key} {kind} {name}") not in self._git_keys:
                self._git_keys.add(key)
                branch = branch if branch or sha else use.branch
                self.ready.append(
                    GitEvent(key=key, kind=kind, sha=sha, url=url, detail=detail, branch=branch, **shared)
                )


def text_of(part: Part) -> str:
    text = part.variant.get("text")
    return text if type(text) is str else ""


def resolved(path: str, folder: str) -> str:
    if _ROOTED.match(path) or folder == UNKNOWN_PROJECT:
        return posixpath.normpath(path) if path.startswith("/") else path
    if "\\" in folder:
        return posixpath.normpath(f"{folder}/{path}".replace("\\", "/")).replace("/", "\\")
    return posixpath.normpath(f"{folder}/{path}")


def _by_file(edits: list[Edit]) -> list[Edit]:
    """One for each file, however often the call changed it. A file that it deletes and adds again is updated."""
    files: dict[str, Edit] = {}
    for edit in edits:
        if first := files.get(edit.path):
            counts = (None if a is None or b is None else a + b for a, b in zip(first[2:], edit[2:], strict=True))
            op = "update" if first.op == "delete" else first.op if edit.op == "update" else edit.op
            edit = Edit(edit.path, op, *counts)
        files[edit.path] = edit
    return list(files.values())
