"""Reads agent-swarm's conversations from the stored ``session_logs``, so that the two always agree."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.claude.tally import ClaudeTally
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event
from agentlake_ingest.formats.swarm.logs import AGENT


class SwarmLogs(Format):
    """A harness's own transcript of one of these conversations is fuller. Its methods load DuckDB when called."""

    name = AGENT
    rank = -1
    reads = "mirror"
    edited_by = "application"
    tally = ClaudeTally

    def recognises(self, source: Input) -> bool:
        return source.platform == AGENT

    def sessions(self, source: Input) -> dict[str, str]:
        from agentlake_ingest.formats.swarm.gathering import log_fingerprints

        return log_fingerprints(source)

    def feeds(self, source: Input, wanted: Collection[str], scratch: Path) -> tuple[Mapping[str, Feed], list[Notice]]:
        from agentlake_ingest.formats.swarm.gathering import log_feeds

        return log_feeds(source, wanted, scratch), []

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        assert source.scratch
        for feed in self.feeds(source, wanted or (), source.scratch)[0].values():
            yield from feed.events(source.limits)
