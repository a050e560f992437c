findings(urgency, finding, source, subject, detail, occurrences, timestamp, session_id) AS (
    {checks}
)
