"""Reads a scan's rows from the sidecars of its segments, where these have all that it needs."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from agentlake_engine.errors import StoreDamagedError
from agentlake_engine.schema import extracts
from agentlake_engine.schema.extracts import Extract, document_text, usable_sidecar
from agentlake_engine.sql.text import identifier, literal
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import File, Segment, Sidecar, Table

_TYPES = {"value": "VARCHAR", "length": "BIGINT", "time": "TIMESTAMP", "valid": "BOOLEAN", "rest": "VARCHAR"}


class SidecarDamagedError(StoreDamagedError):
    """The statement can be planned again without it."""


@dataclass
class Extracts:
    """What a statement takes from sidecars. A scan gives each under the name that :meth:`name` says."""

    #: Tells the columns of this scan from those of the others.
    prefix: str
    #: Each with the kinds of value for which the statement can use it.
    wanted: dict[Extract, str] = field(default_factory=dict)
    #: The values of which the statement needs to know whether they are strings.
    quoted: set[Extract] = field(default_factory=set)
    #: The documents that are given whole in each row that has no extracts, and are NULL in the others.
    rests: list[str] = field(default_factory=list)

    def name(self, column: str) -> str:
        return identifier(self.prefix + column)

    def are_in(self, sidecar: Sidecar) -> bool:
        return all(has_extract(sidecar, extract, kinds) for extract, kinds in self.wanted.items())

    def listed(self, table: Table, sidecar: Sidecar | None) -> list[str]:
        """The select list for a sidecar, or for a segment's own file."""
        found = {
            each.column: identifier(each.column) if sidecar else f"NULL::{_TYPES[each.what]}" for each in self.wanted
        }
        for each in sorted(self.quoted):
            found[each.quoted_column] = _is_string(each, sidecar.extracts[each.name]) if sidecar else "NULL::BOOLEAN"
        for document in self.rests:
            column = Extract("rest", document).column
            kept = identifier(column) if sidecar and document in sidecar.rests else "NULL::VARCHAR"
            found[column] = kept if sidecar else document_text(table, document)
        return [f"{expression} AS {self.name(column)}" for column, expression in found.items()]

    def names(self) -> list[str]:
        return [*map(self.name, self._types())]

    def unread(self) -> list[str]:
        """The select list for no file."""
        return [f"NULL::{kind} AS {self.name(column)}" for column, kind in self._types().items()]

    def _types(self) -> dict[str, str]:
        every = [*self.wanted, *(Extract("rest", document) for document in self.rests)]
        return {each.column: _TYPES[each.what] for each in every} | {
            each.quoted_column: "BOOLEAN" for each in self.quoted
        }


def has_extract(sidecar: Sidecar, extract: Extract, kinds: str) -> bool:
    found = sidecar.extracts.get(extract.name)
    return found is not None and all(kind in kinds for kind in found)


def serving(segment: Segment, columns: Iterable[str], wanted: Extracts | None) -> Sidecar | None:
    """The segment's sidecar, if it has those columns and extracts."""
    sidecar = usable_sidecar(segment)
    fits = sidecar and all(name in sidecar.columns for name in columns) and (not wanted or wanted.are_in(sidecar))
    return sidecar if fits else None


def read_files(store: Store, files: Iterable[File]) -> str:
    # read_parquet takes patterns, and would make columns of folders named like key=value.
    paths = ", ".join(literal(glob.escape(store.scan_path(file))) for file in files)
    return f"read_parquet([{paths}], hive_partitioning = false)"


def read_with_sidecars(
    store: Store,
    table: Table,
    segments: Sequence[Segment],
    chosen: Mapping[int, Sidecar],
    columns: Iterable[str],
    wanted: Extracts | None,
) -> str:
    """A relation of the segments' rows in their order. ``chosen`` has the sidecars to read, by their ``first_row``."""
    for file in filter(None, (sidecar.file for sidecar in chosen.values())):
        try:
            store.scan_path(file)
        except StoreDamagedError as error:
            raise SidecarDamagedError(error.message, error.hint) from None

    def file_of(segment: Segment) -> File:
        return (sidecar.file if (sidecar := chosen.get(segment.first_row)) else None) or segment.file

    if not wanted:
        return read_files(store, map(file_of, segments))
    plain = [*map(identifier, columns)]
    runs = groupby(segments, lambda segment: wanted.listed(table, chosen.get(segment.first_row)))
    queries = (
        f"SELECT {', '.join(plain + listed)} FROM {read_files(store, map(file_of, run))}" for listed, run in runs
    )
    return f"({' UNION ALL '.join(queries)})"


def _is_string(extract: Extract, kinds: str) -> str:
    if extracts.needs_quoted_column(kinds):
        return identifier(extract.quoted_column)
    return f"CASE WHEN {identifier(extract.column)} IS NOT NULL THEN {kinds == extracts.STRING} END"
