// The server's live limits, and the snapshot with its sources.

import { request, status } from "../api.js";
import { button, failure, fill, h, loading, select, table } from "../dom.js";
import { ago, bytes, counted, minute, whole } from "../format.js";
import { href } from "../links.js";

const ORIGINS = { file: "saved", environment: "environment", default: "default" };
const SECTIONS = {
  queries: ["Database queries", () => limits("DB_QUERY_")],
  workers: ["Workers and exports", () => limits("AGENTLAKE_")],
  sources: ["Sources", sources],
  tables: ["Tables", tables],
};

export function view({ section }) {
  const chosen = Object.hasOwn(SECTIONS, section) ? section : "queries";
  const link = (name) =>
    h(
      "a.item",
      { href: href("settings", { section: name }), ariaCurrent: name === chosen ? "page" : null },
      SECTIONS[name][0],
    );
  const [title, content] = SECTIONS[chosen];
  return [
    h(
      "nav",
      { ariaLabel: "Settings" },
      h("h3", "Configuration"),
      link("queries"),
      link("workers"),
      h("h3", "Snapshot"),
      link("sources"),
      link("tables"),
    ),
    loading(h("div"), async () => [h("h1", title), await content()]),
  ];
}

const settings = async () => (await request("GET", "api/config")).settings;

async function limits(prefix) {
  const rows = (await settings())
    .filter(({ key }) => key.startsWith(prefix))
    .map((setting) => limit(h("form.setting.bar"), setting));
  return [
    h("p.muted", "A saved value applies at once, outranks the environment, and survives a restart."),
    h("div.card", rows),
  ];
}

function limit(form, { key, value, origin, meaning, default: initial, min }) {
  const problem = h("div.problem");
  const isFlag = min === undefined;
  const input = isFlag
    ? select(key, ["true", "false"], String(value), () => {})
    : h("input", { ariaLabel: key, value, inputMode: "numeric" });
  const change = async (...asked) => {
    try {
      await request(...asked);
      limit(
        form,
        (await settings()).find((setting) => setting.key === key),
      ).elements[0].focus();
    } catch (error) {
      fill(problem, failure(error));
    }
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    change("PUT", "api/config", { scope: "global", key, value: input.value });
  };
  return fill(
    form,
    h("div.about", h("code", key), h("div.muted", `${meaning}. Default: ${isFlag ? initial : whole(initial)}.`)),
    h(`span.badge.${origin === "file" ? "good" : "muted"}`, { role: "status" }, ORIGINS[origin]),
    input,
    h("button", "Save"),
    Object.assign(
      button("Reset", () => change("DELETE", `api/config/${key}`), ".quiet"),
      { disabled: origin !== "file" },
    ),
    problem,
  );
}

async function sources() {
  const state = await status();
  const listed = (title, items) =>
    items.length > 0 &&
    h(
      "details",
      h("summary", `${title} (${whole(items.length)})`),
      h(
        "ul",
        items.map((item) => h("li", item)),
      ),
    );
  const source = ({ name, path, kinds, synced_at, error, notices, withheld }) =>
    h(
      "section.card.source",
      h(
        "header",
        h("h2", name),
        kinds.map((kind) => h("span.badge.muted", kind)),
        h("small", error ? "its last sync failed" : `checked ${ago(synced_at)}`),
      ),
      h(
        "div.body",
        h("p.muted", h("code", path)),
        error && failure({ message: error }),
        listed(
          "Skipped or altered",
          notices.map(
            ({ place, line, message, count = 1 }) =>
              `${place}${line ? `:${line}` : ""}: ${message} (${counted(count, "time")})`,
          ),
        ),
        listed(
          "Withheld",
          withheld.map(({ table, column, reason }) => `${table}${column ? `.${column}` : ""}: ${reason}`),
        ),
      ),
    );
  return [about(state), state.sources.map(source)];
}

async function tables() {
  const state = await status();
  const rows = state.tables.map(({ name, rows, files, data_bytes, index_bytes }) => [
    h("td.clipped", h("code", name)),
    [whole(rows), whole(files), bytes(data_bytes), bytes(index_bytes)].map((value) => h("td.number", value)),
  ]);
  return [about(state), h("div.card", h("div.body", table(["Table"], ["Rows", "Files", "Data", "Index"], rows)))];
}

function about({ snapshot, created_at, bytes: size }) {
  return h(
    "p.muted",
    "Snapshot ",
    h("code", snapshot),
    ` is from ${minute(created_at)} UTC (${ago(created_at)}), and takes ${bytes(size)}.`,
  );
}
