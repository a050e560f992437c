"""Everything between finding what changed and committing it. Nothing heavy is loaded while there is nothing to do."""

from msgspec.structs import replace

from agentlake_ingest.commit.compaction import build_indexes, compact
from agentlake_ingest.commit.extracting import build_sidecars
from agentlake_ingest.derive.refresh import refresh_derived
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.summary import summarise


def complete(changes: Changes) -> int:
    """Returns how many sessions changed."""
    draft, sessions_changed = changes.draft, 0
    if changes.dirty or changes.outdated:
        from agentlake_ingest.pipeline.absorb import absorb

        sessions_changed = absorb(changes)
        if draft.forgotten:
            from agentlake_ingest.pipeline.erase import erase_sessions, subagents_of

            erase_sessions(changes, subagents_of(draft, draft.forgotten))
    refresh_derived(changes)
    compact(draft)
    build_indexes(draft)
    build_sidecars(draft)
    for name, source in draft.sources.items():
        if failures := changes.failures.get(name):
            more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
            source = replace(source, error=failures[0] + more)
        draft.sources[name] = summarise(source, changes.holdings(name))
    return sessions_changed
