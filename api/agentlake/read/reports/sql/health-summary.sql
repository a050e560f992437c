-- How much needs attention, the most urgent first.
SELECT {keys}
    count(*) AS findings,
    sum(occurrences) AS occurrences,
    max(timestamp) AS last_seen
FROM findings
WHERE {conditions}
GROUP BY ALL
