changes AS (
    SELECT session_id, timestamp, project, source_agent, {columns} lines_added, lines_removed,
        coalesce(repo || '/' || repo_path, path) AS file
    FROM core.file_edits
    UNION ALL BY NAME
    SELECT session_id, timestamp, project, source_agent, {columns} kind FROM core.git_events
    UNION ALL BY NAME
    SELECT session_id, timestamp, project, source_agent, {columns} cost_usd, total_tokens FROM spend
)
