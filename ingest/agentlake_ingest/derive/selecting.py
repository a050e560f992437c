"""Makes a table's rows by its SQL, for the sessions whose other rows have changed."""

import re

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from agentlake_engine.schema import TABLES
from agentlake_engine.schema.core import CONTEXT
from agentlake_engine.schema.declaring import BOOLEAN, DIGEST
from agentlake_engine.sql.text import identifier
from agentlake_engine.store.manifest import CORE, ROW, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import may_hold, read_table
from agentlake_ingest.commit.removal import replace_rows
from agentlake_ingest.commit.scratch_sql import add_view, scratch_database
from agentlake_ingest.commit.segments import arrow_schema
from agentlake_ingest.discover.changes import Changes

BATCH_ROWS = 1 << 16


def select(changes: Changes, table: Table) -> None:
    """A table of another package whose SQL fails is left out, since it would give stale answers."""
    draft, session_ids = changes.draft, _scope(changes, table)
    with scratch_database(draft.scratch()) as database:
        try:
            rows = database.sql(_statement(draft, database, table, session_ids)).to_arrow_reader(BATCH_ROWS)
            changes.touched |= replace_rows(draft, table, session_ids, rows)
        except (duckdb.ProgrammingError, duckdb.DataError, pa.ArrowException) as error:
            if any(table.name == own.name for own in TABLES):
                raise
            del draft.tables[CORE, table.name]
            draft.warnings.append(f"the table {table.name} was left out, because its SQL failed: {error}")


def _scope(changes: Changes, table: Table) -> list[str] | None:
    """The sessions whose rows are made again, or None for all."""
    assert table.derivation
    if table.name in changes.unmade or table.derivation.scope == "store":
        return None
    session_ids = set(changes.touched)
    if table.derivation.scope == "family":
        # A session that went, or has another root now, also changes the family that it was in.
        contexts = (changes.before[CONTEXT.name], changes.draft.table(CONTEXT))
        rows = pa.concat_tables(
            read_table(changes.draft.store, each, ["session_id", "root_session_id"]) for each in contexts
        )
        touched = pc.is_in(rows["session_id"], pa.array(list(session_ids), pa.large_string()))
        related = pc.is_in(rows["root_session_id"], rows["root_session_id"].filter(touched).unique())
        session_ids.update(rows["session_id"].filter(related).to_pylist())
    return sorted(session_ids)


def _statement(draft: Draft, database: duckdb.DuckDBPyConnection, table: Table, session_ids: list[str] | None) -> str:
    """Each table that the SQL names becomes a view of those sessions' rows, with the hidden columns too."""
    assert table.derivation
    sql = table.derivation.sql
    words = set(re.findall(r"#?\w+", sql.lower()))
    if session_ids is not None:
        database.register("#wanted", pa.table({"session_id": pa.array(session_ids, pa.string())}))
    for each in draft.core_tables():
        if each.name == table.name:
            break
        if each.name in words:
            looked_up = [column for column in each.columns if column.lookup and column.name in words]
            holders = [draft.tables[CORE, name] for name in dict.fromkeys(column.lookup for column in looked_up)]
            values = [f"{identifier(column.lookup)}.{identifier(column.name)}" for column in looked_up]
            listed = [
                f"{f'coalesce({value}, false)' if column.type == BOOLEAN else value} AS {identifier(column.name)}"
                for column, value in zip(looked_up, values, strict=True)
            ]
            joins = [
                f"LEFT JOIN {_rows(draft, database, holder, session_ids)} AS {identifier(holder.name)} ON "
                + " AND ".join(f"own.{key} = {identifier(holder.name)}.{key}" for key in map(identifier, holder.key))
                for holder in holders
            ]
            database.execute(
                f"CREATE VIEW {identifier(each.name)} AS SELECT {', '.join(['own.*', *listed])}"
                f" FROM {_rows(draft, database, each, session_ids)} AS own {' '.join(joins)}"
            )
    made = [column for column in table.stored_columns if column.name not in (DIGEST, ROW)]
    casts = ", ".join(f"{identifier(column.name)}::{column.type} AS {identifier(column.name)}" for column in made)
    digest = f"hash({', '.join(identifier(column.name) for column in made)})"
    # Equal rows need digests of their own.
    numbered = f"hash({digest}, row_number() OVER (PARTITION BY {digest}))"
    return f"""SELECT *, ({numbered} >> 1)::BIGINT AS "{DIGEST}" FROM (SELECT {casts} FROM ({sql}\n))"""


def _rows(draft: Draft, database: duckdb.DuckDBPyConnection, table: Table, session_ids: list[str] | None) -> str:
    name = f"#stored {table.name}"
    if session_ids is not None:
        table = replace(table, segments=tuple(may_hold(table, session_ids)))
    if table.segments:
        add_view(database, name, draft.files(table.segments))
    else:
        database.register(name, arrow_schema(table.columns).empty_table())
    return (
        identifier(name) if session_ids is None else f'(FROM {identifier(name)} SEMI JOIN "#wanted" USING (session_id))'
    )
