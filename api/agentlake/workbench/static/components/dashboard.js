// A screen of figures and cards, each from one report. Every number links to the statement that gives its rows.

import { change, go, reportHref, toReport } from "../address.js";
import { catalog, imported, report } from "../api.js";
import { choose, empty, fill, h, region, select } from "../dom.js";
import { whole } from "../format.js";
import { backwardsPeriod, filterBar, question } from "./filters.js";

const TOP = 8;
const CHART_ROWS = 10_000;
const PERIODS = ["day", "week", "month"].map((period) => [period, `By ${period}`]);
/** In place of a grouping: the rows behind a number. */
export const ROWS = [];

const timelines = () => imported("./components/timeline.js");

/**
 * Each of `totals` and `cards` has `ask(scope)` for its question, and `draw(records, scope)`. In the scope,
 * `about(report, by, group)` phrases a question within the filters, and `period` is the width of a chart's bars.
 * A card also has a `title`, says `nothing` if there are no rows, and may have a `limit` and a `style`.
 */
export function dashboard(title, totals, cards) {
  // The charts' library is large, and can load while the reports run.
  timelines().catch(() => {});
  const filters = filterBar();
  const bars = select("Bars", PERIODS, (period) => change({ period }));
  const [top, below] = [totals.map(figures), cards.map(card)];
  const elements = (panels) => panels.map(({ element }) => element);
  const [body, content] = [h("div"), [h("div.totals", elements(top)), h("div.cards", elements(below))]];

  async function show(params, { signal }) {
    const chosen = await filters.show(params);
    fill(body, chosen ? content : backwardsPeriod());
    if (!chosen) return;
    const period = params.period ?? fittingPeriod(chosen, await catalog());
    choose(bars, period);
    const scope = { period, about: (...asked) => question(chosen, ...asked) };
    await Promise.all([...top, ...below].map((panel) => panel.show(scope, signal)));
  }

  return { element: h("div.view", h("div.bar", h("h1.grow", title), filters.element, bars), body), show };
}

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

function card({ title, ask, draw, nothing, limit = TOP, style = "" }) {
  const [link, body] = [h("a.sql-link", "SQL"), region("div.body")];
  const show = (scope, signal) => {
    const asked = ask(scope);
    Object.assign(link, toReport(asked));
    return body.load(
      asked,
      () => report(asked, limit, signal),
      async ({ records, total }) => {
        if (!total) return empty(nothing);
        const rest = `The first ${whole(records.length)} of ${whole(total)} →`;
        return [await draw(records, scope), total > records.length && h("a.note", toReport(asked), rest)];
      },
    );
  };
  return { element: h(`section.card${style}`, { ariaLabel: title }, h("header", h("h2", title), link), body), show };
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
  return { title, ask, draw, nothing: "Nothing in this period", limit: CHART_ROWS };
}
