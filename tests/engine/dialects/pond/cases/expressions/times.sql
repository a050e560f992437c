t - u
t - u::date
t::date - u::date
t::date + 1
t::date - INTERVAL '1 hour'
t::date + INTERVAL '1 month 25 hours'
t + INTERVAL '1 month'
t - INTERVAL '1.5 days'
INTERVAL '90' MINUTE + t
t + INTERVAL '2h 5m'
t + INTERVAL 2 HOUR
t - '7 days'::interval
t + (t - u)
t + INTERVAL '1.5 months'
t - u > INTERVAL '5 minutes'
extract(epoch FROM t)
extract(epoch FROM t - u)
extract(epoch FROM t) - extract(epoch FROM u)
extract(epoch FROM t::date)
extract(epoch FROM INTERVAL '1.5 seconds')
extract(day FROM t - u)
extract(hour FROM t - u)
date_part('minute', t - u)
date_part('second', t - u)
extract(millisecond FROM t - (t - INTERVAL '1.5 seconds'))
extract(epoch FROM t - (t - INTERVAL '2.1 seconds'))
extract(epoch FROM t - (t - INTERVAL '2.2 seconds'))
extract(second FROM t)
extract(millisecond FROM t)
extract(microsecond FROM t)
extract(nanosecond FROM t)
extract(dow FROM t)
extract(isodow FROM t)
extract(doy FROM t)
extract(week FROM t)
extract(quarter FROM t)
extract(year FROM t) / 100
date_part('hours', t)
date_part('hour', '2026-01-01T05:00:00')
date_trunc('day', t)
date_trunc('WEEK', t)
date_trunc('month', t::date)
date_trunc('millisecond', t)
date_bin(INTERVAL '7 days', t)
date_bin('15 minutes', t)
date_bin(INTERVAL '1 day', t, TIMESTAMP '2026-06-01T06:00:00')
date_bin(INTERVAL '2 months', t)
date_bin(INTERVAL '1 month', t, '2020-01-15T00:00:00Z')
t AT TIME ZONE 'Asia/Tokyo'
CAST(t AT TIME ZONE 'America/New_York' AS VARCHAR)
CAST(t AT TIME ZONE '-09:30' AS DATE)
CAST(t AT TIME ZONE 'Asia/Tokyo' AS TIMESTAMP)
t::timestamp AT TIME ZONE 'Asia/Tokyo'
t AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Kyiv' > '2026-06-05T10:00:00'
extract(hour FROM t AT TIME ZONE 'America/Los_Angeles')
date_trunc('day', t AT TIME ZONE 'Asia/Kolkata')
(u AT TIME ZONE 'America/Los_Angeles') + INTERVAL '1 day 2 hours'
to_local_time(t AT TIME ZONE 'Asia/Tokyo')
to_char(t AT TIME ZONE 'Asia/Kolkata', '%H:%M %z')
to_char(t, '%Y-%m-%d %H:%M:%S')
to_char(t, 'YYYY-MM-DD')
to_char(t, '%f|%.f|%.3f|%6f|%e|%k|%l|%P|%s|%:z|%+|%c|%D|%F|%T|%R|%r|%v|%h|%-d|%U|%W|%V|%G|%u|%w|%j|%y|%q|%%|{0}')
date_format(t, '%a %A %b %B')
to_timestamp(i)
to_timestamp(f)
to_timestamp(t)
to_timestamp('2026-01-01T00:00:00+02:00')
to_timestamp('01/02/2026 10:11:12', '%Y', '%d/%m/%Y %T%.f')
to_timestamp('2026-02-01 10:11:12.5 +0200', '%F %T%.f %z')
to_timestamp_millis(i)
to_timestamp_micros(i)
to_timestamp_seconds(t)
from_unixtime(i)
from_unixtime(i, 'Asia/Tokyo')
to_unixtime(t)
to_unixtime('2026-01-01')
to_date(t)
to_date('05.06.2026', '%d.%m.%Y')
make_date(2026, 1, 2)
current_date - current_date
to_char(t, '%Z')
to_char(t AT TIME ZONE 'Asia/Tokyo', '%Z')
(t AT TIME ZONE 'Asia/Tokyo') - u::timestamp
(t AT TIME ZONE 'Asia/Tokyo') - u::date
to_timestamp_millis(t) + (t - u)
to_timestamp(o * 100000::int)
(u AT TIME ZONE 'America/New_York') - INTERVAL '1.5 seconds'
date_trunc('hour', u AT TIME ZONE 'America/New_York')
date_trunc('hour', t AT TIME ZONE 'Asia/Kolkata')
t + INTERVAL '2 day 3' HOUR
t + CAST('1' AS INTERVAL)
extract(qtr FROM t) AS q
