// The reports as figures and charts.

import { toReport, transcriptHref } from "../address.js";
import { ROWS, dashboard, figure, overTime, ranking } from "../components/dashboard.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { ago, compact, counted, dollarTick, money, shortPath, whole } from "../format.js";
import { activeTime } from "./time.js";

const activity = {
  ask: ({ about }) => about("activity", ["total"]),
  draw([{ sessions, prompts, messages, tool_calls, failures, last_seen }], { about }) {
    const behind = about("activity", ROWS);
    const share = tool_calls > 0 ? `${((100 * failures) / tool_calls).toFixed(1)}% of all calls` : "of no calls";
    return [
      figure("Sessions", whole(sessions), last_seen ? `latest: ${ago(last_seen)}` : "none in this period", behind),
      figure("Messages", whole(messages), counted(prompts, "prompt"), behind),
      figure("Tool calls", whole(tool_calls), "each counted once", behind),
      figure("Failed calls", whole(failures), share, about("failures", ROWS)),
    ];
  },
};

const spending = {
  ask: ({ about }) => about("cost", ["total"]),
  draw([{ cost_usd, total_tokens, unpriced_tokens, cache_read_tokens }], { about }) {
    const unpriced = unpriced_tokens > 0 && h("span.warn", `plus ${compact(unpriced_tokens)} unpriced tokens`);
    const cached = total_tokens > 0 && `${Math.round((100 * cache_read_tokens) / total_tokens)}% read from cache`;
    const behind = about("cost", ["model"]);
    return [
      figure("Estimated cost", money(total_tokens > 0 ? cost_usd : 0), unpriced || "no unpriced tokens", behind),
      figure("Tokens", compact(total_tokens), cached || "none in this period", behind),
    ];
  },
};

const errors = {
  title: "Why tools fail",
  nothing: "No call failed",
  ask: ({ about }) => about("failures", ["tool", "error"]),
  draw(records, { about }) {
    const count = (name, by) => (row) =>
      h("a", toReport(about("failures", by, { tool: row.tool_name, error: row.error_signature })), whole(row[name]));
    const example = ({ example_session, example_message, last_seen }) =>
      h("a", { href: transcriptHref(example_session, { message: example_message }) }, `${ago(last_seen)} →`);
    const columns = [
      { title: "Tool", style: ".name", cell: (row) => row.tool_name, hint: (row) => row.tool_name },
      {
        title: "Error",
        style: ".clipped",
        cell: (row) => h("code", row.error_signature),
        hint: (row) => row.error_signature,
      },
      { title: "Failures", style: ".number", cell: count("failures", ROWS) },
      { title: "Sessions", style: ".number.roomy", cell: count("sessions", ["session"]) },
      { title: "Latest", style: ".number.roomy", cell: example, hint: () => "Open the transcript" },
    ];
    return table(columns, records);
  },
};

const failingTools = {
  title: "Failures by tool",
  nothing: "No call failed",
  style: ".failing",
  ask: ({ about }) => ({ ...about("failures", ["tool"]), sort: "failures", descending: true }),
  only: () => ["tool_name", "failures", "failure_pct", "calls"],
  draw: (records, { about }) =>
    ranking(
      records.map(({ tool_name, failures, failure_pct, calls }) => ({
        name: tool_name,
        size: failures,
        value: whole(failures),
        aside: `${failure_pct}% of ${counted(calls, "call")}`,
        behind: about("failures", ROWS, { tool: tool_name }),
      })),
    ),
};

const costBy = (dimension, shorten) => ({
  title: `Cost by ${dimension}`,
  nothing: "No tokens were used",
  ask: ({ about }) => ({ ...about("cost", [dimension]), sort: "cost_usd", descending: true }),
  only: () => [dimension, "cost_usd", "unpriced_tokens"],
  draw: (records, { about }) =>
    ranking(
      records.map(({ [dimension]: name, cost_usd, unpriced_tokens }) => ({
        name,
        label: shorten(name ?? "unknown"),
        size: cost_usd,
        value: money(cost_usd),
        aside: unpriced_tokens > 0 && h("span.warn", `${compact(unpriced_tokens)} unpriced tokens`),
        behind: about("cost", ROWS, { [dimension]: name }),
      })),
    ),
});

const health = {
  title: "Health of the whole store",
  nothing: "Nothing needs attention",
  limit: 50,
  style: ".full",
  ask: () => ({ report: "health", by: ["finding", "source"] }),
  draw(records) {
    const count = ({ finding, source, occurrences }) =>
      h("a", toReport({ report: "health", group: { finding, source } }), whole(occurrences));
    const columns = [
      { title: "Finding", cell: (row) => row.finding },
      { title: "Source", style: ".muted.roomy", cell: (row) => row.source ?? "transcripts" },
      { title: "Occurrences", style: ".number", cell: count },
      { title: "Latest", style: ".number.muted.roomy", cell: (row) => row.last_seen && ago(row.last_seen) },
    ];
    return table(columns, records);
  },
};

const CARDS = [
  errors,
  failingTools,
  overTime("Cost over time", "cost", "model", { part: "model", measure: "cost_usd", format: money, tick: dollarTick }),
  costBy("model", String),
  { ...activeTime, when: ({ hasActivity }) => hasActivity },
  costBy("project", shortPath),
  health,
];

export const create = () =>
  dashboard({ title: "Overview", totals: [activity, spending], cards: CARDS, basic: true, style: ".overview" });
