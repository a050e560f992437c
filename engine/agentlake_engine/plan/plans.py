"""A statement after each half of planning: compiled for the shape of the tables, and then bound to their files."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentlake_engine.plan.scans import Scan
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import identifier

#: Each table becomes a CTE, named by this and a number.
SCAN_PREFIX = "#scan"
#: No statement can hold it by chance, or on purpose.
_SECRET = secrets.token_hex(8)


@dataclass(frozen=True)
class Plan:
    #: Reads only the relations in ``prelude``.
    body: str
    #: A WITH clause, or nothing.
    prelude: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    #: The functions that it calls, of which some are macros that must be created.
    functions: frozenset[str] = frozenset()
    scans: Sequence[Scan] = ()
    #: Its expressions are nested so deeply that looking for repeated ones would take longer than running them.
    deep: bool = False
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Read:
    """One place where a statement reads from the snapshot."""

    #: In the statement as it was written, which no pass has changed.
    written: Reference
    #: Without segments. None if the rows describe the snapshot, as those of ``information_schema`` do.
    scan: Scan | None
    #: The positions, among the conjuncts of its WHERE, of those that an index may answer alone.
    answerable: Sequence[int] = ()


@dataclass(frozen=True)
class Compiled:
    """Holds no row and names no file, so it serves every snapshot whose tables have the same shape."""

    body: str
    reads: Sequence[Read]
    #: The result's names and types.
    columns: Sequence[tuple[str, str]]
    functions: frozenset[str]
    #: The placeholders as written, and those that are left in ``body``.
    placeholders: frozenset[str]
    used: frozenset[str]
    #: The parameters whose values it relies on, each as its ``repr``.
    fixed: Mapping[str, str]
    deep: bool
    warnings: tuple[str, ...]


def scan_name(number: int) -> str:
    return f"{SCAN_PREFIX}{number}"


def prelude_of(queries: Sequence[str]) -> str:
    ctes = (f"{identifier(scan_name(number))} AS NOT MATERIALIZED ({query})" for number, query in enumerate(queries))
    return f"WITH {', '.join(ctes)}" if queries else ""


def switch(read: int, position: int) -> str:
    """A name before and after a condition, for which binding writes whether the index has answered it."""
    return f"answered_{_SECRET}_{read}_{position}_"


def set_switches(body: str, reads: Sequence[Read], scans: Sequence[Scan | None]) -> str:
    for number, (read, scan) in enumerate(zip(reads, scans, strict=True)):
        for position in read.answerable:
            before, condition, after = body.split(switch(number, position))
            if scan is None or position not in scan.answered:
                body = f"{before}false{condition}false{after}"
            else:
                # Even a condition that is never tried takes milliseconds to bind. A placeholder has to stay.
                body = f"{before}true{after}" if "$" not in condition else f"{before}true{condition}true{after}"
    return body
