"""The activity tables: sessions and turns with their totals, and the events, edits and git activity in them."""

from agentlake_engine.schema.core import (
    BRANCH,
    BY_TIME,
    CALL_ID,
    CONTEXT_COLUMNS,
    MESSAGE_ID,
    PROJECT,
    SESSION_DETAILS,
    SESSION_ID,
    SOURCE_AGENT,
    SPAN,
    SPANS,
    context_columns,
)
from agentlake_engine.schema.declaring import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    KEY_COLUMN,
    TEXT,
    TIME,
    claims_of,
    column,
    derived_table,
    hidden,
    looked_up,
    table,
)
from agentlake_engine.store.manifest import Derivation

#: A sum of doubles depends on the order of its terms, and so would depend on the history of syncs.
_EXACT_COST = "TRY_CAST(cost_usd AS DECIMAL(18, 12))"
_CALLS = "count(*) AS calls, count(*) FILTER (outcome = 'error') AS failures"
_USAGE = f"sum(total_tokens) AS total_tokens, sum({_EXACT_COST}) AS cost_usd"
_TOTALS = (
    column("calls", BIGINT, "How many tool calls it has in tool_uses."),
    column("failures", BIGINT, "How many of those calls have the outcome error."),
    column("total_tokens", BIGINT, "The tokens of its responses in token_usage. NULL if it has none."),
    column("cost_usd", DOUBLE, "The estimated cost of those responses, in US dollars. NULL if none is known."),
)
_WHERE_FROM = (PROJECT, SOURCE_AGENT, *context_columns(BRANCH))
_TURN = looked_up(SPANS, "turn")

TURNS = derived_table(
    "turns",
    "One row per prompt that a person typed, with the work that followed it.",
    SESSION_ID,
    MESSAGE_ID,
    column("turn", BIGINT, "Its number in its session, from 1. Join on session_id and turn."),
    column("started_at", TIME, "When the prompt was sent."),
    column("ended_at", TIME, "When the last response, tool result or interruption came before the next prompt."),
    column("duration_ms", BIGINT, "The time between the two, in milliseconds. It includes waiting for approvals."),
    column("prompt", TEXT, "What the person typed. It is empty for a picture alone."),
    column("interrupted", BOOLEAN, "Whether the person stopped the agent."),
    *_TOTALS,
    *_WHERE_FROM,
    sql=f"""
        WITH ends AS (
            SELECT session_id, turn, min(span) AS span, max(ended_at) AS last_at, bool_or(interrupted) AS stopped
            FROM "#prompts" JOIN "#spans" USING (session_id, span) GROUP BY ALL
        ),
        calls AS (SELECT session_id, turn, {_CALLS} FROM tool_uses GROUP BY ALL),
        usage AS (SELECT session_id, turn, {_USAGE} FROM token_usage GROUP BY ALL)
        SELECT session_id, message_id, turn, timestamp AS started_at, greatest(timestamp, last_at) AS ended_at,
            (epoch_us(greatest(timestamp, last_at)) - epoch_us(timestamp)) // 1000 AS duration_ms,
            prompt, stopped AS interrupted, coalesce(calls, 0) AS calls, coalesce(failures, 0) AS failures,
            total_tokens, cost_usd, project, source_agent, branch
        FROM "#prompts" JOIN ends USING (session_id, span)
        LEFT JOIN calls USING (session_id, turn) LEFT JOIN usage USING (session_id, turn)
    """,
    order=("session_id", "turn"),
    notes=(
        "A subagent has no turns, and its work is not in its parent's. Roll it up by root_session_id.",
        "A prompt that a fork copied counts once, in the session where it was typed.",
    ),
)
SESSION_EVENTS = table(
    "session_events",
    "One row per API error, rate limit, compaction, interruption, denied permission or change of model.",
    SESSION_ID,
    MESSAGE_ID,
    column("timestamp", TIME, "When it happened."),
    column("kind", TEXT, "api_error, rate_limit, compaction, interruption, permission_denied or model_change."),
    column("detail", TEXT, "What the agent says of it, up to 2,000 characters. The whole record is in messages."),
    *_WHERE_FROM,
    *_TURN,
    SPAN,
    KEY_COLUMN,
    derivation=Derivation(claims="#event_claims"),
    order=BY_TIME,
    yields=True,
    notes=("Each retry of a request is an api_error of its own. A rate limit is not an api_error as well.",),
)
INJECTED_TEXTS = table(
    "injected_texts",
    "One row per message with words that the harness wrote, or passed on from another agent. None is in search_text.",
    SESSION_ID,
    MESSAGE_ID,
    column("timestamp", TIME, "When the message was written."),
    column("text", TEXT, "The words, such as a hook's output, an editor's context or a teammate's message."),
    *_WHERE_FROM,
    *_TURN,
    SPAN,
    KEY_COLUMN,
    derivation=Derivation(claims="#injected_claims"),
    order=BY_TIME,
    indexed=("text",),
    yields=True,
)
_CHANGE = (
    column("op", TEXT, "add, update, delete or move."),
    column("lines_added", BIGINT, "The lines that it added. NULL where the agent does not record them."),
    column("lines_removed", BIGINT, "The lines that it removed. NULL where the agent does not record them."),
)
_EDITED = (
    SESSION_ID,
    MESSAGE_ID,
    CALL_ID,
    column("timestamp", TIME, "When the call was made."),
    column("path", TEXT, "The file. After a move, its new path."),
)
EDITS = table(
    "#edits",
    "The rows of file_edits, without what depends on other sessions.",
    *_EDITED,
    *_CHANGE,
    PROJECT,
    SOURCE_AGENT,
    BRANCH,
    SPAN,
    KEY_COLUMN,
    derivation=Derivation(claims="#edit_claims", fullest="NOT recorded, lines_removed IS NULL"),
    order=BY_TIME,
    internal=True,
)
FILE_EDITS = derived_table(
    "file_edits",
    "One row per file that a successful call to an edit, write or patch tool changed.",
    *_EDITED,
    column("repo_path", TEXT, "The path below the top of the checkout or worktree. NULL for a file outside it."),
    *_CHANGE,
    *_WHERE_FROM,
    *_TURN,
    SPAN,
    sql=r"""
        SELECT edits.*, regexp_replace(
            CASE WHEN starts_with(file, worktree || '/') THEN file[length(worktree) + 2:]
                WHEN starts_with(file, checkout || '/') THEN file[length(checkout) + 2:] END,
            '^(.*/)?\.(claude/)?worktrees/[^/]+/', ''
        ) AS repo_path
        FROM (SELECT *, replace(path, '\', '/') AS file FROM "#edits") AS edits LEFT JOIN "#context" USING (session_id)
    """,
    order=BY_TIME,
    notes=(
        "Changes that were made through the shell, as by sed or a formatter, are not here.",
        "A line that is edited twice counts twice, so sums of lines can exceed git's own count.",
    ),
)
GIT_EVENTS = table(
    "git_events",
    "One row per commit, pushed branch or opened pull request that a command asked for and its output shows.",
    SESSION_ID,
    MESSAGE_ID,
    CALL_ID,
    column("timestamp", TIME, "When the call was made."),
    column("kind", TEXT, "commit, push or pull_request."),
    column("sha", TEXT, "A commit's id, as git abbreviated it. NULL after git commit --quiet."),
    column("url", TEXT, "A pull request's address."),
    *_WHERE_FROM,
    column("detail", TEXT, "A commit's subject, or the remote of a push."),
    *_TURN,
    SPAN,
    KEY_COLUMN,
    derivation=Derivation(claims="#git_claims"),
    order=BY_TIME,
    yields=True,
    notes=(
        "Here, branch is the one that the commit was made on, or that was pushed to.",
        "Ids are abbreviated to varying lengths, so compare left(sha, 7). An amended commit has two rows.",
    ),
)
SESSION_STATS = derived_table(
    "session_stats",
    "One row per session, with its title and totals. History that it copied is not in them.",
    SESSION_ID,
    column("kind", TEXT, "main, fork or subagent."),
    column("title", TEXT, "The name that the person or the agent gave it."),
    column("first_prompt", TEXT, "The prompt of its first turn."),
    column("started_at", TIME, "When it began."),
    column("ended_at", TIME, "When its latest message was written."),
    column("active_ms", BIGINT, "The sum of its turns' durations, in milliseconds. NULL if it has no turns."),
    column("turns", BIGINT, "How many turns it has."),
    *_TOTALS,
    column("cost_with_subagents_usd", DOUBLE, "Its own cost, and that of its subagents at any depth."),
    column("lines_added", BIGINT, "The lines that its edits added. NULL if it has edits, but no count is known."),
    column("lines_removed", BIGINT, "The lines that its edits removed, counted in the same way."),
    *looked_up(SESSION_DETAILS, "synced_at"),
    PROJECT,
    SOURCE_AGENT,
    *CONTEXT_COLUMNS,
    column("messages", BIGINT, "How many messages it has, including copied ones."),
    column("unpriced_tokens", BIGINT, "The share of total_tokens whose cost is unknown, and so is not in cost_usd."),
    *looked_up(SESSION_DETAILS, "usage_coverage", "opening"),
    sql=f"""
        WITH RECURSIVE talk AS (
            SELECT session_id, count(*) AS turns, sum(duration_ms) AS active_ms,
                any_value(prompt) FILTER (turn = 1) AS first_prompt
            FROM turns GROUP BY ALL
        ),
        calls AS (SELECT session_id, {_CALLS} FROM tool_uses GROUP BY ALL),
        usage AS (
            SELECT session_id, {_USAGE}, sum(total_tokens) FILTER (cost_usd IS NULL) AS unpriced
            FROM token_usage GROUP BY ALL
        ),
        edits AS (
            SELECT session_id, true AS edited, sum(lines_added) AS added, sum(lines_removed) AS removed
            FROM file_edits GROUP BY ALL
        ),
        summaries AS (SELECT session_id, arg_max(summary, seq) AS summary FROM "#message_notes" GROUP BY ALL),
        chains AS (
            SELECT session_id, session_id AS payer FROM usage
            UNION
            SELECT parent, payer FROM chains JOIN "#context" USING (session_id) WHERE subagent
        ),
        families AS (
            SELECT chains.session_id, sum(cost_usd) AS cost_with_subagents_usd
            FROM chains JOIN usage ON usage.session_id = payer GROUP BY ALL
        )
        SELECT session_id, CASE WHEN subagent THEN 'subagent' WHEN forked THEN 'fork' ELSE 'main' END AS kind,
            coalesce(title, summary) AS title, first_prompt, created_at AS started_at, ended_at, active_ms,
            coalesce(turns, 0) AS turns, coalesce(calls, 0) AS calls, coalesce(failures, 0) AS failures,
            total_tokens, cost_usd, cost_with_subagents_usd,
            CASE WHEN edited THEN added ELSE 0 END AS lines_added,
            CASE WHEN edited THEN removed ELSE 0 END AS lines_removed,
            project, source_agent, messages, coalesce(unpriced, 0) AS unpriced_tokens
        FROM (SELECT session_id, created_at, project, source_agent FROM sessions)
        LEFT JOIN "#session_details" USING (session_id)
        LEFT JOIN talk USING (session_id) LEFT JOIN calls USING (session_id) LEFT JOIN usage USING (session_id)
        LEFT JOIN edits USING (session_id) LEFT JOIN summaries USING (session_id) LEFT JOIN families USING (session_id)
    """,
    scope="family",
    notes=(
        "You can sum cost_usd over any sessions. To sum cost_with_subagents_usd, leave out the subagents first.",
        "A session's branch is the first that it was on. turns and token_usage have the branch of each row.",
    ),
)

EVENT_CLAIMS = claims_of(SESSION_EVENTS)
EDIT_CLAIMS = claims_of(EDITS, hidden("recorded", BOOLEAN, "The counts are the agent's, and not read from the call."))
GIT_CLAIMS = claims_of(GIT_EVENTS)
INJECTED_CLAIMS = claims_of(INJECTED_TEXTS)
