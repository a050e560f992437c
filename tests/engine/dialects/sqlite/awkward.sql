-- Small tables with every kind of value, affinity and index that the dialect must get right.
CREATE TABLE things (
  id INTEGER PRIMARY KEY, kind TEXT, n INTEGER, x REAL, word TEXT, figure TEXT, at TEXT, doc TEXT,
  amount NUMERIC, loose, label TEXT COLLATE NOCASE, bytes BLOB, vacant TEXT, due DATETIME
);
INSERT INTO things VALUES
  (1, 'b', 7, 0.1, 'Alpha', '10', '2026-01-31T10:00:00.500Z', '{"k":"v","n":2,"t":true,"a":[1,2.5,"x"],"o":{"p":null}}', 1.5, 1, 'abc', x'6162', NULL, '2026-03-01 00:00:00'),
  (2, 'a', 2, 2.5, 'beta', '2.50', '2026-02-28 23:59:59', '{"k": "caf\u00e9", "n": 10.50, "a": [], "o": {"p": "a\/b", "e": 1e3}}', 3, 1.0, 'ABC', x'', NULL, '2026-01-01'),
  (3, 'b', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (5, 'c', -3, -2.675, 'ÉCLAIR é', ' 12 ', '2024-02-29', '[3,"two",{"k":"deep"},[4],null,false]', -2, 'one', 'Abd', x'31', NULL, 'soon'),
  (8, 'a', 0, 0.0, '', '', '2026-06-15T08:30:00+05:30', '{"k":"","n":-7,"t":false,"a":["b","a","b"]}', 0, '1', '', x'32', NULL, '2026-03-01 00:00:00'),
  (9, NULL, 7, 1e15, 'a%b_c', '7up', '2026-12-31 12:34:56.789123', '"text"', 2.25, x'6f6e65', 'b', x'6162', NULL, '2025-12-31T23:00:00Z'),
  (12, 'b', 1787220000, 1234.5678, 'it''s 日本語', '-1e2', 'next Friday', '{"k":"10","n":"10","o":{"q":"line\nbreak \"q\" \\ \u001b"}}', 100, -2.5, 'B', NULL, NULL, NULL),
  (13, 'a', 2, 2461000.75, 'alpha', '0x1A', '12:30', '42', 7, 7, 'abc ', x'41', NULL, '2026-02-01');
CREATE INDEX things_by_kind ON things (kind, n DESC);
CREATE INDEX things_by_time ON things (at);

CREATE TABLE notes (key TEXT PRIMARY KEY, thing INTEGER, kind TEXT, score REAL, body TEXT);
INSERT INTO notes (key, thing, kind, score, body) VALUES
  ('n5', 2, 'b', 1.5, 'Second note'), ('n1', 1, 'a', 0.25, 'first'), ('n4', 2, 'a', NULL, 'again'),
  ('n2', NULL, 'z', 1.5, 'orphan'), ('n6', 12, NULL, -4.0, 'alpha'), ('n3', 1, 'b', 7.0, '10'), ('n7', 99, 'a', 2.0, NULL);
CREATE INDEX notes_by_thing ON notes (thing);

CREATE TABLE pairs (space TEXT, name TEXT, weight INTEGER, PRIMARY KEY (space, name)) WITHOUT ROWID;
INSERT INTO pairs VALUES ('y', 'b', 1), ('x', 'c', 2), ('y', 'a', 2), ('x', 'a', NULL);

CREATE TABLE tree (id INTEGER PRIMARY KEY, parent INTEGER, name TEXT);
INSERT INTO tree VALUES (1, NULL, 'root'), (2, 1, 'left'), (3, 1, 'right'), (4, 3, 'r1'), (5, 2, 'l1'), (6, 2, 'l2'), (7, 4, 'deep');
CREATE INDEX tree_by_parent ON tree (parent);

CREATE TABLE nothing_yet (id INTEGER PRIMARY KEY, name TEXT, cost REAL);
CREATE TABLE lines (id INTEGER PRIMARY KEY, line TEXT);
INSERT INTO lines (line) VALUES ('{"type":"a"}'), ('not json'), ('{"type":"b",}'), ('{"type":"cut \ud83d"}'), ('[NaN]'), (NULL);
CREATE VIEW busy AS SELECT kind, count(*) AS things, sum(x) AS size FROM things GROUP BY kind ORDER BY 2 DESC;
CREATE VIRTUAL TABLE pages USING fts5(title, body);
INSERT INTO pages VALUES ('one', 'walrus and carpenter');
