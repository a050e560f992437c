"""Reads agent-swarm's conversations from the stored ``session_logs``, so that the two always agree."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.claude.tally import ClaudeTally
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event
from agentlake_ingest.formats.swarm.logs import AGENT, log_files, task_files

_TASK_FILES = "the files of the tasks"


class SwarmLogs(Format):
    """A harness's own transcript of one of these conversations is fuller. Its methods load PyArrow when called."""

    name = AGENT
    title = "agent-swarm's session logs"
    rank = -1
    reads = "mirror"
    edited_by = "application"
    tally = ClaudeTally

    def recognises(self, source: Input) -> bool:
        return source.platform == AGENT

    def sessions(self, source: Input) -> dict[str, str]:
        totals: dict[str, int] = {}
        for digests in _digests(source).values():
            for session_id, digest in digests.items():
                totals[session_id] = totals.get(session_id, 0) + digest
        return {session_id: str(total % (1 << 64)) for session_id, total in totals.items()}

    def feeds(self, source: Input, wanted: Collection[str], scratch: Path) -> tuple[Mapping[str, Feed], list[Notice]]:
        files, sought = log_files(source) if wanted else [], set(wanted)
        if source.memory:
            noted = ((file, source.memory.noted(_key(file), dict[str, int])) for file in files)
            files = [file for file, digests in noted if digests is None or not sought.isdisjoint(digests)]
        if not files:
            return {}, []
        from agentlake_ingest.formats.swarm.gathering import log_feeds

        return log_feeds(source, files, wanted, scratch), []

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        assert source.scratch
        for feed in self.feeds(source, wanted or (), source.scratch)[0].values():
            yield from feed.events(source.limits)


def _digests(source: Input) -> dict[str, dict[str, int]]:
    """For each file of the logs, a digest of each session's rows in it. It holds until one's task has another agent."""
    files, tasks, memory = log_files(source), task_files(source), source.memory
    known: dict[str, dict[str, int]] = {}
    if memory and (earlier := memory.recall(_TASK_FILES, list[str])) is not None:
        known = {file: found for file in files if (found := memory.recall(_key(file), dict[str, int])) is not None}
        if known and earlier != _names(tasks):
            from agentlake_ingest.formats.swarm.gathering import with_same_agents

            # A file that has been replaced lasts until the sync ends.
            replaced = [str(Path(files[0]).with_name(name)) for name in earlier]
            known = {file: known[file] for file in with_same_agents(list(known), replaced, tasks)}
    if stale := [file for file in files if file not in known]:
        from agentlake_ingest.formats.swarm.gathering import log_digests

        known |= zip(stale, log_digests(source, stale), strict=True)
    if memory:
        memory.note(_TASK_FILES, _names(tasks))
        for file, digests in known.items():
            memory.note(_key(file), digests)
    return known


def _names(files: Sequence[str]) -> list[str]:
    return [Path(file).name for file in files]


def _key(file: str) -> str:
    return f"the sessions in {Path(file).name}"
