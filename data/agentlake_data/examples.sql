--- Cost

-- What did each person spend on each repository?
SELECT user_name, repo, round(sum(cost_usd), 2) AS cost_usd, sum(total_tokens) AS tokens
FROM token_usage
GROUP BY ALL
ORDER BY cost_usd DESC NULLS LAST;

-- What does each project cost per week?
SELECT date_trunc('week', timestamp)::DATE AS week, project, round(sum(cost_usd), 2) AS cost_usd,
       sum(total_tokens) AS tokens, sum(total_tokens) FILTER (cost_usd IS NULL) AS unpriced_tokens
FROM token_usage
GROUP BY ALL
ORDER BY week DESC, cost_usd DESC;

-- What did each pull request cost?
-- This is what was spent on its branch, after the branch's previous pull request and until it was opened.
SELECT pr.url, pr.user_name, round(sum(u.cost_usd), 2) AS cost_usd, count(DISTINCT u.root_session_id) AS sessions
FROM token_usage u
ASOF JOIN (FROM git_events WHERE kind = 'pull_request') pr
    ON pr.repo = u.repo AND pr.branch = u.branch AND pr.timestamp >= u.timestamp
GROUP BY ALL
ORDER BY cost_usd DESC NULLS LAST;

-- Which sessions cost the most, with their subagents?
SELECT session_id, coalesce(title, first_prompt) AS about, user_name, round(cost_with_subagents_usd, 2) AS cost_usd
FROM session_stats
WHERE kind <> 'subagent'
ORDER BY cost_with_subagents_usd DESC NULLS LAST
LIMIT 20;

-- Which prompts cost the most?
SELECT session_id, turn, prompt, calls, round(cost_usd, 2) AS cost_usd
FROM turns
ORDER BY cost_usd DESC NULLS LAST
LIMIT 20;

-- How much of each model's input comes from the cache?
SELECT model, count(*) AS responses,
       round(100 * sum(cache_read_tokens) / sum(input_tokens + cache_read_tokens + cache_write_tokens)) AS cached_pct
FROM token_usage
GROUP BY model
ORDER BY responses DESC;

-- What share of the cost goes to subagents?
SELECT repo, count(*) FILTER (kind = 'subagent') AS subagents,
       round(100 * sum(cost_usd) FILTER (kind = 'subagent') / sum(cost_usd)) AS subagent_pct
FROM session_stats
GROUP BY repo
ORDER BY subagents DESC;

-- Which costly sessions changed nothing?
SELECT root_session_id, min_by(first_prompt, started_at) AS first_prompt, round(sum(cost_usd), 2) AS cost_usd
FROM session_stats
WHERE root_session_id NOT IN (SELECT root_session_id FROM file_edits UNION SELECT root_session_id FROM git_events)
GROUP BY root_session_id
ORDER BY cost_usd DESC NULLS LAST
LIMIT 20;

--- Failures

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

-- Where was an agent stuck in a retry loop?
-- A loop here is one command that failed three times or more in one turn.
SELECT session_id, turn, command, count(*) AS failures, mode(error_signature) AS error
FROM tool_uses
WHERE (outcome = 'error' OR tests_failed) AND command IS NOT NULL
GROUP BY ALL
HAVING failures >= 3
ORDER BY failures DESC
LIMIT 20;

-- Which MCP server is the flakiest?
SELECT mcp_server, count(*) AS calls, round(100 * avg((outcome = 'error')::INT), 1) AS error_percent,
       mode(error_signature) AS usual_error
FROM tool_uses
WHERE mcp_server IS NOT NULL
GROUP BY mcp_server
ORDER BY error_percent DESC;

-- In which repositories do the tests fail most?
-- This counts a failed run even if a pipe hid its exit code.
SELECT repo, program, count(*) AS failed_runs, count(DISTINCT session_id) AS sessions
FROM tool_uses
WHERE tests_failed
GROUP BY ALL
ORDER BY failed_runs DESC;

-- On which days did the API fail, or limit us?
SELECT timestamp::DATE AS day, kind, count(*) AS events, count(DISTINCT user_name) AS people
FROM session_events
WHERE kind IN ('api_error', 'rate_limit')
GROUP BY ALL
ORDER BY day DESC;

-- What do people refuse to let agents do?
SELECT tool_name, program, count(*) AS refusals, any_value(coalesce(command, file_path)) AS example
FROM tool_uses
WHERE outcome = 'declined'
GROUP BY ALL
ORDER BY refusals DESC
LIMIT 20;

--- Time

-- Which turns were the slowest?
SELECT session_id, turn, prompt, round(duration_ms / 60000, 1) AS minutes, calls, failures
FROM turns
ORDER BY duration_ms DESC
LIMIT 20;

-- How long does a turn take with each agent?
SELECT source_agent, count(*) AS turns, round(median(duration_ms) / 1000) AS median_seconds,
       round(quantile_cont(duration_ms, 0.95) / 1000) AS p95_seconds, round(100 * avg(interrupted::INT)) AS stopped_pct
FROM turns
GROUP BY source_agent;

-- What did people say right after they stopped an agent?
SELECT session_id, stopped.prompt AS asked, following.prompt AS then_said
FROM turns stopped
JOIN turns AS following USING (session_id)
WHERE stopped.interrupted AND following.turn = stopped.turn + 1
ORDER BY following.started_at DESC
LIMIT 20;

-- Which programs do agents wait for the longest?
SELECT program, count(*) AS calls, round(sum(duration_ms) / 60000, 1) AS minutes
FROM tool_uses
WHERE program IS NOT NULL
GROUP BY program
ORDER BY minutes DESC NULLS LAST
LIMIT 20;

-- Which sessions ran out of context?
SELECT session_id, s.title, s.turns, count(*) AS compactions
FROM session_events e
JOIN session_stats s USING (session_id)
WHERE e.kind = 'compaction'
GROUP BY ALL
ORDER BY compactions DESC
LIMIT 20;

--- Changes

-- Which sessions touched a file?
SELECT session_id, user_name, branch, max(timestamp) AS latest, sum(lines_added) AS added, sum(lines_removed) AS removed
FROM file_edits
WHERE repo_path = 'src/orders/refunds.py'
GROUP BY ALL
ORDER BY latest DESC;

-- Which files are changed again and again?
SELECT repo, repo_path, count(*) AS edits, count(DISTINCT root_session_id) AS sessions
FROM file_edits
WHERE repo_path IS NOT NULL
GROUP BY ALL
ORDER BY sessions DESC, edits DESC
LIMIT 20;

-- Which prompt led to each commit?
SELECT g.timestamp, g.repo, g.sha, g.detail AS subject, t.prompt, session_id
FROM git_events g
LEFT JOIN turns t USING (session_id, turn)
WHERE g.kind = 'commit'
ORDER BY g.timestamp DESC
LIMIT 20;

-- What did each person ship per week?
SELECT date_trunc('week', timestamp)::DATE AS week, user_name, count(*) FILTER (kind = 'commit') AS commits,
       count(*) FILTER (kind = 'pull_request') AS pull_requests
FROM git_events
GROUP BY ALL
ORDER BY week DESC, commits DESC;

--- Finding and reading

-- What did people type lately?
SELECT started_at, user_name, repo, prompt
FROM turns
ORDER BY started_at DESC
LIMIT 20;

-- Which sessions ran a given command?
SELECT timestamp, session_id, project, command, outcome
FROM tool_uses
WHERE command LIKE '%git %'
ORDER BY timestamp DESC
LIMIT 20;

-- Which sessions mention all of some words?
SELECT session_id, project, count(*) AS messages, max(timestamp) AS latest
FROM messages
WHERE contains_tokens(search_text, 'test fails') AND NOT is_copy
GROUP BY ALL
ORDER BY messages DESC
LIMIT 20;

-- Which messages are most about a topic?
SELECT _score, session_id, role, search_text
FROM fts('messages', 'tests timeout -flaky')
ORDER BY _score DESC
LIMIT 10;

-- Which tool results hold a phrase?
SELECT m.timestamp, session_id, message_id, p.tool_name
FROM fts('parts', '"connection refused"') p
JOIN messages m USING (session_id, message_id)
WHERE p.type = 'tool_result'
ORDER BY m.timestamp DESC
LIMIT 20;

-- What was said in the latest session, in order?
-- Timestamps can tie or run backwards, and seq cannot.
SELECT seq, role, search_text
FROM messages
WHERE session_id = (SELECT max_by(session_id, started_at) FROM turns) AND search_text IS NOT NULL
ORDER BY seq;

-- Which sessions started the most subagents?
SELECT parent_session_id AS session_id, count(*) AS subagents, list(DISTINCT s.source_agent) AS kinds
FROM sessions s
JOIN session_stats USING (session_id)
WHERE kind = 'subagent'
GROUP BY parent_session_id
ORDER BY subagents DESC
LIMIT 20;

-- Which sessions has the store taken in or changed since yesterday?
-- A daily export finds its late arrivals in this way.
SELECT session_id, started_at, synced_at
FROM session_stats
WHERE synced_at >= now() - INTERVAL 1 DAY
ORDER BY started_at;
