-- What came of the work, beside all that was spent in the same group.
SELECT *,
    round(cost_usd / nullif(commits, 0), 6) AS cost_per_commit_usd,
    round(cost_usd / nullif(pull_requests, 0), 6) AS cost_per_pull_request_usd
FROM (
    SELECT {keys}
        count(DISTINCT file) AS files,
        count(file) AS edits,
        CASE WHEN count(file) = 0 THEN 0 ELSE sum(lines_added) END AS lines_added,
        CASE WHEN count(file) = 0 THEN 0 ELSE sum(lines_removed) END AS lines_removed,
        count(*) FILTER (kind = 'commit') AS commits,
        count(*) FILTER (kind = 'push') AS pushes,
        count(*) FILTER (kind = 'pull_request') AS pull_requests,
        round(sum(cost_usd), 6) AS cost_usd,
        coalesce(sum(total_tokens) FILTER (cost_usd IS NULL), 0) AS unpriced_tokens,
        count(DISTINCT session_id) AS sessions
    FROM changes
    WHERE {conditions}
    GROUP BY ALL
)
