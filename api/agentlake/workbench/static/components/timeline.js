// A report over time, as stacked bars.

import { empty } from "../dom.js";
import { SERIES_COLOURS, chart } from "./chart.js";

// Beyond this many bars, a stray date has stretched the axis, and periods with nothing in them are left out.
const MOST_BARS = 1500;

/** `records` have a `period`, a `part` and a `measure`, by those names. `onpick` gets a period and maybe a part. */
export function timeline(title, records, { period, part, measure, onpick, ...formats }) {
  const dated = records.filter((record) => record[period] && record[measure] !== null);
  if (!dated.length) return empty("Nothing to chart", "Nothing here has both a time and a value.");
  const labels = everyPeriod([...new Set(dated.map((record) => record[period]))].sort(), period);
  const sum = (rows) => rows.reduce((total, row) => total + Number(row[measure]), 0);
  const parts = [...Map.groupBy(dated, (record) => record[part])].sort(([, a], [, b]) => sum(b) - sum(a));
  const rest = parts.length > SERIES_COLOURS ? parts.splice(SERIES_COLOURS - 1) : [];
  const named = parts.map(([name, rows]) => [name ?? "unknown", rows]);
  if (rest.length) named.push([`${rest.length} others`, rest.flatMap(([, rows]) => rows)]);
  const series = named.map(([name, rows]) => {
    const byPeriod = Map.groupBy(rows, (row) => row[period]);
    return { name, values: labels.map((label) => (byPeriod.has(label) ? sum(byPeriod.get(label)) : null)) };
  });
  return chart(title, { labels, series, ...formats, onpick: (x, n) => onpick(labels[x], parts[n]?.[0]) });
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
