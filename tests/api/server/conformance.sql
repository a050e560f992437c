-- Every surface must give the same rows for these, in each dialect that it speaks.

SELECT role, count(*) AS n FROM messages GROUP BY role ORDER BY role;

SELECT session_id, parent_session_id, project FROM sessions ORDER BY session_id;

SELECT m.session_id, p.tool_name, count(*) AS n
FROM parts p JOIN messages m ON m.session_id = p.session_id AND m.message_id = p.message_id
WHERE p.type = 'tool_call' GROUP BY m.session_id, p.tool_name ORDER BY m.session_id;

SELECT message_id FROM messages WHERE contains_tokens(search_text, 'walrus') ORDER BY message_id;

SELECT message_id FROM fts('messages', 'retrying') ORDER BY message_id;

SELECT tool_name, outcome, command FROM tool_uses ORDER BY command;

SELECT sum(total_tokens) AS tokens FROM token_usage;

SELECT id, name, price FROM shop.items WHERE price < 100 ORDER BY id;

SELECT name FROM shop.items WHERE name LIKE '%;%';

SELECT 'two
lines, "quoted" and 検索' AS text, -9007199254740993 AS big;

SELECT id FROM shop.items WHERE id < 0;
