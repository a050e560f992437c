-- A moment counts microseconds from the start of Julian day 0. SQLite keeps the fields of a text as they were
-- written until it has to calculate, and from then on whole milliseconds.

CREATE MACRO sqlite_moment(stamp) AS epoch_us(stamp) + 210866760000000000;

CREATE MACRO sqlite_stamp(moment) AS make_timestamp(moment - 210866760000000000);

CREATE MACRO sqlite_in_range(moment) AS CASE WHEN moment BETWEEN 0 AND 464269060799999999 THEN moment END;

CREATE MACRO sqlite_milliseconds(moment) AS CASE WHEN moment % 1000 = 0 THEN moment // 1000
  ELSE moment // 60000000 * 60000
    + floor((moment % 60000000 // 1000000 + moment % 1000000 / 1e6) * 1000 + 0.5::DOUBLE)::BIGINT END;

CREATE MACRO sqlite_day_moment(days) AS
  CASE WHEN days >= 0 AND days < 5373484.5 THEN floor(days * 86400000 + 0.5::DOUBLE)::BIGINT * 1000 END;

CREATE MACRO sqlite_unix_moment(seconds) AS CASE WHEN seconds >= -210866760000 AND seconds < 253402300800
  THEN floor(seconds * 1000 + 210866760000000 + 0.5::DOUBLE)::BIGINT * 1000 END;

CREATE MACRO sqlite_auto_moment(number) AS coalesce(sqlite_day_moment(number), sqlite_unix_moment(number));

CREATE MACRO sqlite_fields_moment(f) AS
  sqlite_moment(make_date(coalesce(try_cast(f[1] AS INTEGER), 2000), coalesce(try_cast(f[2] AS INTEGER), 1), 1))
  + (coalesce(try_cast(f[3] AS BIGINT), 1) - 1) * 86400000000
  + coalesce(try_cast(f[4] AS BIGINT) * 60 + try_cast(f[5] AS BIGINT), 0) * 60000000
  + coalesce(try_cast(f[6] AS BIGINT), 0) * 1000000 + rpad(f[7], 6, '0')::BIGINT
  - coalesce(try_cast(f[8] || f[9] AS BIGINT) * 60 + try_cast(f[8] || f[10] AS BIGINT), 0) * 60000000;

-- Every form of text that SQLite reads as a date, a time or both.
CREATE MACRO sqlite_written_moment(s) AS invoke(
  lambda fields: CASE WHEN fields[1] || fields[4] <> '' THEN sqlite_in_range(sqlite_fields_moment(fields)) END,
  regexp_extract(
    s,
    '^(?:(-?\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])[\sT]*)?'
    || '(?:([01]\d|2[0-4]):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?\s*(?:[zZ]|([-+])(0\d|1[0-4]):([0-5]\d))?\s*)?$',
    ['year', 'month', 'day', 'hour', 'minute', 'second', 'fraction', 'sign', 'zone_hour', 'zone_minute']
  ).struct_values()
);

-- The usual forms are told by their length, and the slower general reading only sees what remains.
CREATE MACRO sqlite_text_moment(s, number_moment) AS coalesce(
  sqlite_moment(CASE
    WHEN starts_with(s, ' ') OR ends_with(s, ' ') THEN NULL
    WHEN strlen(s) = 24 THEN try_strptime(s, '%Y-%m-%dT%H:%M:%S.%gZ')
    WHEN contains(s, '  ') THEN NULL
    WHEN strlen(s) = 19 THEN try_strptime(s, ['%Y-%m-%d %H:%M:%S', '%Y-%m-%dT%H:%M:%S'])
    WHEN strlen(s) = 26 THEN try_strptime(s, ['%Y-%m-%d %H:%M:%S.%f', '%Y-%m-%dT%H:%M:%S.%f'])
    WHEN strlen(s) = 20 THEN try_strptime(s, '%Y-%m-%dT%H:%M:%SZ')
    WHEN strlen(s) = 10 THEN try_strptime(s, '%Y-%m-%d')
  END),
  CASE WHEN lower(s) = 'now' THEN sqlite_moment(now()) // 1000 * 1000
    WHEN s IS NOT NULL THEN coalesce(sqlite_written_moment(s), number_moment) END
);

CREATE MACRO sqlite_add_milliseconds(moment, amount) AS
  CASE WHEN abs(amount) < 464269060800000 THEN moment + trunc(amount + sign(amount) * 0.5::DOUBLE)::BIGINT * 1000 END;

-- The day of the month is kept, and runs over into the next month where it must.
CREATE MACRO sqlite_add_months(moment, months) AS CASE WHEN abs(months) < 176546 THEN invoke(
  lambda month_start: moment + epoch_us(month_start + to_months(months::INTEGER)) - epoch_us(month_start),
  date_trunc('month', sqlite_stamp(sqlite_in_range(moment)))
) END;

CREATE MACRO sqlite_add_calendar(moment, amount, months, days) AS invoke(
  lambda moved: sqlite_add_milliseconds(moved, (amount - trunc(amount)) * 1000 * (days * 86400)),
  sqlite_add_months(moment, trunc(amount) * months)
);

CREATE MACRO sqlite_start_of(moment, unit) AS sqlite_moment(date_trunc(unit, sqlite_stamp(sqlite_in_range(moment))));

CREATE MACRO sqlite_next_weekday(moment, weekday) AS
  sqlite_in_range(moment) + (weekday + 7 - (moment // 1000 + 129600000) // 86400000 % 7) % 7 * 86400000000;

-- A modifier that is only known row by row.
CREATE MACRO sqlite_modify(moment, modifier) AS invoke(
  lambda amount, unit: CASE
    WHEN unit IN ('second', 'minute', 'hour', 'day') THEN sqlite_add_milliseconds(
      moment, amount * 1000 * CASE unit WHEN 'second' THEN 1 WHEN 'minute' THEN 60 WHEN 'hour' THEN 3600 ELSE 86400 END
    )
    WHEN unit IN ('month', 'year') THEN
      sqlite_add_calendar(moment, amount, if(unit = 'year', 12, 1), if(unit = 'year', 365, 30))
    WHEN modifier IN ('start of day', 'start of month', 'start of year') THEN sqlite_start_of(moment, modifier[10:])
    WHEN regexp_full_match(modifier, 'weekday [0-6]') THEN sqlite_next_weekday(moment, modifier[9]::BIGINT)
    WHEN regexp_matches(modifier, '^[-+]?\d+[:-]\d|^(unixepoch|julianday|auto|localtime|utc|subsec|floor|ceiling)')
      THEN error('unsupported: the modifier ''' || modifier || ''' must be written as a constant')
  END,
  try_cast(sqlite_number_prefix(modifier) AS DOUBLE),
  regexp_extract(modifier, '^(?:[-+]?\d+\.?\d*|[-+]\.\d+)(?:e[-+]?\d+)?\s+([a-z]+?)s?$', 1)
);

-- The modifier 'floor': a day that ran over the end of its month goes back to that end.
CREATE MACRO sqlite_month_floor(before, moment) AS moment
  - CASE WHEN day(sqlite_stamp(moment)) < day(sqlite_stamp(before)) THEN day(sqlite_stamp(moment)) ELSE 0 END * 86400000000;

CREATE MACRO sqlite_seconds_text(moment) AS
  printf('%06.3f', least((moment % 60000000 + 500) // 1000, 59999 + moment * 0) / 1000);

CREATE MACRO sqlite_text_as_number(s) AS CASE WHEN sqlite_is_number(s) THEN sqlite_text_real(s) END;

-- How a core table's times would be written in SQLite.
CREATE MACRO sqlite_iso_text(stamp) AS strftime(make_timestamp(epoch_us(stamp)), '%Y-%m-%dT%H:%M:%S.%gZ');
