-- What needs attention, the most urgent first.
WITH {relations}
SELECT finding, source, subject, detail, occurrences, timestamp, session_id
FROM findings
WHERE {conditions}
ORDER BY urgency, finding, source, timestamp DESC, subject, detail
