// A table from its records and a list of columns.

import { hereWith } from "../address.js";
import { h } from "../dom.js";
import { minute, whole } from "../format.js";

/**
 * A column has a `title`, and `cell(record)` for its content. `style` has classes: `.number`, `.name` to clip a long
 * value, `.clipped` to take the room that is left, and `.roomy` to stay off a phone. `hint(record)` is a tooltip.
 * With `order`, a column that names a `sort` key has a heading that sorts by it, through the address.
 */
export function table(columns, records, order) {
  const cell = (record) => (column) =>
    h(`td${column.style ?? ""}`, { title: column.hint?.(record) ?? "" }, column.cell(record));
  const headings = columns.map((column) => heading(column, order));
  const rows = records.map((record) => h("tr", columns.map(cell(record))));
  return h("div.scrolls", h("table", h("thead", h("tr", headings)), h("tbody", rows)));
}

/** A column of numbers. */
export const count = (title, name, style = "", format = whole) => ({
  title,
  style: `.number${style}`,
  cell: (record) => (record[name] === null ? "–" : format(record[name])),
});

export const WHEN = {
  title: "When",
  style: ".number.muted.roomy",
  cell: (row) => row.timestamp && minute(row.timestamp),
};

/** The order that an address asks for, such as `-cost_usd`, as a report takes it. */
export const orderOf = (sort) => ({ sort: sort.replace(/^-/, ""), descending: sort.startsWith("-") });

function heading({ title, style = "", sort }, order) {
  if (!sort || !order) return h(`th${style}`, title);
  const sorted = order.sort === sort;
  const descending = sorted ? !order.descending : style.includes(".number");
  const link = { href: hereWith({ sort: `${descending ? "-" : ""}${sort}`, rows: "" }), key: `sort ${sort}` };
  return h(
    `th${style}`,
    { ariaSort: sorted ? (order.descending ? "descending" : "ascending") : null },
    h("a", link, title),
  );
}
