// The server's live limits, and the snapshot with its sources.

import { href } from "../address.js";
import { ask, request } from "../api.js";
import { table } from "../components/table.js";
import { button, choose, failure, fill, h, region, select } from "../dom.js";
import { ago, bytes, counted, duration, listed, minute, whole } from "../format.js";

const ORIGINS = { file: "saved", environment: "environment", default: "default" };
/** The settings that the workbench obeys, with what each means here. */
const HERE = {
  DB_QUERY_HTTP_BUDGET_MS:
    "The time for a statement in the editor. The other screens get this or 10 s, if that is more",
  DB_QUERY_HTTP_MAX_ROWS: "The rows in the editor's grid and chart",
  AGENTLAKE_EXPORT_BUDGET_MS: "The time for a download",
  DB_QUERY_CONCURRENCY_CAP: "Queries that run at once, of which a page takes two at most",
  DB_QUERY_BOUNDED_ENABLED: "Whether the editor's time and the cap apply",
  AGENTLAKE_WORKER_MEMORY_MB: "The memory for any one query",
};
const UNITS_MS = { ms: 1, s: 1000, min: 60_000 };

const settings = async () => (await request("GET", "api/config")).settings;
const configuration = (title, fits) => ({
  title,
  read: settings,
  draw: (all) => limits(all.filter(({ key }) => fits(key))),
});
// Its age changes with each reading, which would have the screen drawn anew.
const snapshot = (title, draw) => ({
  title,
  read: async () => ({ ...(await ask("status", {})), age_seconds: 0 }),
  draw,
});

const GROUPS = {
  Configuration: {
    queries: configuration("Database queries", (key) => key.startsWith("DB_QUERY_")),
    workers: configuration("Workers and exports", (key) => !key.startsWith("DB_QUERY_")),
  },
  Snapshot: { sources: snapshot("Sources", sources), tables: snapshot("Tables", tables) },
};
const SECTIONS = Object.assign({}, ...Object.values(GROUPS));

export function create() {
  const link = ([section, { title }]) => h("a.item", { href: href("settings", { section }), section }, title);
  const groups = Object.entries(GROUPS).map(([group, sections]) => [
    h("h3", group),
    Object.entries(sections).map(link),
  ]);
  const [nav, body] = [h("nav", { ariaLabel: "Settings" }, groups), region("div")];

  async function show({ section }, { refresh }) {
    const chosen = Object.hasOwn(SECTIONS, section) ? section : "queries";
    if (refresh && chosen in GROUPS.Configuration) return;
    for (const each of nav.querySelectorAll("a")) each.ariaCurrent = each.section === chosen ? "page" : null;
    const { title, read, draw } = SECTIONS[chosen];
    await body.load(chosen, read, (answer) => [h("h1", title), draw(answer)]);
  }

  return { element: h("div.view.narrow.settings", nav, body), show };
}

function limits(shown) {
  return [
    h(
      "p.muted",
      "A saved value applies at once and to every client, outranks the environment, and survives a restart.",
    ),
    h("div.card", shown.map(limit)),
  ];
}

function limit(setting) {
  const { key, meaning, default: initial, min } = setting;
  const [isFlag, isTime] = [min === undefined, key.endsWith("_MS")];
  const [problem, origin, reading] = [h("div.problem"), h("span.badge", { role: "status" }), h("small.reading")];
  const spell = () => {
    const ms = isTime && Number(typedNumber(input.value, isTime));
    fill(reading, ms > 0 && (ms < 1000 ? h("span.warn", `only ${ms / 1000} s`) : duration(ms)));
  };
  const input = isFlag ? select(key, ["true", "false"], () => {}) : h("input", { ariaLabel: key, oninput: spell });
  const showValue = ({ value, origin: from }) => {
    if (isFlag) choose(input, String(value));
    else input.value = whole(value);
    fill(origin, ORIGINS[from]).classList.toggle("good", from === "file");
    reset.disabled = from !== "file";
    spell();
  };
  const apply = async (...asked) => {
    try {
      await request(...asked);
      showValue((await settings()).find((each) => each.key === key));
      fill(problem);
      input.focus();
    } catch (error) {
      fill(problem, failure(error));
    }
  };
  const reset = button("Reset", () => apply("DELETE", `api/config/${key}`), ".quiet");
  const onsubmit = (event) => {
    event.preventDefault();
    apply("PUT", "api/config", { scope: "global", key, value: typedNumber(input.value, isTime) });
  };
  const about = h(
    "div.about",
    h("code", key),
    h("div.muted", `${meaning}. Default: ${isFlag ? initial : whole(initial)}.`),
    key in HERE && h("div", h("span.badge.accent", "In the workbench"), ` ${HERE[key]}.`),
  );
  showValue(setting);
  return h(
    "form.setting.bar",
    { onsubmit },
    about,
    origin,
    h("span.field", input, reading),
    h("button", "Save"),
    reset,
    problem,
  );
}

/** Takes a number as the page shows it, and a time with its unit. Anything else is left for the server to refuse. */
function typedNumber(text, isTime) {
  const digits = text.trim().replace(/(?<=\d)[, _\u00a0\u202f](?=\d{3}(?!\d))/g, "");
  const [, count, unit] = (isTime && digits.match(/^(\d+(?:\.\d+)?) ?(ms|s|min)$/)) || [];
  return unit ? String(Math.round(count * UNITS_MS[unit])) : digits;
}

function sources(status) {
  const folded = (title, items) =>
    items.length > 0 &&
    h(
      "details",
      h("summary", `${title} (${whole(items.length)})`),
      h(
        "ul",
        items.map((item) => h("li", item)),
      ),
    );
  const notice = ({ place, line, message, count = 1 }) =>
    `${place}${line ? `:${line}` : ""}: ${message} (${counted(count, "time")})`;
  const secret = ({ table, column, reason }) => `${table}${column ? `.${column}` : ""}: ${reason}`;
  const source = ({ name, path, kinds, synced_at, error, notices, withheld }) =>
    h(
      "section.card.source",
      h(
        "header",
        h("h2", name),
        h("small", listed(...kinds, error ? "its last sync failed" : `checked ${ago(synced_at)}`)),
      ),
      h(
        "div.body",
        h("p.muted", h("code", path)),
        error && failure({ message: error }),
        folded("Skipped or altered", notices.map(notice)),
        folded("Withheld", withheld.map(secret)),
      ),
    );
  return [summary(status), status.sources.map(source)];
}

function tables(status) {
  const number = (title, name, format) => ({ title, style: ".number", cell: (row) => format(row[name]) });
  const columns = [
    { title: "Table", style: ".clipped", cell: (row) => h("code", row.name) },
    number("Rows", "rows", whole),
    number("Files", "files", whole),
    number("Data", "data_bytes", bytes),
    number("Index", "index_bytes", bytes),
  ];
  return [summary(status), h("div.card", h("div.body", table(columns, status.tables)))];
}

function summary({ snapshot: id, created_at, bytes: size }) {
  return h(
    "p.muted",
    "Snapshot ",
    h("code", id),
    ` is from ${minute(created_at)} (${ago(created_at)}), and takes ${bytes(size)}.`,
  );
}
