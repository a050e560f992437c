SELECT tool_name, error_message, created_at FROM tool_calls WHERE success = 'false' ORDER BY created_at DESC LIMIT 5;
SELECT quality_score, status FROM workflow_runs WHERE workflow_name = (SELECT min(workflow_name) FROM workflow_runs) ORDER BY id;
SELECT tool_name, COUNT(*), SUM(CAST(estimated_cost AS REAL)) FROM tool_calls WHERE estimated_cost IS NOT NULL GROUP BY tool_name;
SELECT chunk_index, vector_id FROM document_chunks WHERE document_id = 1 ORDER BY chunk_index;
SELECT * FROM messages WHERE agent_id = '1' ORDER BY created_at DESC LIMIT 4;
SELECT count(*) FROM tool_calls WHERE success = false OR success;
SELECT sum(estimated_cost), avg(estimated_cost), max(estimated_cost) FROM tool_calls;
SELECT workflow_name, count(*) FROM workflow_runs WHERE quality_score > 0.5 GROUP BY 1;
SELECT id, json_extract(final_output, '$') FROM workflow_runs WHERE created_at > date('now', '-10 days');
SELECT name FROM agents WHERE ',' || replace(enabled_tools, ' ', '') || ',' LIKE '%,search,%';
SELECT a.name, group_concat(c.tool_name) FROM agents a LEFT JOIN tool_calls c ON c.agent_id = a.id GROUP BY a.id;
SELECT d.id, d.chunks_count - count(c.id) AS drift FROM documents d LEFT JOIN document_chunks c ON c.document_id = d.id GROUP BY d.id;
SELECT title, due_date, date(due_date) FROM tasks ORDER BY due_date;
WITH RECURSIVE split(id, tool, rest) AS (SELECT id, '', enabled_tools || ',' FROM agents
  UNION ALL SELECT id, trim(substr(rest, 1, instr(rest, ',') - 1)), substr(rest, instr(rest, ',') + 1) FROM split WHERE rest <> '')
SELECT id, tool FROM split WHERE tool <> '';
