"""``agentlake schema``."""

import argparse
import os
import textwrap
from collections.abc import Iterator
from itertools import groupby

from agentlake.cli.output import print_json
from agentlake.cli.tables import render_table
from agentlake.config import open_store
from agentlake.read.overview import TableInfo, describe_tables
from agentlake.terminal import one_line, printable
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.store.manifest import CORE

_WIDTH = 116


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="describe this one in full")
    parser.add_argument("--source", metavar="NAME", help="look here first (or AGENTLAKE_SOURCE)")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: argparse.Namespace) -> int:
    with open_store(args.store).snapshot() as snapshot:
        manifest = snapshot.manifest
    catalog = Catalog(manifest, args.source or os.environ.get("AGENTLAKE_SOURCE"))
    tables = describe_tables(manifest)
    if args.table:
        wanted = catalog.resolve_text(args.table)
        tables = [table for table in tables if (table.schema, table.name) == (wanted.schema, wanted.name)]
    elif args.source:
        tables = [table for table in tables if table.schema == catalog.source]
    if args.format == "json":
        print_json({"tables": tables, "snapshot": manifest.id})
    else:
        print("\n".join(_details(tables[0]) if args.table else _listing(tables)))
    return 0


def _listing(tables: list[TableInfo]) -> Iterator[str]:
    for schema, group in groupby(tables, key=lambda table: table.schema):
        yield "Core tables" if schema == CORE else f"Source {one_line(schema)}"
        for table in group:
            yield f"\n  {_title(table)}"
            yield _wrapped(", ".join(f"{c.name}{'*' * c.indexed}" for c in table.columns), "    ", "    ")
            yield from (_wrapped(note, "    - ", "      ") for note in table.notes)
        yield ""
    yield "* is indexed for contains_tokens, fts(), LIKE and contains."
    yield "`agentlake schema TABLE` adds types and example queries."


def _details(table: TableInfo) -> Iterator[str]:
    yield f"{_title(table)}\n"
    rows = [(column.name, column.type, "indexed" * column.indexed, column.note) for column in table.columns]
    yield render_table(("column", "type", "index", "note"), rows)
    if table.notes:
        yield "\nGood to know"
        yield from (_wrapped(note, "  - ", "    ") for note in table.notes)
    for example in table.examples:
        yield f"\n-- {example.title}\n{printable(example.sql)};"


def _title(table: TableInfo) -> str:
    name = table.name if table.schema == CORE else f"{table.schema}.{table.name}"
    return f"{one_line(name)} ({table.rows:,} {'row' if table.rows == 1 else 'rows'})"


def _wrapped(text: str, first: str, rest: str) -> str:
    return textwrap.fill(one_line(text), _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
