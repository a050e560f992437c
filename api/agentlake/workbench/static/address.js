// The address and the history hold all of a view's state. It is in the fragment, which a browser sends to no server.

// Browsers refuse a page that rewrites its address many times a second.
const KEEP_EVERY_MS = 250;

let follow, stateOfView, keeping;

export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && `?${query}`}`;
}

export function here() {
  const [, view = "overview", query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Going to the present address shows it afresh, and adds nothing to the history. */
export function go(address, { replace = false, run = false, place = null } = {}) {
  keep();
  history[replace || address === location.hash ? "replaceState" : "pushState"](place, "", address);
  follow({ run, place });
}

export const hereWith = (changed) => href(here().view, { ...here().params, ...changed });

export function change(changed, how) {
  keep();
  go(hereWith(changed), how);
}

/** Has the view's state written into the present entry of the history. */
export function keepSoon() {
  keeping ??= setTimeout(keep, KEEP_EVERY_MS);
}

function keep() {
  clearTimeout(keeping);
  keeping = null;
  const entry = currentEntry();
  if (entry) history.replaceState(entry.place, "", entry.address);
}

function currentEntry() {
  const state = stateOfView();
  return state && { place: state.place ?? {}, address: href(here().view, state.params ?? here().params) };
}

/** `show` is called for each address. `state` gives the view's state, or nothing while it is not yet on show. */
export function followAddress(show, state) {
  [follow, stateOfView] = [show, state];
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => show({ place: history.state }));
  addEventListener("scroll", keepSoon, { passive: true });
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#/']");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"), { run: link.runs });
  });
  // By now a reload has taken its address, so the last changes travel beside it.
  addEventListener("pagehide", () => (sessionStorage.left = JSON.stringify(currentEntry())));
  const left =
    performance.getEntriesByType("navigation")[0]?.type === "reload" && JSON.parse(sessionStorage.left ?? null);
  delete sessionStorage.left;
  if (left) history.replaceState(left.place, "", left.address);
  show({ place: history.state });
}

export const transcriptHref = (session, params) => href("transcript", { session, ...params });

export const reportHref = (question) => href("sql", { report: JSON.stringify(question) });

/** The properties of a link to a report's statement. A click runs it, while the address alone only fills the editor. */
export const toReport = (question) => ({ href: reportHref(question), runs: true });
