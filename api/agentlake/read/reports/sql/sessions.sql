-- Each session with a message in the period, and what it did in that period.
WITH {relations},
talk AS (
    SELECT session_id, max(timestamp) AS last_seen, count(*) AS messages,
        arg_min(left(search_text, 200), (timestamp, message_id)) FILTER (role = 'user') AS first_prompt
    FROM core.messages WHERE {conditions} GROUP BY ALL
),
calls AS (
    SELECT session_id, count(*) AS tool_calls, count(*) FILTER (outcome = 'error') AS failures
    FROM core.tool_uses WHERE {conditions} GROUP BY ALL
),
costs AS (
    SELECT session_id, round(sum(cost_usd), 6) AS cost_usd, sum(total_tokens) FILTER (cost_usd IS NULL) AS unpriced
    FROM spend WHERE {conditions} GROUP BY ALL
)
SELECT session_id, first_prompt, last_seen, project, source_agent, messages,
    coalesce(tool_calls, 0) AS tool_calls, coalesce(failures, 0) AS failures,
    cost_usd, coalesce(unpriced, 0) AS unpriced_tokens
FROM core.sessions
JOIN talk USING (session_id)
LEFT JOIN calls USING (session_id)
LEFT JOIN costs USING (session_id)
ORDER BY last_seen DESC, session_id
