// A report over time, as stacked bars.

import { empty } from "../dom.js";
import { chart, seriesOf } from "./chart.js";

// Beyond this many bars, a stray date has stretched the axis, and periods with nothing in them are left out.
const MOST_BARS = 1500;

/** `records` have a `period`, a `part` and a `measure`, by those names. `onpick` gets a period and maybe a part. */
export function timeline(title, records, { period, part, measure, onpick, ...formats }) {
  const dated = records.filter((record) => record[period] && record[measure] !== null);
  if (!dated.length) return empty("Nothing to chart", "Nothing here has both a time and a value.");
  const labels = everyPeriod([...new Set(dated.map((record) => record[period]))].sort(), period);
  const series = seriesOf(
    labels,
    dated.map((record) => [record[period], record[part], record[measure]]),
  );
  return chart(title, { labels, series, ...formats, onpick: (x, n) => onpick(labels[x], series[n].part) });
}

function everyPeriod(present, period) {
  const all = [];
  for (const day = new Date(present[0]); day <= new Date(present.at(-1));) {
    if (all.push(day.toISOString().slice(0, 10)) > MOST_BARS) return present;
    if (period === "month") day.setUTCMonth(day.getUTCMonth() + 1);
    else day.setUTCDate(day.getUTCDate() + (period === "week" ? 7 : 1));
  }
  return all.length ? all : present;
}
