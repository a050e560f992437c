// The newest sessions within the filters.

import { report } from "../api.js";
import { filters, question } from "../components/filters.js";
import { button, empty, h, loading, table } from "../dom.js";
import { counted, minute, money, shortPath, whole } from "../format.js";
import { reportLink, transcriptHref } from "../links.js";

const FIRST_ROWS = 100;

export async function view(params, signal) {
  const asked = question(params, "sessions");
  const card = h("section.card");
  const show = (limit) =>
    loading(card, async () => {
      const { records, total } = await report(asked, limit, signal);
      if (!total) return empty("No sessions", "Try a longer period, or fewer filters.");
      const numbers = ["Messages", "Calls", "Failed", "Cost"].map((heading) => h("th.number", heading));
      const title = total > records.length ? `The newest ${whole(records.length)} of ${whole(total)}` : counted(total, "session");
      const more = total > records.length && records.length === limit && button("Show more", () => show(limit * 4), ".quiet");
      return [
        h("header", h("h2", title), more, reportLink("a.sql-link", asked, "SQL")),
        h("div.body", table(["First prompt", "Project", "Agent", "Last message (UTC)", ...numbers], records.map(row))),
      ];
    });
  return [h("div.bar", h("h1.grow", "Sessions"), await filters("sessions", params)), show(FIRST_ROWS)];
}

function row({ session_id, first_prompt, project, source_agent, last_seen, messages, tool_calls, failures, cost_usd }) {
  return [
    h("td.clipped", h("a", { href: transcriptHref(session_id), title: first_prompt ?? "" }, first_prompt ?? session_id)),
    h("td.name.muted", { title: project }, shortPath(project)),
    h("td.name.muted", source_agent),
    h("td.muted", minute(last_seen)),
    h("td.number", whole(messages)),
    h("td.number", whole(tool_calls)),
    h(`td.number.${failures > 0 ? "bad" : "muted"}`, whole(failures)),
    h("td.number", cost_usd === null ? "–" : money(cost_usd)),
  ];
}
