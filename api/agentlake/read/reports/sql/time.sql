-- Where the time went. A turn belongs to the period in which it began.
SELECT {keys}
    count(turn_ms) AS turns,
    sum(turn_ms) AS active_ms,
    median(turn_ms)::BIGINT AS median_turn_ms,
    quantile_cont(turn_ms, 0.95)::BIGINT AS p95_turn_ms,
    count(*) FILTER (kind = 'interruption') AS interruptions,
    count(*) FILTER (kind = 'api_error') AS api_errors,
    count(*) FILTER (kind = 'rate_limit') AS rate_limits,
    count(*) FILTER (kind = 'compaction') AS compactions,
    count(outcome) AS tool_calls,
    sum(call_ms) AS tool_ms,
    count(*) FILTER (outcome = 'error') AS failures,
    CASE WHEN count(*) FILTER (outcome = 'error') = 0 THEN 0 ELSE sum(call_ms) FILTER (outcome = 'error') END AS failed_ms,
    CASE WHEN count(*) FILTER (failed) = 0 THEN 0 ELSE sum(retry_ms) END AS retry_ms,
    count(DISTINCT session_id) AS sessions
FROM moments
WHERE {conditions}
GROUP BY ALL
