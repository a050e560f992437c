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

export async function view(params, signal) {
  const period = params.period ?? (await fittingPeriod(params));
  const about = (name, by, group) => question(params, name, by, group);
  const card = (title, asked, limit, draw, style = "") =>
    h(
      `section.card${style}`,
      { ariaLabel: title },
      h("header", h("h2", title), reportLink("a.sql-link", asked, "SQL")),
      loading(h("div.body"), async () => draw(await report(asked, limit, signal), asked)),
    );
  const total = (name, draw) => loading(h("div.figures"), async () => draw((await report(about(name, ["total"]), 1, signal)).records[0]));
  const overTime = (title, name, dimension, drawing) => {
    const onpick = (start, part) => openReport(about(name, ROWS, { [period]: start, ...(part !== undefined && { [dimension]: part }) }));
    const draw = async (page) => (await import("../components/timeline.js")).timeline(title, page, { period, onpick, ...drawing });
    return card(title, about(name, [period, dimension]), CHART_ROWS, draw, ".wide");
  };
  const costs = (dimension, label) =>
    card(`Cost by ${dimension}`, about("cost", [dimension]), TOP, (page, asked) =>
      ranking(page, asked, "No tokens were used", (row) => ({
        name: row[dimension],
        label: label(row[dimension] ?? "unknown"),
        size: row.cost_usd,
        value: money(row.cost_usd),
        aside: row.unpriced_tokens > 0 && h("span.warn", `${compact(row.unpriced_tokens)} unpriced`),
        behind: about("cost", ROWS, { [dimension]: row[dimension] }),
      })),
    );
  const periods = [["day", "By day"], ["week", "By week"], ["month", "By month"]];

  return [
    h("div.bar", h("h1.grow", "Overview"), await filters("overview", params), select("Bars", periods, period, (period) => go("overview", { ...params, period }))),
    h("div.totals", total("activity", (row) => activityFigures(row, about)), total("cost", (row) => costFigures(row, about))),
    h(
      "div.cards",
      card("Why tools fail", about("failures", ["tool", "error"]), TOP, (page, asked) => errors(page, asked, about), ".wide"),
      card("Failures by tool", about("failures", ["tool"]), TOP, (page, asked) =>
        ranking(page, asked, "No call failed", (row) => ({
          name: row.tool_name,
          size: row.failures,
          value: whole(row.failures),
          aside: `${row.failure_pct}% of ${whole(row.calls)}`,
          behind: about("failures", ROWS, { tool: row.tool_name }),
        })), ".failing"),
      overTime("Cost over time", "cost", "model", { part: "model", measure: "cost_usd", format: money, tick: (value) => `$${compact(value)}` }),
      costs("model", String),
      overTime("Messages over time", "activity", "agent", { part: "source_agent", measure: "messages", format: whole }),
      costs("project", shortPath),
      card("Health of the whole store", { report: "health", by: ["finding", "source"] }, 50, health, ".full"),
    ),
  ];
}

async function fittingPeriod({ since, until }) {
  const { earliest } = await catalog();
  const start = since ?? earliest ?? "";
  const days = /^\d{4}-/.test(start) ? ((until ? new Date(until) : Date.now()) - new Date(start.slice(0, 10))) / 86_400_000 : 0;
  return days > 800 ? "month" : days > 100 ? "week" : "day";
}

function figure(label, value, note, behind) {
  return reportLink("a.figure.card", behind, h("span.muted", label), h("strong", value), h("small", note));
}

function activityFigures({ sessions, prompts, messages, tool_calls, failures, last_seen }, about) {
  const behind = about("activity", ROWS);
  const share = tool_calls > 0 ? `${((100 * failures) / tool_calls).toFixed(1)}% of all calls` : "of no calls";
  return [
    figure("Sessions", whole(sessions), last_seen ? `the latest ${ago(last_seen)}` : "none in this period", behind),
    figure("Messages", whole(messages), counted(prompts, "prompt"), behind),
    figure("Tool calls", whole(tool_calls), "each counted once", behind),
    figure("Failed calls", whole(failures), share, about("failures", ROWS)),
  ];
}

function costFigures({ cost_usd, total_tokens, unpriced_tokens, cache_read_tokens }, about) {
  const unpriced = unpriced_tokens > 0 ? h("span.warn", `plus ${compact(unpriced_tokens)} unpriced tokens`) : "no unpriced tokens";
  const cached = total_tokens > 0 ? `${Math.round((100 * cache_read_tokens) / total_tokens)}% read from cache` : "none in this period";
  return [
    figure("Estimated cost", money(total_tokens > 0 ? cost_usd : 0), unpriced, about("cost", ["model"])),
    figure("Tokens", compact(total_tokens), cached, about("cost", ["model"])),
  ];
}

function rest({ records, total }, asked) {
  return total > records.length && reportLink("a.note", asked, `All ${whole(total)} →`);
}

function ranking(page, asked, nothing, describe) {
  if (!page.total) return empty(nothing);
  const entries = page.records.map(describe);
  const largest = Math.max(...entries.map(({ size }) => size));
  const bar = ({ name, label = name ?? "unknown", size, value, aside, behind }) =>
    reportLink(
      "a.rank",
      behind,
      h("span.grow", { title: name ?? "" }, label),
      h("small", aside),
      h("b", value),
      h("i", { style: `--share: ${(100 * size) / largest || 0}%` }),
    );
  return [entries.map(bar), rest(page, asked)];
}

function errors(page, asked, about) {
  if (!page.total) return empty("No call failed");
  const rows = page.records.map((row) => {
    const behind = about("failures", ROWS, { tool: row.tool_name, error: row.error_signature });
    const example = { href: transcriptHref(row.example_session, row.example_message), title: `Open the transcript at ${minute(row.last_seen)} UTC` };
    return [
      h("td.name", { title: row.tool_name ?? "" }, row.tool_name),
      h("td.clipped", { title: row.error_signature ?? "" }, h("code", row.error_signature)),
      h("td.number", reportLink("a", behind, whole(row.failures))),
      h("td.number", reportLink("a", about("failures", ["session"], behind.group), whole(row.sessions))),
      h("td.number", h("a", example, `${ago(row.last_seen)} →`)),
    ];
  });
  const numbers = ["Failures", "Sessions", "Latest"].map((heading) => h("th.number", heading));
  return [table(["Tool", "Error", ...numbers], rows), rest(page, asked)];
}

function health(page, asked) {
  if (!page.total) return empty("Nothing needs attention", "Sources are fresh, no run looks crashed, and nothing was skipped.");
  const rows = page.records.map(({ finding, source, occurrences, last_seen }) => [
    h("td", finding),
    h("td.muted", source ?? "transcripts"),
    h("td.number", reportLink("a", { report: "health", group: { finding, source } }, whole(occurrences))),
    h("td.number.muted", last_seen && ago(last_seen)),
  ]);
  return [table(["Finding", "Source", h("th.number", "Occurrences"), h("th.number", "Latest")], rows), rest(page, asked)];
}
