// The answer to a query: its rows, a quick chart of them, and downloads of all of them.

import { download, imported, isNewest } from "../api.js";
import { button, empty, failure, fill, h, menu, region, tabs } from "../dom.js";
import { counted, whole } from "../format.js";
import { grid } from "./grid.js";

const DOWNLOADS = [
  [
    { format: "csv" },
    "CSV for spreadsheets",
    "Text that starts with =, +, - or @ gets a ' in front, so that it cannot run.",
  ],
  [{ format: "csv", raw: true }, "Raw CSV", "Every value just as it is."],
  [{ format: "ndjson" }, "NDJSON", "One JSON object for each row."],
  [{ format: "parquet" }, "Parquet", "With the columns' types."],
];

/** `view` has the `tab` and the `chart` that were chosen, which it keeps up to date and tells `onchange` of. */
export function result(query, page, view, { onchange, rerun }) {
  const { total, rows, columns, warnings } = page;
  const [panel, notes, drawing] = [h("div.panel"), h("div"), region("div.panel")];
  const table = total ? grid(page) : empty("No rows", `The columns are ${columns.join(", ")}.`);
  const showTab = (tab) => {
    fill(panel, tab === "Chart" ? drawing : table);
    const draw = ({ quickChart }) => quickChart(page, (view.chart ??= {}), onchange);
    if (tab === "Chart") drawing.load(null, () => imported("./sql/quick-chart.js"), draw);
  };
  const views = tabs(["Table", "Chart"], (tab) => {
    showTab((view.tab = tab));
    onchange();
  });
  views.press(view.tab ?? "Table");
  showTab(view.tab);
  const summary = h(
    "span.grow",
    { role: "status", title: `Snapshot ${page.snapshot}` },
    `${counted(total, "row")} in ${whole(page.elapsed_ms)} ms `,
    total > rows.length && h("span.badge.warn", `showing the first ${whole(rows.length)}`),
  );
  // A statement is the user's to run, so a new snapshot is only offered.
  const stale = button("Run on the newer snapshot", rerun, ".offer");
  const checkAge = () => (stale.hidden = isNewest(page.snapshot));
  checkAge();
  const bar = h("div.bar.strip", views, summary, stale, downloads(query, notes));
  return { elements: [bar, warnings.map((text) => h("p.notice", text)), notes, panel], checkAge };
}

function downloads(query, notes) {
  let running = null;
  const start = async (how, name) => {
    if (running) return;
    running = new AbortController();
    const cancel = button("Cancel the download", () => running.abort());
    fill(notes, h("p.notice.bar", h("span.grow", `Preparing all rows: ${name}…`), cancel));
    try {
      await download({ ...query, ...how }, running.signal);
      fill(notes);
    } catch (error) {
      fill(notes, error.name !== "AbortError" && failure(error));
    }
    running = null;
    if (element.contains(document.activeElement)) element.firstChild.focus();
    element.open = false;
  };
  const item = ([how, name, meaning]) =>
    button(
      [h("strong", name), h("span.muted", meaning)],
      ({ detail }) => detail > 1 || start(how, name),
      ".item.stacked",
    );
  const element = menu("Download", DOWNLOADS.map(item));
  return element;
}
