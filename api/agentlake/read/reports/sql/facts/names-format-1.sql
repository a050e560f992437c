names AS (
    SELECT session_id, any_value(project) AS project, any_value(source_agent) AS source_agent,
        arg_min(left(search_text, 200), (timestamp, message_id)) FILTER (role = 'user') AS first_prompt,
        false AS is_stub
    FROM core.messages GROUP BY ALL
)
