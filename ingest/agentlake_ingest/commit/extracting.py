"""Decides which segments of a draft get a sidecar now. Nothing heavy is loaded while none does."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentlake_engine.errors import QueryError
from agentlake_engine.schema import extracts
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.draft import Draft

#: A query reads the text of a smaller segment in about the time that a second file would cost it.
SMALL_BYTES = 256 << 10
#: A change that rewrites no more than this share of a large table leaves its sidecars to the next sync. The next
#: change often falls on the same segment, and a query only reads that segment's text meanwhile.
_LATER_SHARE, _LARGE_BYTES = 1 / 4, 4 << 20
_TEXTS = ("VARCHAR", "JSON")


def build_sidecars(draft: Draft) -> None:
    named = _named_paths(draft)
    earlier = {segment.file.path for table in draft.base.tables for segment in table.segments}
    calls = [
        (draft.store, replace(table, segments=()), segment, paths)
        for key, table in draft.tables.items()
        for paths in [named.get(key, ())]
        for segment in _due(table, paths, earlier)
    ]
    if not calls:
        return
    from agentlake_ingest.commit.sidecars import add_sidecar

    # The largest first, so that the workers finish together.
    calls.sort(key=lambda call: -call[2].text_bytes)
    total, done = sum(call[2].text_bytes for call in calls), 0
    built = {}
    for segment in draft.workers.map(add_sidecar, calls, total):
        built[segment.file.path] = segment
        done += segment.text_bytes
        draft.progress("Extracting", done, total)
    for table in list(draft.tables.values()):
        draft.put(replace(table, segments=tuple(built.get(old.file.path, old) for old in table.segments)))


def _due(table: Table, named: Sequence[str], earlier: set[str]) -> list[Segment]:
    lacking = [
        segment
        for segment in table.segments
        if not table.internal and segment.text_bytes >= SMALL_BYTES
        if not segment.sidecar or (segment.sidecar.version, segment.sidecar.named) != (extracts.VERSION, named)
    ]
    fresh = sum(segment.text_bytes for segment in lacking if segment.file.path not in earlier)
    if _LARGE_BYTES < fresh <= _LATER_SHARE * sum(segment.text_bytes for segment in table.segments):
        return [segment for segment in lacking if segment.file.path in earlier]
    return lacking


def _named_paths(draft: Draft) -> dict[tuple[str, str], tuple[str, ...]]:
    """By table: the paths that the user named, each after its column's own name."""
    found: dict[tuple[str, str], tuple[str, ...]] = {}
    manifest = replace(draft.base, tables=tuple(draft.tables.values()), sources=tuple(draft.sources.values()))
    for text in draft.extracts:
        place, keys = extracts.split_path(text)
        name, _, wanted = place.rpartition(".")
        try:
            table = Catalog(manifest).resolve_text(name)
            texts = {folded_name(each.name): each.name for each in table.visible_columns if each.type in _TEXTS}
            key, path = (table.schema, table.name), f"{texts[folded_name(wanted)]}{extracts.path_of(keys)}"
            found[key] = (*found.get(key, ()), path)
        except (QueryError, KeyError):
            if text not in draft.base.extracts:
                draft.warnings.append(f"--extract {text} has no effect yet, since {place} is no column of text")
    return found
