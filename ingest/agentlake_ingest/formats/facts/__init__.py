"""Derives tool uses and token counts from messages.

It reads only what the core tables hold, so a session gives the same facts, under the same keys, whether it comes
from its agent's own files or from a copy of those tables.
"""

from collections.abc import Iterable, Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.facts.claude import ClaudeTally
from agentlake_ingest.formats.facts.codex import CodexTally
from agentlake_ingest.formats.facts.opencode import OpencodeTally
from agentlake_ingest.formats.facts.pi import PiTally
from agentlake_ingest.formats.facts.tally import Tally
from agentlake_ingest.formats.records import Event, Message, Session

#: By the part of ``source_agent`` before any slash. Any other agent may still record Anthropic's token counts.
_TALLIES: dict[str, type[Tally]] = {
    "codex-cli": CodexTally,
    "opencode": OpencodeTally,
    "pi-coding-agent": PiTally,
    "oh-my-pi": PiTally,
}


def with_facts(events: Iterable[Event], limits: Limits) -> Iterator[Event]:
    """The events, with each session's facts among its messages."""
    tally = None
    for event in events:
        if isinstance(event, Session):
            if tally:
                yield from tally.finish()
            tally = _TALLIES.get(event.source_agent.partition("/")[0], ClaudeTally)(event, limits)
        yield event
        if tally and isinstance(event, Message):
            yield from tally.add(event)
    if tally:
        yield from tally.finish()
