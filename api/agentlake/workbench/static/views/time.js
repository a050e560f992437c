// Where the time went, and what interrupted the work.

import {
  ROWS,
  SESSION,
  againstBefore,
  breakdown,
  dashboard,
  figure,
  overTime,
  ranking,
} from "../components/dashboard.js";
import { KEYS } from "../components/filters.js";
import { count, table } from "../components/table.js";
import { counted, duration, listed, whole } from "../format.js";

const NOTHING = "Nothing in this period";
const span = (ms) => (ms === null ? "–" : duration(ms));
const sorted = (asked, sort) => ({ ...asked, sort, descending: true });

const totals = {
  ask: ({ about }) => about("time", ["total"]),
  draw([total], { about, compares }) {
    const { active_ms, turns, median_turn_ms, p95_turn_ms, interruptions, api_errors, rate_limits } = total;
    const worst = (column) => sorted(about("time", ROWS), column);
    const before = compares && active_ms !== null && againstBefore(total, total.previous_active_ms, duration);
    const longest = turns > 0 && `1 in 20 takes over ${duration(p95_turn_ms)}`;
    const lost = listed(counted(rate_limits, "rate limit"), total.retry_ms > 0 && `${duration(total.retry_ms)} lost`);
    return [
      figure("Active time", span(active_ms), before || `in ${counted(turns, "turn")}`, about("time", ROWS)),
      figure("Median turn", span(median_turn_ms), longest, worst("p95_turn_ms")),
      figure("Interruptions", whole(interruptions), "by the user", worst("interruptions")),
      figure("API errors", whole(api_errors), lost, worst("api_errors")),
      figure("In failed calls", span(total.failed_ms), counted(total.failures, "call"), about("failures", ROWS)),
    ];
  },
};

const ACTIVE = {
  title: "Active time",
  cell: (row) => span(row.active_ms),
  size: (row) => row.active_ms,
  before: "previous_active_ms",
  format: duration,
};

const timeBy = (key) =>
  breakdown(
    "time",
    key,
    [ACTIVE, count("Turns", "turns", ".muted.roomy"), count("Interrupted", "interruptions", ".muted.roomy")],
    {
      title: `Time by ${key.title.toLowerCase()}`,
      nothing: NOTHING,
    },
  );

const inTools = (title, key, column) => ({
  title,
  nothing: "No call was timed",
  ask: ({ about }) => ({ ...sorted(about("time", [key]), "tool_ms"), some: [column, "tool_ms"] }),
  draw: (records, { about }) =>
    ranking(
      records.map(({ [column]: name, tool_ms, tool_calls }) => ({
        name,
        size: tool_ms,
        value: duration(tool_ms),
        aside: counted(tool_calls, "call"),
        behind: sorted(about("time", ROWS, { [key]: name }), "tool_ms"),
      })),
    ),
});

const interrupted = {
  title: "Most interrupted sessions",
  nothing: "No session was interrupted",
  ask: ({ about }) => ({ ...sorted(about("time", ROWS), "interruptions"), some: ["interruptions"] }),
  draw: (records) =>
    table([SESSION, count("Interrupted", "interruptions"), count("Turns", "turns", ".muted.roomy")], records),
};

/** Round lengths of time, for the marks on an axis. */
const STEPS = [1 / 6, 1, 5, 15, 30, 60, 120, 300, 600, 1200, 3000, 6000].map((minutes) => minutes * 60_000);
const drawing = {
  part: "source_agent",
  measure: "active_ms",
  format: duration,
  tick: (ms) => (ms ? duration(ms) : "0"),
  steps: STEPS,
};

export const activeTime = overTime("Active time, by agent", "time", "agent", drawing);

export const create = () =>
  dashboard({
    title: "Time",
    lead: () =>
      "A turn lasts from a prompt until the agent's last step, and so includes any wait for a person to allow a call.",
    totals: [totals],
    cards: [
      activeTime,
      timeBy(KEYS.user),
      timeBy(KEYS.repo),
      interrupted,
      inTools("Time in tools", "tool", "tool_name"),
      inTools("Time in programs", "program", "program"),
    ],
  });
