// How values are written for reading, with times in the browser's zone. The grid and downloads show values exactly.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const dollars = formatter({ style: "currency", currency: "USD" });
const relative = new Intl.RelativeTimeFormat("en");
const SECONDS = { day: 86_400, hour: 3600, minute: 60 };

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";

export const whole = formatter({});
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const counted = (count, noun) => `${whole(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
export const bytes = (count) =>
  count < 1e6 ? `${whole(Math.ceil(count / 1e3))} kB` : `${whole(Math.round(count / 1e5) / 10)} MB`;

export function money(amount) {
  if (amount === null) return "no price";
  return amount > 0 && amount < 0.005 ? "<$0.01" : dollars(amount);
}

export const dollarTick = (value) => money(value).replace(".00", "");

/** A cost that leaves out unpriced tokens is marked as a lower bound. */
export function spent({ cost_usd, unpriced_tokens }) {
  if (unpriced_tokens > 0) return cost_usd === null ? money(null) : `${money(cost_usd)}+`;
  return cost_usd === null ? "–" : money(cost_usd);
}

export function duration(ms) {
  const [seconds, minutes] = [Math.round(ms / 1000), Math.round(ms / 60_000)];
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (seconds < 60) return `${ms < 10_000 ? Math.round(ms / 100) / 10 : seconds} s`;
  if (seconds < 600) return `${Math.floor(seconds / 60)} min${seconds % 60 ? ` ${seconds % 60} s` : ""}`;
  if (minutes >= 6000 || minutes % 60 === 0) return `${whole(Math.round(minutes / 60))} h`;
  return minutes < 60 ? `${minutes} min` : `${whole(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

/** From a date or a time in UTC, as JSON or DuckDB writes it. */
export const instant = (time) => new Date(`${time.slice(0, 10)}T${time.slice(11).match(/^[\d:.]+/) ?? "00:00"}Z`);

function local(time) {
  const moment = time instanceof Date ? time : instant(time);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toJSON() ?? String(time);
}

export const day = (time) => local(time).slice(0, 10);
export const minute = (time) => local(time).slice(0, 16).replace("T", " ");
export const clock = (time) => local(time).slice(11, 19);

/** Beyond a month, the date says more. */
export function ago(time) {
  const seconds = (Date.now() - instant(time)) / 1000;
  if (seconds > 30 * SECONDS.day) return day(time);
  const unit = Object.keys(SECONDS).find((name) => seconds >= SECONDS[name]);
  return unit ? relative.format(-Math.floor(seconds / SECONDS[unit]), unit) : "just now";
}

/** The end of a path, which is what tells projects apart. */
export const shortPath = (path) => path.split(/[\\/]/).filter(Boolean).slice(-2).join("/") || path;

/** Keeps both ends of a label, and of a path only the end. */
export function shortened(label, most) {
  const letters = [...label];
  const head = /[\\/]/.test(label) ? 0 : Math.floor(most / 2);
  return letters.length <= most
    ? label
    : `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}

/** Those of the pieces that there are, on one line. */
export const listed = (...pieces) => pieces.filter(Boolean).join(" · ");
