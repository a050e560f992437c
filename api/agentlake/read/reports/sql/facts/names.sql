names AS (
    SELECT session_id, project, source_agent, title, kind, repo, user_name, turns, active_ms, cost_with_subagents_usd,
        coalesce(left(nullif(first_prompt, ''), 200), opening, title, root_prompt) AS first_prompt,
        CASE WHEN kind = 'subagent' THEN opening IS NOT DISTINCT FROM 'Warmup' OR (opening IS NULL AND calls = 0)
            ELSE turns = 0 AND calls = 0 AND total_tokens IS NULL END AS is_stub
    FROM core.session_stats
    LEFT JOIN (SELECT session_id AS root_session_id, left(first_prompt, 200) AS root_prompt FROM core.session_stats)
        USING (root_session_id)
)
