-- Each session with a message in the period, and what it did in that period.
SELECT session_id, first_prompt, last_seen, project, source_agent, messages,
    coalesce(tool_calls, 0) AS tool_calls, coalesce(failures, 0) AS failures,
    cost_usd, coalesce(unpriced, 0) AS unpriced_tokens,
    names.* EXCLUDE (session_id, first_prompt, project, source_agent, is_stub)
FROM names
JOIN (
    SELECT session_id, max(timestamp) AS last_seen, count(*) AS messages
    FROM core.messages WHERE {conditions} GROUP BY ALL
) USING (session_id)
LEFT JOIN (
    SELECT session_id, count(*) AS tool_calls, count(*) FILTER (outcome = 'error') AS failures
    FROM core.tool_uses WHERE {conditions} GROUP BY ALL
) USING (session_id)
LEFT JOIN (
    SELECT session_id, round(sum(cost_usd), 6) AS cost_usd, sum(total_tokens) FILTER (cost_usd IS NULL) AS unpriced
    FROM spend WHERE {conditions} GROUP BY ALL
) USING (session_id)
WHERE {shown}
