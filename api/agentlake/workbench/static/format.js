// How values are written for reading. The grid and the downloads show them exactly, and do not come here.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const dollars = formatter({ style: "currency", currency: "USD" });
const relative = new Intl.RelativeTimeFormat("en");
const SECONDS = { day: 86_400, hour: 3600, minute: 60 };

export const whole = formatter({});
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const counted = (count, noun) => `${whole(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
export const bytes = (count) =>
  count < 1e6 ? `${whole(Math.ceil(count / 1e3))} kB` : `${whole(Math.round(count / 1e5) / 10)} MB`;

export function money(amount) {
  if (amount === null) return "no price";
  return amount > 0 && amount < 0.005 ? "<$0.01" : dollars(amount);
}

/** A cost that leaves out unpriced tokens is marked as a lower bound. */
export function spent({ cost_usd, unpriced_tokens }) {
  if (unpriced_tokens > 0) return cost_usd === null ? money(null) : `${money(cost_usd)}+`;
  return cost_usd === null ? "–" : money(cost_usd);
}

/** A time in UTC, as JSON or DuckDB writes it. */
export const minute = (time) => time.slice(0, 16).replace("T", " ");
const instant = (time) => new Date(`${time.slice(0, 19).replace(" ", "T")}Z`);

/** Beyond a month, the date says more. */
export function ago(time) {
  const seconds = (Date.now() - instant(time)) / 1000;
  if (seconds > 30 * SECONDS.day) return time.slice(0, 10);
  const unit = Object.keys(SECONDS).find((name) => seconds >= SECONDS[name]);
  return unit ? relative.format(-Math.floor(seconds / SECONDS[unit]), unit) : "just now";
}

/** The end of a path, which is what tells projects apart. */
export const shortPath = (path) => path.split(/[\\/]/).filter(Boolean).slice(-2).join("/") || path;

/** SQLite types values and not columns, so in its dialect the values decide. */
export function isNumeric({ types, rows }, n) {
  if (types[n].startsWith("UNION("))
    return rows.every((row) => row[n] === null || /^-?\d+(\.\d+)?(e[+-]\d+)?$/.test(row[n]));
  return /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\([\d,]+\))$/.test(types[n]);
}

export const isTemporal = (type) => /^(DATE|TIMESTAMP[A-Z_ ]*)$/.test(type);
