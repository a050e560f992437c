// The history, which stays in this browser, and the saved queries, which are kept with the store.

import { request } from "../api.js";
import { button, empty, failure, fill, h, iconButton, modal, region, single } from "../dom.js";
import { ago, listed } from "../format.js";

const HISTORY_LENGTH = 100;
const SAVED = "api/workbench/saved";

export function readLocal(key, otherwise) {
  try {
    return JSON.parse(localStorage[key]);
  } catch {
    return otherwise;
  }
}

/** Full storage costs the history or the draft an entry, and must not stop the work. */
export function writeLocal(key, value) {
  try {
    localStorage[key] = JSON.stringify(value);
  } catch {}
}

export const sameQuery = (a, b) => a.sql === b.sql && a.dialect === b.dialect && (a.source || "") === (b.source || "");

export function remember(query) {
  const others = readLocal("history", []).filter((each) => !sameQuery(each, query));
  writeLocal("history", [{ ...query, at: new Date() }, ...others].slice(0, HISTORY_LENGTH));
}

const past = {
  nothing: "Queries that you run appear here. They stay in this browser.",
  list: async () => readLocal("history", []),
  remove: async (query) =>
    writeLocal(
      "history",
      readLocal("history", []).filter((each) => !sameQuery(each, query)),
    ),
  restore: async (query) =>
    writeLocal(
      "history",
      [query, ...readLocal("history", [])].sort((a, b) => b.at.localeCompare(a.at)),
    ),
};

const dropLocal = ({ name }) =>
  writeLocal(
    "saved",
    readLocal("saved", []).filter((each) => each.name !== name),
  );

/** Where the store cannot be written, the browser keeps the query, until the store can. */
async function save({ name, sql, dialect, source, params }, replaces) {
  const query = { name, sql, dialect, source, params };
  try {
    await request("PUT", SAVED, { ...query, replaces });
    dropLocal(query);
  } catch (error) {
    if (error.code !== "read_only") throw error;
    const others = readLocal("saved", []).filter((each) => each.name !== name);
    localStorage.saved = JSON.stringify([{ ...query, at: new Date() }, ...others]);
  }
}

const saved = {
  nothing: "Queries that you save appear here, for everyone who uses this store.",
  async list() {
    for (const query of readLocal("saved", [])) {
      // What the store does not take stays in the browser, and is listed from there.
      await request("POST", SAVED, query).then(
        () => dropLocal(query),
        () => {},
      );
    }
    return [...readLocal("saved", []), ...(await request("GET", SAVED))];
  },
  remove: async ({ name, revision }) => (revision ? request("DELETE", SAVED, { name, revision }) : dropLocal({ name })),
  restore: (query) => save(query),
};

/** `name` is that of the saved query which is being edited. `onsaved` gets the name that was chosen. */
export function askToSave(query, name, onsaved) {
  const input = h("input", {
    required: true,
    autofocus: true,
    maxLength: 200,
    ariaLabel: "Name",
    placeholder: "Name",
    value: name ?? "",
  });
  const [problem, submit] = [h("div"), h("button.primary", "Save")];
  // The saved query that the user has been shown, and whose name is the one in the field.
  let taken = null;
  input.oninput = () => {
    taken = null;
    fill(problem);
    fill(submit, "Save");
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const chosen = input.value.trim();
    try {
      const found = (await saved.list()).find((each) => each.name === chosen);
      if (found && JSON.stringify(found) !== JSON.stringify(taken)) {
        taken = found;
        fill(submit, "Replace");
        return void fill(
          problem,
          h("p", { role: "alert" }, `A query of this name was saved ${ago(found.at)}:`),
          h("pre.cell", found.sql),
        );
      }
      await save({ ...query, name: chosen }, found?.revision);
      dialog.close();
      onsaved(chosen);
    } catch (error) {
      fill(problem, failure(error));
    }
  };
  const note = h(
    "p.muted",
    "It is kept with the store, for everyone who uses it. If the store is read-only, this browser keeps it.",
  );
  const dialog = modal("Save this query", note, h("form.bar", { onsubmit }, input, submit), problem);
  input.select();
}

export const historyList = (open) => library(past, open);
export const savedList = (open) => library(saved, open);

function library({ list, remove, restore, nothing }, open) {
  const [entries, undo] = [region("div.library"), h("div.undo", { role: "status" })];
  const show = () =>
    entries.load(null, list, (queries) => (queries.length ? queries.map(entry) : empty("Nothing yet", nothing)));
  const act = async (action, query, then) => {
    fill(undo, await action(query).then(then, failure));
    await show();
  };
  const offerUndo = (query) => {
    const back = button(
      "Undo",
      single(() => act(restore, query, () => null)),
    );
    setTimeout(() => back.focus());
    return h("p.notice.bar", h("span.grow", `Removed ${query.name ?? "a query"}`), back);
  };
  const entry = (query) => {
    const { name, sql, dialect, source, at, draft, revision } = query;
    const facts = listed(dialect, source, ago(at), draft && "not run", name && !revision && "in this browser only");
    const text = [name && h("strong", name), h("code", sql.slice(0, 200)), h("small", facts)];
    const drop = single(() => act(remove, query, () => offerUndo(query)));
    return h(
      "div.kept",
      button(text, () => open(query), ".item.stacked"),
      iconButton("×", "Remove", drop),
    );
  };
  return { element: h("div", entries, undo), show };
}
