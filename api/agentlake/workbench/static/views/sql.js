// The editor and its result. The address follows the editor as it is typed in.

import { go, href, keepSoon } from "../address.js";
import { ask, catalog, runQuery } from "../api.js";
import { button, choose, copyButton, empty, failure, fill, h, select, tabs, waiting } from "../dom.js";
import { sqlEditor } from "../sql/editor.js";
import { askToSave, historyList, readLocal, remember, sameQuery, savedList, writeLocal } from "../sql/library.js";
import { parameterBar } from "../sql/parameters.js";
import { result } from "../sql/result.js";
import { schemaBrowser } from "../sql/schema.js";

const RUN_KEYS = navigator.platform.startsWith("Mac") ? "⌘ Enter" : "Ctrl Enter";
/** Browsers refuse a much longer address. A longer statement comes back from the draft. */
const ADDRESS_CHARACTERS = 100_000;

const prefixed = (prefix, values = {}) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [`${prefix}.${key}`, value]));
const unprefixed = (prefix, params) =>
  Object.fromEntries(
    Object.entries(params).flatMap(([key, value]) =>
      key.startsWith(`${prefix}.`) ? [[key.slice(prefix.length + 1), value]] : [],
    ),
  );
const addressOf = ({ sql, dialect, source, name, params }) => ({
  sql,
  dialect,
  source,
  name,
  ...prefixed("param", params),
});

export function create() {
  const setting = () => ({ dialect: dialect.value, source: source.value || undefined });
  const query = (sql = editor.text()) => ({ sql, ...setting(), params: parameters.values(sql) });
  const editor = sqlEditor({ setting, onrun: () => run(), onsave: save, onchange: edited });
  const parameters = parameterBar({ onchange: edited, onrun: () => run() });
  const dialect = select("Dialect", [], edited);
  const source = select("Source for bare table names", [], edited);
  const cancel = Object.assign(
    button("Cancel", () => running.abort()),
    { hidden: true },
  );
  const [title, output, panel] = [h("strong.grow"), h("section.output"), h("div.side-panel")];
  const open = (chosen, run) => go(href("sql", addressOf(chosen)), { run });
  const sides = {
    Schema: schemaBrowser({ insert: editor.insert, run: (example) => open(example, true) }),
    History: historyList(open),
    Saved: savedList(open),
  };
  const sideTabs = tabs(Object.keys(sides), showSide);
  /** What is on show, beside the statement: the side panel, the result's tab and chart, and the saved query's name. */
  let view = { side: "Schema" };
  /** The query as it was last loaded, run or saved. An editor that differs from it holds the only copy of some typing. */
  let kept = null;
  let running = null;
  let answer = null;

  function edited() {
    parameters.show(editor.text());
    writeLocal("draft", { ...query(), typed: editor.text() !== kept?.sql });
    keepSoon();
  }

  function showSide(side = view.side) {
    view.side = Object.hasOwn(sides, side) ? side : "Schema";
    sideTabs.press(view.side);
    fill(panel, sides[view.side].element);
    keepSoon();
    return sides[view.side].show();
  }

  function save() {
    const saving = query();
    askToSave(saving, view.name, (name) => {
      [kept, view.name] = [saving, name];
      fill(title, name);
      showSide("Saved");
    });
  }

  function load(loaded) {
    const draft = kept ? { ...query(), typed: editor.text() !== kept.sql } : readLocal("draft", {});
    const { typed, ...before } = draft;
    if (typed && before.sql.trim() && before.sql !== loaded.sql) remember({ ...before, draft: true });
    running?.abort();
    [kept, running, answer, cancel.hidden] = [typed && before.sql === loaded.sql ? {} : loaded, null, null, true];
    choose(dialect, loaded.dialect);
    choose(source, loaded.source ?? "");
    editor.setText(loaded.sql);
    const advice = ["Press ", h("kbd", RUN_KEYS), " to run the statement at the cursor, or the selected text."];
    fill(output, empty("Nothing has run yet", advice));
  }

  async function run(asked = query(editor.statement())) {
    if (!asked.sql.trim() || running?.asked === JSON.stringify(asked)) return;
    running?.abort();
    const mine = (running = Object.assign(new AbortController(), { asked: JSON.stringify(asked) }));
    remember(asked);
    if (asked.sql === editor.text()) kept = asked;
    edited();
    if (view.side === "History") showSide();
    cancel.hidden = false;
    fill(output, waiting("Running…"));
    const stopped = () => empty("Cancelled", "The server has stopped the query.");
    const outcome = await runQuery(asked, mine.signal).then(
      (page) => result(asked, page, view, { onchange: keepSoon, rerun: () => run(asked) }),
      (error) => ({ elements: error.name === "AbortError" ? stopped() : failure(error) }),
    );
    if (running !== mine) return;
    [running, answer, cancel.hidden] = [null, outcome, true];
    fill(output, outcome.elements);
  }

  /** A link's report or statement. An address with neither leaves the editor as it is. */
  async function queryAt(params, { tables }, signal) {
    if (params.report) return { sql: await ask("statement", JSON.parse(params.report), signal) };
    if (params.sql)
      return { sql: params.sql, dialect: params.dialect, source: params.source, params: unprefixed("param", params) };
    if (kept) return null;
    return readLocal("draft") ?? readLocal("history", [])[0] ?? tables.flatMap((table) => table.examples)[0];
  }

  async function show(params, { signal, run: clicked, refresh }) {
    const known = await catalog();
    const schemas = [...new Set(known.tables.map(({ schema }) => schema))].filter((schema) => schema !== "core");
    choose(dialect, dialect.value || undefined, known.dialects);
    choose(source, source.value, [["", "Any source"], ...schemas]);
    const found = refresh ? null : await queryAt(params, known, signal);
    signal.throwIfAborted();
    if (found) {
      const loaded = { ...found, dialect: found.dialect ?? "duckdb" };
      if (!kept || !sameQuery(loaded, query())) load(loaded);
      if (!answer) Object.assign(view, { tab: params.tab, chart: unprefixed("chart", params) });
      parameters.show(loaded.sql, loaded.params);
      fill(title, (view.name = params.name));
    }
    source.hidden = !schemas.length && !source.value;
    fill(element, work, aside);
    answer?.checkAge?.();
    showSide(refresh ? view.side : params.side);
    if (clicked) run(query());
  }

  function shared() {
    const { name, tab, chart } = view;
    const params = { ...addressOf({ ...query(), name }), ...(tab === "Chart" && { tab, ...prefixed("chart", chart) }) };
    return params.sql.length > ADDRESS_CHARACTERS ? {} : params;
  }

  const toolbar = h(
    "div.bar.strip",
    button(["Run ", h("kbd.roomy", { ariaHidden: true }, RUN_KEYS)], ({ detail }) => detail > 1 || run(), ".primary"),
    cancel,
    dialect,
    source,
    title,
    button("Save", save),
    copyButton("Copy link", () => new URL(href("sql", shared()), location).href),
  );
  const keys = h("small.editor-keys.roomy", { id: "editor-keys" }, "Tab completes or indents · Esc, then Tab, leaves");
  const work = h("div.work", toolbar, h("div.editor", editor.element, keys), parameters.element, output);
  const aside = h("aside", sideTabs, panel);
  // The editor comes only with its first statement, which would replace anything typed before.
  const element = h("div.view.sql", waiting());
  return {
    element,
    show,
    state: () => ({ params: { ...shared(), side: view.side !== "Schema" && view.side } }),
  };
}
