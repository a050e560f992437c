"""Everything between finding what changed and committing it. Nothing heavy is loaded while there is nothing to do."""

from msgspec.structs import replace

from agentlake_ingest.commit.compaction import build_indexes, carry_vectors, compact
from agentlake_ingest.commit.extracting import build_sidecars
from agentlake_ingest.commit.ledger import STORE
from agentlake_ingest.derive.refresh import refresh_derived
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.summary import summarise

#: Each store that fails is somebody's machine, and so is named, up to this many.
STORES_NAMED = 100


def complete(changes: Changes) -> int:
    """Returns how many sessions changed."""
    draft, changed = changes.draft, set[str]()
    if changes.stores or any(origin.store for _, _, origin in draft.ledger.origins() if changes.dirty):
        from agentlake_ingest.pipeline.team.intake import take_stores

        take_stores(changes)
    if changes.dirty or changes.outdated:
        from agentlake_ingest.pipeline.absorb import absorb

        changed = absorb(changes)
    has_news = changes.dirty or changes.outdated or changes.touched or changes.new_patterns or changes.is_relabelled()
    if has_news and (draft.forgotten or draft.erasures.rules or draft.erasures.patterns):
        from agentlake_ingest.pipeline.erase import leave_out

        went, turned_away = leave_out(changes)
        changed = (changed | went) - turned_away
    refresh_derived(changes)
    compact(draft)
    build_indexes(draft)
    build_sidecars(draft)
    carry_vectors(draft)
    for name, source in draft.sources.items():
        source = summarise(source, changes.holdings(name))
        if failures := changes.failures.get(name):
            named = failures[: STORES_NAMED if STORE in source.kinds else 1]
            more = f" (and {len(failures) - len(named)} more)" if len(failures) > len(named) else ""
            source = replace(source, error="; ".join(named) + more)
        draft.sources[name] = source
    return len(changed)
