// Search in conversations and in tools' calls and results.

import { change, transcriptHref } from "../address.js";
import { ask } from "../api.js";
import { backwardsPeriod, filterBar } from "../components/filters.js";
import { rowsWanted, showMore } from "../components/more.js";
import { button, choose, empty, fill, h, marked, region, select } from "../dom.js";
import { counted, minute, shortPath } from "../format.js";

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

export function create() {
  const placeholder = "Search what agents said, ran and saw";
  const input = h("input.grow", { type: "search", ariaLabel: "Search", placeholder });
  // A changed control takes along what has been typed since the last search.
  const search = (changed, how) => change({ q: input.value, rows: "", ...changed }, how);
  const mode = select("Match", MODES, (mode) => search({ mode }));
  const within = select("Where", PLACES, (within) => search({ within }));
  const [filters, found, body] = [filterBar(search), region("div"), h("div")];
  const onsubmit = (event) => {
    event.preventDefault();
    search();
  };
  let searched;

  async function show(params, { signal, refresh }) {
    const { q: words = "" } = params;
    if (words !== searched) input.value = searched = words;
    if (!words && !refresh && !element.contains(document.activeElement)) input.focus();
    choose(mode, params.mode ?? "");
    choose(within, params.within ?? "");
    const chosen = await filters.show(params);
    fill(body, !chosen ? backwardsPeriod() : words.trim() ? found : advice());
    if (!found.isConnected) return;
    const asked = { words, substring: params.mode === "substring", within: params.within, ...chosen };
    const limit = rowsWanted(params, FIRST_HITS);
    const exactly = button("Search for the exact text", () => search({ mode: "substring" }));
    await found.load(
      asked,
      () => ask("search", { ...asked, limit }, signal),
      (answer) => (answer?.total ? hits(answer, asked, limit) : nothing(answer, !asked.substring && exactly)),
    );
  }

  const element = h(
    "div.view.narrow",
    h("form.bar.query", { onsubmit, role: "search" }, input, h("button.primary", "Search")),
    h("div.bar", mode, within, filters.element),
    body,
  );
  return { element, show };
}

function advice() {
  const syntax = ["Put a ", h("code", '"phrase"'), " in quotes, and ", h("code", "-exclude"), " with a minus."];
  return empty("Find a session by what is in it", "All the words must occur, in any form. ", syntax);
}

/** There is no answer at all to a search without a word. */
function nothing(answer, exactly) {
  const notice = answer
    ? empty(
        "Nothing found",
        exactly ? "Try fewer words or filters. Exact text also finds a part of a word." : "Try fewer filters.",
      )
    : empty("There is no word to look for", "Punctuation is skipped, and a minus before a word leaves its hits out.");
  if (exactly) notice.append(exactly);
  return notice;
}

function hits({ hits: found, total }, { words, substring }, limit) {
  const mark = substring ? { text: words } : { words };
  return [
    h("p.muted", { role: "status" }, `${counted(total, "hit")}, ${substring ? "newest" : "best"} first`),
    h(
      "div.card.hits",
      found.map((each) => hit(each, mark)),
    ),
    showMore(found.length, limit, total),
  ];
}

function hit(found, mark) {
  const { session_id, message_id, part_id, kind, tool_name, timestamp, project, source_agent } = found;
  const inTool = kind.startsWith("tool_");
  return h(
    "a.hit",
    { href: transcriptHref(session_id, { message: message_id, part: part_id, ...mark }) },
    h(
      "div.bar",
      h("span.badge", inTool ? `${tool_name ?? "tool"} ${kind.replace("tool_", "")}` : kind),
      h("strong", { title: project }, shortPath(project)),
      h("small.grow", h("span.roomy", source_agent)),
      h("time", minute(timestamp)),
    ),
    h(inTool ? "code" : "div", marked(found.snippet, found.highlights)),
  );
}
