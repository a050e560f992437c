// The schema browser: tables with their row counts, columns, traps and examples.

import { catalog } from "../api.js";
import { button, empty, fill, h } from "../dom.js";
import { whole } from "../format.js";
import { written } from "./completion.js";

/** `insert` puts a name at the cursor, and `run` runs an example. */
export function schemaBrowser({ insert, run }) {
  const label = "Find a table or column";
  const input = h("input", { type: "search", placeholder: label, ariaLabel: label, oninput: show });
  const list = h("div");
  // Each table keeps its element through searches and snapshots, and so stays open.
  const entries = new Map();

  async function show() {
    const known = await catalog();
    const has = ({ name }) => name.toLowerCase().includes(input.value.trim().toLowerCase());
    const found = known.tables.filter((table) => has(table) || table.columns.some(has));
    const entryOf = (table) => {
      if (!entries.has(table.sql_name))
        entries.set(
          table.sql_name,
          entry((name) => insert(written(name, known)), run),
        );
      return entries.get(table.sql_name)(table);
    };
    const groups = [...Map.groupBy(found, ({ schema }) => schema)];
    const shown = groups.map(([schema, tables]) => [h("h3", schema), tables.map(entryOf)]);
    fill(list, shown.length ? shown : empty("No such table or column"));
  }

  return { element: h("div", input, list), show };
}

/** Gives a function that brings the entry up to date with its table, and returns its element. */
function entry(insert, run) {
  const [name, rows, content] = [h("code.grow"), h("small", { title: "rows" }), h("div.inside")];
  const element = h("details", { ontoggle: () => draw() }, h("summary", name, rows), content);
  const column = ({ name, type, indexed, note, by_name }) =>
    h(
      "button.item",
      { onclick: () => insert(name), title: note },
      h("code.grow", name),
      indexed && h("span.badge", "indexed"),
      by_name && h("span.badge", { title: "SELECT * leaves it out" }, "by name"),
      h("small", type.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ").toLowerCase()),
    );
  const example = ({ title, sql }) => button(`▸ ${title}`, () => run({ sql }), ".item.example");
  let table, drawn;
  const draw = () => {
    const { columns, notes, examples } = table;
    if (!element.open || drawn === JSON.stringify([columns, notes])) return;
    drawn = JSON.stringify([columns, notes]);
    fill(
      content,
      columns.map(column),
      h(
        "ul.traps",
        notes.map((note) => h("li", note)),
      ),
      examples.map(example),
    );
  };
  return (now) => {
    table = now;
    fill(name, table.name);
    fill(rows, whole(table.rows));
    draw();
    return element;
  };
}
