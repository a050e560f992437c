-- Each edit, commit, push and pull request, newest first.
SELECT session_id, timestamp, kind, file, lines_added, lines_removed, sha, url, detail, project, message_id, call_id
FROM changes
WHERE kind IS NOT NULL AND {conditions}
