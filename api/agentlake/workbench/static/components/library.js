// The history and the saved queries. Both stay in this browser, since nothing that serves queries can write.

import { button, empty, fill, h, modal } from "../dom.js";
import { ago } from "../format.js";

const HISTORY_LENGTH = 100;

const read = (list) => JSON.parse(localStorage[list] ?? "[]");

function write(list, queries) {
  localStorage[list] = JSON.stringify(queries);
  for (const shown of document.querySelectorAll(".library")) shown.refresh();
}

export const lastQuery = () => read("history")[0];

export function remember(query) {
  const others = read("history").filter(({ sql }) => sql !== query.sql);
  try {
    write("history", [{ ...query, at: new Date() }, ...others].slice(0, HISTORY_LENGTH));
  } catch {
    // Full storage costs the history an entry, and must not stop the query.
  }
}

export function askToSave(query) {
  const input = h("input", { required: true, autofocus: true, ariaLabel: "Name", placeholder: "Name" });
  const onsubmit = () => {
    const others = read("saved").filter(({ name }) => name !== input.value);
    write("saved", [{ ...query, name: input.value, at: new Date() }, ...others]);
  };
  modal(
    "Save this query",
    h("p.muted", "It is kept in this browser, and replaces any query of the same name."),
    h("form.bar", { method: "dialog", onsubmit }, input, h("button.primary", "Save")),
  );
}

/** `list` is "history" or "saved". */
export function library(list, load) {
  const entry = (query) => {
    const text = [
      query.name && h("strong", query.name),
      h("code", query.sql.slice(0, 200)),
      h("small", `${query.dialect} · ${ago(query.at)}`),
    ];
    const onclick = () =>
      write(
        list,
        read(list).filter(({ at }) => at !== query.at),
      );
    return h(
      "div.entry",
      button(text, () => load(query), ".item"),
      h("button.quiet", { onclick, ariaLabel: "Remove" }, "×"),
    );
  };
  const refresh = () => {
    const entries = read(list).map(entry);
    fill(
      element,
      entries.length
        ? entries
        : empty("Nothing yet", `Queries that you ${list === "saved" ? "save" : "run"} appear here.`),
    );
  };
  const element = h("div.library", { refresh });
  refresh();
  return element;
}
