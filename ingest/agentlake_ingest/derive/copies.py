"""Works out ``#message_notes``: which messages are copies, and at which ones another session's summary ends."""

import duckdb
import pyarrow as pa

from agentlake_engine.schema.core import MESSAGE_NOTES, MESSAGES, SENIORITY, SUMMARIES
from agentlake_engine.schema.declaring import KEY
from agentlake_ingest.commit.scratch_sql import add_table
from agentlake_ingest.derive.settle import BATCH_ROWS, changed_keys, has_key, holding, replace_keys
from agentlake_ingest.discover.changes import Changes

_NOTES = f"""
    WITH held AS NOT MATERIALIZED (FROM "#held" WHERE {{wanted}}),
    shared AS (SELECT "{KEY}" FROM held GROUP BY ALL HAVING min(hash(session_id)) <> max(hash(session_id))),
    owners AS (
        SELECT "{KEY}", arg_min(session_id, ("{SENIORITY}", session_id)) AS owner
        FROM held SEMI JOIN shared USING ("{KEY}") GROUP BY ALL
    ),
    latest AS (SELECT "{KEY}", arg_max(summary, (timestamp, session_id)) AS summary FROM "#said" GROUP BY ALL)
    SELECT session_id, message_id, seq, coalesce(owner <> session_id, false) AS is_copy, summary, "{KEY}"
    FROM held LEFT JOIN owners USING ("{KEY}") LEFT JOIN latest USING ("{KEY}")
    WHERE owner <> session_id OR summary IS NOT NULL
"""


def note_messages(changes: Changes, database: duckdb.DuckDBPyConnection) -> None:
    """A message belongs to the session that would own a fact in it, and is a copy in every other."""
    draft = changes.draft
    messages, summaries, keys = draft.table(MESSAGES), draft.table(SUMMARIES), None
    if MESSAGE_NOTES.name not in changes.unmade and changes.before[MESSAGES.name].segments:
        keys = pa.concat_arrays([changed_keys(changes, messages), changed_keys(changes, summaries)])
    add_table(database, "#held", draft, holding(draft, messages, keys))
    add_table(database, "#said", draft, summaries)
    statement = _NOTES.format(wanted=has_key(database, keys))
    replace_keys(changes, draft.table(MESSAGE_NOTES), keys, database.sql(statement).to_arrow_reader(BATCH_ROWS))
