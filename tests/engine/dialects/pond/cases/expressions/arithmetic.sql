-- One expression a line, over the table of samples.
i / 2
i / o
i % o
-i / 2 * 2 + i % 2
o * o
f / 0
f % 2
i / f
100.0 * i / o
1.5
-1
- -1.5
1e21
24 * 60 * 60 * 1000 * 365
2 ^ 3
i & 6 | 1
id << 2
i + NULL
CAST(f AS FLOAT) / o
CAST(i AS FLOAT) / 3 * 100.0
CAST(i AS NUMERIC) / 3
i / CAST(o AS NUMERIC)
CAST(f AS DECIMAL(10, 2)) * i
CAST(f AS DECIMAL(10, 2)) + o
CAST(f AS DECIMAL(10, 2)) % 2
CAST(f AS DECIMAL(10, 2)) / CAST(o AS DECIMAL(6, 3))
100.0 * i::numeric / 3
row_number() OVER (ORDER BY id) / 2
row_number() OVER (ORDER BY id) - 1
i >> 65
i >> o
i << 62
i << -1
o << o
o <=> NULL
coalesce(i, 1 / i) + coalesce(o, 1 / i)
