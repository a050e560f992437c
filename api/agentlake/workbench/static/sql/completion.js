// Completes the names of tables and columns as the server will read them, and the usual keywords and functions.

import { catalog } from "../api.js";

const NAME = String.raw`(?:"((?:[^"]|"")+)"|([\p{L}\p{N}_]+))`;
const NAMED_TABLE = new RegExp(
  String.raw`(?:\b(?:from|join)\s|,)\s*(?:\w+\(')?(?:${NAME}\.)?${NAME}(?:'[^)]*\))?(?:\s+(?:as\s+)?(?!join\b|from\b)(\w+))?`,
  "giu",
);
const BEFORE_CURSOR = new RegExp(String.raw`(?:${NAME}\.)?([\p{L}\p{N}_]*)$`, "u");

// The parser's own list is PostgreSQL's, whose hundreds of rare words would come before the store's names.
const KEYWORDS = `SELECT DISTINCT FROM WHERE GROUP_BY ORDER_BY HAVING QUALIFY LIMIT OFFSET WITH JOIN LEFT_JOIN USING
  UNION_ALL EXCEPT INTERSECT CASE WHEN THEN ELSE END AND NOT NULL IS_NULL IS_NOT_NULL LIKE ILIKE BETWEEN EXISTS DESC ASC
  NULLS_LAST FILTER OVER PARTITION_BY INTERVAL CAST EXCLUDE`
  .split(/\s+/)
  .map((word) => ({ label: word.replaceAll("_", " "), boost: -2 }));
const FUNCTIONS =
  `count sum avg min max median quantile_cont arg_max arg_min any_value round coalesce nullif length lower
  contains starts_with regexp_extract regexp_matches split_part string_agg date_trunc strftime row_number unnest
  contains_tokens json_get json_get_string json_get_int json_extract`
    .split(/\s+/)
    .map((label) => ({ label, detail: "function", boost: -1 }));

const same = (a, b) => a?.toLowerCase() === b.toLowerCase();
const unquoted = (quoted, bare) => quoted?.replaceAll('""', '"') ?? bare;

/** A name as a statement has to write it. */
export function written(name, { reserved }) {
  return /^[a-z_]\w*$/i.test(name) && !reserved.includes(name.toLowerCase()) ? name : `"${name.replaceAll('"', '""')}"`;
}

/** The tables that a name may mean. A bare one is the chosen source's, else the core table, else any source's. */
function meant({ tables }, { source, dialect }, schema, name) {
  const named = tables.filter((table) => same(name, table.name) && (!schema || same(schema, table.schema)));
  const sources = new Set(tables.map((table) => table.schema).filter((each) => each !== "core"));
  const chosen = source || (dialect === "sqlite" && sources.size === 1 ? [...sources][0] : null);
  const preferred = named.find((table) => same(chosen, table.schema)) ?? named.find((table) => table.schema === "core");
  return preferred ? [preferred] : named;
}

/** `setting` has the editor's `source` and `dialect`. */
export async function completions(context, setting) {
  const line = context.state.doc.lineAt(context.pos);
  const before = line.text.slice(0, context.pos - line.from).slice(-300);
  const [, quoted, bare, typed] = before.match(BEFORE_CURSOR);
  const qualifier = unquoted(quoted, bare);
  if (!qualifier && !typed && !context.explicit) return null;
  const known = await catalog();
  const used = [...context.state.doc.toString().matchAll(NAMED_TABLE)].flatMap(([, ...pieces]) => {
    const [schema, name, alias] = [unquoted(pieces[0], pieces[1]), unquoted(pieces[2], pieces[3]), pieces[4]];
    return !qualifier || same(alias, qualifier) || same(name, qualifier) ? meant(known, setting, schema, name) : [];
  });
  const column = ({ name, type, note }) => ({
    label: name,
    apply: written(name, known),
    detail: type,
    info: note,
    boost: 3,
  });
  const table = (each) => {
    const [first, other] = meant(known, setting, null, each.name);
    const isBare = first === each && !other && (each.schema === "core" || same(setting.source, each.schema));
    const prefix = qualifier || isBare ? "" : `${written(each.schema, known)}.`;
    return { label: each.name, apply: prefix + written(each.name, known), detail: each.schema, boost: isBare ? 2 : 1 };
  };
  const offered = known.tables.filter(({ schema }) => !qualifier || same(qualifier, schema));
  const wantsTable = /\b(from|join)\s+\S*$/i.test(before);
  const others = [
    ...used.flatMap(({ columns }) => columns.map(column)),
    ...(qualifier ? [] : [...FUNCTIONS, ...KEYWORDS]),
  ];
  const options = [...offered.map(table), ...(wantsTable ? [] : others)];
  return { from: context.pos - typed.length, options, validFor: /^[\p{L}\p{N}_]*$/u };
}
