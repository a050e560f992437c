seen AS (
    SELECT session_id, message_id, place, tool_name, false AS is_exposed,
        unnest(regexp_extract_all(text, {placeholder}, 1)) AS kind,
        unnest(regexp_extract_all(text, {placeholder}, 2)) AS secret_id
    FROM texts
    WHERE contains(text, {opening})
    {exposed}
),
sightings AS (
    SELECT DISTINCT kind, secret_id, is_exposed, tool_name, seen.session_id, seen.message_id,
        timestamp, project, source_agent, {columns}
        CASE WHEN seen.place <> 'text' THEN seen.place WHEN role = 'assistant' THEN 'answer' ELSE 'prompt' END AS place
    FROM seen
    LEFT JOIN spots ON seen.session_id = spots.session_id AND seen.message_id IS NOT DISTINCT FROM spots.message_id
    -- A raw record repeats what its parts hold.
    QUALIFY seen.place <> 'record'
        OR bool_and(seen.place = 'record') OVER (PARTITION BY seen.session_id, timestamp, secret_id)
)
