{name} AS (
    SELECT session_id, timestamp, project, source_agent, {columns} message_id, call_id, 'edit' AS kind,
        lines_added, lines_removed, coalesce(repo || '/' || repo_path, path) AS file
    FROM core.file_edits
    UNION ALL BY NAME
    SELECT session_id, timestamp, project, source_agent, {columns} message_id, call_id, kind, sha, url, detail
    FROM core.git_events
    UNION ALL BY NAME
    SELECT session_id, timestamp, project, source_agent, {columns} cost_usd, total_tokens FROM spend
)
