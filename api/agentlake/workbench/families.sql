-- The sessions of a report, each with the one that it is listed under: its parent's, if it is a subagent.
WITH RECURSIVE listed AS (
{sessions}
),
links AS (
    SELECT session_id, parent_session_id FROM core.sessions
    WHERE {is_subagent} AND session_id IN (SELECT session_id FROM listed)
        AND parent_session_id IN (SELECT session_id FROM listed)
),
placed AS (
    SELECT session_id, session_id AS head FROM listed ANTI JOIN links USING (session_id)
    UNION ALL
    SELECT links.session_id, head FROM links JOIN placed ON parent_session_id = placed.session_id
)
SELECT {name} AS name, listed.*,
    if(session_id = head, count(*) OVER family - 1, 0) AS subagents,
    if(session_id = head, round(sum(cost_usd) OVER family, 6), cost_usd) AS family_cost_usd,
    if(session_id = head, sum(unpriced_tokens) OVER family, unpriced_tokens) AS family_unpriced_tokens,
    head
FROM listed JOIN placed USING (session_id)
WINDOW family AS (PARTITION BY head)
QUALIFY {shown}
