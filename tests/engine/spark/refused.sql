-- One statement a line, and after it what its refusal names.
SELECT levenshtein(s, 'a') FROM lab.edges -- levenshtein(VARCHAR, VARCHAR)
SELECT random() -- random()
SELECT approx_count_distinct(n) FROM lab.edges -- approx_count_distinct(BIGINT)
SELECT regexp_matches(s, '\bword') FROM lab.edges -- \b in a regular expression
SELECT regexp_matches(s, s) FROM lab.edges -- not a constant
SELECT regexp_replace(s, 'a*', '', 'g') FROM lab.edges -- can match no text
SELECT regexp_matches(s, 'é', 'i') FROM lab.edges -- outside ASCII
SELECT j ->> '$..a' FROM lab.edges -- the JSON path $..a
SELECT json_get_string(j, 'a', '0') FROM lab.edges -- the JSON path /a/0
SELECT x::DECIMAL(9, 2) FROM lab.edges -- a cast from DOUBLE to DECIMAL(9,2)
SELECT t::DATE + INTERVAL '1 month 1 day' FROM lab.edges -- both months and
SELECT strftime(t::DATE, '%U') FROM lab.edges -- %U in strftime
SELECT id FROM lab.edges ORDER BY [n, m] -- ordering values of type BIGINT[]
SELECT n FROM lab.edges INTERSECT ALL SELECT m FROM lab.edges -- INTERSECT ALL
SELECT sum(n) OVER (ORDER BY id RANGE 2 PRECEDING) FROM lab.edges -- a window frame
WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r -- WITH RECURSIVE
WITH c AS (FROM lab.edges LIMIT 3) FROM c a, c b -- read twice
WITH c AS (SELECT sum(x) v FROM lab.edges GROUP BY m) FROM c WHERE v = (SELECT max(v) FROM c) -- floating-point sums
FROM information_schema.tables -- information_schema
EXPLAIN ANALYZE SELECT 1 -- EXPLAIN ANALYZE
SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY x DESC) FROM lab.edges -- quantile_cont
SELECT quantile_cont(n, 0.25 ORDER BY n DESC) FROM lab.edges -- quantile_cont
SELECT sum(x ORDER BY id) FROM lab.edges -- ORDER BY among
SELECT stddev(n ORDER BY id) FROM lab.edges -- ORDER BY among
SELECT arg_max(s, m ORDER BY id DESC) FROM lab.edges -- ORDER BY among
SELECT last(DISTINCT m) FROM lab.edges -- last(BIGINT)
