SELECT 4, 'count has drifted', {source}, 'documents ' || id,
    concat('chunks_count is ', coalesce(chunks_count::VARCHAR, 'NULL'), ', but it has ', coalesce(chunks, 0)),
    1, NULL, NULL
FROM {schema}.documents
LEFT JOIN (SELECT document_id AS id, count(*) AS chunks FROM {schema}.document_chunks GROUP BY 1) USING (id)
WHERE TRY_CAST(coalesce(chunks_count::VARCHAR, '0') AS DOUBLE) IS DISTINCT FROM coalesce(chunks, 0)
