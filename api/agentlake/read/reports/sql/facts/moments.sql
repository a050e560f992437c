-- A failed request costs the time until the next one fails or is answered, within its turn.
requests AS (
    SELECT session_id, turn, timestamp, project, source_agent, {context} kind,
        kind IN ('api_error', 'rate_limit') AS failed
    FROM core.session_events
    UNION ALL BY NAME
    SELECT session_id, turn, timestamp FROM core.token_usage
    WHERE session_id IN (SELECT session_id FROM core.session_events WHERE kind IN ('api_error', 'rate_limit'))
),
{name} AS (
    SELECT session_id, turn, started_at AS timestamp, project, source_agent, {context} duration_ms AS turn_ms
    FROM core.turns
    UNION ALL BY NAME
    SELECT session_id, turn, timestamp, project, source_agent, {context}
        tool_name, program, mcp_server, outcome, duration_ms AS call_ms
    FROM core.tool_uses
    UNION ALL BY NAME
    SELECT *, CASE WHEN failed THEN epoch_ms(lead(timestamp) OVER later) - epoch_ms(timestamp) END AS retry_ms
    FROM requests
    WINDOW later AS (PARTITION BY session_id, turn, failed IS false ORDER BY timestamp, failed NULLS FIRST)
    QUALIFY kind IS NOT NULL
)
