// A screen of figures and cards, each from one report. Every number links to the statement that gives its rows.

import { change, go, hereWith, reportHref, toReport, transcriptHref } from "../address.js";
import { catalog, imported, report } from "../api.js";
import { choose, empty, fill, h, region, select } from "../dom.js";
import { whole } from "../format.js";
import { backwardsPeriod, filterBar, findBox, question } from "./filters.js";
import { table } from "./table.js";

const TOP = 8;
const CHART_ROWS = 10_000;
const PERIODS = ["day", "week", "month"].map((period) => [period, `By ${period}`]);
/** In place of a grouping: the rows behind a number. */
export const ROWS = [];

const timelines = () => imported("./components/timeline.js");

/**
 * Each of `totals` and `cards` has `ask(scope)` for its question, and `draw(records, scope)`. In the scope,
 * `about(report, by, group)` phrases a question within the filters, `period` is the width of a chart's bars, `params`
 * are the address's, and `compares` says that there is a period before the chosen one.
 * A card also has a `title`, says `nothing` if there are no rows, and may have a `limit`, a `style`, and words for
 * `waiting`. From the scope, `when` says whether it is shown, and `only` lists the columns if it needs few.
 *
 * `title` and `lead`, which stands under it, may depend on the scope. `find` is the name of a box for the param `q`.
 * Unless it is `basic`, the screen needs the activity tables, of which the scope's `hasActivity` tells.
 */
export function dashboard({ title, lead, totals, cards, find, basic, style = "" }) {
  const charted = cards.some((each) => each.charted);
  // The charts' library is large, and can load while the reports run.
  if (charted) timelines().catch(() => {});
  const [filters, finder] = [filterBar(), find && findBox(find)];
  const bars = select("Bars", PERIODS, (period) => change({ period }));
  const [top, below] = [totals.map(figures), cards.map(card)];
  const elements = (panels) => panels.map(({ element }) => element);
  const [heading, leading, body] = [h("h1.grow"), h("p.leading"), h("div")];
  const content = [leading, h("div.totals", elements(top)), h("div.cards", elements(below))];

  async function show(params, { signal }) {
    const [chosen, known] = [await filters.show(params), await catalog()];
    const period = params.period ?? fittingPeriod(chosen ?? {}, known);
    const [compares, hasActivity] = [Boolean(chosen?.since), known.has_activity];
    const scope = { period, params, compares, hasActivity, about: (...asked) => question(chosen, ...asked) };
    fill(heading, typeof title === "function" ? title(scope) : title);
    fill(leading, lead?.(scope));
    choose(bars, period);
    finder?.show(params);
    fill(body, !chosen ? backwardsPeriod() : basic || hasActivity ? content : needsSync());
    if (body.contains(leading)) await Promise.all([...top, ...below].map((panel) => panel.show(scope, signal)));
  }

  const element = h(`div.view${style}`, h("div.bar", heading, finder?.element, charted && bars), filters.element, body);
  return { element, show };
}

const needsSync = () =>
  empty(
    "This store was written by an earlier release",
    "Run ",
    h("code", "agentlake sync"),
    " once to fill this screen.",
  );

function fittingPeriod({ since, until }, { earliest }) {
  const days = ((until ? new Date(until) : Date.now()) - new Date(since ?? earliest ?? NaN)) / 86_400_000;
  return days > 800 ? "month" : days > 100 ? "week" : "day";
}

function figures({ ask, draw }) {
  const element = region("div.figures");
  const read = (signal) => (asked) => report(asked, 1, signal);
  return {
    element,
    show: (scope, signal) => element.load(ask(scope), read(signal), ({ records }) => draw(records, scope)),
  };
}

function card({ title, ask, draw, nothing, waiting, only, limit = TOP, style = "", when = () => true }) {
  const [link, body] = [h("a.sql-link", "SQL"), region("div.body", waiting)];
  const show = (scope, signal) => {
    if ((element.hidden = !when(scope))) return;
    const asked = ask(scope);
    Object.assign(link, toReport(asked));
    return body.load(
      asked,
      () => report({ ...asked, only: only?.(scope) }, limit, signal),
      async ({ records, total }) => {
        if (!total) return empty(asked.having ? "Nothing matches" : nothing);
        const rest = `The first ${whole(records.length)} of ${whole(total)} →`;
        return [await draw(records, scope), total > records.length && h("a.note", toReport(asked), rest)];
      },
    );
  };
  const element = h(`section.card${style}`, { ariaLabel: title }, h("header", h("h2", title), link), body);
  return { element, show };
}

export function figure(label, value, note, behind) {
  return h(
    "a.figure.card",
    { ...toReport(behind), key: label },
    h("span.muted", label),
    h("strong", value),
    h("small", note),
  );
}

export function ranking(entries) {
  const largest = Math.max(...entries.map(({ size }) => size));
  return entries.map(({ name, label = name ?? "unknown", size, value, aside, behind }) => {
    const bar = h("i", { style: `--share: ${(100 * size) / largest || 0}%` });
    const words = h("span.grow", { title: name ?? "" }, label);
    return h("a.rank", toReport(behind), words, h("small", aside), h("b", value), bar);
  });
}

/** A card of stacked bars. `drawing` names the `part` and `measure` columns, and has the chart's formats. */
export function overTime(title, name, dimension, drawing) {
  const draw = async (records, { about, period }) => {
    const { timeline } = await timelines();
    // The series that stands for all the others has no value of its own, and opens the whole period.
    const onpick = (start, part) =>
      go(reportHref(about(name, ROWS, { [period]: start, [dimension]: part })), { run: true });
    return timeline(title, records, { period, onpick, ...drawing });
  };
  const ask = ({ about, period }) => about(name, [period, dimension]);
  const only = ({ period }) => [period, drawing.part, drawing.measure];
  return { title, ask, only, draw, nothing: "Nothing in this period", limit: CHART_ROWS, charted: true };
}

/** How a measure has changed since the period before, from a report's `change_pct`. */
export function trend({ change_pct }) {
  if (change_pct === null) return h("span.muted", "new");
  const percent = Math.round(change_pct);
  if (percent >= 900) return h("span", `▲ ${whole(Math.round(percent / 100 + 1))}×`);
  return h("span", percent ? `${percent > 0 ? "▲" : "▼"} ${whole(Math.abs(percent))}%` : "0%");
}

/** A figure's note about the period before. */
export const againstBefore = (record, before, format) =>
  before > 0 ? [trend(record), ` from ${format(before)} in the period before`] : "nothing in the period before";

/**
 * A card with a row for each value of a filter, such as each person. A click on the value chooses it.
 * `key` has the `filter`, the report's `column` for it, a `title`, and maybe a way to `shorten` a value.
 * Each of `measures` is a table's column. The first also gives `size(record)` for a bar, and the name of its value
 * `before`, which is shown with its `format`.
 */
export function breakdown(name, { filter, column, title, shorten = String }, [first, ...others], card) {
  const draw = (records, { about, compares }) => {
    const largest = Math.max(...records.map(first.size));
    const label = ({ [column]: value }) =>
      value === null
        ? h("span.muted", "unknown")
        : h("a.plain", { href: hereWith({ [filter]: value }) }, shorten(value));
    const bar = (row) => h("i.share", { style: `--share: ${(100 * first.size(row)) / largest || 0}%` });
    const linked = (row) => h("a.plain", toReport(about(name, ROWS, { [filter]: row[column] })), first.cell(row));
    const before = (row) => (row[first.before] === null ? "–" : first.format(row[first.before]));
    const compared = [
      { title: "Before", style: ".number.muted.roomy", cell: before },
      { title: "Change", style: ".number", cell: (row) => first.size(row) > 0 && trend(row) },
    ];
    const columns = [
      { title, style: ".clipped", cell: (row) => [label(row), bar(row)], hint: (row) => row[column] },
      { title: first.title, style: ".number", cell: linked },
      ...(compares ? compared : []),
      ...others,
    ];
    return table(columns, records);
  };
  return { ...card, ask: ({ about }) => about(name, [filter]), draw };
}

/** A table's column that links to each row's session, at its message and call if it has those. */
export const SESSION = {
  title: "Session",
  style: ".clipped",
  hint: (row) => row.name,
  cell: ({ session_id, message_id, call_id, name }) =>
    h("a.plain", { href: transcriptHref(session_id, { message: message_id, call: call_id }) }, name ?? session_id),
};
