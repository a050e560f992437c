// What a session is, and its totals.

import { toReport, transcriptHref } from "../address.js";
import { report } from "../api.js";
import { copyButton, fill, h, region } from "../dom.js";
import { duration, listed, minute, shortPath, spent, whole } from "../format.js";
import { childName } from "./rows.js";

export function heading() {
  const [about, cost] = [region("div"), region("span")];

  function draw({ session, labels, parent, title, turns, outcomes, worked }) {
    const { session_id, project, source_agent, created_at, parent_session_id } = session;
    const ask = (name, by) => toReport({ report: name, by, group: { session: session_id } });
    const fact = (label, value, link) =>
      h(link ? "a.fact" : "span.fact", { ...link }, h("span", label), " ", h("b", value));
    const count = (outcome) => outcomes.filter((each) => each === outcome).length;
    const above = parent
      ? h("a", { href: transcriptHref(parent.session_id, { at: session_id }) }, "Parent session")
      : "A session that is not in the store";
    return [
      parent_session_id && h("p.muted", above, ` › ${childName(session)}`),
      h("h1", { title }, title),
      h(
        "p.muted",
        h(
          "span",
          { title: project },
          listed(labels.user, shortPath(labels.repo ?? project), labels.branch, source_agent, minute(created_at)),
        ),
        " · ",
        h("code", session_id),
        copyButton("Copy", () => session_id, ".quiet.small"),
      ),
      h(
        "div.bar.totals-line",
        fact("Turns", whole(turns)),
        fact("Working time", duration(worked)),
        fact("Tool calls", whole(outcomes.length), ask("activity", ["day"])),
        fact("Failed calls", whole(count("error")), ask("failures", [])),
        count("declined") > 0 && fact("Declined", whole(count("declined"))),
        fact("Estimated cost", cost, ask("cost", ["model"])),
      ),
    ];
  }

  async function show({ session, labels, parent, turns, entries }) {
    const title = labels.title ?? turns.find(({ prompt }) => prompt)?.prompt ?? shortPath(session.project);
    const outcomes = entries.flatMap(({ use, copied }) => (use && !copied ? [use.outcome] : []));
    const worked = turns.reduce((sum, turn) => sum + turn.duration_ms, 0);
    document.title = `${title.slice(0, 60)} · agentlake`;
    await about.load(null, () => ({ session, labels, parent, title, turns: turns.length, outcomes, worked }), draw);
    // From the report, which also knows the costs that agent-swarm records.
    const asked = { report: "cost", by: ["total"], group: { session: session.session_id } };
    cost.load(
      asked,
      () => report(asked, 1),
      ({ records }) => spent(records[0]),
    );
  }

  return { element: fill(h("header.session"), about), show };
}
