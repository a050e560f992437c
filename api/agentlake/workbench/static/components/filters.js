// The period, project and agent, which the overview, the sessions and the search share.

import { catalog } from "../api.js";
import { h, select } from "../dom.js";
import { go } from "../links.js";

const PERIODS = [
  ["", "All time"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
];

/** A change goes to `view` with the new value among its `params`. */
export async function filters(view, params) {
  const { projects, agents } = await catalog();
  const change = (changed) => go(view, { ...params, ...changed });
  const choice = (name, label, known) => {
    const options = [["", `All ${name}s`], ...new Set([...known, params[name]].filter(Boolean))];
    return select(label, options, params[name] ?? "", (value) => change({ [name]: value }));
  };
  const day = (name, ariaLabel) => {
    let typing;
    // Each digit of a date that is being typed counts as a change.
    const onchange = ({ target }) => {
      clearTimeout(typing);
      typing = setTimeout(() => target.isConnected && change({ [name]: target.value }), 800);
    };
    return h("input", { type: "date", ariaLabel, value: params[name] ?? "", onchange });
  };
  const dated = params.until || !PERIODS.some(([span]) => span === (params.since ?? ""));
  const monthAgo = new Date(Date.now() - 30 * 86_400_000).toISOString().slice(0, 10);
  return [
    select("Period", [...PERIODS, ["dates", "Between dates"]], dated ? "dates" : (params.since ?? ""), (span) =>
      change({ since: span === "dates" ? monthAgo : span, until: "" }),
    ),
    dated && [day("since", "First day"), "–", day("until", "Last day")],
    choice("project", "Project", projects),
    choice("agent", "Agent", agents),
  ];
}

/** A question to a report, within the filters. `group` narrows it further. */
export function question({ since, until, project, agent }, report, by, group) {
  return { report, by, since, until, agent, group: { ...(project && { project }), ...group } };
}
