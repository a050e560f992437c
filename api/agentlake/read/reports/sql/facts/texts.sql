texts AS NOT MATERIALIZED (
    SELECT session_id, message_id, replace(type, 'tool_', '') AS place, tool_name, variant_data::VARCHAR AS text
    FROM core.parts
    UNION ALL SELECT session_id, message_id, 'record', NULL, options::VARCHAR FROM core.parts
    UNION ALL SELECT session_id, message_id, 'record', NULL, options::VARCHAR FROM core.messages
    UNION ALL SELECT session_id, message_id, 'record', NULL, to_json(content)::VARCHAR FROM core.messages
    UNION ALL SELECT session_id, NULL, 'session', NULL, options::VARCHAR FROM core.sessions
    {tables}
),
spots AS NOT MATERIALIZED (
    SELECT session_id, message_id, timestamp, project, source_agent, {columns} role FROM core.messages
    UNION ALL SELECT session_id, NULL, created_at, project, source_agent, {columns} NULL FROM core.sessions
)
