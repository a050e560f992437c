"""Compares a store with the code that is installed, and marks what must be made again. The pipeline does the rest."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from agentlake_engine.errors import UsageError
from agentlake_engine.schema import TABLES
from agentlake_engine.schema.core import SESSIONS
from agentlake_engine.store.folder import REDACT_VALUES
from agentlake_engine.store.manifest import CORE, FORMAT, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.files import make_key
from agentlake_ingest.commit.ledger import Copy, Relay
from agentlake_ingest.discover.changes import Changes, standing
from agentlake_ingest.discover.scan import labelled
from agentlake_ingest.formats.registry import format_troubles, format_versions
from agentlake_ingest.mirror import redact_source
from agentlake_ingest.plugins import load_plugins

TABLE_ENTRY_POINTS = "agentlake.tables"


def begin(draft: Draft, salvaged: Mapping[str, Table] = {}, *, redact: bool = False) -> Changes:
    """Every writer starts here. Nothing is committed until it has finished, so a migration is atomic."""
    changes = Changes(draft, earlier=dict(salvaged))
    for older in range(draft.base.format, FORMAT):
        for step in MIGRATIONS[older]:
            step(changes)
    _renew_tables(changes)
    _notice_new_readers(changes)
    if redact or draft.redaction:
        _notice_new_policy(changes)
    changes.before = {table.name: table for table in draft.core_tables()}
    return changes


def adopt_strays(changes: Changes, contexts: Mapping[str, Mapping[str, Any]] = {}) -> None:
    """Enters as kept the stored sessions that the ledger has lost, with their sources and labels where known."""
    from agentlake_ingest.commit.layout import read_table

    draft = changes.draft
    stored = changes.earlier.get(SESSIONS.name) or draft.table(SESSIONS)
    held = {place.session_id for place, _ in draft.ledger.copies()}
    for row in read_table(draft.store, stored, ["session_id", "source_agent"]).to_pylist():
        if (session_id := row["session_id"]) not in held:
            own = changes.stored_formats.get(session_id) or (row["source_agent"] or "").partition("/")[0]
            context = contexts.get(session_id, {})
            source = draft.sources.get(context.get("source_name", ""))
            kept = Copy(own if own in format_versions() else "pond", rows=(1, 0, 0))
            if source and (labels := (context["user_name"], context["machine"])) != (source.user, source.machine):
                kept.relay = Relay(*labels)
            changes.holdings(source.name if source else "").kept[session_id] = kept


def _note_formats(changes: Changes) -> None:
    """In format 1 only the ledger says which format a session's rows are of, and a scan may change that."""
    for place, copy in sorted(changes.draft.ledger.copies(), key=lambda pair: standing(pair[1])):
        changes.stored_formats[place.session_id] = copy.format


def _label_sources(changes: Changes) -> None:
    changes.draft.sources = {name: labelled(source) for name, source in changes.draft.sources.items()}


#: For each older format, what must be done besides making its tables again.
MIGRATIONS: dict[int, tuple[Callable[[Changes], None], ...]] = {1: (_note_formats, adopt_strays, _label_sources)}


def _renew_tables(changes: Changes) -> None:
    """A table that would be made in another way today starts empty. Its rows can still be read from ``earlier``."""
    draft = changes.draft
    stored = {table.name: draft.tables.pop((CORE, table.name)) for table in draft.core_tables()}
    for table in _declared_tables(draft):
        old = stored.pop(table.name, None)
        if old and _making(old) == _making(table):
            table = replace(table, segments=old.segments)
        elif table.derivation:
            changes.unmade.add(table.name)
        else:
            changes.outdated.update(place.session_id for place, _ in draft.ledger.copies())
            if old:
                changes.earlier.setdefault(table.name, old)
        draft.put(table)
    for table in stored.values():
        if not table.internal:
            draft.warnings.append(f"the table {table.name} was removed: no installed package declares it any more")


def _making(table: Table) -> object:
    return [(column.name, column.type) for column in table.stored_columns], table.derivation, table.order, table.version


def _declared_tables(draft: Draft) -> list[Table]:
    tables = {table.name: table for table in TABLES}

    def add(table: Table) -> None:
        if not (table.derivation and table.derivation.sql) or table.name in tables:
            raise TypeError("it must be made by derived_table(), with a name of its own")
        if not any(column.name == "session_id" for column in table.stored_columns):
            raise TypeError("it must have a session_id column")
        tables[table.name] = table

    draft.warnings += load_plugins(TABLE_ENTRY_POINTS, add)
    return list(tables.values())


def _notice_new_readers(changes: Changes) -> None:
    """The sessions of a format that is not installed stay as they are, and are read again when it is back."""
    draft, versions = changes.draft, format_versions()
    draft.warnings += format_troubles()
    if draft.versions == versions:
        return
    new = {name for name, version in versions.items() if draft.versions.get(name) != version}
    for holdings, path, origin in draft.ledger.origins():
        if origin.format in new or (new and not origin.format):
            holdings.read_again(path)
    absent = set()
    for place, copy in draft.ledger.copies():
        if copy.format in new:
            changes.outdated.add(place.session_id)
        elif copy.format not in versions and not copy.relay:
            absent.add(copy.format)
    draft.warnings += [f"the format {name} is not installed: its sessions stay as they are" for name in sorted(absent)]
    draft.versions = versions


def _notice_new_policy(changes: Changes) -> None:
    """All that is stored is redacted again. What a source still has is also read again, for the sake of exceptions."""
    from agentlake_ingest.redact import Redactor
    from agentlake_ingest.redact.policy import HAS_VALUES

    draft = changes.draft
    if draft.redaction.endswith(HAS_VALUES) and not (values := draft.store.path(REDACT_VALUES)).exists():
        raise UsageError(
            f"{values} is missing, and without it the secrets that it listed would be stored again",
            hint="Put it back, or make an empty file of that name.",
        )
    make_key(draft.store)
    redactor = changes.redactor = Redactor.for_store(draft.store)
    if draft.redaction == redactor.version:
        return
    draft.redaction = redactor.version
    changes.outdated.update(place.session_id for place, _ in draft.ledger.copies())
    changes.unmade.update(table.name for table in draft.core_tables() if table.derivation)
    for holdings, path, origin in draft.ledger.origins():
        if origin.database or origin.table:
            holdings.read_again(path)
    for name in draft.sources:
        redact_source(draft, name, redactor)
