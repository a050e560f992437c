-- What the totals of the cost report leave out, or know only roughly.
WITH {relations},
spent AS (
    SELECT session_id, count(*) FILTER (cost_usd IS NULL) AS unpriced FROM spend WHERE {conditions} GROUP BY ALL
),
silent AS (
    FROM (SELECT *, created_at AS timestamp, NULL::VARCHAR AS model FROM ({sessions}) WHERE coverage = 'not_recorded')
    ANTI JOIN spend USING (session_id)
)
SELECT coalesce(sum(unpriced), 0),
    count(*) FILTER (coverage = 'lower_bound'),
    count(*) FILTER (coverage = 'totals'),
    (SELECT count(*) FROM silent WHERE {conditions})
FROM spent LEFT JOIN ({sessions}) USING (session_id)
