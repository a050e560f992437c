"""What a sidecar keeps of a text: the value at a JSON path, a length, or the time that it spells.

The sync that writes them and the planner that reads them share these names, and the SQL that defines them.
"""

import re
import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from agentlake_engine.errors import UsageError
from agentlake_engine.schema.core import RAW_RECORD, RAW_RECORD_MARKER
from agentlake_engine.sql.text import identifier, literal
from agentlake_engine.store.manifest import CORE, Column, Segment, Sidecar, Table

#: Raised when a sidecar's contents change their meaning.
VERSION = 1

#: The kinds of value. An integer fits 64 bits, and every other number is a real.
STRING, INTEGER, REAL, BOOLEAN, NULL, CONTAINER = "sirbnc"
#: Noted beside the kinds of a length, if a text holds the character at which SQLite stops counting.
HAS_NUL = "z"
SCALARS, ANY_KIND = "sirbn", "sirbncz"
KIND_OF_TYPE = {"VARCHAR": STRING, "BIGINT": INTEGER, "UBIGINT": INTEGER, "DOUBLE": REAL, "BOOLEAN": BOOLEAN}
KIND_OF_TYPE |= {"NULL": NULL, "ARRAY": CONTAINER, "OBJECT": CONTAINER}
#: An integer that is written with more characters may not fit.
MOST_DIGITS = 18

Keys = tuple[str | int, ...]
#: Every spelling of a path means the same by such a key.
PLAIN_KEY = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)

RAW_PATH = ("source", RAW_RECORD)
WHOLE_OPTIONS = (
    f"CASE WHEN {RAW_RECORD} IS NULL THEN options"
    f" ELSE replace(options, {literal(RAW_RECORD_MARKER)}, '\"{RAW_RECORD}\":' || {RAW_RECORD}) END"
)
_RAW_ONLY = (
    f"CASE WHEN {RAW_RECORD} IS NULL THEN options"
    f""" ELSE '{{"source":{{"{RAW_RECORD}":' || {RAW_RECORD} || '}}}}' END"""
)


class Extract(NamedTuple):
    #: A value is the text that ``->>`` gives. ``valid`` is true for each row whose paths are extracted.
    what: Literal["value", "length", "time", "valid", "rest"]
    document: str
    #: Empty for the whole text.
    path: str = ""

    @property
    def name(self) -> str:
        """In the manifest."""
        return f"{self.what} {self.document} {self.path}".rstrip()

    @property
    def column(self) -> str:
        """In the file. DuckDB would take two paths that differ in case for one name."""
        return f"#{self.what}:{zlib.crc32(self.name.encode()):x}"

    @property
    def quoted_column(self) -> str:
        """Of a value whose kinds need one: true for a string, false for any other value, NULL for none."""
        return f"{self.column}:quoted"


def needs_quoted_column(kinds: str) -> bool:
    return NULL in kinds or (STRING in kinds and kinds != STRING)


def path_of(keys: Sequence[str | int]) -> str | None:
    if not keys or not all(isinstance(key, int) or PLAIN_KEY.fullmatch(key) for key in keys):
        return None
    return "$" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)


def split_path(text: str) -> tuple[str, Keys]:
    """What stands before a path that a user names, and the path's keys."""
    step = rf"\.({PLAIN_KEY.pattern})|\[(\d{{1,9}})\]"
    if not (found := re.fullmatch(rf"(.+)\$((?:{step})+)", text, re.ASCII)):
        raise UsageError(
            f"{text!r} is not a column followed by a JSON path of plain keys and positions",
            hint="Write it like 'swarm.events.data$.usage.tokens' or 'parts.variant_data$.params.edits[0].path'.",
        )
    return found[1], tuple(key or int(position) for key, position in re.findall(step, found[2], re.ASCII))


def usable_sidecar(segment: Segment) -> Sidecar | None:
    sidecar = segment.sidecar
    return sidecar if sidecar and sidecar.file and sidecar.version == VERSION else None


def is_split(table: Table, column: Column) -> bool:
    """Whether the column is an ``options`` whose raw record is stored beside it."""
    return table.schema == CORE and column.name == "options"


def whole_text(table: Table, column: Column) -> str:
    return WHOLE_OPTIONS if is_split(table, column) else identifier(column.name)


def document_of(table: Table, column: Column, keys: Keys) -> str | None:
    """The stored column that holds all that a path which begins with these keys can reach, if one does."""
    if not is_split(table, column) or any(key != raw for key, raw in zip(keys, RAW_PATH, strict=False)):
        return column.name
    return RAW_RECORD if keys[:2] == RAW_PATH else None


def document_text(table: Table, document: str) -> str:
    """SQL for a text in which the paths that lead into that stored column give what they do in the whole."""
    return _RAW_ONLY if (table.schema, document) == (CORE, RAW_RECORD) else identifier(document)
