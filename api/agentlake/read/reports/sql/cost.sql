-- Estimated spend. Tokens without a known price are in unpriced_tokens, and not in cost_usd.
SELECT {keys}
    round(sum(cost_usd), 6) AS cost_usd,
    if(count(*) = 0, 0, sum(total_tokens)) AS total_tokens,
    coalesce(sum(total_tokens) FILTER (cost_usd IS NULL), 0) AS unpriced_tokens,
    sum(input_tokens) AS input_tokens,
    sum(cache_read_tokens) AS cache_read_tokens,
    sum(cache_write_tokens) AS cache_write_tokens,
    sum(output_tokens) AS output_tokens,
    sum(reasoning_tokens) AS reasoning_tokens,
    count(DISTINCT session_id) AS sessions,
    round(100 * sum(cache_read_tokens) / nullif(
        sum(coalesce(input_tokens, 0) + cache_read_tokens + coalesce(cache_write_tokens, 0)), 0
    ), 1) AS cache_hit_pct
FROM spend
WHERE {conditions}
GROUP BY ALL
