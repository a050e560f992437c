"""Counts Hermes's sessions, whose tokens are totals for each model and kind of task."""

from collections.abc import Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import text_of
from agentlake_ingest.formats.chat import TotallingTally
from agentlake_ingest.formats.composing import ComposedActivity, usage_within
from agentlake_ingest.formats.hermes.messages import SUMMARY
from agentlake_ingest.formats.parts import INJECTED
from agentlake_ingest.formats.records import Json, Message, Part, Session, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_count, as_dollars, as_list, as_object, as_text, dig

_COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")


def _family_of(session: Session) -> object:
    """The same for the sessions that may hold copies of each other's messages."""
    return session.id if session.subagent else dig(session.options, "source", "family") or session.id


class HermesActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        row, self._session = raw_record(session), session
        self.title, self.branch = as_text(row.get("title")), as_text(row.get("git_branch"))
        self.root = as_text(row.get("git_repo_root"))

    def origin(self, message: Message) -> str:
        """Outside what it inherited, a session may say the same as its parent without copying it."""
        self.copied = dig(message.options, "hermes", "inherited") is True
        is_call = any(part.call_id for part in message.parts)
        return key_of(_family_of(self._session) if self.copied or is_call else self._session.id, message.id)

    def prompt(self, message: Message) -> str | None:
        return None if self.copied else super().prompt(message)

    def observe(self, message: Message) -> None:
        if any(part.provenance == INJECTED and SUMMARY.match(text_of(part)) for part in message.parts):
            self.event(message, "compaction")
        elif message.role == "assistant" and (message.search_text or "").startswith("Operation interrupted"):
            self.event(message, "interruption")


class HermesTally(TotallingTally):
    activity_type = HermesActivity

    def circumstances(self, message: Message, part: Part) -> object:
        return _family_of(self.session), message.id

    def totals(self, latest: Message) -> Iterator[Usage]:
        """The session's own row leaves out side tasks, such as naming it, and may have more than its models' rows."""
        rest = raw_record(self.session)
        rows = list(map(as_object, as_list(dig(self.session.options, "source", "usage"))))
        if main := [row for row in rows if not row.get("task")]:
            counts = {name: as_count(rest.get(name)) - sum(as_count(row.get(name)) for row in main) for name in _COUNTS}
            rest = {"model": rest.get("model"), "billing_provider": rest.get("billing_provider"), **counts}
        for number, row in enumerate((rest, *rows)):
            if any(as_count(row.get(name)) for name in _COUNTS):
                yield _usage(key_of("hermes", self.session.id, number), latest, row)


def _usage(key: str, latest: Message, row: Json) -> Usage:
    sent, read, written, output, reasoning = (as_count(row.get(name)) for name in _COUNTS)
    model, sent = None if row.get("model") == "unknown" else row.get("model"), sent + read + written
    usage = usage_within(key, latest, model, sent, output, cache_read=read, cache_write=written, reasoning=reasoning)
    usage.coverage, usage.provider = "total", as_text(row.get("billing_provider"))
    usage.recorded_cost = as_dollars(row.get("actual_cost_usd") or row.get("estimated_cost_usd"))
    return usage
