// Addresses within the page. They live in the fragment, which a browser sends to no server.

import { h } from "./dom.js";

let clicked = null;

export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && `?${query}`}`;
}

export function here() {
  const [, view, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function go(view, params) {
  location.hash = href(view, params);
}

export const transcriptHref = (session, message, mark) => href("transcript", { session, message, mark });

/** Opens the editor on the statement of a report, and runs it. */
export function openReport(question) {
  clicked = JSON.stringify(question);
  go("sql", { report: clicked });
}

export function reportLink(selector, question, ...children) {
  const report = JSON.stringify(question);
  return h(selector, { href: href("sql", { report }), onclick: () => void (clicked = report) }, children);
}

/** Whether this report was just clicked on. An address from elsewhere only fills the editor. */
export function wasClicked(report) {
  const was = clicked === report;
  clicked = null;
  return was;
}
