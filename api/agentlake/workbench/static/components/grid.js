// AG Grid over a page of rows. Every value is text as DuckDB prints it, so no number is rounded on the way.

import { AllCommunityModule, ModuleRegistry, createGrid, themeQuartz } from "../../vendor/aggrid/index.js";
import { STYLE_NONCE, h, printable } from "../dom.js";
import { isNumeric } from "../format.js";
import { transcriptHref } from "../links.js";
import { showCell } from "./cell.js";

const SESSION = /^(\w+_)?session(_?id)?$/i;
const OWN_SESSION = /^(session_?id|example_session)$/i;
const MESSAGE = /^(message_id|example_message)$/i;
const CELL_CHARACTERS = 300;

ModuleRegistry.registerModules([AllCommunityModule]);
const theme = themeQuartz.withParams({
  accentColor: "var(--accent)",
  backgroundColor: "var(--surface)",
  borderColor: "var(--line)",
  browserColorScheme: "inherit",
  dataFontSize: 12.5,
  fontFamily: "inherit",
  foregroundColor: "var(--text)",
  headerBackgroundColor: "var(--sunken)",
  headerFontSize: 12.5,
  headerFontWeight: 600,
  spacing: 5,
  wrapperBorder: false,
  wrapperBorderRadius: 0,
});

class Grid extends HTMLElement {
  connectedCallback() {
    this.api = createGrid(this, options(this.page));
  }

  disconnectedCallback() {
    this.api.destroy();
  }
}
customElements.define("lake-grid", Grid);

export const grid = (page) => h("lake-grid", { page });

function options(page) {
  const open = ({ column, data }) => {
    const n = Number(column.getColId());
    const link = linkOf(page.columns, data, n);
    if (link) location.hash = link;
    else showCell(page.columns[n], page.types[n], data[n]);
  };
  return {
    theme,
    styleNonce: STYLE_NONCE,
    rowData: page.rows,
    columnDefs: page.columns.map((_, n) => column(page, n)),
    enableCellTextSelection: true,
    animateRows: false,
    onCellDoubleClicked: open,
    onCellKeyDown: (cell) => {
      if (cell.event.key !== "Enter") return;
      cell.event.preventDefault();
      open(cell);
    },
    // Arrow keys move within the grid, and Tab leaves it.
    tabToNextCell: () => false,
    tabToNextHeader: () => false,
  };
}

function column({ columns, types, rows, total }, n) {
  const numeric = isNumeric({ types, rows }, n);
  const longest = Math.max(columns[n].length + 2, ...rows.slice(0, 100).map((row) => row[n]?.length ?? 4));
  return {
    colId: String(n),
    headerName: printable(columns[n]),
    headerTooltip: types[n],
    type: numeric ? "rightAligned" : undefined,
    width: Math.min(longest * 7.6 + 26, SESSION.test(columns[n]) ? 170 : 400),
    // Sorting a part of a result would pass off its first row as the first of all.
    sortable: total === rows.length,
    comparator: numeric ? byNumber : undefined,
    valueGetter: ({ data }) => data[n],
    cellRenderer: ({ value, data }) => {
      if (value === null) return h("span.null", "NULL");
      const text = value.length > CELL_CHARACTERS ? `${value.slice(0, CELL_CHARACTERS)}…` : value;
      const href = linkOf(columns, data, n);
      if (href) return h("a", { href, tabIndex: -1, title: "Open the transcript" }, text);
      return h("span", { title: value.length > 48 ? "Double-click, or press Enter, for the whole value" : "" }, text);
    },
  };
}

/** A session or a message leads to its transcript, at the row's message if it has one. */
function linkOf(columns, row, n) {
  const valueOf = (pattern) => row[columns.findIndex((name) => pattern.test(name))];
  const own = OWN_SESSION.test(columns[n]);
  if (row[n] && SESSION.test(columns[n])) return transcriptHref(row[n], own && valueOf(MESSAGE));
  return row[n] && MESSAGE.test(columns[n]) && valueOf(OWN_SESSION)
    ? transcriptHref(valueOf(OWN_SESSION), row[n])
    : null;
}

function byNumber(a, b) {
  const exact = (text) =>
    /^-?\d+$/.test(text) ? BigInt(text) : Number(text?.replace(/inf|nan/, "Infinity") ?? -Infinity);
  return (exact(a) > exact(b)) - (exact(a) < exact(b));
}
