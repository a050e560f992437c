-- Time windows
SELECT status, COUNT(*) FROM agent_tasks WHERE createdAt > datetime('now', '-7 days') GROUP BY status;
SELECT status, COUNT(*) AS n FROM agent_tasks GROUP BY status ORDER BY n DESC;
SELECT date(createdAt) AS day, count(*) FROM agent_tasks GROUP BY day ORDER BY day DESC LIMIT 14;
SELECT strftime('%H', createdAt) hour, count(*) c FROM events GROUP BY 1 ORDER BY c DESC LIMIT 5;
SELECT strftime('%Y-W%W', createdAt) AS week, sum(status = 'failed'), sum(status = 'completed') FROM agent_tasks GROUP BY week;
SELECT CASE CAST(strftime('%w', createdAt) AS INTEGER) WHEN 0 THEN 'Sun' WHEN 6 THEN 'Sat' ELSE 'week' END AS d, count(*) FROM agent_tasks GROUP BY d;
SELECT id, round((julianday(finishedAt) - julianday(createdAt)) * 1440, 1) AS minutes FROM agent_tasks WHERE finishedAt IS NOT NULL ORDER BY minutes DESC LIMIT 10;
SELECT id, CAST((julianday(finishedAt) - julianday(startedAt)) * 86400 AS INTEGER) AS seconds FROM script_runs;
SELECT scriptName, avg(strftime('%s', finishedAt) - strftime('%s', startedAt)) FROM script_runs GROUP BY scriptName;
SELECT kind, max(unixepoch(finishedAt) - unixepoch(startedAt)), min(startedAt) FROM script_runs GROUP BY kind;
SELECT count(*) FROM agent_tasks WHERE createdAt >= strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-72 hours');
SELECT count(*) FROM agent_tasks WHERE datetime(createdAt) BETWEEN datetime('now', '-14 days') AND datetime('now', '-7 days');
SELECT count(*) FROM agent_tasks WHERE julianday('now') - julianday(lastUpdatedAt) > 3 AND status NOT IN ('completed', 'cancelled');
SELECT count(*) FROM session_costs WHERE createdAt >= date('now', 'start of month');
SELECT date(createdAt, 'weekday 0', '-6 days') AS monday, round(sum(totalCostUsd), 2) FROM session_costs GROUP BY monday;
SELECT substr(createdAt, 1, 13) AS hour, count(*) FROM session_logs GROUP BY hour ORDER BY 2 DESC, 1 LIMIT 5;
SELECT key, datetime(updated_at / 1000, 'unixepoch') FROM kv_entries ORDER BY updated_at DESC LIMIT 5;
SELECT count(*) FROM kv_entries WHERE updated_at > (strftime('%s', 'now') - 86400 * 5) * 1000;
SELECT datetime((unixepoch(createdAt) / 21600) * 21600, 'unixepoch') AS bucket, count(*) FROM events GROUP BY bucket LIMIT 12;
SELECT id FROM agent_tasks WHERE datetime(createdAt, '+' || priority || ' minutes') < datetime(finishedAt) LIMIT 20;
WITH RECURSIVE days(d) AS (SELECT date('now', '-13 days') UNION ALL SELECT date(d, '+1 day') FROM days WHERE d < date('now'))
SELECT d, count(t.id) FROM days LEFT JOIN agent_tasks t ON date(t.createdAt) = d GROUP BY d;
SELECT min(createdAt), max(createdAt), count(*), typeof(max(createdAt)) FROM agent_log;

-- Cost
SELECT a.name, round(sum(c.totalCostUsd), 2) AS cost, count(DISTINCT c.taskId) AS tasks
FROM session_costs c JOIN agents a ON a.id = c.agentId GROUP BY a.id ORDER BY cost DESC;
SELECT t.id, substr(t.task, 1, 60), sum(c.totalCostUsd) FROM agent_tasks t JOIN session_costs c ON c.taskId = t.id GROUP BY t.id ORDER BY 3 DESC LIMIT 10;
SELECT a.name, coalesce(sum(c.totalCostUsd), 0) FROM agents a LEFT JOIN session_costs c ON c.agentId = a.id AND c.isError GROUP BY a.name;
SELECT model, sum(inputTokens), sum(outputTokens), sum(cacheReadTokens) * 100 / sum(cacheReadTokens + inputTokens) AS hit FROM session_costs GROUP BY model;
SELECT t.source, printf('$%.2f', total(c.totalCostUsd)) AS spend, printf('%,d', sum(c.outputTokens)) FROM agent_tasks t LEFT JOIN session_costs c ON c.taskId = t.id GROUP BY t.source;
SELECT sum(CASE WHEN isError THEN totalCostUsd ELSE 0 END) AS wasted, sum(CASE WHEN 0 THEN totalCostUsd ELSE 0 END) AS none FROM session_costs;
SELECT agentId, round(100.0 * sum(totalCostUsd) / (SELECT sum(totalCostUsd) FROM session_costs), 1) || '%' AS share FROM session_costs GROUP BY agentId;
SELECT date(createdAt) d, round(sum(sum(totalCostUsd)) OVER (ORDER BY date(createdAt)), 3) AS running FROM session_costs GROUP BY d;
SELECT d, round(avg(cost) OVER (ORDER BY d ROWS 6 PRECEDING), 3) FROM (SELECT date(createdAt) d, sum(totalCostUsd) cost FROM session_costs GROUP BY 1);
SELECT agentId, taskId, max(totalCostUsd) FROM session_costs GROUP BY agentId;
SELECT totalCostUsd FROM session_costs ORDER BY totalCostUsd LIMIT 1 OFFSET (SELECT count(*) / 2 FROM session_costs);
SELECT totalCostUsd FROM session_costs ORDER BY 1 LIMIT 1 OFFSET CAST((SELECT count(*) FROM session_costs) * 0.95 AS INT);
SELECT q, count(*), round(avg(totalCostUsd), 4) FROM (SELECT totalCostUsd, ntile(4) OVER (ORDER BY totalCostUsd) q FROM session_costs) GROUP BY q;
SELECT id, (SELECT round(sum(totalCostUsd), 3) FROM session_costs c WHERE c.taskId = t.id) AS cost FROM agent_tasks t WHERE status = 'failed' LIMIT 15;
SELECT t.credentialKeySuffix, count(*), round(avg(c.durationMs) / 1000.0) FROM agent_tasks t, session_costs c WHERE c.taskId = t.id GROUP BY 1;
SELECT taskId, totalCostUsd / nullif(numTurns, 0) AS perTurn, durationMs / 60000 FROM session_costs ORDER BY perTurn DESC LIMIT 5;
SELECT agentId, sum(totalCostUsd) cost FROM session_costs GROUP BY agentId HAVING cost > (SELECT avg(totalCostUsd) FROM session_costs) ORDER BY cost;
SELECT * FROM session_costs WHERE totalCostUsd > '0.1' ORDER BY createdAt DESC LIMIT 3;
WITH per AS (SELECT taskId, sum(totalCostUsd) AS cost FROM session_costs GROUP BY taskId)
SELECT t.status, round(avg(per.cost), 3), round(max(ifnull(per.cost, 0)), 3) FROM agent_tasks t LEFT JOIN per ON per.taskId = t.id GROUP BY t.status;

-- Failures
SELECT agentId, count(*) AS total, sum(status = 'failed') AS failed, round(100.0 * sum(status = 'failed') / count(*), 1) AS pct FROM agent_tasks GROUP BY agentId ORDER BY pct DESC;
SELECT source, avg(status = 'failed') FROM agent_tasks GROUP BY source HAVING count(*) >= 3;
SELECT substr(failureReason, 1, 20) AS reason, count(*) FROM agent_tasks WHERE status = 'failed' GROUP BY reason ORDER BY count(*) DESC LIMIT 10;
SELECT CASE WHEN failureReason LIKE '%timeout%' THEN 'timeout' WHEN lower(failureReason) LIKE '%rate limit%' THEN 'rate' ELSE 'other' END kind, count(*), group_concat(id) FROM agent_tasks WHERE status = 'failed' GROUP BY kind;
SELECT id, failureReason FROM agent_tasks WHERE status = "failed" ORDER BY lastUpdatedAt DESC LIMIT 5;
SELECT count(*) FILTER (WHERE status = 'failed') * 1.0 / count(*) FROM script_runs;
SELECT scriptName, count(*), count(error), group_concat(DISTINCT status) FROM script_runs GROUP BY scriptName;
SELECT s.name, count(r.id) runs, max(r.startedAt) FROM scripts s LEFT JOIN script_runs r ON r.scriptName = s.name WHERE s.isScratch = 0 GROUP BY s.id ORDER BY runs, s.name;
SELECT name FROM scripts s WHERE NOT EXISTS (SELECT 1 FROM script_runs r WHERE r.scriptName = s.name AND r.status = 'failed');
SELECT name FROM scripts WHERE isScratch = false AND (description IS NULL OR trim(description) = '' OR length(description) < 20);
SELECT event, status, count(*), CAST(avg(durationMs) AS INT) FROM events GROUP BY event, status ORDER BY 3 DESC, 4;
SELECT a.name, t.id, t.failureReason FROM agent_tasks t LEFT JOIN agents a ON a.id = t.agentId WHERE t.status IN ('failed', 'cancelled') LIMIT 20;
SELECT id FROM agent_tasks WHERE status = 'failed' OR id = 'task-002' LIMIT 12;
SELECT agentId, iif(sum(status = 'failed') > 2, 'look', 'fine') FROM agent_tasks GROUP BY 1;
SELECT * FROM (SELECT agentId, id, status, row_number() OVER (PARTITION BY agentId ORDER BY createdAt DESC) rn FROM agent_tasks) WHERE rn <= 2;
SELECT id, status, lag(status) OVER w AS before FROM agent_tasks WINDOW w AS (PARTITION BY agentId ORDER BY createdAt) LIMIT 25;
SELECT oldValue || ' -> ' || newValue AS move, count(*) FROM agent_log WHERE eventType = 'task_status_change' GROUP BY move ORDER BY 2 DESC;
SELECT taskId, group_concat(newValue, ' > ') FROM (SELECT * FROM agent_log ORDER BY createdAt) GROUP BY taskId LIMIT 10;
SELECT t.id, (SELECT newValue FROM agent_log l WHERE l.taskId = t.id ORDER BY l.createdAt DESC LIMIT 1) FROM agent_tasks t LIMIT 10;
SELECT taskId, max(contextPercent) peak FROM task_context_snapshots GROUP BY taskId HAVING peak > 10 ORDER BY peak DESC LIMIT 5;
SELECT CAST(contextPercent / 10 AS INTEGER) * 10 AS band, count(*) FROM task_context_snapshots GROUP BY band;

-- Tasks and their children
SELECT p.id, count(c.id) children FROM agent_tasks p JOIN agent_tasks c ON c.parentTaskId = p.id GROUP BY p.id ORDER BY children DESC LIMIT 5;
WITH RECURSIVE chain AS (SELECT id, parentTaskId, 0 AS depth FROM agent_tasks WHERE parentTaskId IS NULL
  UNION ALL SELECT t.id, t.parentTaskId, depth + 1 FROM agent_tasks t JOIN chain ON t.parentTaskId = chain.id)
SELECT depth, count(*), min(id) FROM chain GROUP BY depth;
SELECT id FROM agent_tasks WHERE id NOT IN (SELECT taskId FROM session_costs WHERE taskId IS NOT NULL AND NOT isError) LIMIT 10;
SELECT id FROM agent_tasks EXCEPT SELECT taskId FROM events WHERE status = 'error' LIMIT 10;
SELECT DISTINCT source FROM agent_tasks;
SELECT DISTINCT status, priority FROM agent_tasks ORDER BY priority DESC;
SELECT task, count(*) FROM agent_tasks GROUP BY lower(trim(task)) HAVING count(*) > 1 LIMIT 5;
SELECT id, priority FROM agent_tasks ORDER BY priority DESC LIMIT 7;
SELECT rowid, id FROM agent_tasks ORDER BY rowid DESC LIMIT 3;
SELECT id, replace(substr(coalesce(output, failureReason, ''), 1, 80), char(10), ' ') preview FROM agent_tasks LIMIT 5, 5;
SELECT id FROM agent_tasks WHERE (priority, id) > (50, 'task-010') ORDER BY priority, id LIMIT 5;
SELECT 'tasks' AS what, count(*) AS n FROM agent_tasks UNION ALL SELECT 'logs', count(*) FROM session_logs UNION ALL SELECT 'cost', round(sum(totalCostUsd), 2) FROM session_costs;
SELECT (SELECT count(*) FROM agents) agents, (SELECT count(*) FROM agents WHERE isLead) leads, (SELECT max(rowid) FROM session_logs) logs;
SELECT agentId FROM agent_tasks UNION SELECT agentId FROM script_runs;
SELECT taskId, count(*) FROM session_costs JOIN task_context_snapshots USING (taskId) GROUP BY taskId ORDER BY 2 DESC LIMIT 4;
SELECT name, status FROM agents ORDER BY CASE status WHEN 'busy' THEN 0 ELSE 1 END, name COLLATE NOCASE;

-- JSON
SELECT json_extract(content, '$.type') AS type, count(*) FROM session_logs WHERE json_valid(content) GROUP BY type ORDER BY 2 DESC;
SELECT content ->> '$.message.content[0].name' tool, count(*) n FROM session_logs WHERE json_valid(content) AND content ->> 'type' = 'assistant' GROUP BY 1 ORDER BY n DESC;
SELECT json_extract(b.value, '$.name') AS tool, count(*) FROM session_logs l, json_each(l.content, '$.message.content') b
WHERE json_valid(l.content) AND b.type = 'object' AND json_extract(b.value, '$.type') = 'tool_use' GROUP BY tool ORDER BY 2 DESC;
SELECT l.taskId, json_extract(b.value, '$.input') FROM session_logs l JOIN json_each(json_extract(l.content, '$.message.content')) b
WHERE l.content LIKE '%"tool_use"%' AND json_valid(l.content) LIMIT 10;
SELECT sum(json_extract(content, '$.message.usage.output_tokens')), max(json_extract(content, '$.total_cost_usd')) FROM session_logs WHERE json_valid(content);
SELECT id, json_extract(content, '$.message.content') FROM session_logs WHERE json_valid(content) LIMIT 8;
SELECT CASE WHEN json_valid(content) THEN json_type(content, '$.message.content') ELSE 'broken' END shape, count(*) FROM session_logs GROUP BY shape;
SELECT key, count(*) FROM (SELECT content FROM session_logs WHERE json_valid(content) LIMIT 200), json_each(content) GROUP BY key;
SELECT fullkey, type FROM json_tree((SELECT content FROM session_logs WHERE json_valid(content) LIMIT 1 OFFSET 2));
SELECT json_extract(data, '$.toolName') tool, count(*), sum(status = 'error') FROM events WHERE category = 'tool' GROUP BY tool;
SELECT count(*) FROM events WHERE json_extract(data, '$.toolName') IN ('Bash', 'Read') OR json_extract(data, '$.toolName') LIKE 'mcp__%';
SELECT tag.value, count(*) FROM agent_tasks, json_each(tags) AS tag GROUP BY tag.value ORDER BY 2 DESC;
SELECT id FROM agent_tasks WHERE EXISTS (SELECT 1 FROM json_each(agent_tasks.tags) WHERE value = 'bug') LIMIT 10;
SELECT count(*) FROM agent_tasks WHERE 'bug' NOT IN (SELECT value FROM json_each(tags));
SELECT json_array_length(tags) n, count(*) FROM agent_tasks GROUP BY n;
SELECT t.id, d.value FROM agent_tasks t LEFT JOIN json_each(t.dependsOn) d LIMIT 6;
SELECT agentId, json_group_array(json_object('id', id, 'tags', json(tags), 'priority', priority)) FROM agent_tasks WHERE status = 'failed' GROUP BY agentId;
SELECT json_group_object(status, n) FROM (SELECT status, count(*) n FROM agent_tasks GROUP BY status);
SELECT json_object('agents', (SELECT json_group_array(name) FROM agents), 'tasks', (SELECT count(*) FROM agent_tasks)) AS summary;
SELECT w.name, json_extract(t.value, '$.type') FROM workflows w, json_each(w.triggers) t WHERE w.enabled = 1;
SELECT count(*) FROM agent_log l JOIN agent_tasks t ON t.id = coalesce(json_extract(l.metadata, '$.taskId'), l.taskId);

-- Raw log text
SELECT count(*) FROM session_logs WHERE content LIKE '%"name":"bash"%';
SELECT taskId, count(*) FROM session_logs WHERE instr(content, 'tool_result') > 0 GROUP BY taskId ORDER BY 2 DESC LIMIT 5;
SELECT substr(rest, 1, instr(rest, '"') - 1) AS tool, count(*) FROM
  (SELECT substr(content, instr(content, '"name":"') + 8) AS rest FROM session_logs WHERE content LIKE '%"type":"tool_use"%') GROUP BY tool ORDER BY 2 DESC;
SELECT count(*) FROM session_logs WHERE content LIKE '%tool\_use%' ESCAPE '\' AND content NOT GLOB '*[Ee]rror*';
SELECT cli, count(*), sum(length(content)), max(length(CAST(content AS BLOB))), avg(length(content)) FROM session_logs GROUP BY cli;
SELECT sum((length(content) - length(replace(content, 'type', ''))) / 4) FROM session_logs;
SELECT lineNumber, substr(content, -40) FROM session_logs WHERE sessionId = (SELECT sessionId FROM session_logs LIMIT 1) ORDER BY iteration, lineNumber;
SELECT typeof(content), count(*) FROM session_logs GROUP BY 1;
SELECT s.name, count(*) FROM scripts s JOIN script_runs r ON r.scriptName LIKE '%' || s.name || '%' GROUP BY s.name;

-- The schema
SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%' ORDER BY name;
SELECT * FROM sqlite_master;
SELECT sql FROM sqlite_schema WHERE name = 'agent_tasks';
PRAGMA table_info('agent_tasks');
PRAGMA index_list(session_logs);
PRAGMA foreign_key_list("session_costs");
SELECT name, type, "notnull", dflt_value FROM pragma_table_info('session_costs');
SELECT m.name, group_concat(c.name) FROM sqlite_master m JOIN pragma_table_info(m.name) c WHERE m.type = 'table' AND c.name LIKE '%task%' GROUP BY m.name;
SELECT l.name, i.name FROM pragma_index_list('agent_tasks') l, pragma_index_info(l.name) i;
SELECT page_count * page_size AS bytes FROM pragma_page_count(), pragma_page_size();
SELECT (SELECT count(*) FROM sqlite_master WHERE type = 'index') AS indexes, count(*) FROM agent_tasks;
EXPLAIN QUERY PLAN SELECT * FROM agent_tasks WHERE status = 'failed' ORDER BY createdAt;
