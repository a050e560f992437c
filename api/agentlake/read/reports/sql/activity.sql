-- What happened. History that a fork copied is in messages and prompts again, and in tool_calls once.
SELECT {keys}
    count(DISTINCT session_id) AS sessions,
    count(*) FILTER (is_prompt) AS prompts,
    count(*) FILTER (is_message) AS messages,
    count(outcome) AS tool_calls,
    count(*) FILTER (outcome = 'error') AS failures,
    min(timestamp) AS first_seen,
    max(timestamp) AS last_seen
FROM happenings
WHERE {conditions}
GROUP BY ALL
