"""Makes a table's rows by its SQL, for the sessions whose other rows have changed."""

import re
from itertools import takewhile

import duckdb
import pyarrow as pa
from msgspec.structs import replace

from agentlake_engine.errors import QueryError
from agentlake_engine.schema import TABLES
from agentlake_engine.schema.core import CONTEXT
from agentlake_engine.schema.declaring import BOOLEAN, DIGEST
from agentlake_engine.sql.parser import parse
from agentlake_engine.sql.text import identifier
from agentlake_engine.sql.tree import walk
from agentlake_engine.store.manifest import CORE, ROW, Column, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import may_hold, read_table
from agentlake_ingest.commit.removal import replace_rows
from agentlake_ingest.commit.scratch_sql import add_table
from agentlake_ingest.derive.context import relatives
from agentlake_ingest.discover.changes import Changes

BATCH_ROWS = 1 << 16

#: The tables that a query reads, each with the columns that it names and that other tables hold.
Inputs = list[tuple[Table, list[Column]]]


def select(changes: Changes, database: duckdb.DuckDBPyConnection, table: Table) -> None:
    """A table of another package whose SQL fails is left out, since it would give stale answers."""
    draft = changes.draft
    try:
        read = _inputs(draft, database, table)
        names = {name for each, columns in read for name in (each.name, *(column.lookup for column in columns))}
        if table.name in changes.unmade or any(map(changes.has_changed, names)):
            session_ids = _scope(changes, table)
            _add_views(draft, database, read, session_ids)
            rows = database.sql(_statement(table)).to_arrow_reader(BATCH_ROWS)
            changes.touched |= replace_rows(draft, table, session_ids, rows)
    except (duckdb.ProgrammingError, duckdb.DataError, pa.ArrowException, QueryError) as error:
        if any(table.name == own.name for own in TABLES):
            raise
        del draft.tables[CORE, table.name]
        draft.warnings.append(f"the table {table.name} was left out, because its SQL failed: {error}")


def _inputs(draft: Draft, database: duckdb.DuckDBPyConnection, table: Table) -> Inputs:
    assert table.derivation
    nodes = walk(parse(database, table.derivation.sql))
    names = {node["table_name"].lower() for node in nodes if node.get("type") == "BASE_TABLE"}
    words = set(re.findall(r"\w+", table.derivation.sql.lower()))
    earlier = takewhile(lambda each: each.name != table.name, draft.core_tables())
    return [
        (each, [column for column in each.columns if column.lookup and column.name in words])
        for each in earlier
        if each.name in names
    ]


def _scope(changes: Changes, table: Table) -> list[str] | None:
    """The sessions whose rows are made again, or None for all."""
    assert table.derivation
    if table.name in changes.unmade or table.derivation.scope == "store":
        return None
    session_ids = set(changes.touched)
    if table.derivation.scope == "family":
        # A session that went, or has another root now, also changes the family that it was in.
        contexts = [changes.draft.table(CONTEXT), *[changes.before[CONTEXT.name]] * changes.has_changed(CONTEXT.name)]
        rows = (read_table(changes.draft.store, each, ["session_id", "root_session_id"]) for each in contexts)
        session_ids = relatives(pa.concat_tables(rows), session_ids)
    return sorted(session_ids)


def _add_views(draft: Draft, database: duckdb.DuckDBPyConnection, read: Inputs, session_ids: list[str] | None) -> None:
    """Each table becomes a view of those sessions' rows, with the hidden columns too."""
    if session_ids is not None:
        database.register("#wanted", pa.table({"session_id": pa.array(session_ids, pa.string())}))
    for table, looked_up in read:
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
            f"CREATE OR REPLACE VIEW {identifier(table.name)} AS SELECT {', '.join(['own.*', *listed])}"
            f" FROM {_rows(draft, database, table, session_ids)} AS own {' '.join(joins)}"
        )


def _statement(table: Table) -> str:
    assert table.derivation
    sql = table.derivation.sql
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
    add_table(database, name, draft, table)
    return (
        identifier(name) if session_ids is None else f'(FROM {identifier(name)} SEMI JOIN "#wanted" USING (session_id))'
    )
