"""Says how many stored messages a sync kept or dropped, and how to get the other outcome."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.commit.ledger import Copy, Place, valid_text
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.pipeline.merge import Merged, Task

#: Past this many sessions, one line sums up the rest.
MAX_LISTED = 20
_SUMS = {
    "mirrored": "dropped {messages} of {sessions}: the store mirrors their database, which no longer has them",
    "replaced": "dropped {messages} of {sessions}: a record of them in another format has taken their place",
    "unkept": "dropped {messages} of {sessions} that their transcripts no longer have",
    "relayed": "dropped or edited {messages} of {sessions}, as the stores that they came from did",
    "held": "kept {messages} of {sessions} that the stores which they came from no longer have",
    "more": "kept, dropped or edited {messages} in {sessions} besides, which `agentlake status` lists",
}


class Teller:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._messages, self._sessions = Counter[str](), Counter[str]()

    def tell(self, task: Task, merged: Merged, read: Mapping[Place, Copy], *, upgraded: bool) -> None:
        """What stays true goes into the notices of the session's file, and what is news into the warnings too."""
        outcome, session = merged.outcome, f"session {task.session_id}"
        if merged.trouble:
            self._list(f"{session} could not be counted again, and is as it was: {merged.trouble}", 0)
        if any(copy.relay for copy in read.values()):
            self._sum("relayed", outcome.dropped + outcome.edited * (not upgraded))
            self._sum("held", outcome.newly_kept)
            return
        edited_by = installed_formats()[task.format].edited_by if task.format and read else "application"
        if task.terms.foreign or task.terms.rule == "mirror":
            cause = "replaced" if task.terms.foreign else "mirrored" if edited_by == "application" else "unkept"
            self._sum(cause, outcome.dropped)
        followed = task.terms.rule in ("judge", "keep") and edited_by == "person" and not task.terms.foreign
        # What a fuller copy has replaced has a notice already.
        edited = 0 if upgraded else max(outcome.edited - sum(each.conflicts for each in merged.readings), 0)
        dropped, edited = (outcome.dropped, edited) if followed else (0, 0)
        said = []
        if outcome.kept:
            undo = f"`agentlake sync --drop-kept {shlex.quote(task.session_id)}` drops"
            message = f"kept {_messages(outcome.kept)} of {session} that it no longer has; {undo} what was kept"
            said.append((message, outcome.newly_kept))
        if dropped:
            undo = "put the earlier file back and sync. `agentlake sync --keep-removed` drops nothing"
            message = f"dropped {_messages(dropped)} of {session} taken out of it; to keep what was dropped, {undo}"
            said.append((message, dropped))
        if edited:
            message = f"followed edits to {_messages(edited)} of {session}, and dropped the earlier text"
            said.append((f"{message}; to have that back, put the earlier file back and sync", edited))
        for place, copy in list(read.items())[:1]:
            for message, news in said:
                copy.notices += (Notice(place="", message=message),)
                if news:
                    self._list(f"{os.fsdecode(place.path or b'')}: {message}", news)

    def warnings(self) -> list[str]:
        sums = (
            _SUMS[cause].format(messages=_messages(count), sessions=_counted(self._sessions[cause], "session"))
            for cause, count in self._messages.items()
        )
        return [*self._lines, *sums]

    def _list(self, line: str, messages: int) -> None:
        if len(self._lines) < MAX_LISTED or not messages:
            self._lines.append(valid_text(line))
        else:
            self._sum("more", messages)

    def _sum(self, cause: str, messages: int) -> None:
        if messages:
            self._messages[cause] += messages
            self._sessions[cause] += 1


def _messages(count: int) -> str:
    return _counted(count, "message")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
