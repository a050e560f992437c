// AG Grid over a page of rows. Every value is text as DuckDB prints it, so no number is rounded on the way.

import { AllCommunityModule, ModuleRegistry, createGrid, themeQuartz } from "../../vendor/aggrid/index.js";
import { go, transcriptHref } from "../address.js";
import { STYLE_NONCE, h, printable } from "../dom.js";
import { ZONE, clock, day } from "../format.js";
import { showCell } from "./cell.js";
import { comparatorOf, isNumeric } from "./types.js";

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

/** It comes back from another screen with the order, the widths, the scrolling and the focused cell that it had. */
class Grid extends HTMLElement {
  connectedCallback() {
    const onStateUpdated = ({ state }) => this.isConnected && (this.state = state);
    this.api = createGrid(this, { ...options(this.page), initialState: this.state, onStateUpdated });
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
    if (link) go(link);
    else showCell(page.columns[n], page.types[n], data[n]);
  };
  return {
    theme,
    styleNonce: STYLE_NONCE,
    rowData: page.rows,
    columnDefs: page.columns.map((_, n) => column(page, n)),
    enableCellTextSelection: true,
    ensureDomOrder: true,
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

function column(page, n) {
  const { columns, types, rows, total } = page;
  const longest = Math.max(columns[n].length + 4, ...rows.slice(0, 100).map((row) => row[n]?.length ?? 4));
  // Sorting a part of a result would pass off its first row as the first of all.
  const compare = total === rows.length && comparatorOf(page, n);
  return {
    colId: String(n),
    headerName: printable(columns[n]),
    headerTooltip: compare ? types[n] : `${types[n]}. To sort by it, write ORDER BY.`,
    type: isNumeric(page, n) ? "rightAligned" : undefined,
    width: Math.min(longest * 7.6 + 26, SESSION.test(columns[n]) ? 170 : 400),
    sortable: Boolean(compare),
    // NULL comes last either way, as in DuckDB.
    comparator: (a, b, _, __, descending) =>
      a === null || b === null ? ((a === null) - (b === null)) * (descending ? -1 : 1) : compare(a, b),
    valueGetter: ({ data }) => data[n],
    cellRenderer: ({ value, data }) => {
      if (value === null) return h("span.null", "NULL");
      const text = value.length > CELL_CHARACTERS ? `${value.slice(0, CELL_CHARACTERS)}…` : value;
      const href = linkOf(columns, data, n);
      if (href) return h("a", { href, tabIndex: -1, title: "Open the transcript" }, text);
      if (types[n] === "TIMESTAMP WITH TIME ZONE")
        return h("span", { title: `${day(value)} ${clock(value)} in ${ZONE}` }, text);
      return h("span", { title: value.length > 48 ? "Double-click, or press Enter, for the whole value" : "" }, text);
    },
  };
}

/** A session or a message leads to its transcript, at the row's message and call if it has them. */
function linkOf(columns, row, n) {
  const valueOf = (pattern) => row[columns.findIndex((name) => pattern.test(name))];
  const at = (message) => ({ message, call: message && valueOf(/^call_id$/i) });
  if (row[n] && SESSION.test(columns[n]))
    return transcriptHref(row[n], at(OWN_SESSION.test(columns[n]) && valueOf(MESSAGE)));
  return row[n] && MESSAGE.test(columns[n]) && valueOf(OWN_SESSION) && transcriptHref(valueOf(OWN_SESSION), at(row[n]));
}
