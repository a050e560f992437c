"""``agentlake status``."""

import argparse
from collections.abc import Iterator

from agentlake.cli.options import add_text_or_json
from agentlake.cli.output import print_json, print_lines
from agentlake.lake import Lake
from agentlake.read.status import SourceStatus, Status
from agentlake.terminal import one_line
from agentlake.text.tables import render_table
from agentlake_engine.store.objects import is_remote
from agentlake_ingest.report import advice_on

_NOTICES_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_text_or_json(parser)


def run(args: argparse.Namespace) -> int:
    from agentlake_ingest.discover.agents import absent_agents

    with Lake(args.store) as lake:
        found = lake.status()
    # Only the command looks at this machine: a `Lake` also answers a server's clients.
    absent = () if is_remote(found.store) else absent_agents(source.path for source in found.sources)
    if args.format == "json":
        print_json({**vars(found), "absent_agents": absent})
    else:
        print_lines([*_lines(found), *(["", advice_on(absent)] if absent else [])])
    return 0


def _lines(found: Status) -> Iterator[str]:
    from rich.filesize import decimal

    yield f"Store {one_line(found.store)}"
    yield f"Snapshot {found.snapshot}, {_age(found.age_seconds)} old, {decimal(found.bytes)}"
    if found.redacted:
        yield "Secrets are redacted."
    if found.forgotten:
        yield f"Forgotten sessions: {found.forgotten:,}"
    if vectors := found.embedding:
        rest = f", and {vectors.unembedded:,} still to embed" * bool(vectors.unembedded)
        yield one_line(f"Embedded with {vectors.model}: {vectors.embedded:,} texts in {decimal(vectors.bytes)}{rest}")
    for source in found.sources:
        yield ""
        yield from map(one_line, _source_lines(source))
    filled = [table for table in found.tables if table.rows]
    rows = [
        (t.name, f"{t.rows:,}", str(t.files), decimal(t.data_bytes), decimal(t.index_bytes) if t.index_bytes else "")
        for t in filled
    ]
    yield "\n" + render_table(("table", "rows", "files", "data", "index"), rows, right_aligned=range(1, 5))
    if len(filled) < len(found.tables):
        yield f"and {len(found.tables) - len(filled):,} empty tables"


def _source_lines(source: SourceStatus) -> Iterator[str]:
    kinds = ", ".join(dict.fromkeys(filter(None, (*source.kinds, source.platform))))
    yield f"Source {source.name} ({kinds}): {source.path}, synced {source.synced_at:%Y-%m-%d %H:%M:%S} UTC"
    if source.error:
        yield f"  failed at its last sync: {source.error}"
    for entry in source.withheld:
        place = f"{entry.table}.{entry.column}" if entry.column else entry.table
        yield f"  {'partly ' * entry.partly}withheld {place}: {entry.reason}"
    for notice in source.notices[:_NOTICES_SHOWN]:
        place = notice.place if notice.line is None else f"{notice.place}:{notice.line}"
        yield f"  {place}: {notice.message}{f' ({notice.count:,} times)' * (notice.count > 1)}"
    if len(source.notices) > _NOTICES_SHOWN:
        yield f"  and {len(source.notices) - _NOTICES_SHOWN:,} more notices, which --format json lists"


def _age(seconds: int) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"
