// The sessions within the filters. The server sorts them, so the first row is the first of all.

import { toReport, transcriptHref } from "../address.js";
import { report } from "../api.js";
import { backwardsPeriod, filterBar, question } from "../components/filters.js";
import { rowsWanted, showMore } from "../components/more.js";
import { orderOf, table } from "../components/table.js";
import { empty, fill, h, region } from "../dom.js";
import { counted, minute, shortPath, spent, whole } from "../format.js";

const FIRST_ROWS = 100;

function columns(filters) {
  const number = (title, sort, name, by, text = (row) => whole(row[sort])) => ({
    title,
    sort,
    style: ".number",
    cell: (row) => h("a.plain", toReport(question(filters, name, by, { session: row.session_id })), text(row)),
  });
  const opening = ({ session_id, first_prompt }) =>
    h(first_prompt ? "a.plain" : "a.muted", { href: transcriptHref(session_id) }, first_prompt ?? session_id);
  const failed = ({ failures }) => h(failures > 0 ? "span.bad" : "span.muted", whole(failures));
  const project = (row) => shortPath(row.project);
  return [
    { title: "First prompt", sort: "first_prompt", style: ".clipped", cell: opening, hint: (row) => row.first_prompt },
    { title: "Project", sort: "project", style: ".name.muted.roomy", cell: project, hint: (row) => row.project },
    { title: "Agent", sort: "source_agent", style: ".name.muted.roomy", cell: (row) => row.source_agent },
    { title: "Last message", sort: "last_seen", style: ".number.muted.roomy", cell: (row) => minute(row.last_seen) },
    { ...number("Messages", "messages", "activity", ["day"]), style: ".number.roomy" },
    { ...number("Calls", "tool_calls", "activity", ["day"]), style: ".number.roomy" },
    number("Failed", "failures", "failures", [], failed),
    number("Cost", "cost_usd", "cost", ["model"], spent),
  ];
}

export function create() {
  const [filters, list, body] = [filterBar(), region("section.card"), h("div")];

  async function show(params, { signal }) {
    const chosen = await filters.show(params);
    fill(body, chosen ? list : backwardsPeriod());
    if (!chosen) return;
    const [order, limit] = [orderOf(params.sort ?? "-last_seen"), rowsWanted(params, FIRST_ROWS)];
    const asked = { ...question(chosen, "sessions"), ...order };
    const draw = ({ records, total }) => {
      if (!total) return empty("No sessions", "Try a longer period, or fewer filters.");
      const title = `${total > records.length ? `${whole(records.length)} of ` : ""}${counted(total, "session")}`;
      return [
        h("header", h("h2", title), h("a.sql-link", toReport(asked), "SQL")),
        h("div.body", table(columns(chosen), records, order), showMore(records.length, limit, total)),
      ];
    };
    await list.load(asked, () => report(asked, limit, signal), draw);
  }

  return { element: h("div.view", h("div.bar", h("h1.grow", "Sessions"), filters.element), body), show };
}
