"""A derived table, as another package would write it."""

from agentlake.extending import BIGINT, SESSION_ID, TEXT, column, derived_table

WORD_COUNTS = derived_table(
    "word_counts",
    "One row per session and role.",
    SESSION_ID,
    column("user_name", TEXT, "Whose session it is."),
    column("role", TEXT, "Who spoke."),
    column("words", BIGINT, "How many words they said."),
    sql="""
        SELECT session_id, user_name, role, sum(len(string_split(search_text, ' '))) AS words
        FROM messages WHERE search_text IS NOT NULL GROUP BY ALL
    """,
)
BROKEN = derived_table("broken", "Never made.", SESSION_ID, sql="SELECT no_such_column FROM messages")
