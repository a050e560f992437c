"""Reads and counts the requests of a chat in VS Code. Each holds a prompt and all that came of it.

A call is there twice: in its round, as the model made it, and as a displayed part. Only the part tells how it ended.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, ComposingReader, usage_within
from agentlake_ingest.formats.editors import path_of
from agentlake_ingest.formats.parts import CONVERSATIONAL, INJECTED, message_of, reasoning_part, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session
from agentlake_ingest.formats.tally import command_of, key_of, raw_record
from agentlake_ingest.formats.values import (
    as_count,
    as_int,
    as_known_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    dig,
    json_or_text,
    time_from_millis,
    words,
)

_PART_KINDS = words("""
    autoModeResolution clearToPreviousToolInvocation codeblockUri command confirmation disabledClaudeHooks elicitation
    elicitation2 elicitationSerialized extensions externalEdit hook info inlineReference markdownContent markdownVuln
    mcpServersStarting multiDiffData notebookEditGroup planReview prepareToolInvocation progressMessage progressTask
    progressTaskSerialized pullRequest questionCarousel systemNotification textEditGroup thinking
    toolInvocationSerialized treeData undoStop warning workspaceEdit
""")
#: Values of ``isConfirmed.type`` for a call that was denied or skipped, and of ``modelState.value``.
_REFUSED, _CANCELLED = (0, 5), 2
_FAILED = re.compile(
    r"ERROR while calling tool|ERROR: Your input to the tool was invalid|String replacement failed"
    r"|Applying patch failed"
)
_SKIPPED = "The user chose to skip the tool call"


def _metadata(request: Json) -> Json:
    return as_object(dig(request, "result", "metadata"))


def _was_cancelled(request: Json) -> bool:
    return request.get("isCanceled") is True or as_int(dig(request, "modelState", "value")) == _CANCELLED


def _model(request: Json) -> str | None:
    model = as_text(_metadata(request).get("resolvedModel")) or as_text(request.get("modelId"))
    return model and model.removeprefix("copilot/")


class VsCodeReader(ComposingReader):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        #: When a request stops to ask whether to go on, the next one has the results of its last calls.
        self._unanswered: list[str] = []

    def add(self, record: Record) -> Iterable[Message]:
        request, metadata = record.data, _metadata(record.data)
        is_typed = not (request.get("confirmation") or request.get("isSystemInitiated"))
        said = request["message"] if type(request.get("message")) is str else dig(request, "message", "text")
        prompt = text_part(said, CONVERSATIONAL if is_typed else INJECTED)
        messages = self.compose(
            record, request.get("requestId"), time_from_millis(request.get("timestamp")), "user", [prompt]
        )
        if not messages:
            return ()
        own_id, time, shown = messages[0].id, self.time, as_objects(request.get("response"))
        for part in shown:
            self.check_type(part.get("kind", "markdownContent"), _PART_KINDS, "response")
        elapsed = as_count(dig(request, "result", "timings", "totalElapsed"))
        ended_at = (
            time_from_millis(dig(request, "modelState", "completedAt"))
            or time_from_millis(time // 1000 + elapsed)
            or time
        )
        outputs = as_object(metadata.get("toolCallResults"))
        late = [self._result(call_id, outputs[call_id], {}) for call_id in self._unanswered if call_id in outputs]
        messages += self.follow(record, f"{own_id}:late", time, "tool", late)
        self._unanswered = []
        invocations = [part for part in shown if part.get("kind") == "toolInvocationSerialized"]
        rounds = as_objects(metadata.get("toolCallRounds"))
        steps = [self._round(each, outputs, invocations) for each in rounds] or list(self._displayed(shown))
        for number, (parts, results) in enumerate(steps):
            stated = time_from_millis(rounds[number].get("timestamp")) if rounds else None
            time = stated or (ended_at if number == len(steps) - 1 and not results else time)
            messages += self.follow(record, f"{own_id}:{number}", time, "assistant", parts)
            messages += self.follow(record, f"{own_id}:{number}:results", time, "tool", results)
        if _was_cancelled(request) or dig(request, "result", "errorDetails"):
            messages.append(message_of(f"{own_id}:end", ended_at, "system", [], self.sequel(record), "ended early"))
        return messages

    def _round(self, made: Json, outputs: Json, invocations: list[Json]) -> tuple[list[Part], list[Part]]:
        thought = _joined(dig(made, "thinking", "text"))
        parts, results = [reasoning_part(thought)] if thought else [], []
        parts += [text_part(said)] if (said := as_text(made.get("response"))) else []
        for each in as_objects(made.get("toolCalls")):
            parts.append(
                call := self.call(each.get("id"), each.get("name"), json_or_text(each.get("arguments"), self.limits))
            )
            shown = _take_invocation(call, invocations)
            if call.call_id in outputs or _is_refused(shown):
                results.append(self._result(call.call_id, outputs.get(call.call_id or ""), shown))
            elif call.call_id:
                self._unanswered.append(call.call_id)
        return parts, results

    def _displayed(self, shown: list[Json]) -> Iterator[tuple[list[Part], list[Part]]]:
        """For a request with no rounds: one that was cancelled, or that another extension answered."""
        parts, said = list[Part](), ""
        for part in shown:
            kind = part.get("kind")
            if kind in (None, "markdownContent", "markdownVuln"):
                said += as_text(part.get("value")) or as_text(dig(part, "content", "value")) or ""
            elif kind == "inlineReference":
                target = part.get("inlineReference")
                name = as_text(part.get("name")) or as_text(dig(target, "name"))
                said += name or re.split(r"[/\\]", path_of(dig(target, "uri") or target) or "")[-1]
            elif kind == "thinking" and (thought := _joined(part.get("value"))):
                parts.append(reasoning_part(thought))
            elif kind == "toolInvocationSerialized" and not str(part.get("toolId")).endswith("_internal"):
                stated = dig(part, "toolSpecificData", "rawInput") or dig(part, "resultDetails", "input")
                params = {"command": command} if (command := _command(part)) else json_or_text(stated, self.limits)
                call = self.call(part.get("toolCallId"), part.get("toolId"), params)
                output = dig(part, "toolSpecificData", "terminalCommandOutput", "text") or dig(
                    part, "resultDetails", "output"
                )
                has_ended = part.get("isComplete") and part.get("isConfirmed") is not None
                results = [self._result(call.call_id, {"content": output}, part)] if has_ended else []
                yield [*parts, *_said(said), call], results
                parts, said = [], ""
        yield [*parts, *_said(said)], []

    def _result(self, call_id: str | None, recorded: Any, shown: Json) -> Part:
        content = dig(recorded, "content")
        output = as_text(content) or "\n".join(_rendered(each.get("value")) for each in as_objects(content))
        state = as_object(dig(shown, "toolSpecificData", "terminalCommandState"))
        return self.result(
            call_id,
            output,
            failed=dig(shown, "resultDetails", "isError") is True or bool(_FAILED.match(output)),
            exit_code=state.get("exitCode"),
            stopped="denied" if _is_refused(shown) or output.startswith(_SKIPPED) else None,
            duration_ms=state.get("duration"),
        )


def _said(text: str) -> list[Part]:
    """An edit is displayed in an empty block of code."""
    return [text_part(text)] if text.strip("`\n ") else []


def _joined(text: Any) -> str:
    return as_text(text) or "".join(filter(as_text, as_list(text)))


def _command(shown: Json) -> str | None:
    data = shown.get("toolSpecificData")
    return as_text(dig(data, "commandLine", "original")) or as_text(dig(data, "command"))


def _is_refused(shown: Json) -> bool:
    return shown.get("isConfirmed") is False or as_int(dig(shown, "isConfirmed", "type")) in _REFUSED


def _take_invocation(call: Part, invocations: list[Json]) -> Json:
    """Older releases give the displayed part an id of its own, and then only a command can be known again."""
    plain, command = (call.call_id or "").partition("__vscode")[0], command_of(call.variant.get("params"))
    same_id = (at for at, each in enumerate(invocations) if each.get("toolCallId") in (plain, call.call_id))
    same_command = (at for at, each in enumerate(invocations) if command and _command(each) == command)
    at = next(same_id, next(same_command, None))
    return {} if at is None else invocations.pop(at)


def _rendered(value: Any) -> str:
    """A result is text, or the tree of elements from which its text was made."""
    pieces: list[str] = []
    waiting = [dig(value, "node") or {"text": value}]
    while waiting:
        node = as_object(waiting.pop())
        if text := as_text(node.get("text")):
            is_new_line = node.get("lineBreakBefore") and pieces and not pieces[-1].endswith("\n")
            pieces.append(f"\n{text}" if is_new_line else text)
        waiting += reversed(as_list(node.get("children")))
    return "".join(pieces)


class VsCodeActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self.title = as_text(raw_record(session).get("customTitle")) or as_text(
            raw_record(session).get("computedTitle")
        )
        #: How the request in hand ended, if it ended early: by the user's will, or with these details of an error.
        self._ending: tuple[bool, Json] = False, {}

    def observe(self, message: Message) -> None:
        if request := raw_record(message):
            self._ending = _was_cancelled(request), as_object(dig(request, "result", "errorDetails"))
            self.use_model(message, None if (model := _model(request)) == "auto" else model)
            if _metadata(request).get("summary") or _metadata(request).get("summaries"):
                self.event(message, "compaction")
        elif message.role == "system":
            cancelled, error = self._ending
            if cancelled or error.get("code") == "canceled" or error.get("message") == "Canceled":
                self.event(message, "interruption")
            else:
                limited = error.get("isRateLimited") or error.get("isQuotaExceeded")
                self.api_error(message, error.get("code"), "rate limited" if limited else None, error.get("message"))


class VsCodeTally(ComposedTally):
    activity_type = VsCodeActivity
    times_results = False

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._request: Json = {}

    def observe(self, message: Message) -> None:
        """A request's usage is booked at its first response."""
        self._request = raw_record(message) or self._request
        if message.role != "assistant" or not self._request:
            return
        request, self._request = self._request, {}
        key = key_of("vscode", request.get("requestId") or message.id, request.get("timestamp"))
        totals = as_objects(request.get("modelTotals"))
        for each in totals:
            model, sent, received = map(each.get, ("model", "inputTokens", "outputTokens"))
            usage = usage_within(
                key_of(key, model), message, model, sent, received, cache_read=each.get("cachedTokens")
            )
            usage.coverage = "total"
            self.count(usage)
        if not totals:
            holders = (request, _metadata(request), as_object(dig(request, "result", "usage")))
            sent, received = (
                max((n for each in holders for name in names if (n := as_known_count(each.get(name)))), default=None)
                for names in (("promptTokens",), ("completionTokens", "outputTokens"))
            )
            self.lacks_usage = True
            usage = usage_within(key, message, _model(request), sent, received, cache_read=None, cache_write=None)
            usage.coverage = "lower_bound"
            self.count(usage)

    def circumstances(self, message: Message, part: Part) -> object:
        return message.id, part.variant.get("params")
