-- Which tools fail most?
SELECT tool_name, count(*) AS calls, count(*) FILTER (outcome = 'error') AS errors,
       round(100 * errors / calls, 1) AS error_percent
FROM tool_uses
GROUP BY tool_name
ORDER BY errors DESC, calls DESC
LIMIT 20;

-- Why do they fail?
SELECT tool_name, error_signature, count(*) AS errors, any_value(session_id) AS example_session
FROM tool_uses
WHERE outcome = 'error'
GROUP BY ALL
ORDER BY errors DESC
LIMIT 20;

-- Which sessions ran a given command?
SELECT timestamp, session_id, project, command, outcome
FROM tool_uses
WHERE command LIKE '%git %'
ORDER BY timestamp DESC
LIMIT 20;

-- What does each project cost per week?
SELECT date_trunc('week', timestamp)::DATE AS week, project, round(sum(cost_usd), 2) AS cost_usd,
       sum(total_tokens) AS tokens, sum(total_tokens) FILTER (cost_usd IS NULL) AS unpriced_tokens
FROM token_usage
GROUP BY ALL
ORDER BY week DESC, cost_usd DESC;

-- How much of each model's input comes from the cache?
SELECT model, count(*) AS responses,
       round(100 * sum(cache_read_tokens) / sum(input_tokens + cache_read_tokens + cache_write_tokens)) AS cached_percent
FROM token_usage
GROUP BY model
ORDER BY responses DESC;

-- Which sessions mention all of some words?
SELECT session_id, project, count(*) AS messages, max(timestamp) AS latest
FROM messages
WHERE contains_tokens(search_text, 'test fails')
GROUP BY ALL
ORDER BY messages DESC
LIMIT 20;

-- Which messages are most about a topic?
SELECT _score, session_id, role, search_text
FROM fts('messages', 'tests timeout -flaky')
ORDER BY _score DESC
LIMIT 10;

-- What did people type lately?
SELECT timestamp, project, search_text
FROM messages
WHERE role = 'user' AND search_text IS NOT NULL AND source_agent NOT LIKE '%/%'
ORDER BY timestamp DESC
LIMIT 20;

-- Which tool results hold a given text?
SELECT m.timestamp, p.session_id, p.tool_name, json_get_string(p.variant_data, 'result') AS result
FROM parts p
JOIN messages m USING (session_id, message_id)
WHERE p.type = 'tool_result' AND json_get_string(p.variant_data, 'result') ILIKE '%no such file%'
ORDER BY m.timestamp DESC
LIMIT 20;

-- Which programs does the Bash tool start?
SELECT split_part(json_get_string(variant_data, 'params', 'command'), ' ', 1) AS program, count(*) AS calls
FROM parts
WHERE type = 'tool_call' AND tool_name = 'Bash'
GROUP BY program
ORDER BY calls DESC
LIMIT 20;

-- Which sessions started the most subagents?
SELECT parent_session_id AS session_id, count(*) AS subagents, list(DISTINCT source_agent) AS kinds
FROM sessions
WHERE source_agent LIKE '%/%'
GROUP BY parent_session_id
ORDER BY subagents DESC
LIMIT 20;
