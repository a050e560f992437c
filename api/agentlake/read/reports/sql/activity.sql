-- What happened. History that a fork copied is in messages and prompts again, and in tool_calls once.
WITH events AS (
    SELECT session_id, timestamp, project, source_agent,
        true AS is_message, role = 'user' AND search_text IS NOT NULL AS is_prompt, NULL AS outcome
    FROM core.messages
    UNION ALL
    SELECT session_id, timestamp, project, source_agent, false, false, outcome
    FROM core.tool_uses
)
SELECT {keys}
    count(DISTINCT session_id) AS sessions,
    count(*) FILTER (is_prompt) AS prompts,
    count(*) FILTER (is_message) AS messages,
    count(outcome) AS tool_calls,
    count(*) FILTER (outcome = 'error') AS failures,
    min(timestamp) AS first_seen,
    max(timestamp) AS last_seen
FROM events
WHERE {conditions}
GROUP BY ALL
ORDER BY {newest_first} messages DESC, {key_names} last_seen
