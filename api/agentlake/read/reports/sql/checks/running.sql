SELECT 3, 'run looks crashed', {source}, '{table} ' || id,
    'still ' || status || ', with no sign of life for over an hour', 1,
    coalesce({moments}) AS last_sign, NULL
FROM {schema}.{table}
WHERE status::VARCHAR IN ('running', 'in_progress') AND last_sign < {now} - INTERVAL 1 HOUR
