"""What there is to know about an application's database."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field

from agentlake_engine.store.manifest import Note
from agentlake_ingest.mirror.reading import Field, Reading

#: The stored fields of each stored table, both by name in lower case.
StoredTables = Mapping[str, Mapping[str, Field]]


@dataclass(frozen=True)
class Platform:
    """Names are in lower case, and a column's is ``table.column``."""

    name: str | None
    recognises: Callable[[Set[str]], bool]
    notes: tuple[Note, ...] = ()
    #: Credentials that their names do not give away.
    secret_tables: tuple[str, ...] = ()
    secret_columns: tuple[str, ...] = ()
    #: Columns that queries need, but whose text may have a credential in it.
    embedding_columns: tuple[str, ...] = ()
    #: For a full-text table that the application fills itself, the table that it copies.
    full_text_copies: Mapping[str, str] = field(default_factory=dict)
    #: The tables whose rows belong to sessions, each with its column of session ids. ``forget`` erases those rows.
    session_columns: Mapping[str, str] = field(default_factory=dict)
    helpers: Callable[[StoredTables], Iterable[Reading]] = field(default=lambda tables: ())
