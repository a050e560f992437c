"""Counts a session of Copilot CLI, whose usage is told in up to three ways.

A row of the database has all of one request's counts. A shutdown has each model's totals, and stands for what the rows
leave out. A response states only its output, and stands in where there is neither.
"""

from collections import defaultdict
from collections.abc import Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, usage_within
from agentlake_ingest.formats.records import Fact, Json, Message, Part, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_count, as_object, as_objects, as_text, dig

REQUESTS = "assistant_usage_events"

#: The input includes the cache, and the output includes the reasoning.
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens")
_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
_NOTHING = (0,) * len(_COUNTS)

Counts = tuple[int, ...]


def is_subagents(event: Json) -> bool:
    return bool(event.get("agentId") or dig(event, "data", "parentToolCallId"))


class CopilotActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        start = as_object(raw_record(session).get("data"))
        self.title = as_text(dig(session.options, "source", "title"))
        #: Older responses do not name their model.
        self.chosen_model = as_text(start.get("selectedModel"))
        self._forked_at = session.created_at if session.parent_session_id else 0
        context = as_object(start.get("context"))
        self.worktree = as_text(context.get("gitRoot"))
        if repository := as_text(context.get("repository")):
            self.remote = f"https://{as_text(context.get('repositoryHost')) or 'github.com'}/{repository}"
        self._move(context)

    def observe(self, message: Message) -> None:
        event = raw_record(message)
        kind, data = event.get("type"), as_object(event.get("data"))
        self.copied = message.timestamp < self._forked_at
        if kind == "session.error":
            self.api_error(message, *map(data.get, ("statusCode", "errorType", "message")))
        elif is_subagents(event):
            return
        elif kind == "assistant.message":
            self.chosen_model = as_text(data.get("model")) or self.chosen_model
            self.use_model(message, None if self.chosen_model == "auto" else self.chosen_model)
        elif kind in ("session.model_change", "session.auto_mode_resolved", "session.resume"):
            chosen = map(as_text, map(data.get, ("newModel", "chosenModel", "selectedModel")))
            self.chosen_model = next(filter(None, chosen), self.chosen_model)
            self._move(as_object(data.get("context")))
        elif kind == "session.context_changed":
            self._move(data)
        elif kind == "session.title_changed":
            self.title = as_text(data.get("title")) or self.title
        elif kind == "session.compaction_complete" and data.get("success") is not False:
            self.event(message, "compaction", as_text(data.get("trigger")))
        elif kind == "abort":
            self.event(message, "interruption", as_text(data.get("reason")))

    def _move(self, context: Json) -> None:
        if folder := as_text(context.get("cwd")):
            self.folder, self.branch = (
                folder,
                None if context.get("branch") == "HEAD" else as_text(context.get("branch")),
            )


class CopilotTally(ComposedTally):
    activity_type = CopilotActivity
    activity: CopilotActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._copying = False
        #: By model: the last shutdown's totals, and since then the sums of the rows and what responses stated.
        self._totals: dict[str | None, Counts] = {}
        self._rows: dict[str | None, Counts] = {}
        self._stated: dict[str | None, dict[str, Usage]] = defaultdict(dict)
        self._servers: dict[object, str | None] = {}

    def observe(self, message: Message) -> None:
        event = raw_record(message)
        kind, data = event.get("type"), as_object(event.get("data"))
        key = key_of("copilot", event.get("id"), message.timestamp)
        if self._copying and not self.activity.copied:
            # The run that a fork was taken from ends in its parent.
            self._rows.clear()
            self._stated.clear()
        self._copying = self.activity.copied
        if dig(message.options, "source", "table") == REQUESTS:
            model, counts = as_text(event.get("model")), tuple(as_count(event.get(name)) for name in _COLUMNS)
            self.count(_usage(key_of(key, model, counts), message, model, counts))
            self._rows[model] = tuple(map(sum, zip(self._rows.get(model, _NOTHING), counts, strict=True)))
        elif kind == "assistant.message":
            requests = as_objects(data.get("toolRequests"))
            self._servers = {as_text(each.get("toolCallId")): as_text(each.get("mcpServerName")) for each in requests}
            key = key_of("copilot", data["apiCallId"]) if data.get("chunkCount") and data.get("apiCallId") else key
            model = as_text(data.get("model")) or (None if is_subagents(event) else self.activity.chosen_model)
            self._state(
                usage_within(key, message, model, None, data.get("outputTokens"), cache_read=None, cache_write=None)
            )
        elif kind == "session.compaction_complete" and (spent := as_object(data.get("compactionTokensUsed"))):
            model = as_text(spent.get("model")) or self.activity.chosen_model
            self._state(_usage(key, message, model, tuple(as_count(spent.get(name)) for name in _COUNTS)))
        elif kind == "session.shutdown":
            self._shut_down(key, message, as_object(data.get("modelMetrics")))

    def call(self, message: Message, part: Part) -> ToolUse:
        use = super().call(message, part)
        use.mcp_server = self._servers.get(part.call_id) or as_text(dig(raw_record(message), "data", "mcpServerName"))
        return use

    def finish(self) -> Iterator[Fact]:
        """Rows have every request of their run, under whichever name they know its model."""
        for stated in () if self._rows else self._stated.values():
            self.lacks_usage = True
            for usage in stated.values():
                self.count_placed(usage)
        return super().finish()

    def _state(self, usage: Usage) -> None:
        self.activity.place(usage)
        known = self._stated[usage.model].setdefault(usage.key, usage)
        if (usage.output_tokens or 0) > (known.output_tokens or 0):
            known.output_tokens = usage.output_tokens

    def _shut_down(self, key: str, message: Message, metrics: Json) -> None:
        """Some releases carry the totals on from the run before, some do not, and a compaction resets them.

        They began again if they fell, or if the run's responses come nearer to their output than to its gain.
        """
        if not metrics:
            return
        stated = {
            model: sum(usage.output_tokens or 0 for usage in each.values() if usage.input_tokens is None)
            for model, each in self._stated.items()
        }
        unseen = sum(stated.values())
        for model, each in metrics.items():
            if not (recorded := as_object(dig(each, "usage"))):
                self.lacks_usage, unseen = True, unseen - stated.get(model, 0)
                continue
            counts = tuple(as_count(recorded.get(name)) for name in _COUNTS)
            gained = _less(counts, self._totals.get(model, _NOTHING))
            if min(gained) < 0 or 2 * stated.get(model, 0) > gained[1] + counts[1]:
                gained = counts
            rest = tuple(max(count, 0) for count in _less(gained, self._rows.get(model, _NOTHING)))
            self._totals[model], unseen = counts, unseen - gained[1]
            self.lacks_usage |= not any(counts)
            if any(rest):
                usage = _usage(key_of(key, model), message, model, rest)
                usage.coverage = "total"
                self.count(usage)
        if unseen > 0 and not self._rows:
            busiest = max(stated, key=stated.__getitem__)
            self.count(usage_within(key, message, busiest, None, unseen, cache_read=None, cache_write=None))
        self._rows.clear()
        self._stated.clear()


def _less(counts: Counts, others: Counts) -> Counts:
    return tuple(count - other for count, other in zip(counts, others, strict=True))


def _usage(key: str, message: Message, model: str | None, counts: Counts) -> Usage:
    sent, received, read, written, reasoning = counts
    return usage_within(key, message, model, sent, received, cache_read=read, cache_write=written, reasoning=reasoning)
