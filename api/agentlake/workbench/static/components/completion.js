// Completes the names of tables and columns. CodeMirror adds the keywords.

import { catalog } from "../api.js";

const NAMED_TABLE =
  /\b(?:from|join)\s+(?:\w+\(')?(?:"?(\w+)"?\.)?"?(\w+)"?(?:'[^)]*\))?(?:\s+(?:as\s+)?(?!join\b)(\w+))?/gi;

export const written = (name) => (/^[a-z_]\w*$/i.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

export async function completions(context) {
  const [, qualifier, typed] = context.matchBefore(/(?:"?\w+"?\.)?\w*/).text.match(/(?:"?(\w+)"?\.)?(\w*)/);
  if (!qualifier && !typed && !context.explicit) return null;
  const { tables } = await catalog();
  const same = (a, b) => a?.toLowerCase() === b.toLowerCase();
  const used = [...context.state.doc.toString().matchAll(NAMED_TABLE)].flatMap(([, schema, name, alias]) => {
    const table = tables.find((each) => same(name, each.name) && (!schema || same(schema, each.schema)));
    return table && (!qualifier || same(alias, qualifier) || same(name, qualifier)) ? [table] : [];
  });
  const columns = used.flatMap((table) => table.columns);
  const offered = qualifier ? tables.filter((table) => same(qualifier, table.schema)) : tables;
  const options = [
    ...columns.map(({ name, type }) => ({
      label: name,
      apply: written(name),
      detail: type,
      type: "property",
      boost: 2,
    })),
    ...offered.map(({ schema, name, sql_name }) => ({
      label: name,
      apply: qualifier ? written(name) : sql_name,
      detail: schema,
      type: "class",
      boost: schema === "core" ? 1 : 0,
    })),
  ];
  return { from: context.pos - typed.length, options, validFor: /^\w*$/ };
}
