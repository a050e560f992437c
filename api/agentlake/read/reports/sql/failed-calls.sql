-- Each failed tool call, newest first.
SELECT session_id, timestamp, tool_name, error_signature, coalesce(command, file_path) AS command_or_file,
    exit_code, project, source_agent, message_id
FROM uses
WHERE outcome = 'error' AND {conditions}
