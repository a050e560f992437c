-- One statement a line. Each gives the same columns, types and rows on the cluster as in DuckDB.
-- Order and NULLs
FROM lab.edges ORDER BY id
SELECT id FROM lab.edges ORDER BY n, id
SELECT id FROM lab.edges ORDER BY s DESC NULLS FIRST, id LIMIT 7 OFFSET 2
SELECT id FROM (SELECT * FROM lab.edges ORDER BY x DESC, id) WHERE id > 2
SELECT id, n IN (1, NULL), n NOT IN (1, 7), n BETWEEN -7 AND m, n IS DISTINCT FROM m, nullif(n, 7), NULL FROM lab.edges ORDER BY 1
SELECT id, greatest(n, m), least(s, 'b'), concat(s, NULL, n), s || n, concat_ws('-', s, t), coalesce(n, m, 0) FROM lab.edges ORDER BY 1
FROM lab.empty
SELECT count(*), sum(n), max(n), list(n) FROM lab.empty
SELECT id, s, [n], TIMESTAMP '2026-01-01' FROM lab.edges WHERE id < 0
-- Numbers
SELECT id, n / 2, n // 2, n % 3, -n, abs(n), n * m - 1, n + 0.25, n * 1.5, x + n, x * 2 FROM lab.edges ORDER BY 1
SELECT id, n / m, x / m, n // m, n % m FROM lab.edges WHERE m <> 0 ORDER BY 1
SELECT id, round(x), round(x, 2), round(x, -1), floor(x), ceil(x), round(n * 0.25, 1), floor(n * 0.5), isnan(x), sqrt(abs(x)) FROM lab.edges ORDER BY 1
SELECT id, TRY_CAST(x AS BIGINT), TRY_CAST(n AS TINYINT), (n * 0.5)::BIGINT, n::BOOLEAN, (n > 0)::INT, n::DOUBLE, (n * 0.25)::VARCHAR FROM lab.edges ORDER BY 1
SELECT id, x::VARCHAR FROM lab.edges WHERE abs(x) < 1000 ORDER BY 1
SELECT id, TRY_CAST(number AS BIGINT), TRY_CAST(number AS INTEGER), TRY_CAST(number AS DOUBLE) FROM lab.edges ORDER BY 1
-- Text
SELECT id, lower(s), upper(s), length(s), strlen(s), md5(s), sha256(s), trim(s), ltrim(s, 'a '), rtrim(s) FROM lab.edges ORDER BY 1
SELECT id, left(s, 2), left(s, -1), right(s, 2), right(s, -1), right(s, 0), substr(s, 2), substr(s, 0, 2), substr(s, -2), substr(s, 3, -2) FROM lab.edges ORDER BY 1
SELECT id, substr(s, n % 9, m), substr(s, -30, 28), substr(s, m), substr(s, 9, -7) FROM lab.edges ORDER BY 1
SELECT id, instr(s, 'b'), instr(s, ''), replace(s, '', 'z'), replace(s, 'a', '$1'), contains(s, '\'), s ^@ 'a', ends_with(s, '') FROM lab.edges ORDER BY 1
SELECT id, split_part(s, ' ', 1), split_part(s, '.', -1), split_part(s, 'b', 9), string_split(s, ' '), len(string_split(s, 'a')) FROM lab.edges ORDER BY 1
SELECT id, s LIKE 'a\b%', s LIKE '%\', s LIKE 'a_b%', s NOT LIKE '_', s ILIKE '%σ', s ILIKE 'i%', s LIKE '%!%%' ESCAPE '!', s LIKE s FROM lab.edges ORDER BY 1
SELECT id, s || '''${x}\u0041' || chr(0) FROM lab.edges ORDER BY 1
-- Regular expressions and words
SELECT id, regexp_matches(s, 'b$'), regexp_matches(s, '^a.b'), regexp_matches(s, '\d'), regexp_matches(s, '^\w+$'), regexp_matches(s, '[^\s&&a-c]'), s ~ '.' FROM lab.edges ORDER BY 1
SELECT id, regexp_matches(s, 'STRA[r-t]?', 'i'), regexp_matches(s, '(?i)k'), regexp_matches(s, 'a.b', 's'), regexp_extract(s, '(a)(z)?', 2), regexp_extract(s, '\S+\s') FROM lab.edges ORDER BY 1
SELECT id, regexp_replace(s, 'a|b', '-'), regexp_replace(s, '[ab]+', '', 'g'), regexp_extract_all(s, '\pL{1,2}') FROM lab.edges ORDER BY 1
SELECT id, contains_tokens(s, 'B A'), contains_tokens(s, 'οδοσ'), contains_tokens(s, 'İstanbul'), contains_tokens(s, ''), contains_tokens('a b c', s) FROM lab.edges ORDER BY 1
-- Time
SELECT id, t::TIMESTAMPTZ, t::TIMESTAMP, t::DATE, TRY_CAST(s AS DATE), t::TIMESTAMPTZ::VARCHAR, t::TIMESTAMP::VARCHAR, t::DATE::VARCHAR FROM lab.edges WHERE s NOT LIKE '%0%' ORDER BY 1
SELECT id, date_trunc('week', z), date_trunc('month', z), date_trunc('quarter', z::DATE), date_trunc('hour', z::TIMESTAMP), date_trunc('day', z), z::DATE FROM (SELECT id, t::TIMESTAMPTZ z FROM lab.edges) ORDER BY 1
SELECT id, year(z), quarter(z), month(z), day(z), hour(z), minute(z), second(z), week(z), extract(dow FROM z), isodow(z), dayofyear(z), dayname(z), monthname(z), epoch(z), epoch_us(z) FROM (SELECT id, t::TIMESTAMPTZ z FROM lab.edges) ORDER BY 1
SELECT id, z + INTERVAL 1 MONTH, z - INTERVAL '1 year', z - INTERVAL '1 day 36 hours', z::DATE + 1, z::DATE - 1, z::DATE - DATE '2026-01-01', z::DATE + INTERVAL 1 DAY, z > now() - INTERVAL 9000 DAY FROM (SELECT id, t::TIMESTAMPTZ z FROM lab.edges) ORDER BY 1
SELECT id, z - TIMESTAMPTZ '2026-01-01 12:00:00', epoch(z::TIMESTAMP - TIMESTAMP '2026-01-01'), z - TIMESTAMPTZ '2026-01-01' > INTERVAL 2 DAY, strftime(z, '%Y-%m-%dT%H:%M:%S.%f %a %b') FROM (SELECT id, t::TIMESTAMPTZ z FROM lab.edges) ORDER BY 1
SELECT id, date_diff('day', z, TIMESTAMPTZ '2026-02-01 00:30:00'), date_diff('hour', z, TIMESTAMPTZ '2026-02-01 00:30:00'), date_diff('second', z::TIMESTAMP, TIMESTAMP '2026-02-01'), epoch_ms(n), make_timestamp(n), make_timestamptz(n), to_timestamp(n / 3) FROM (SELECT *, t::TIMESTAMPTZ z FROM lab.edges) ORDER BY 1
-- JSON
SELECT id, j ->> '$.a', j ->> 'a', j ->> '$.a.b', j ->> '$.a[0]', j ->> '$.a[1]', j -> 'a' ->> 'b', j ->> '/a/b', j ->> '$.x-y' FROM lab.edges ORDER BY 1
SELECT id, j -> '$.a', json_extract(j, '$.a[0]'), json_extract(j, '$.a.b')::VARCHAR FROM lab.edges ORDER BY 1
SELECT id, json_type(j, '$.a'), json_exists(j, '$.a'), json_array_length(j, '$.a'), json_valid(j), json_valid(s) FROM lab.edges ORDER BY 1
SELECT id, json_get_string(j, 'a'), json_get_string(j, 'a', 'b'), json_get_string(json_get(j, 'a'), 'b') FROM lab.edges ORDER BY 1
SELECT id, json_get_int(j, 'a'), json_get_float(j, 'a'), json_get_bool(j, 'a') FROM lab.edges ORDER BY 1
SELECT id, (j ->> '$.small')::DOUBLE, (j -> '$.small')::DOUBLE FROM lab.edges ORDER BY 1
-- Filters that need a lambda
SELECT id FROM lab.edges WHERE contains(j ->> '$.a', 'x') ORDER BY 1
SELECT id FROM lab.edges WHERE m = 2 AND json_get_string(j, 'a') ILIKE '%nu%' ORDER BY 1
SELECT id FROM lab.edges WHERE (n + 1) / m > 1 AND substr(s || 'x', m) <> 'q' ORDER BY 1
SELECT id FROM lab.edges WHERE list_contains(list_transform([n, 1], lambda v: v + m), 3) ORDER BY 1
SELECT a.id, b.id FROM lab.edges a JOIN lab.edges b ON a.m = b.m AND (a.n + 1) / b.id > 1 ORDER BY ALL
SELECT * FROM (SELECT id, j ->> 'a' AS a FROM lab.edges) WHERE a <> 'true' ORDER BY 1
SELECT a.id, b.id FROM lab.edges a JOIN lab.edges b ON a.m = b.m WHERE b.j ->> 'a' = 'true' ORDER BY ALL
-- Aggregates
SELECT count(*), count(n), count(DISTINCT m), sum(n), avg(n), sum(n * 0.5), min(s), max(s), bool_and(n > 0), bool_or(n > 0), count_if(n > 0), median(n), quantile_cont(m, 0.25) FROM lab.edges
SELECT m, count(*) FILTER (n > 0), sum(DISTINCT n) FILTER (n > 0), arg_max(s, id), arg_min(n, (m, id)), max((n, id))[2], stddev(id), var_pop(id) FROM lab.edges GROUP BY ALL ORDER BY 1
SELECT m, list(n ORDER BY id DESC), string_agg(s, '|' ORDER BY n, id), first(n ORDER BY id), last(s ORDER BY n DESC, id DESC), any_value(n ORDER BY id), list(DISTINCT n ORDER BY n) FROM lab.edges GROUP BY 1 ORDER BY 1
SELECT list(id) FROM (FROM lab.edges ORDER BY s, id)
SELECT m, n > 0 AS up, grouping(m, up), count(*) FROM lab.edges GROUP BY ROLLUP (m, up) HAVING count(*) > 1 ORDER BY ALL
SELECT DISTINCT m, n > 0 FROM lab.edges ORDER BY ALL
SELECT DISTINCT ON (m) m, id FROM lab.edges ORDER BY m, id DESC
-- Windows
SELECT id, row_number() OVER w, lag(n) OVER w, lead(n, 2, 0) OVER w, first_value(n) OVER w, last_value(n) OVER w, sum(n) OVER w, ntile(2) OVER w FROM lab.edges WINDOW w AS (PARTITION BY m ORDER BY id) ORDER BY 1
SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, count(*) OVER w, sum(n) OVER (), avg(n) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING), count(*) FILTER (n > 0) OVER w FROM lab.edges WINDOW w AS (ORDER BY m) ORDER BY 1
SELECT id FROM lab.edges QUALIFY row_number() OVER (PARTITION BY m ORDER BY n DESC, id) = 1 ORDER BY 1
-- Joins, subqueries and sets
SELECT a.id, b.id FROM lab.edges a FULL JOIN lab.edges b ON a.n = b.m AND a.id < b.id AND a.id + b.id <> 9 ORDER BY ALL
SELECT a.id, b.id FROM lab.edges a LEFT JOIN lab.edges b ON a.n = b.m OR a.s LIKE b.s || '_' ORDER BY ALL
SELECT a.id, m FROM lab.edges a RIGHT JOIN (VALUES (2), (99)) v(m) USING (m) ORDER BY ALL
SELECT id FROM lab.edges ANTI JOIN (SELECT m AS n FROM lab.edges) USING (n) ORDER BY 1
SELECT id, n IN (SELECT m FROM lab.edges), n NOT IN (SELECT m FROM lab.edges WHERE m > 0), n IN (SELECT n FROM lab.empty) FROM lab.edges ORDER BY 1
SELECT id, (SELECT max(n) FROM lab.edges), (SELECT count(*) FROM lab.edges b WHERE b.m = a.n), (SELECT s FROM lab.edges b WHERE b.id = a.m) FROM lab.edges a ORDER BY 1
SELECT id, EXISTS (FROM lab.edges b WHERE b.m = a.n), n IN (SELECT b.n FROM lab.edges b WHERE b.m = a.m AND b.id <> 1) FROM lab.edges a WHERE NOT EXISTS (FROM lab.edges b WHERE b.n > a.id + 5000) ORDER BY 1
WITH c AS (SELECT m, count(*) k FROM lab.edges GROUP BY 1) SELECT a.m, b.m FROM c a JOIN c b ON a.k = b.k ORDER BY ALL
SELECT n FROM lab.edges UNION SELECT m FROM lab.edges UNION ALL SELECT 2.5 ORDER BY 1
(SELECT n FROM lab.edges EXCEPT SELECT m FROM lab.edges) UNION ALL (SELECT n FROM lab.edges INTERSECT SELECT m FROM lab.edges) ORDER BY 1
SELECT id, unnest(string_split(s, ' ')) AS word FROM lab.edges ORDER BY ALL
SELECT id, [n, m][-1], list_contains([n, m], 2), list_transform([n, m], lambda v: v + id), list_filter([n, m], lambda v: v > 0) FROM lab.edges ORDER BY 1
SELECT * FROM range(3), generate_series(5, 1, -2), unnest(['a', NULL]) ORDER BY ALL
SELECT sum(m ORDER BY id DESC), count(n ORDER BY s), max(s ORDER BY id), median(m ORDER BY id DESC), quantile_cont(m, 0.25 ORDER BY m) FROM lab.edges
