n > 9
n = 7
n IN (7, 9)
n NOT BETWEEN 3 AND 9
n > '9'
i > '5'
f < '1'
i = f
i NOT IN (7, NULL)
t > '2026-01-31'
t >= '2026-06-05T10:00:00+02:00'
t BETWEEN DATE '2026-01-01' AND TIMESTAMP '2026-06-05 09:00:00'
t::date = '2026-06-05'
t::date < u
t > now() - INTERVAL '100 years'
s IS NOT NULL
NOT s IS NULL
b IS NOT TRUE
b IS FALSE
NOT b
b AND i > 0 OR f < 0
i IS DISTINCT FROM 7
s LIKE '%\_w%'
s LIKE '%0\%%'
s LIKE '%a\\b%'
s LIKE '%\a%'
s || '\' LIKE '%\'
s LIKE s
s NOT LIKE 'h_llo%'
s ILIKE 'DÉJÀ%'
s NOT ILIKE '%\_W%' ESCAPE '\'
s SIMILAR TO 'h.l+o'
'b' = ANY (string_to_array(s, ','))
CASE WHEN b THEN i ELSE 'none' END
CASE WHEN b THEN i WHEN f < 0 THEN f END
CASE n WHEN 7 THEN 'seven' ELSE s END
coalesce(n, 0)
coalesce(i, f, 0)
coalesce(f::numeric, 1.5)
nvl(i, 'none')
ifnull(s, 'none')
nvl2(s, 1, 2.5)
nullif(i, 0)
nullif(i, 7.0)
greatest(i, f, NULL)
least(t, u)
i > 0 IS TRUE
i = o IS NULL
i IS NULL = b
(i, o) IN ((7, 3), (0, 1))
(i, s) = (7, 'hello wide_world')
coalesce(t::date, t)
t AT TIME ZONE 'Asia/Tokyo' > DATE '2026-02-01'
t AT TIME ZONE 'Asia/Tokyo' > TIMESTAMP '2026-02-01T03:00:00'
t = '2026-06-05T08:14:22.1230009Z'
t > to_timestamp_seconds(t)
t = to_timestamp_seconds(t)
