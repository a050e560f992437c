SELECT 6, 'model has no price', NULL::VARCHAR, model,
    sum(total_tokens) || ' tokens are in no cost', count(*), max(timestamp), arg_max(session_id, timestamp)
FROM core.token_usage WHERE cost_usd IS NULL AND total_tokens > 0 GROUP BY model
UNION ALL
SELECT 7, 'call never finished', NULL, string_agg(DISTINCT tool_name, ', ' ORDER BY tool_name),
    'no result was recorded', count(*), max(timestamp), session_id
FROM core.tool_uses WHERE outcome = 'unfinished' GROUP BY session_id
