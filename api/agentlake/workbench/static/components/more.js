// Lists that grow. The address has their length, so that Back and a reload find the same rows.

import { change } from "../address.js";
import { button, single } from "../dom.js";

export const rowsWanted = ({ rows }, first) => Math.max(Number.parseInt(rows) || 0, first);

/** `shown` falls short of `wanted` where the server has ended a page of long rows early. */
export function showMore(shown, wanted, total) {
  const more = single(() => change({ rows: wanted * 3 }, { replace: true }));
  return shown === wanted && total > shown && Object.assign(button("Show more", more, ".more"), { key: "more" });
}
