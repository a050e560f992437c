-- A call or an event names no model, so it goes by the one that used the most tokens in its turn or subagent.
models AS (
    SELECT session_id, turn, arg_max(model, (coalesce(tokens, 0), model)) AS model
    FROM (SELECT session_id, turn, model, sum(total_tokens) AS tokens FROM core.token_usage GROUP BY ALL)
    GROUP BY ALL
),
{name} AS (
    SELECT own.*, model FROM without_models AS own
    LEFT JOIN models ON own.session_id = models.session_id AND own.turn IS NOT DISTINCT FROM models.turn
)
