CREATE MACRO sqlite_not_nan(x) AS invoke(lambda number: CASE WHEN NOT isnan(number) THEN number END, x);

CREATE MACRO sqlite_nonzero(x) AS CASE WHEN x <> 0 THEN x END;

CREATE MACRO sqlite_shift_left(x, bits) AS CASE
  WHEN x IS NULL THEN NULL
  WHEN bits >= 64 THEN 0
  WHEN bits >= 0 THEN invoke(
    lambda low: (low - (low >> 63 << 64))::BIGINT, (x::HUGEINT * (1::HUGEINT << bits)) & 18446744073709551615
  )
  WHEN bits < 0 THEN x >> -greatest(bits, -63)
END;

-- What the product of x and a power of ten loses when it is rounded to a double (Dekker's method).
CREATE MACRO sqlite_product_error(x, scale) AS invoke(
  lambda high: (high * scale - x * scale) + (x - high) * scale, x * 134217729 - (x * 134217729 - x)
);

-- SQLite rounds halves away from zero, in extended precision, and counts as a half what is within 3e-16 of one.
CREATE MACRO sqlite_round_size(x, scale) AS CASE
  WHEN x * scale >= 4503599627370496 THEN x
  ELSE (floor(x * scale) + (
    x * scale - floor(x * scale) - 0.5 + sqlite_product_error(x, scale)
    + CASE WHEN x * scale < 1e14 THEN x * scale * 3e-16 ELSE 0 END >= 0
  )::INTEGER) / scale
END;

CREATE MACRO sqlite_round(x, scale) AS sign(x) * invoke(lambda size: sqlite_round_size(size, scale), abs(x));

CREATE MACRO sqlite_round_whole(x) AS
  CASE WHEN abs(x) > 4503599627370496 THEN x ELSE trunc(x + sign(x) * 0.5::DOUBLE) + 0 END;

CREATE MACRO sqlite_digit_count(digits) AS CASE WHEN digits > 30 THEN 30 WHEN digits < 0 THEN 0 ELSE digits END;

-- What quote() writes: more digits where fifteen would not give the same number back.
CREATE MACRO sqlite_real_literal(x) AS
  CASE WHEN printf('%.15g', x)::DOUBLE = x THEN sqlite_real_text(x) ELSE printf('%.20e', x) END;
