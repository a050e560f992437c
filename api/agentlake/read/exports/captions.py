"""What Markdown and HTML both say about a session, a turn and a call."""

from datetime import datetime

from agentlake.read.exports.conversation import Conversation, Piece
from agentlake.read.outline import Turn

COPIED = "History that was copied from an earlier session is left out."


def moment(conversation: Conversation, time: datetime, pattern: str = "%Y-%m-%d %H:%M %Z") -> str:
    import pytz

    return time.astimezone(pytz.timezone(conversation.job.zone)).strftime(pattern)


def session_facts(conversation: Conversation) -> dict[str, str]:
    session, labels = conversation.session, conversation.labels
    usage = [step.usage for step in conversation.steps if step.usage]
    costs = [each.cost_usd for each in usage if each.cost_usd is not None]
    facts = {
        "Session": session.session_id,
        "Agent": session.source_agent,
        "Model": ", ".join(dict.fromkeys(each.model for each in usage if each.model)),
        "Project": conversation.project,
        "Branch": labels.branch,
        "Person": labels.user,
        "Started": moment(conversation, session.created_at),
        "Estimated cost": _cost(sum(costs), len(costs) < len(usage)) if costs else None,
    }
    return {name: value for name, value in facts.items() if value}


def subagent_name(conversation: Conversation) -> str:
    kind = conversation.session.source_agent.partition("/")[2]
    return "Subagent" if kind in ("", "subagent") else f"Subagent {kind}"


def prompt_name(conversation: Conversation, turn: Turn | None) -> str:
    return f"{'Brief' if conversation.session.kind == 'subagent' else 'Turn'} {turn.number}" if turn else "Prompt"


def turn_facts(turn: Turn | None) -> str:
    if turn is None:
        return ""
    minutes, seconds = divmod(round((turn.duration_ms or 0) / 1000), 60)
    facts = (
        f"{minutes} min {seconds} s" if minutes else seconds and f"{seconds} s",
        turn.calls and f"{turn.calls:,} {'call' if turn.calls == 1 else 'calls'}",
        turn.failures and f"{turn.failures:,} failed",
        turn.cost_usd is not None and _cost(turn.cost_usd, turn.unpriced_tokens > 0),
        turn.interrupted and "interrupted",
    )
    return " · ".join(str(fact) for fact in facts if fact)


def ending(call: Piece) -> str:
    """How a call ended, unless that was well."""
    if (use := call.entry.use) is None or use.outcome == "ok":
        return ""
    return use.outcome if use.outcome != "error" else f"failed: exit {use.exit_code}" if use.exit_code else "failed"


def _cost(dollars: float, is_partial: bool) -> str:
    return f"{'at least ' * is_partial}${dollars:,.{2 if dollars >= 0.01 else 4}f}"
