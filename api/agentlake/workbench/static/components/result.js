// The answer to a query: its rows, a quick chart of them, and downloads of all of them.

import { download } from "../api.js";
import { button, empty, failure, fill, h, loading, select, tabs } from "../dom.js";
import { counted, isNumeric, isTemporal, whole } from "../format.js";
import { grid } from "./grid.js";

const FORMATS = { csv: "CSV", ndjson: "NDJSON", parquet: "Parquet" };

export function result(query, page) {
  const [panel, problem] = [h("div.panel"), h("div")];
  const summary = `${counted(page.total, "row")} in ${whole(page.elapsed_ms)} ms`;
  const views = tabs(panel, {
    Table: () => (page.total ? grid(page) : empty("No rows", `The columns are ${page.columns.join(", ")}.`)),
    Chart: () => loading(h("div.panel"), () => quickChart(page)),
  });
  return [
    h(
      "div.bar.strip",
      views,
      h("span.grow", { role: "status", title: `Snapshot ${page.snapshot}` }, summary, " ", partNote(page)),
      h("span.muted", "Download all"),
      Object.keys(FORMATS).map((format) => downloadButton(query, format, problem)),
    ),
    problem,
    panel,
  ];
}

function partNote({ rows, total }) {
  return total > rows.length && h("span.badge.warn", `showing the first ${whole(rows.length)}`);
}

function downloadButton(query, format, problem) {
  let running = null;
  return button(FORMATS[format], async ({ target }) => {
    if (running) return running.abort();
    running = new AbortController();
    fill(problem);
    fill(target, `Cancel ${FORMATS[format]}`);
    try {
      await download(query, format, running.signal);
    } catch (error) {
      if (error.name !== "AbortError") fill(problem, failure(error));
    }
    running = null;
    fill(target, FORMATS[format]);
  });
}

async function quickChart(page) {
  const { columns, types, rows } = page;
  const { chart } = await import("./chart.js");
  const all = columns.map((name, n) => [n, name]);
  const numbers = all.filter(([n]) => isNumeric(page, n));
  if (!numbers.length || !rows.length) return empty("Nothing to chart", "A chart needs rows with a column of numbers.");
  const x = Math.max(
    types.findIndex((_, n) => !isNumeric(page, n)),
    0,
  );
  const chosen = {
    x,
    y: (numbers.find(([n]) => n !== x) ?? numbers[0])[0],
    type: isTemporal(types[x]) ? "line" : "bar",
  };
  const panel = h("div.panel.padded");
  const draw = () => {
    const { x, y, type } = chosen;
    const ordered = isTemporal(types[x]) ? rows.toSorted((a, b) => (a[x] > b[x]) - (a[x] < b[x])) : rows;
    const series = [{ name: columns[y], values: ordered.map((row) => row[y]) }];
    const labels = ordered.map((row) => row[x]?.slice(0, 200) ?? "NULL");
    const slanted = !isTemporal(types[x]) && labels.length > 6 && labels.length <= 50;
    return fill(panel, chart(`${columns[y]} by ${columns[x]}`, { labels, series, type, slanted, format: String }));
  };
  const choice = (key, label, options) =>
    select(label, options, chosen[key], (value) => ((chosen[key] = value), draw()));
  const kinds = [
    ["bar", "Bars"],
    ["line", "Line"],
  ];
  return [
    h(
      "div.bar.padded",
      choice("type", "Kind", kinds),
      "of",
      choice("y", "Value", numbers),
      "by",
      choice("x", "Label", all),
    ),
    draw(),
  ];
}
