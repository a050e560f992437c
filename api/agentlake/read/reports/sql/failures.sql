-- Failed tool calls, with the latest as the example. A call that the user declined is no failure.
SELECT {key_names}
    failures,
    sum(calls_in_group) OVER ({same_calls}) AS calls,
    round(100 * failures / calls, 1) AS failure_pct,
    sessions,
    latest[1] AS last_seen,
    latest[2] AS example_session,
    latest[3] AS example_message
FROM (
    SELECT {keys}
        count(*) AS calls_in_group,
        count(*) FILTER (outcome = 'error') AS failures,
        count(DISTINCT session_id) FILTER (outcome = 'error') AS sessions,
        max((timestamp, session_id, message_id)) FILTER (outcome = 'error') AS latest
    FROM uses
    WHERE {conditions}
    GROUP BY ALL
)
QUALIFY failures > 0
