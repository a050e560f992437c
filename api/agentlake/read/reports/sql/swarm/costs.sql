SELECT id, sessionId, taskId, TRY_CAST(createdAt AS TIMESTAMPTZ) AS timestamp, model,
    coalesce(inputTokens::BIGINT, 0) AS input_tokens,
    coalesce(cacheReadTokens::BIGINT, 0) AS cache_read_tokens,
    coalesce(cacheWriteTokens::BIGINT, 0) AS cache_write_tokens,
    coalesce(outputTokens::BIGINT, 0) AS output_tokens,
    nullif(totalCostUsd::DOUBLE, 0) AS cost_usd, -- It records 0 where it has no price.
    ({source}, {user}::VARCHAR, {machine}::VARCHAR) AS labels
FROM {schema}.session_costs
