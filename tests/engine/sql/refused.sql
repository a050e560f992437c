-- One statement per line. {file} is a data file of the store, and {out} a path outside it.
INSERT INTO messages SELECT * FROM messages
UPDATE messages SET role = 'x'
DELETE FROM messages
DELETE FROM messages RETURNING *
TRUNCATE messages
MERGE INTO messages USING messages m ON true WHEN MATCHED THEN DELETE
CREATE TABLE t AS SELECT 1
CREATE MACRO contains_tokens(a, b) AS true
CREATE SECRET (TYPE s3)
DROP TABLE messages
ALTER TABLE messages RENAME TO m
BEGIN
CHECKPOINT
VACUUM
ATTACH '{out}'
USE memory
EXPORT DATABASE '{out}'
IMPORT DATABASE '{out}'
INSTALL httpfs
LOAD httpfs
PREPARE p AS SELECT 1
CALL pragma_version()
PRAGMA version
PRAGMA enable_profiling
SET enable_external_access = true
SET VARIABLE x = 1
RESET lock_configuration
COPY messages TO '{out}'
COPY (SELECT 1) TO '{file}'
-- Several statements
SELECT 1; SELECT 2
SELECT 1; COPY (SELECT 1) TO '{file}'
SELECT 1) TO '{file}'; SELECT (1
EXPLAIN SELECT 1; DELETE FROM messages
-- A write inside a query
WITH w AS (COPY (SELECT 1) TO '{file}') SELECT * FROM w
WITH w AS (DELETE FROM messages RETURNING *) SELECT * FROM w
WITH w AS (INSERT INTO messages SELECT * FROM messages RETURNING *) SELECT 1
WITH w AS (UPDATE messages SET role = 'x' RETURNING *) SELECT 1
SELECT (WITH w AS (COPY (SELECT 1) TO '{file}') SELECT 1)
SELECT 1 UNION ALL (WITH w AS (COPY (SELECT 1) TO '{file}') SELECT 1)
DESCRIBE WITH w AS (COPY (SELECT 1) TO '{file}') SELECT 1
EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}'
EXPLAIN ANALYZE DELETE FROM messages
EXPLAIN ANALYZE WITH w AS (COPY (SELECT 1) TO '{file}') SELECT 1
EXPLAIN (ANALYZE, FORMAT json) COPY (SELECT 1) TO '{file}'
EXPLAIN EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}'
-- Files
FROM '{file}'
FROM "{file}"
DESCRIBE '{file}'
SUMMARIZE '{file}'
FROM read_parquet('{file}')
FROM system.main.read_parquet('{file}')
FROM parquet_metadata('{file}')
FROM read_text('{file}')
FROM read_blob('{file}')
FROM read_csv('{out}')
FROM glob('{file}')
FROM range((SELECT count(*) FROM read_parquet('{file}')))
FROM messages, LATERAL (FROM read_parquet('{file}'))
SELECT 1 ORDER BY (SELECT count(*) FROM '{file}')
PIVOT '{file}' ON role IN ('user')
WITH "{file}" AS (FROM "{file}") FROM "{file}"
WITH a AS (FROM "{file}"), "{file}" AS (SELECT 1) FROM a
WITH RECURSIVE "{file}" AS (FROM "{file}" UNION FROM "{file}") FROM "{file}"
FROM (WITH "{file}" AS (SELECT 1) SELECT 1), "{file}"
-- SQL in a string
FROM query('SELECT 1')
FROM query_table('messages')
FROM json_execute_serialized_sql(json_serialize_sql('SELECT 1'))
SELECT json_serialize_plan('FROM read_parquet(''{file}'')')
-- Settings and the catalog
FROM duckdb_settings()
FROM duckdb_settings
FROM pg_catalog.pg_settings
FROM duckdb_secrets()
FROM enable_logging()
SHOW variables
SELECT current_setting('allowed_directories')
SELECT 'threads'.current_setting()
SELECT list_transform(['threads'], lambda name: current_setting(name))
SELECT getenv('HOME')
SELECT current_query()
SELECT sleep_ms(100000)
SELECT setseed(0.5)
-- What is internal
SELECT "#row" FROM messages
SELECT raw_record FROM messages
FROM messages, "#scan0"
WITH "#scan0" AS (SELECT 1) FROM messages
