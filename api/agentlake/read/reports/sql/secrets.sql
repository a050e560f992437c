-- The secrets that were seen, with the latest sighting as the example. An exposed one is stored as it was written.
SELECT {keys}
    count(DISTINCT secret_id) AS secrets,
    count(*) AS sightings,
    count(*) FILTER (is_exposed) AS exposed,
    count(DISTINCT session_id) AS sessions,
    string_agg(DISTINCT place, ', ' ORDER BY place) AS places,
    min(timestamp) AS first_seen,
    max(timestamp) AS last_seen,
    (max((timestamp, session_id, message_id)) FILTER (session_id IS NOT NULL))[2] AS example_session,
    (max((timestamp, session_id, message_id)) FILTER (session_id IS NOT NULL))[3] AS example_message
FROM sightings
WHERE {conditions}
GROUP BY ALL
