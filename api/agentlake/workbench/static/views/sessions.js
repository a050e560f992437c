// The sessions within the filters, with subagents under their parents. The server sorts them, so the first row is the
// first of all. In the address, `open` lists the sessions whose subagents are shown.

import { change, toReport, transcriptHref } from "../address.js";
import { catalog, report } from "../api.js";
import { backwardsPeriod, filterBar, findBox, finding, question } from "../components/filters.js";
import { rowsWanted, showMore } from "../components/more.js";
import { orderOf, table } from "../components/table.js";
import { button, empty, fill, h, region } from "../dom.js";
import { counted, duration, minute, shortPath, spent, whole } from "../format.js";

const FIRST_ROWS = 100;
const MOST_SUBAGENTS = 5000;

function title({ session_id, head, name, kind, subagents }, open) {
  const isOpen = open.includes(session_id);
  const toggle = () => {
    const now = isOpen ? open.filter((id) => id !== session_id) : [...open, session_id];
    change({ open: now.length && JSON.stringify(now) }, { replace: true });
  };
  const [link, isUnder] = [{ href: transcriptHref(session_id) }, head !== session_id];
  return h(
    `div.titled${isUnder ? ".under" : ""}`,
    h(name ? "a.plain" : "a.muted", link, name ?? session_id),
    kind && kind !== "main" && !isUnder && h("span.badge.muted", kind),
    subagents > 0 &&
      Object.assign(
        button(
          [whole(subagents), h("span.roomy", subagents === "1" ? " subagent" : " subagents")],
          toggle,
          ".small.expands",
        ),
        {
          ariaExpanded: isOpen,
          ariaLabel: counted(subagents, "subagent"),
          key: `subagents ${session_id}`,
        },
      ),
  );
}

function columns(filters, open, { has_activity, filters: offered }) {
  const number = (title, sort, name, by, text = (row) => whole(row[sort])) => ({
    title,
    sort,
    style: ".number",
    cell: (row) => h("a.plain", toReport(question(filters, name, by, { session: row.session_id })), text(row)),
  });
  const text = (title, sort, shown = String) => ({
    title,
    sort,
    style: ".name.muted.roomy",
    cell: (row) => row[sort] && shown(row[sort]),
    hint: (row) => row[sort],
  });
  const roomy = (column) => ({ ...column, style: ".number.roomy" });
  const failed = ({ failures }) => h(failures > 0 ? "span.bad" : "span.muted", whole(failures));
  const active = ({ active_ms }) => (active_ms === null ? "–" : duration(active_ms));
  const inAll = (row) => spent({ cost_usd: row.family_cost_usd, unpriced_tokens: row.family_unpriced_tokens });
  return [
    { title: "Session", sort: "name", style: ".clipped", cell: (row) => title(row, open), hint: (row) => row.name },
    offered.find(({ name }) => name === "user")?.values.length > 1 && text("Person", "user_name"),
    has_activity ? text("Repository", "repo", shortPath) : text("Project", "project", shortPath),
    text("Agent", "source_agent"),
    { title: "Last message", sort: "last_seen", style: ".number.muted.roomy", cell: (row) => minute(row.last_seen) },
    has_activity && roomy(number("Active", "active_ms", "time", ["day"], active)),
    roomy(number("Calls", "tool_calls", "activity", ["day"])),
    number("Failed", "failures", "failures", [], failed),
    number("Cost", "cost_usd", "cost", ["model"], spent),
    { title: "With subagents", sort: "family_cost_usd", style: ".number.muted.roomy", cell: inAll },
  ].filter(Boolean);
}

/** An address that was typed or cut short opens nothing. */
function opened(text) {
  try {
    return JSON.parse(text).filter((id) => typeof id === "string");
  } catch {
    return [];
  }
}

export function create() {
  const [filters, finder, list, body] = [filterBar(), findBox("Find by title or id"), region("section.card"), h("div")];

  async function show(params, { signal }) {
    const [chosen, known] = [await filters.show(params), await catalog()];
    finder.show(params);
    fill(body, chosen ? list : backwardsPeriod());
    if (!chosen) return;
    const [order, limit, open] = [
      orderOf(params.sort ?? "-last_seen"),
      rowsWanted(params, FIRST_ROWS),
      opened(params.open),
    ];
    const all = { ...question(chosen, "sessions"), ...order };
    const asked = { ...all, ...finding(params, "name", "session_id") };
    const read = () =>
      Promise.all([
        report(asked, limit, signal),
        open.length && report({ ...all, under: open }, MOST_SUBAGENTS, signal),
      ]);
    const draw = ([{ records, total }, subagents]) => {
      if (!total) return empty("No sessions", "Try a longer period, or fewer filters.");
      const under = Map.groupBy(subagents.records ?? [], ({ head }) => head);
      const rows = records.flatMap((row) => [row, ...(under.get(row.session_id) ?? [])]);
      const title = `${total > records.length ? `${whole(records.length)} of ` : ""}${counted(total, "session")}`;
      return [
        h(
          "header",
          h("h2", title),
          h("small.roomy", "Subagents are under their parents. Empty sessions are left out."),
          h("a.sql-link", toReport(asked), "SQL"),
        ),
        subagents.total > MOST_SUBAGENTS &&
          h("p.notice", `Only ${whole(MOST_SUBAGENTS)} subagents are shown at a time.`),
        h("div.body", table(columns(chosen, open, known), rows, order), showMore(records.length, limit, total)),
      ];
    };
    await list.load({ ...asked, open }, read, draw);
  }

  const element = h("div.view", h("div.bar", h("h1.grow", "Sessions"), finder.element), filters.element, body);
  return { element, show };
}
