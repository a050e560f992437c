swarm_costs AS (
    {swarm_costs}
),
spend AS (
    -- agent-swarm's own figure covers a session or a task, so the usage read from its logs is left out.
    SELECT * FROM core.token_usage AS used
    WHERE NOT EXISTS (FROM swarm_costs WHERE sessionId = used.session_id)
        AND NOT EXISTS (
            FROM core.messages AS logged
            JOIN swarm_costs ON taskId = json_get_string(logged.options, 'source', 'task_id')
            WHERE logged.source_agent = 'agent-swarm'
                AND logged.session_id = used.session_id AND logged.message_id = used.message_id
        )
    UNION ALL BY NAME
    SELECT sessionId AS session_id, timestamp, coalesce(project, 'agent-swarm') AS project,
        'agent-swarm' AS source_agent, model,
        input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, 0 AS reasoning_tokens,
        input_tokens + cache_read_tokens + cache_write_tokens + output_tokens AS total_tokens,
        cost_usd
    FROM swarm_costs LEFT JOIN core.sessions ON session_id = sessionId
)
