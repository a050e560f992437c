// Search in conversations and in tools' calls and results.

import { ask } from "../api.js";
import { filters } from "../components/filters.js";
import { empty, h, loading, marked, select, showMore } from "../dom.js";
import { counted, minute, shortPath } from "../format.js";
import { go, transcriptHref } from "../links.js";

const FIRST_HITS = 30;
const PLACES = [
  ["", "Everywhere"],
  ["conversation", "In conversation"],
  ["tools", "In tool calls and results"],
];
const MODES = [
  ["", "Words"],
  ["substring", "Exact text"],
];

export async function view(params, signal) {
  const input = h("input.grow", {
    type: "search",
    ariaLabel: "Search",
    placeholder: "Search what agents said, ran and saw",
    value: params.q ?? "",
  });
  // The filters keep what has been typed since the last search.
  const current = {
    ...params,
    get q() {
      return input.value;
    },
  };
  const choice = (name, label, options) =>
    select(label, options, params[name] ?? "", (value) => go("search", { ...current, [name]: value }));
  const onsubmit = (event) => {
    event.preventDefault();
    go("search", current);
  };
  if (!params.q) setTimeout(() => input.focus());
  const advice = [
    "All the words must occur, in any form. Put a ",
    h("code", '"phrase"'),
    " in quotes, and ",
    h("code", "-exclude"),
    " with a minus.",
  ];
  const controls = [
    choice("mode", "Match", MODES),
    choice("within", "Where", PLACES),
    await filters("search", current),
  ];
  const found = h("div");
  return [
    h("form.bar.query", { onsubmit, role: "search" }, input, h("button.primary", "Search")),
    h("div.bar", controls),
    params.q?.trim()
      ? loading(found, () => hits(found, params, FIRST_HITS, signal))
      : empty("Find a session by what is in it", advice),
  ];
}

async function hits(element, params, limit, signal) {
  const { q: words, mode, within, project, agent, since, until } = params;
  const substring = mode === "substring";
  const { hits: found, total } = await ask(
    "search",
    { words, substring, within, project, agent, since, until, limit },
    signal,
  );
  if (!total)
    return empty(
      "Nothing found",
      substring ? "Try fewer filters." : "Try fewer words, or match exact text for a part of a word.",
    );
  return [
    h("p.muted", { role: "status" }, `${counted(total, "hit")}, ${substring ? "newest" : "best"} first`),
    h("div.card.hits", found.map(hit)),
    total > found.length && showMore(element, () => hits(element, params, limit * 3, signal)),
  ];
}

function hit({ session_id, message_id, kind, tool_name, timestamp, project, source_agent, snippet, highlights }) {
  const mark = highlights.length ? [...snippet].slice(...highlights[0]).join("") : null;
  const inTool = kind.startsWith("tool_");
  return h(
    "a.hit",
    { href: transcriptHref(session_id, message_id, mark) },
    h(
      "div.bar",
      h("span.badge", inTool ? `${tool_name ?? "tool"} ${kind.replace("tool_", "")}` : kind),
      h("strong", { title: project }, shortPath(project)),
      h("small.grow", source_agent),
      h("small", `${minute(timestamp)} UTC`),
    ),
    h(inTool ? "code" : "div", marked(snippet, highlights)),
  );
}
