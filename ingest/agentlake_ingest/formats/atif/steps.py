"""Maps and counts ATIF's steps. What the format has no field for is in ``extra``, under several names."""

import re
from collections.abc import Iterator
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.chat import BlockReader, TotallingTally, injected, whole_of
from agentlake_ingest.formats.composing import ComposedActivity, usage_within
from agentlake_ingest.formats.parts import INJECTED, reasoning_part, text_part
from agentlake_ingest.formats.records import Fact, Json, Message, Part, Record, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    as_count,
    as_dollars,
    as_list,
    as_object,
    as_text,
    dig,
    json_or_text,
    parse_time,
)

_ROLES: dict[object, str] = {"user": "user", "agent": "assistant", "system": "system"}
_CACHE_WRITES = ("cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens")
_REASONING = ("reasoning_output_tokens", "reasoning_tokens", "thoughts_tokens")


def results_of(step: Any) -> list[Json]:
    return list(map(as_object, as_list(dig(step, "observation", "results"))))


def references(step: Any) -> list[Json]:
    """To the subagents that a step started."""
    return [as_object(each) for result in results_of(step) for each in as_list(result.get("subagent_trajectory_ref"))]


class AtifReader(BlockReader):
    record_types = ("user", "agent", "system")
    #: How Terminus hands its work over after a summary.
    harness_text = re.compile(r"\AHere are the answers the other agent provided.*", re.DOTALL)

    def type_of(self, record: Record) -> object:
        return record.data.get("source")

    def add(self, record: Record) -> list[Message]:
        step, key = record.data, f"{record.source.get('segment')}-{record.number}"
        role, time = _ROLES.get(as_text(step.get("source"))), parse_time(step.get("timestamp"))
        # Harbor puts the steps of Claude Code's subagents among their parent's.
        is_brief = role == "user" and dig(step, "extra", "is_sidechain") is True
        calls = [
            self.call(
                as_text(call.get("tool_call_id")) or f"{key}-{number}",
                call.get("function_name"),
                json_or_text(call.get("arguments"), self.limits),
            )
            for number, call in enumerate(map(as_object, as_list(step.get("tool_calls"))))
        ]
        thoughts = [reasoning_part(step["reasoning_content"])] if step.get("reasoning_content") else []
        parts = [*thoughts, *self.parts(role, step.get("message")), *calls]
        said = self.say(record, key, time, role, injected(parts) if is_brief else parts)
        observed = list(self._results(step, calls))
        results = [part for part in observed if part.type == "tool_result"]
        others = [part for part in observed if part.type != "tool_result"]
        said += self.follow(record, f"{key}:results", self.time, "tool", results)
        return said + self.follow(record, f"{key}:observed", self.time, "user", others)

    def _results(self, step: Json, calls: list[Part]) -> Iterator[Part]:
        """Results that name no call are paired in order. A single one stands for all the calls of its step."""
        results = [each for each in results_of(step) if each.get("source_call_id") or each.get("content") is not None]
        named = [each.get("source_call_id") for each in results]
        waiting = [call.call_id for call in calls if call.call_id not in named]
        for result in results:
            if call_id := result.get("source_call_id") or (waiting.pop(0) if waiting else None):
                yield self._result(call_id, result, as_object(step.get("extra")) if len(calls) == 1 else {})
            else:
                yield text_part(result["content"], INJECTED)
        if not all(named):
            yield from (self.result(call_id, None, failed=False) for call_id in waiting)

    def _result(self, call_id: Any, result: Json, of_step: Json) -> Part:
        extra = {**of_step, **as_object(result.get("extra"))}
        flagged = extra.get("tool_result_is_error") is True or extra.get("is_error") is True
        if (outcome := as_text(extra.get("outcome"))) == "unfinished":
            return text_part(result.get("content"), INJECTED)
        return self.result(
            call_id,
            result.get("content"),
            failed=outcome == "error" or (flagged and outcome != "ok"),
            exit_code=extra.get("exit_code"),
            stopped="cancelled" if outcome == "declined" else None,
            duration_ms=extra.get("duration_ms"),
        )


class AtifActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        header = raw_record(session)
        about = {**as_object(dig(header, "agent", "extra")), **as_object(header.get("extra"))}
        branches = (about.get("git_branch"), *as_list(about.get("git_branches")), dig(about, "git", "branch"))
        self.title, self.branch = as_text(about.get("title")), next(filter(as_text, branches), None)
        self.remote = as_text(dig(about, "git", "repository_url"))
        self._family = session.parent_session_id or session.id
        self._step, self._has_parent = "", bool(session.parent_session_id)

    def origin(self, message: Message) -> str:
        """A copy has neither the number of its original nor its metrics."""
        if step := raw_record(message):
            self.copied = step.get("is_copied_context") is True
            said = [step.get(name) for name in ("source", "timestamp", "message", "tool_calls")]
            self._step = key_of(self._family, said)
        return f"{self._step} {message.role}"

    def details(self) -> Json:
        """The context that a continuation copies is the session's own."""
        return super().details() | {"forked": self._has_parent}

    def prompt(self, message: Message) -> str | None:
        return None if self.copied else super().prompt(message)

    def observe(self, message: Message) -> None:
        step = {} if self.copied else raw_record(message)
        if dig(step, "extra", "is_sidechain") is not True:
            self.use_model(message, as_text(step.get("model_name")))
        summaries = ("summarization" in str(each.get("trajectory_path")) for each in references(step))
        if dig(step, "extra", "context_management", "type") == "compaction" or any(summaries):
            self.event(message, "compaction")


class AtifTally(TotallingTally):
    activity_type = AtifActivity
    times_results = False

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        header = raw_record(session)
        self._model = as_text(dig(header, "agent", "model_name"))
        #: The file's own totals may include its subagents and the files before it.
        self._stands_alone = not (header.get("continued_trajectory_ref") or session.subagent)
        self._is_copy = False

    def add(self, message: Message) -> list[Fact]:
        if step := raw_record(message):
            self._is_copy = step.get("is_copied_context") is True
            self._stands_alone &= not (self._is_copy or references(step))
        if not self._is_copy:
            return super().add(message)
        self.activity.add(message)
        return []

    def circumstances(self, message: Message, part: Part) -> object:
        return self.session.id, message.id

    def call(self, message: Message, part: Part) -> ToolUse:
        use = super().call(message, part)
        if keys := as_text(dig(part.variant, "params", "keystrokes")):
            use.command = keys.strip() or None
        return use

    def observe(self, message: Message) -> None:
        super().observe(message)
        step = raw_record(message)
        if not (metrics := as_object(step.get("metrics"))):
            return
        extra = as_object(metrics.get("extra"))
        if self.session.source_agent.partition("/")[0] == "opencode":
            # Harbor's converter leaves these two out of the wholes.
            left_out = {"prompt_tokens": "cache_write_tokens", "completion_tokens": "reasoning_tokens"}
            wholes = {name: as_count(metrics.get(name)) + as_count(extra.get(part)) for name, part in left_out.items()}
            metrics = metrics | wholes
        usage = self._usage(message, as_text(step.get("model_name")), metrics, "")
        usage.coverage = "total" if as_count(step.get("llm_call_count")) > 1 else "response"
        for_an_hour = as_count(dig(extra, "cache_creation", "ephemeral_1h_input_tokens"))
        usage.hour_tokens = min(usage.cache_write_tokens or 0, for_an_hour)
        self.count(usage)

    def totals(self, latest: Message) -> Iterator[Usage]:
        """Some agents give no step its metrics, or only some steps."""
        final = self._usage(latest, None, as_object(raw_record(self.session).get("final_metrics")), "total_")
        if self._stands_alone and self.responses:
            self.lacks_usage = (final.total_tokens or 0) > sum(u.total_tokens or 0 for u in self.responses.values())
        elif self._stands_alone and final.total_tokens:
            final.coverage = "total"
            yield final

    def _usage(self, message: Message, model: str | None, metrics: Json, prefix: str) -> Usage:
        sent, read, output = (metrics.get(f"{prefix}{name}_tokens") for name in ("prompt", "cached", "completion"))
        written, reasoning = (
            next(filter(None, (dig(metrics, "extra", prefix + name) for name in names)), 0)
            for names in (_CACHE_WRITES, _REASONING)
        )
        sent = whole_of(sent, read, written)
        parts = {"cache_read": as_count(read), "cache_write": as_count(written)}
        usage = usage_within(
            key_of(self.session.id, message.id, prefix),
            message,
            model or self._model,
            sent,
            whole_of(output, reasoning),
            reasoning=reasoning,
            **{name: count or (None if sent is None else 0) for name, count in parts.items()},
        )
        usage.recorded_cost = as_dollars(metrics.get(f"{prefix}cost_usd"))
        return usage
