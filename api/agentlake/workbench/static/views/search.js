// Search in conversations and in tools' calls and results.

import { change, transcriptHref } from "../address.js";
import { ask, catalog } from "../api.js";
import { backwardsPeriod, filterBar } from "../components/filters.js";
import { rowsWanted, showMore } from "../components/more.js";
import { button, choose, empty, fill, h, marked, region, select } from "../dom.js";
import { counted, listed, minute, shortPath } from "../format.js";

const FIRST_HITS = 30;
const PLACES = [
  ["", "Everywhere"],
  ["conversation", "In conversation"],
  ["tools", "In tool calls and results"],
];
const MODES = [
  ["", "All the words"],
  ["any", "Any of the words"],
  ["meaning", "By meaning"],
  ["substring", "Exact text"],
];
const UNITS = [
  ["", "Every hit"],
  ["session", "Best hit of each session"],
];

export function create() {
  const placeholder = "Search what agents said, ran and saw";
  const input = h("input.grow", { type: "search", ariaLabel: "Search", placeholder });
  // A changed control takes along what has been typed since the last search.
  const search = (changed, how) => change({ q: input.value, rows: "", ...changed }, how);
  const mode = select("Match", MODES, (mode) => search({ mode }));
  const within = select("Where", PLACES, (within) => search({ within }));
  const by = select("Group", UNITS, (by) => search({ by }));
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
    const [chosen, { has_activity, has_meaning }] = [await filters.show(params), await catalog()];
    const modes = MODES.filter(([name]) => name !== "meaning" || has_meaning || params.mode === name);
    choose(mode, params.mode ?? "", modes);
    // Only what was said is embedded.
    const isMeaning = params.mode === "meaning";
    choose(within, params.within ?? "").hidden = isMeaning;
    choose(by, params.by ?? "").hidden = !has_activity;
    fill(body, !chosen ? backwardsPeriod() : words.trim() ? found : advice());
    if (!found.isConnected) return;
    const asked = {
      words,
      mode: params.mode ?? "words",
      within: isMeaning ? null : params.within,
      by: params.by,
      ...chosen,
    };
    const limit = rowsWanted(params, FIRST_HITS);
    const exactly = button("Search for the exact text", () => search({ mode: "substring" }));
    await found.load(
      asked,
      () => ask("search", { ...asked, limit }, signal),
      (answer) => (answer?.total ? hits(answer, asked, limit) : nothing(answer, asked.mode !== "substring" && exactly)),
    );
  }

  const element = h(
    "div.view.narrow",
    h("form.bar.query", { onsubmit, role: "search" }, input, h("button.primary", "Search")),
    h("div.bar.options", mode, within, by),
    filters.element,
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
        exactly ? "Try other words, or fewer filters. Exact text also finds a part of a word." : "Try fewer filters.",
      )
    : empty("There is no word to look for", "Punctuation is skipped, and a minus before a word leaves its hits out.");
  if (exactly) notice.append(exactly);
  return notice;
}

function hits({ hits: found, total, partial, warnings, names }, { words, mode, by }, limit) {
  // Of a question or a partial match, only the words that made it a hit are marked in the transcript.
  const mark = (each) =>
    mode === "substring" ? { text: words } : { words: mode === "words" && !partial ? words : markedWords(each) };
  const count = counted(total, by === "session" ? "session" : "hit");
  return [
    partial && h("p.notice", "Nothing has all of these words, so these are partial matches."),
    warnings.map((warning) => h("p.notice", warning)),
    h(
      "p.muted",
      { role: "status" },
      mode === "meaning" ? "The nearest first" : `${count}, ${mode === "substring" ? "newest" : "best"} first`,
    ),
    h(
      "div.card.hits",
      found.map((each) => hit(each, names[each.root_session_id] ?? names[each.session_id], mark(each))),
    ),
    showMore(found.length, limit, total),
  ];
}

const markedWords = ({ snippet, highlights }) =>
  [...new Set(highlights.map((span) => [...snippet].slice(...span).join("")))].join(" ");

function hit(found, name, mark) {
  const { session_id, message_id, part_id, kind, tool_name, timestamp, project, source_agent } = found;
  const inTool = kind.startsWith("tool_");
  return h(
    "a.hit",
    { href: transcriptHref(session_id, { message: message_id, part: part_id, ...mark }) },
    h(
      "div.bar",
      h("strong.grow", { title: name ?? "" }, name ?? session_id),
      h("small.roomy", { title: project }, listed(shortPath(project), source_agent)),
      h("time", minute(timestamp)),
    ),
    h("span.badge", inTool ? `${tool_name ?? "tool"} ${kind.replace("tool_", "")}` : kind),
    h(inTool ? "code" : "span", marked(found.snippet, found.highlights)),
  );
}
