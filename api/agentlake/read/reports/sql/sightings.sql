-- Each place in which a secret was seen, newest first.
SELECT session_id, timestamp, kind, secret_id, place, tool_name, is_exposed, project, source_agent, message_id
FROM sightings
WHERE {conditions}
