CREATE MACRO sqlite_lower(s) AS CASE WHEN strlen(s) = length(s) THEN lower(s)
  ELSE translate(s, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz') END;

CREATE MACRO sqlite_upper(s) AS CASE WHEN strlen(s) = length(s) THEN upper(s)
  ELSE translate(s, 'abcdefghijklmnopqrstuvwxyz', 'ABCDEFGHIJKLMNOPQRSTUVWXYZ') END;

-- The first and last position that substr takes from something of this size. Position 0 is before the first.
CREATE MACRO sqlite_span(size, start, amount) AS invoke(
  lambda origin: CASE WHEN origin + amount + size IS NOT NULL THEN {
    first: least(greatest(least(origin, origin + amount), 1), size + 1),
    last: greatest(least(greatest(origin, origin + amount) - 1, size), 0)
  } END,
  CASE WHEN start < 0 THEN size + 1 + start ELSE start END
);

CREATE MACRO sqlite_substr(s, start, amount) AS invoke(
  lambda span: substr(s, (span).first, greatest((span).last - (span).first + 1, 0)),
  sqlite_span(length(s), start, amount)
);

CREATE MACRO sqlite_subblob(bytes, start, amount) AS invoke(
  lambda span: unhex(substr(hex(bytes), (span).first * 2 - 1, greatest((span).last - (span).first + 1, 0) * 2)),
  sqlite_span(nullif(octet_length(bytes), 0), start, amount)
);

-- A LIKE pattern as a regular expression, which DuckDB runs faster than ILIKE. Case is ignored except where Unicode
-- folds more than SQLite: beyond ASCII, and for k and s, which would match the Kelvin sign and the long s.
CREATE MACRO sqlite_like_regex(pattern) AS '(?is)' || regexp_replace(
  regexp_replace(regexp_replace(regexp_replace(
    replace(replace('^' || regexp_escape(pattern) || '$', '_', '.'), '\%', '.*'),
    '[kK]', '(?-i:[kK])', 'g'), '[sS]', '(?-i:[sS])', 'g'), '[^\x00-\x7f]+', '(?-i:\0)', 'g'),
  '^\^(?:\.\*)+|(?:\.\*)+\$$', '', 'g'
);

CREATE MACRO sqlite_like(s, pattern) AS regexp_matches(s::VARCHAR, sqlite_like_regex(pattern));

CREATE MACRO sqlite_like_escaped(s, pattern, mark) AS invoke(
  lambda subject: CASE WHEN subject ILIKE pattern ESCAPE mark
    THEN sqlite_lower(subject) LIKE sqlite_lower(pattern) ESCAPE mark WHEN subject IS NOT NULL THEN false END,
  s::VARCHAR
);

CREATE MACRO sqlite_thousands(digits) AS invoke(
  lambda number: reverse(rtrim(regexp_replace(reverse(split_part(number, '.', 1)), '\d{3}', '\0,', 'g'), ','))
    || regexp_extract(number, '\..*'),
  digits
);

-- SQLite writes sixteen significant digits, and zeros after them.
CREATE MACRO sqlite_fixed(x, places) AS invoke(
  lambda parts: replace(parts[1] || parts[2] || regexp_replace(parts[3], '\d', '0', 'g'), 'inf', 'Inf'),
  struct_values(regexp_extract(printf('%.' || places || 'f', x), '^([0.]*)((?:\.?\w){0,16})(.*)', ['a', 'b', 'c']))
);

-- A character that would be cut in two is left out.
CREATE MACRO sqlite_left_bytes(s, size) AS invoke(
  lambda head: decode(unhex(regexp_extract(hex(head)[:size * 2], '^(?:[0-7].|[CD].{3}|E.{5}|F.{7})*'))),
  left(s, size)
);

-- Text ends at its first NUL character.
CREATE MACRO sqlite_length(s) AS CASE WHEN contains(s, chr(0)) THEN strpos(s, chr(0)) - 1 ELSE length(s) END;

CREATE MACRO sqlite_blob_position(haystack, needle) AS
  (strpos(regexp_replace(hex(haystack), '..', '\0 ', 'g'), regexp_replace(hex(needle), '..', '\0 ', 'g')) + 2) // 3;

CREATE MACRO sqlite_unhex(digits) AS CASE WHEN regexp_full_match(digits, '(?i)([0-9a-f]{2})*') THEN unhex(digits) END;

CREATE MACRO sqlite_character(point) AS chr(CASE WHEN point BETWEEN 0 AND 1114111 THEN point ELSE 65533 END::INTEGER);

CREATE MACRO sqlite_random_blob(size) AS
  unhex(array_to_string(list_transform(range(size), lambda place: md5(random()::VARCHAR || place)[:2]), ''));

-- For a pattern that is only known row by row.
CREATE MACRO sqlite_glob(s, pattern) AS CASE
  WHEN contains(pattern, '[') THEN error('unsupported: a GLOB pattern with [ must be written as a constant')
  ELSE regexp_full_match(s, '(?s)' || replace(replace(regexp_escape(pattern), '\*', '.*'), '\?', '.'))
END;
