// The schema browser: tables with their row counts, columns, traps and examples.

import { catalog } from "../api.js";
import { button, empty, fill, h, loading } from "../dom.js";
import { whole } from "../format.js";
import { written } from "./completion.js";

/** `insert` puts a name at the cursor, and `open` runs an example. */
export function schemaBrowser({ insert, open }) {
  return loading(h("div"), async () => {
    const { tables } = await catalog();
    const list = h("div");
    const show = (text) => {
      const has = ({ name }) => name.toLowerCase().includes(text.trim().toLowerCase());
      const schemas = Map.groupBy(
        tables.filter((table) => has(table) || table.columns.some(has)),
        ({ schema }) => schema,
      );
      const groups = [...schemas].map(([schema, found]) => [
        h("h3", schema),
        found.map((table) => entry(table, insert, open)),
      ]);
      fill(list, groups.length ? groups : empty("No such table or column"));
    };
    show("");
    const label = "Find a table or column";
    return [
      h("input", { type: "search", placeholder: label, ariaLabel: label, oninput: ({ target }) => show(target.value) }),
      list,
    ];
  });
}

function entry(table, insert, open) {
  const column = ({ name, type, indexed, note }) =>
    h(
      "button.item",
      { onclick: () => insert(written(name)), title: note },
      h("code.grow", name),
      indexed && h("span.badge", "indexed"),
      h("small", type.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ").toLowerCase()),
    );
  const body = () => [
    table.columns.map(column),
    h(
      "ul.traps",
      table.notes.map((note) => h("li", note)),
    ),
    table.examples.map(({ title, sql }) =>
      button(`▸ ${title}`, () => open({ sql, dialect: "duckdb" }), ".item.example"),
    ),
  ];
  const content = h("div.inside");
  const summary = h("summary", h("code.grow", table.name), h("small", { title: "rows" }, whole(table.rows)));
  return h("details", { ontoggle: () => fill(content, body()) }, summary, content);
}
