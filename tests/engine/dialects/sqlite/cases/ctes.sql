WITH later AS (SELECT * FROM earlier), earlier(a, b) AS (SELECT id, word FROM things), unused AS (SELECT nope) SELECT * FROM later;
WITH things AS (SELECT id + 1 AS id FROM main.things) SELECT a.id, b.id FROM things a JOIN things b ON b.id = a.id + 1;
WITH c AS MATERIALIZED (SELECT kind, count(*) n FROM things GROUP BY 1) SELECT * FROM c WHERE n = (SELECT max(n) FROM c);
WITH c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c WHERE x < 5) SELECT x, sum(x) OVER (ORDER BY x) FROM c;
WITH c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c LIMIT 4) SELECT group_concat(x) FROM c;
WITH c(x) AS (VALUES (1) UNION ALL SELECT x + 1 FROM c) SELECT x FROM c LIMIT 3;
WITH c(x) AS (SELECT 1 UNION ALL SELECT x * 1.5 FROM c WHERE x < 3) SELECT x FROM c;
WITH c(x) AS (SELECT NULL UNION ALL SELECT coalesce(x || 'a', 1) FROM c WHERE length(x) IS NOT 3) SELECT x FROM c;
WITH c(x) AS (SELECT 0 UNION SELECT (x + 2) % 5 FROM c) SELECT x FROM c;
WITH RECURSIVE down(id, path) AS (SELECT id, name FROM tree WHERE parent IS NULL
  UNION ALL SELECT tree.id, path || '/' || name FROM tree JOIN down ON tree.parent = down.id) SELECT * FROM down;
WITH RECURSIVE up AS (SELECT * FROM tree WHERE id IN (7, 5) UNION SELECT t.* FROM tree t, up WHERE t.id = up.parent) SELECT name FROM up ORDER BY id;
WITH c(x) AS (SELECT 1 UNION ALL SELECT x * 2 FROM c WHERE x < 4 UNION ALL SELECT x * 2 + 1 FROM c WHERE x < 4) SELECT x FROM c;
WITH RECURSIVE c(x) AS (WITH start AS (SELECT 2 AS x) SELECT x FROM start UNION ALL SELECT x + 1 FROM c WHERE x < 4) SELECT x FROM c;
WITH RECURSIVE both AS (SELECT kind FROM things UNION SELECT kind FROM notes) SELECT * FROM both;
