-- Work goes into the next commit of its session, or of a subagent or fork of that session.
changes AS (
    SELECT own.*, made.sha AS commit_sha FROM without_commits AS own
    ASOF LEFT JOIN (
        SELECT root_session_id, timestamp, min(sha) AS sha FROM core.git_events WHERE kind = 'commit' GROUP BY ALL
    ) AS made ON own.root_session_id = made.root_session_id AND own.timestamp <= made.timestamp
    WHERE own.kind IS NULL OR own.kind = 'edit'
    UNION ALL BY NAME
    SELECT *, sha AS commit_sha FROM without_commits WHERE kind = 'commit'
)
