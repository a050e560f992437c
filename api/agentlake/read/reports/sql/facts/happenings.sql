happenings AS NOT MATERIALIZED (
    SELECT session_id, timestamp, project, source_agent, {columns}
        true AS is_message, role = 'user' AND search_text IS NOT NULL AS is_prompt, NULL AS outcome
    FROM core.messages
    UNION ALL
    SELECT session_id, timestamp, project, source_agent, {columns} false, false, outcome
    FROM core.tool_uses
)
