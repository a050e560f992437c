UNION ALL
SELECT session_id, unnest(message_ids), place, tool_name, true, kind, secret_id
FROM (VALUES
{values}
) AS exposed (session_id, place, tool_name, kind, secret_id, message_ids)
