"""Harbor's Agent Trajectory Interchange Format. Each trajectory is one line, with its subagents inside it.

What ATIF has no field for goes in ``extra``, under the names that Harbor's own converters use where they have one.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from agentlake.read.exports.conversation import CallIds, Conversation, Piece, Step, Usage, as_json
from agentlake.read.outline import EVENTS

Json = dict[str, Any]

VERSION = "ATIF-v1.7"


def write(conversations: Iterable[Conversation]) -> Iterator[str]:
    for conversation in conversations:
        yield from _trajectory(conversation)
        yield "\n"


def _trajectory(conversation: Conversation) -> Iterator[str]:
    session, labels, ids = conversation.session, conversation.labels, CallIds()
    usage = [step.usage for step in conversation.steps if step.usage]
    agent = _present(
        name=session.source_agent,
        version="unknown",
        model_name=next((each.model for each in usage if each.model), None),
        extra=_present(cwd=conversation.project, git_branch=labels.branch),
    )
    about = _present(
        title=conversation.title, kind=session.kind, parent_session_id=session.parent_session_id, repo=labels.repo
    )
    key = session.session_id
    head = {"schema_version": VERSION, "session_id": key, "trajectory_id": key, "agent": agent, "extra": about}
    yield f'{as_json(head)[:-1]},"steps":['
    for number, (step, pieces) in enumerate(conversation, 1):
        conversation.job.left_out["images, which ATIF cannot hold"] += sum(len(each.stored.images) for each in pieces)
        yield "," * (number > 1) + as_json({"step_id": number, **_step(step, pieces, ids)})
    if not conversation.steps:
        yield as_json({"step_id": 1, "source": "system", "message": ""})
    metrics = list(map(_metrics, usage))
    totals = {
        f"total_{name}": sum(each[name] for each in metrics if name in each)
        for name in ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
        if any(name in each for each in metrics)
    }
    yield f'],"final_metrics":{as_json(totals | {"total_steps": len(conversation.steps) or 1})}'
    subagents = [key for step in conversation.steps for key in step.subagents]
    for number, key in enumerate(subagents):
        yield "," if number else ',"subagent_trajectories":['
        yield from _trajectory(conversation.subagent(key))
    yield "]}" if subagents else "}"


def _step(step: Step, pieces: list[Piece], ids: CallIds) -> Json:
    calls = {ids.of(piece): piece for piece in pieces if piece.entry.kind == "call"}
    thoughts = [piece.text for piece in pieces if piece.entry.kind == "thought"]
    said = [
        piece.text or EVENTS.get(piece.stored.content or "")
        for piece in pieces
        if piece.entry.kind not in ("call", "thought")
    ]
    results = [_result(key, call) for key, call in calls.items() if call.output is not None]
    if step.subagents:
        results.append({"subagent_trajectory_ref": [{"trajectory_id": key} for key in step.subagents]})
    # In ATIF the user is a person, and what the harness puts in the user's mouth is the system's.
    is_injected = step.source == "user" and all(piece.entry.kind != "prompt" for piece in pieces)
    return _present(
        timestamp=step.time.isoformat(),
        source="system" if is_injected else step.source,
        model_name=step.usage and step.usage.model,
        message="\n\n".join(filter(None, said)),
        reasoning_content="\n\n".join(thoughts) or None,
        tool_calls=[
            {"tool_call_id": key, "function_name": call.tool, "arguments": call.arguments}
            for key, call in calls.items()
        ]
        or None,
        observation={"results": results} if results else None,
        metrics=step.usage and _metrics(step.usage),
    )


def _result(key: str, call: Piece) -> Json:
    use = call.entry.use
    ending = _present(outcome=use.outcome, exit_code=use.exit_code, duration_ms=use.duration_ms) if use else {}
    return {"source_call_id": key, "content": call.output, "extra": {"tool_result_is_error": call.failed, **ending}}


def _metrics(usage: Usage) -> Json:
    """ATIF's counts overlap, where those of ``token_usage`` do not."""
    extra = _present(cache_creation_input_tokens=usage.cache_write, reasoning_output_tokens=usage.reasoning)
    if usage.cached_for_an_hour:
        extra["cache_creation"] = {"ephemeral_1h_input_tokens": usage.cached_for_an_hour}
    return _present(
        prompt_tokens=_sum(usage.input, usage.cache_read, usage.cache_write),
        completion_tokens=_sum(usage.output, usage.reasoning),
        cached_tokens=usage.cache_read,
        cost_usd=usage.cost_usd,
        extra=extra or None,
    )


def _sum(*counts: int | None) -> int | None:
    return None if all(count is None for count in counts) else sum(filter(None, counts))


def _present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
