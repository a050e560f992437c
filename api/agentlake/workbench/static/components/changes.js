// What the screens about changes to code have in common.

import { h } from "../dom.js";
import { whole } from "../format.js";

/** Some agents do not record enough to count the lines of an edit. */
export const lines = ({ lines_added, lines_removed }) =>
  lines_added === null && lines_removed === null
    ? "–"
    : [h("span.good", `+${whole(lines_added ?? 0)}`), " ", h("span.bad", `−${whole(lines_removed ?? 0)}`)];

export const LINES = { title: "Lines", style: ".number", cell: lines };
