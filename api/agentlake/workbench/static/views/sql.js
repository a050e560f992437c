// The editor and its result. It is built once, so both are still there after a visit to a transcript.

import { ask, catalog, runQuery } from "../api.js";
import { sqlEditor } from "../components/editor.js";
import { askToSave, lastQuery, library, remember } from "../components/library.js";
import { result } from "../components/result.js";
import { schemaBrowser } from "../components/schema.js";
import { button, copyButton, empty, failure, fill, h, select, tabs } from "../dom.js";
import { here, href, wasClicked } from "../links.js";

const RUN_KEYS = navigator.platform.startsWith("Mac") ? "⌘ Enter" : "Ctrl Enter";

let bench = null;

export async function view({ report, ...shared }, signal) {
  const known = await catalog();
  bench ??= build(known);
  if (report) {
    const run = wasClicked(report);
    bench.load({ sql: await ask("statement", JSON.parse(report), signal) });
    if (run) bench.run();
  } else if (shared.sql && href("sql", shared) !== bench.lastRun()) {
    bench.load(shared);
  }
  return bench.elements;
}

function build({ dialects, tables }) {
  const schemas = [...new Set(tables.map(({ schema }) => schema))].filter((schema) => schema !== "core");
  const editor = sqlEditor(run);
  const dialect = select("Dialect", dialects, "duckdb", () => {});
  const source = select("Source for bare table names", [["", "Any source"], ...schemas], "", () => {});
  const cancel = Object.assign(
    button("Cancel", () => running.abort()),
    { hidden: true },
  );
  const output = h("section.output");
  const query = (sql = editor.text()) => ({ sql, dialect: dialect.value, source: source.value || undefined });
  let running = null;
  let lastRun = null;

  function load(loaded) {
    running?.abort();
    running = lastRun = null;
    cancel.hidden = true;
    editor.setText(loaded.sql);
    dialect.value = dialects.includes(loaded.dialect) ? loaded.dialect : "duckdb";
    source.value = schemas.includes(loaded.source) ? loaded.source : "";
    fill(
      output,
      empty("Nothing has run yet", "Press ", h("kbd", RUN_KEYS), " to run the statement, or the selected part of it."),
    );
  }

  async function run() {
    const asked = query(editor.selection() || editor.text());
    if (!asked.sql.trim()) return;
    running?.abort();
    const mine = (running = new AbortController());
    lastRun = href("sql", asked);
    if (here().view === "sql") history.replaceState(null, "", lastRun);
    remember(asked);
    cancel.hidden = false;
    fill(output, h("div.loading", { role: "status" }, "Running…"));
    const shown = await runQuery(asked, mine.signal).then(
      (page) => result(asked, page),
      (error) =>
        error.name === "AbortError" ? empty("Cancelled", "The server has stopped the query.") : failure(error),
    );
    if (running !== mine) return;
    cancel.hidden = true;
    fill(output, shown);
  }

  const panel = h("div.side-panel");
  const browser = tabs(panel, {
    Schema: () => schemaBrowser({ insert: editor.insert, open: (example) => (load(example), run()) }),
    History: () => library("history", load),
    Saved: () => library("saved", load),
  });
  const toolbar = h(
    "div.bar.strip",
    button(["Run ", h("kbd", { ariaHidden: true }, RUN_KEYS)], run, ".primary"),
    cancel,
    dialect,
    schemas.length > 0 && source,
    h("span.grow"),
    button("Save", () => askToSave(query())),
    copyButton("Copy link", () => new URL(href("sql", query()), location).href),
  );
  load(lastQuery() ?? tables.flatMap((table) => table.examples)[0]);
  const elements = [h("div.work", toolbar, h("div.editor", editor.element), output), h("aside", browser, panel)];
  return { elements, load, run, lastRun: () => lastRun };
}
