-- What needs attention, the most urgent first.
SELECT finding, source, subject, detail, occurrences, timestamp, session_id
FROM findings
WHERE {conditions}
