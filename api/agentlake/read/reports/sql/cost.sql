-- Estimated spend. Tokens without a known price are in unpriced_tokens, and not in cost_usd.
WITH {relations}
SELECT {keys}
    round(sum(cost_usd), 6) AS cost_usd,
    if(count(*) = 0, 0, sum(total_tokens)) AS total_tokens,
    coalesce(sum(total_tokens) FILTER (cost_usd IS NULL), 0) AS unpriced_tokens,
    sum(input_tokens) AS input_tokens,
    sum(cache_read_tokens) AS cache_read_tokens,
    sum(cache_write_tokens) AS cache_write_tokens,
    sum(output_tokens) AS output_tokens,
    sum(reasoning_tokens) AS reasoning_tokens,
    count(DISTINCT session_id) AS sessions
FROM spend
WHERE {conditions}
GROUP BY ALL
ORDER BY {newest_first} cost_usd DESC NULLS LAST, {key_names} total_tokens
