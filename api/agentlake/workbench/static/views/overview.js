// The reports as figures and charts. Each number links to the statement that gives the rows behind it.

import { catalog, report } from "../api.js";
import { filters, question } from "../components/filters.js";
import { empty, h, loading, select, table } from "../dom.js";
import { ago, compact, counted, minute, money, shortPath, whole } from "../format.js";
import { go, openReport, reportLink, transcriptHref } from "../links.js";

const TOP = 8;
const CHART_ROWS = 10_000;
/** In place of a grouping: the rows behind a number. */
const ROWS = [];
const PERIODS = ["day", "week", "month"].map((period) => [period, `By ${period}`]);

export async function view(params, signal) {
  const period = params.period ?? (await fittingPeriod(params));
  // `about` phrases a question within the filters, and `read` asks it.
  const scope = {
    period,
    about: (name, by, group) => question(params, name, by, group),
    read: (asked, limit) => report(asked, limit, signal),
  };
  const bars = select("Bars", PERIODS, period, (period) => go("overview", { ...params, period }));
  const cost = { part: "model", measure: "cost_usd", format: money, tick: (value) => money(value).replace(".00", "") };
  const messages = { part: "source_agent", measure: "messages", format: whole };
  return [
    h("div.bar", h("h1.grow", "Overview"), await filters("overview", params), bars),
    h("div.totals", totals(scope, "activity", activityFigures), totals(scope, "cost", costFigures)),
    h(
      "div.cards",
      errors(scope),
      failingTools(scope),
      overTime(scope, "Cost over time", "cost", "model", cost),
      costs(scope, "model", String),
      overTime(scope, "Messages over time", "activity", "agent", messages),
      costs(scope, "project", shortPath),
      health(scope),
    ),
  ];
}

async function fittingPeriod({ since, until }) {
  const { earliest } = await catalog();
  const start = since ?? earliest ?? "";
  const days = /^\d{4}-/.test(start)
    ? ((until ? new Date(until) : Date.now()) - new Date(start.slice(0, 10))) / 86_400_000
    : 0;
  return days > 800 ? "month" : days > 100 ? "week" : "day";
}

function totals({ about, read }, name, figures) {
  return loading(h("div.figures"), async () => figures((await read(about(name, ["total"]), 1)).records[0], about));
}

function figure(label, value, note, behind) {
  return reportLink("a.figure.card", behind, h("span.muted", label), h("strong", value), h("small", note));
}

function activityFigures({ sessions, prompts, messages, tool_calls, failures, last_seen }, about) {
  const behind = about("activity", ROWS);
  const share = tool_calls > 0 ? `${((100 * failures) / tool_calls).toFixed(1)}% of all calls` : "of no calls";
  return [
    figure("Sessions", whole(sessions), last_seen ? `latest: ${ago(last_seen)}` : "none in this period", behind),
    figure("Messages", whole(messages), counted(prompts, "prompt"), behind),
    figure("Tool calls", whole(tool_calls), "each counted once", behind),
    figure("Failed calls", whole(failures), share, about("failures", ROWS)),
  ];
}

function costFigures({ cost_usd, total_tokens, unpriced_tokens, cache_read_tokens }, about) {
  const unpriced =
    unpriced_tokens > 0 ? h("span.warn", `plus ${compact(unpriced_tokens)} unpriced tokens`) : "no unpriced tokens";
  const cached =
    total_tokens > 0
      ? `${Math.round((100 * cache_read_tokens) / total_tokens)}% read from cache`
      : "none in this period";
  return [
    figure("Estimated cost", money(total_tokens > 0 ? cost_usd : 0), unpriced, about("cost", ["model"])),
    figure("Tokens", compact(total_tokens), cached, about("cost", ["model"])),
  ];
}

/** The first rows of a report, as `draw` lays them out, with links to its statement. */
function card({ read }, { title, asked, nothing, limit = TOP, style = "" }, draw) {
  const body = loading(h("div.body"), async () => {
    const { records, total } = await read(asked, limit);
    if (!total) return empty(nothing);
    const rest = `The first ${whole(records.length)} of ${whole(total)} →`;
    return [await draw(records), total > records.length && reportLink("a.note", asked, rest)];
  });
  return h(
    `section.card${style}`,
    { ariaLabel: title },
    h("header", h("h2", title), reportLink("a.sql-link", asked, "SQL")),
    body,
  );
}

function ranking(entries) {
  const largest = Math.max(...entries.map(({ size }) => size));
  return entries.map(({ name, label = name ?? "unknown", size, value, aside, behind }) => {
    const bar = h("i", { style: `--share: ${(100 * size) / largest || 0}%` });
    return reportLink(
      "a.rank",
      behind,
      h("span.grow", { title: name ?? "" }, label),
      h("small", aside),
      h("b", value),
      bar,
    );
  });
}

function errors(scope) {
  const { about } = scope;
  const row = ({ tool_name, error_signature, failures, sessions, last_seen, example_session, example_message }) => {
    const group = { tool: tool_name, error: error_signature };
    const example = { href: transcriptHref(example_session, example_message), title: "Open the transcript" };
    return [
      h("td.name", { title: tool_name ?? "" }, tool_name),
      h("td.clipped", { title: error_signature ?? "" }, h("code", error_signature)),
      h("td.number", reportLink("a", about("failures", ROWS, group), whole(failures))),
      h("td.number", reportLink("a", about("failures", ["session"], group), whole(sessions))),
      h("td.number", h("a", example, `${ago(last_seen)} →`)),
    ];
  };
  const what = { title: "Why tools fail", asked: about("failures", ["tool", "error"]), nothing: "No call failed" };
  return card(scope, what, (records) => table(["Tool", "Error"], ["Failures", "Sessions", "Latest"], records.map(row)));
}

function failingTools(scope) {
  const entry = ({ tool_name, failures, failure_pct, calls }) => ({
    name: tool_name,
    size: failures,
    value: whole(failures),
    aside: `${failure_pct}% of ${counted(calls, "call")}`,
    behind: scope.about("failures", ROWS, { tool: tool_name }),
  });
  const what = { title: "Failures by tool", asked: scope.about("failures", ["tool"]), nothing: "No call failed" };
  return card(scope, { ...what, style: ".failing" }, (records) => ranking(records.map(entry)));
}

function costs(scope, dimension, shorten) {
  const entry = ({ [dimension]: name, cost_usd, unpriced_tokens }) => ({
    name,
    label: shorten(name ?? "unknown"),
    size: cost_usd,
    value: money(cost_usd),
    aside: unpriced_tokens > 0 && h("span.warn", `${compact(unpriced_tokens)} unpriced tokens`),
    behind: scope.about("cost", ROWS, { [dimension]: name }),
  });
  const what = {
    title: `Cost by ${dimension}`,
    asked: scope.about("cost", [dimension]),
    nothing: "No tokens were used",
  };
  return card(scope, what, (records) => ranking(records.map(entry)));
}

function overTime(scope, title, name, dimension, drawing) {
  const { about, period } = scope;
  // The series that stands for all the others has no value of its own, and opens the whole period.
  const onpick = (start, part) => openReport(about(name, ROWS, { [period]: start, [dimension]: part }));
  const what = { title, asked: about(name, [period, dimension]), nothing: "Nothing in this period", limit: CHART_ROWS };
  return card(scope, what, async (records) => {
    const { timeline } = await import("../components/timeline.js");
    return timeline(title, records, { period, onpick, ...drawing });
  });
}

function health(scope) {
  const row = ({ finding, source, occurrences, last_seen }) => [
    h("td", finding),
    h("td.muted", source ?? "transcripts"),
    h("td.number", reportLink("a", { report: "health", group: { finding, source } }, whole(occurrences))),
    h("td.number.muted", last_seen && ago(last_seen)),
  ];
  const asked = { report: "health", by: ["finding", "source"] };
  const what = {
    title: "Health of the whole store",
    asked,
    nothing: "Nothing needs attention",
    limit: 50,
    style: ".full",
  };
  return card(scope, what, (records) => table(["Finding", "Source"], ["Occurrences", "Latest"], records.map(row)));
}
