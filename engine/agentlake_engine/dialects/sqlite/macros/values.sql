-- Conversions between storage classes. A dynamic value is a struct of the fields i, r, t and b.

CREATE MACRO sqlite_dynamic(whole, fractional, string) AS
  {i: whole::BIGINT, r: fractional::DOUBLE, t: string::VARCHAR, b: NULL::BLOB};

CREATE MACRO sqlite_result(v) AS CASE
  WHEN (v).t IS NOT NULL THEN union_value(t := (v).t)::UNION(i BIGINT, r DOUBLE, t VARCHAR, b BLOB)
  WHEN (v).i IS NOT NULL THEN union_value(i := (v).i)
  WHEN (v).r IS NOT NULL THEN union_value(r := (v).r)
  WHEN (v).b IS NOT NULL THEN union_value(b := (v).b)
END;

-- Sorts and compares as SQLite does: numbers, then text, then blobs. The low bits that a double drops come last.
CREATE MACRO sqlite_key(v) AS CASE
  WHEN (v).t IS NOT NULL THEN {class: 1, number: 0::DOUBLE, low: 0::BIGINT, string: (v).t}
  WHEN (v).i IS NOT NULL
    THEN {class: 0, number: (v).i::DOUBLE, low: ((v).i - (v).i::DOUBLE::HUGEINT)::BIGINT, string: ''}
  WHEN (v).r IS NOT NULL THEN {class: 0, number: (v).r, low: 0::BIGINT, string: ''}
  WHEN (v).b IS NOT NULL THEN {class: 2, number: 0::DOUBLE, low: 0::BIGINT, string: hex((v).b)}
END;

-- Fifteen digits, and always a decimal point.
CREATE MACRO sqlite_real_text(x) AS
  replace(regexp_replace(printf('%.15g', x + 0), '^(-?\d+)(e|$)', '\1.0\2'), 'inf', 'Inf');

CREATE MACRO sqlite_real_integer(x) AS coalesce(
  try_cast(trunc(x) AS BIGINT),
  CASE WHEN x > 0 THEN 9223372036854775807 WHEN x < 0 THEN -9223372036854775807 - 1 END
);

-- The number that a text starts with, as text, or ''.
CREATE MACRO sqlite_number_prefix(s) AS
  regexp_extract(s, '^[\s\v]*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)', 1);

CREATE MACRO sqlite_text_real(s) AS
  invoke(lambda digits: CASE WHEN digits = '' THEN 0 ELSE digits::DOUBLE END, sqlite_number_prefix(s));

CREATE MACRO sqlite_text_integer(s) AS invoke(
  lambda digits: CASE WHEN digits = '' THEN 0
    ELSE coalesce(try_cast(digits AS BIGINT), sqlite_real_integer(digits::DOUBLE * 2)) END,
  regexp_extract(s, '^[\s\v]*([-+]?\d+)', 1)
);

CREATE MACRO sqlite_digits_integer(digits) AS
  CASE WHEN NOT regexp_matches(digits, '[.eE]') THEN try_cast(digits AS BIGINT) END;

CREATE MACRO sqlite_text_number(s) AS invoke(
  lambda digits: invoke(
    lambda whole: sqlite_dynamic(whole, CASE WHEN whole IS NULL THEN digits::DOUBLE END, NULL),
    CASE WHEN digits = '' THEN 0 ELSE sqlite_digits_integer(digits) END
  ),
  sqlite_number_prefix(s)
);

CREATE MACRO sqlite_is_number(s) AS
  regexp_full_match(s, '[\s\v]*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[\s\v]*');

CREATE MACRO sqlite_numeric_affinity(s) AS
  CASE WHEN sqlite_is_number(s) THEN sqlite_text_number(s) ELSE sqlite_dynamic(NULL, NULL, s) END;

-- CAST to NUMERIC makes an integer of a text such as '3.0'.
CREATE MACRO sqlite_narrow(v) AS
  CASE WHEN (v).r = trunc((v).r) AND abs((v).r) < 2251799813685248 THEN sqlite_dynamic((v).r, NULL, NULL) ELSE v END;

CREATE MACRO sqlite_row_count(v) AS CASE
  WHEN (v).i IS NOT NULL THEN (v).i
  WHEN (v).r = trunc((v).r) THEN (v).r::BIGINT
  ELSE error('datatype mismatch')
END;
