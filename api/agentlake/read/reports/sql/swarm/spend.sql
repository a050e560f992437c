-- Two sources may be copies of one database.
swarm_costs AS (
    SELECT * EXCLUDE (labels), min(labels) AS labels FROM (
        {swarm_costs}
    )
    GROUP BY ALL
),
-- agent-swarm's own figure covers a session or a task, so the usage of their messages is left out.
covered AS (
    SELECT message_id FROM core.messages
    WHERE source_agent = 'agent-swarm'
        AND (session_id IN (SELECT sessionId FROM swarm_costs)
            OR json_get_string(options, 'source', 'task_id') IN (SELECT taskId FROM swarm_costs))
),
spend AS (
    SELECT {columns} * FROM core.token_usage
    ANTI JOIN swarm_costs ON sessionId = session_id
    ANTI JOIN covered USING (message_id)
    UNION ALL BY NAME
    SELECT {swarm_columns} sessionId AS session_id, timestamp, coalesce(project, 'agent-swarm') AS project,
        'agent-swarm' AS source_agent, model,
        input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, 0 AS reasoning_tokens,
        input_tokens + cache_read_tokens + cache_write_tokens + output_tokens AS total_tokens,
        cost_usd
    FROM swarm_costs LEFT JOIN core.sessions ON session_id = sessionId
)
