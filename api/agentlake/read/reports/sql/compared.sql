,
totals AS (
    {totals}
),
earlier AS (
    SELECT {keys} {measure} AS previous_{column}
    FROM {facts}
    WHERE {conditions}
    GROUP BY ALL
)
FROM (
    SELECT totals.*, previous_{column}, round(100 * ({column} / nullif(previous_{column}, 0) - 1), 1) AS change_pct
    FROM totals LEFT JOIN earlier ON {matches}
)
