-- What agents ask about transcripts.
SELECT role, count(*) FROM messages GROUP BY role ORDER BY 2 DESC, 1;

SELECT source_agent, count(*) AS sessions, min(created_at), max(created_at) FROM sessions GROUP BY 1;

SELECT project, count(DISTINCT session_id) AS sessions, count(*) / count(DISTINCT session_id) AS per_session
FROM messages WHERE source_agent NOT LIKE '%/%' GROUP BY project;

SELECT date_trunc('day', timestamp) AS day, count(*) AS n FROM messages
WHERE timestamp >= '2026-06-01' AND timestamp < '2026-06-08' GROUP BY 1 ORDER BY 1;

SELECT CAST(timestamp AS DATE) AS day, count(DISTINCT session_id) FROM messages GROUP BY CAST(timestamp AS DATE);

SELECT to_char(timestamp, '%Y-%m') AS month, role, count(*) AS n FROM messages GROUP BY month, role;

SELECT extract(hour FROM timestamp) AS hour, count(*) FROM messages WHERE role = 'user' GROUP BY 1 ORDER BY 1;

SELECT date_part('dow', timestamp AT TIME ZONE 'Europe/Berlin') AS weekday, count(*) AS n FROM messages GROUP BY 1;

SELECT date_bin(INTERVAL '6 hours', timestamp) AS bucket, count(*) FROM messages GROUP BY bucket ORDER BY bucket;

SELECT substr(CAST(timestamp AS VARCHAR), 1, 13) AS hour, count(*) AS n FROM messages GROUP BY 1;

SELECT count(*) FROM messages WHERE timestamp > now() - INTERVAL '50 years' AND timestamp::date <> current_date;

SELECT tool_name, count(*) AS calls FROM parts WHERE type = 'tool_call' GROUP BY tool_name ORDER BY calls DESC, 1;

SELECT tool_name, count(*) AS total, sum(CASE WHEN is_failure THEN 1 ELSE 0 END) AS failed,
  round(100.0 * sum(CASE WHEN is_failure THEN 1 ELSE 0 END) / count(*), 1) AS pct
FROM parts WHERE type = 'tool_result' GROUP BY 1 HAVING count(*) >= 2;

SELECT tool_name, 100 * count(*) FILTER (WHERE is_failure) / count(*) FROM parts WHERE type = 'tool_result' GROUP BY 1;

SELECT tool_name, round(sum(CAST(is_failure AS INT))::numeric / count(*), 3) AS rate
FROM parts WHERE type = 'tool_result' GROUP BY 1;

SELECT tool_name, CAST(count(*) FILTER (WHERE is_failure) AS FLOAT) / nullif(count(*), 0) AS rate FROM parts GROUP BY 1;

SELECT tool_name, round(count(*) * 100.0 / sum(count(*)) OVER (), 2) AS share FROM parts GROUP BY tool_name;

SELECT json_extract(variant_data, '$.params.command') AS command, count(*) FROM parts
WHERE tool_name = 'Bash' AND type = 'tool_call' GROUP BY 1;

SELECT count(*) FROM parts WHERE json_extract(variant_data, '$.name') = 'Bash';

SELECT count(*) FROM parts WHERE json_extract(variant_data, 'name') IN ('"Bash"', '"Read"');

SELECT coalesce(json_extract(variant_data, '$.params.file_path'), 'none') AS path, count(*) AS n FROM parts GROUP BY 1;

SELECT split_part(trim(BOTH '"' FROM json_extract(variant_data, '$.params.command')), ' ', 1) AS program, count(*) AS n
FROM parts WHERE type = 'tool_call' GROUP BY program;

SELECT session_id, substr(json_extract(variant_data, '$.result'), 1, 40) FROM parts
WHERE is_failure AND json_extract(variant_data, '$.result') ILIKE '%failed%';

SELECT count(*) FROM parts WHERE json_extract(variant_data, '$.result') LIKE '%101\\n\\u001b[31m%';

SELECT tool_name, max(length(json_extract(variant_data, '$.result'))) AS longest,
  CAST(avg(length(json_extract(variant_data, '$.result'))) AS BIGINT) AS mean
FROM parts WHERE type = 'tool_result' GROUP BY 1 ORDER BY longest DESC, 1;

SELECT CASE WHEN starts_with(json_extract(variant_data, '$.result'), '"') THEN 'text' ELSE 'other' END AS shape, count(*)
FROM parts WHERE type = 'tool_result' GROUP BY 1;

SELECT json_get_string(variant_data, 'result'), count(*) FROM parts GROUP BY json_get_string(variant_data, 'result');

SELECT json_get_string(json_get(variant_data, 'params'), 'file_path') AS file, count(*) AS edits FROM parts
WHERE tool_name IN ('Edit', 'Write', 'Read') GROUP BY file;

SELECT regexp_match(json_get_string(variant_data, 'params', 'file_path'), '\.(\w+)$')[1] AS suffix, count(*) AS n
FROM parts GROUP BY 1;

SELECT regexp_replace(json_get_string(variant_data, 'params', 'command'), '^(\S+)\s+(\S+).*', '$1 $2') AS verb
FROM parts WHERE regexp_like(json_get_string(variant_data, 'params', 'command'), '\b(git|cargo)\b');

SELECT json_get_int(variant_data, 'params', 'timeout') / 1000 AS seconds,
  json_get_bool(variant_data, 'params', 'run_in_background') AS background FROM parts WHERE tool_name = 'Bash';

SELECT count(*) FROM parts WHERE json_extract(variant_data, '$.params.limit') > 5;

SELECT json_array_length(variant_data, '$.params.todos') AS todos, json_extract(variant_data, '$.params.todos[1].status')
FROM parts WHERE json_exists(variant_data, '$.params.todos');

SELECT tool_name FROM parts WHERE tool_name LIKE 'mcp\_\_%' GROUP BY 1;

SELECT json_get_string(options, 'anthropic', 'model') AS model,
  sum(json_get_int(options, 'anthropic', 'usage', 'output_tokens')) AS output FROM messages GROUP BY 1 ORDER BY 2 DESC;

WITH responses AS (
  SELECT session_id, json_get_string(options, 'anthropic', 'id') AS id,
    max(CAST(json_extract(options, '$.anthropic.usage.input_tokens') AS BIGINT)) AS input,
    max(json_get_float(options, 'anthropic', 'usage', 'output_tokens')) AS output
  FROM messages WHERE role = 'assistant' GROUP BY 1, 2)
SELECT session_id, sum(input) / 1000 AS thousands, round(sum(input) * 3 / 1e6 + sum(output) * 15 / 1e6, 4) AS usd
FROM responses GROUP BY session_id;

SELECT json_get_string(options, 'source', 'git_branch') AS branch, count(*) FROM messages GROUP BY 1 ORDER BY 1 DESC;

SELECT session_id, message_id, timestamp FROM messages WHERE contains_tokens(search_text, 'OCC retry')
ORDER BY timestamp DESC LIMIT 5;

SELECT count(*) FROM messages WHERE contains_tokens(search_text, 'occ retry');

SELECT count(DISTINCT session_id) FROM messages WHERE contains_tokens(lower(search_text), 'forty two');

SELECT count(*) FROM messages WHERE search_text LIKE '%50\%%' OR search_text ILIKE '%résumé%';

SELECT session_id, first_value(left(search_text, 30) ORDER BY timestamp) AS opening, max(timestamp) AS at
FROM messages WHERE role = 'user' AND search_text IS NOT NULL GROUP BY session_id ORDER BY at DESC;

SELECT session_id, search_text FROM (
  SELECT *, row_number() OVER (PARTITION BY session_id ORDER BY timestamp DESC, message_id) AS rn
  FROM messages WHERE role = 'assistant') WHERE rn = 1;

SELECT session_id, max(timestamp) - min(timestamp) AS duration FROM messages GROUP BY 1 ORDER BY duration DESC;

SELECT session_id, round(extract(epoch FROM max(timestamp) - min(timestamp)) / 60, 1) AS minutes FROM messages GROUP BY 1;

SELECT session_id, (CAST(max(timestamp) AS BIGINT) - CAST(min(timestamp) AS BIGINT)) / 1000000 AS seconds
FROM messages GROUP BY 1;

WITH gaps AS (
  SELECT session_id, to_unixtime(timestamp) - to_unixtime(lag(timestamp) OVER (PARTITION BY session_id ORDER BY timestamp)) AS gap
  FROM messages)
SELECT session_id, sum(least(gap, 300)) / 60 AS active, median(gap), approx_percentile_cont(gap, 0.95) AS p95
FROM gaps GROUP BY 1;

SELECT c.tool_name, avg(date_part('epoch', rm.timestamp - cm.timestamp)) AS seconds, count(*) AS n
FROM parts c
JOIN parts r ON r.session_id = c.session_id AND r.call_id = c.call_id AND r.type = 'tool_result'
JOIN messages cm ON cm.session_id = c.session_id AND cm.message_id = c.message_id
JOIN messages rm ON rm.session_id = r.session_id AND rm.message_id = r.message_id
WHERE c.type = 'tool_call' GROUP BY c.tool_name;

SELECT m.project, p.tool_name, count(*), min(m.timestamp) FROM parts p JOIN messages m USING (session_id, message_id)
WHERE p.is_failure = true GROUP BY 1, 2;

SELECT session_id, string_agg(tool_name, ' > ' ORDER BY message_id) AS sequence,
  array_agg(DISTINCT tool_name ORDER BY tool_name) AS tools FROM parts WHERE type = 'tool_call' GROUP BY 1;

SELECT previous || ' -> ' || tool_name AS pair, count(*) AS n FROM (
  SELECT tool_name, lag(tool_name) OVER (PARTITION BY session_id ORDER BY message_id) AS previous
  FROM parts WHERE type = 'tool_call') t WHERE previous IS NOT NULL GROUP BY 1;

SELECT s.session_id, count(c.session_id) AS children FROM sessions s
LEFT JOIN sessions c ON c.parent_session_id = s.session_id GROUP BY s.session_id;

WITH RECURSIVE tree AS (
  SELECT session_id, 0 AS depth FROM sessions WHERE parent_session_id IS NULL
  UNION ALL SELECT s.session_id, depth + 1 FROM sessions s JOIN tree ON s.parent_session_id = tree.session_id)
SELECT depth, count(*) FROM tree GROUP BY depth;

SELECT session_id FROM sessions s
WHERE NOT EXISTS (SELECT 1 FROM parts p WHERE p.session_id = s.session_id AND p.tool_name = 'Bash');

SELECT 'sessions' AS kind, count(*) FROM sessions UNION ALL SELECT 'messages', count(*) FROM messages
UNION ALL SELECT 'parts', count(*) FROM parts;

SELECT length(search_text) / 10 * 10 AS bucket, count(*) AS n, repeat('#', CAST(count(*) / 3 AS INT)) AS bar
FROM messages WHERE search_text IS NOT NULL GROUP BY 1 ORDER BY 1;

SELECT word, count(*) AS n FROM (SELECT unnest(string_to_array(lower(search_text), ' ')) AS word FROM messages)
WHERE length(word) > 4 GROUP BY word ORDER BY n DESC, word LIMIT 10;

SELECT regexp_replace(project, '^.*/', '') AS name, concat_ws(' ', count(*), 'since', min(created_at)) AS summary,
  approx_distinct(source_agent) AS agents FROM sessions GROUP BY 1;

SELECT message_id, substr(search_text, greatest(position('cache' IN search_text) - 10, 1), 25) AS snippet FROM messages
WHERE search_text ~ 'cache' AND (timestamp < TIMESTAMP '2026-06-05T00:00:00Z' OR message_id < 'm100');
