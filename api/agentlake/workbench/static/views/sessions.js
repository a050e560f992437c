// The newest sessions within the filters.

import { report } from "../api.js";
import { filters, question } from "../components/filters.js";
import { empty, h, loading, showMore, table } from "../dom.js";
import { counted, minute, shortPath, spent, whole } from "../format.js";
import { reportLink, transcriptHref } from "../links.js";

const FIRST_ROWS = 100;

export async function view(params, signal) {
  const asked = question(params, "sessions");
  const card = h("section.card");
  const list = async (limit) => {
    const { records, total } = await report(asked, limit, signal);
    if (!total) return empty("No sessions", "Try a longer period, or fewer filters.");
    const numbers = ["Messages", "Calls", "Failed", "Cost"];
    const title =
      total > records.length ? `The newest ${whole(records.length)} of ${whole(total)}` : counted(total, "session");
    const more = total > records.length && records.length === limit && showMore(card, () => list(limit * 4));
    return [
      h("header", h("h2", title), reportLink("a.sql-link", asked, "SQL")),
      h(
        "div.body",
        table(
          ["First prompt", "Project", "Agent", "Last message (UTC)"],
          numbers,
          records.map((record) => row(record, params)),
        ),
        more,
      ),
    ];
  };
  return [
    h("div.bar", h("h1.grow", "Sessions"), await filters("sessions", params)),
    loading(card, () => list(FIRST_ROWS)),
  ];
}

function row(record, params) {
  const { session_id, first_prompt, project, source_agent, last_seen, messages, tool_calls, failures } = record;
  const number = (link, text, name, by) =>
    h("td.number", reportLink(link, question(params, name, by, { session: session_id }), text));
  return [
    h(
      "td.clipped",
      h("a.plain", { href: transcriptHref(session_id), title: first_prompt ?? "" }, first_prompt ?? session_id),
    ),
    h("td.name.muted", { title: project }, shortPath(project)),
    h("td.name.muted", source_agent),
    h("td.muted", minute(last_seen)),
    number("a.plain", whole(messages), "activity", ["day"]),
    number("a.plain", whole(tool_calls), "activity", ["day"]),
    number(failures > 0 ? "a.bad" : "a.muted", whole(failures), "failures", []),
    number("a.plain", spent(record), "cost", ["model"]),
  ];
}
