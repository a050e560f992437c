// Shows the view that the address names, and keeps the header up to date.

import { status } from "./api.js";
import { empty, fill, h, loading } from "./dom.js";
import { ago } from "./format.js";
import { here, href } from "./links.js";

// Each is a module in views/ that exports `view(params, signal)`. The signal aborts when the user leaves.
const TITLES = {
  overview: "Overview",
  sessions: "Sessions",
  transcript: "Transcript",
  search: "Search",
  sql: "SQL",
  settings: "Settings",
};
const FILTERED = ["overview", "sessions", "search"];
const main = document.querySelector("main");
let leaving = new AbortController();

function showView() {
  const { view = "overview", params } = here();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const focused = main.contains(document.activeElement) && document.activeElement.ariaLabel;
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#/${view === "transcript" ? "sessions" : view}`) ? "page" : null;
    // Coming back to a view finds its filters as they were. The editor keeps its own state.
    if (link.ariaCurrent && FILTERED.includes(view)) link.href = href(view, params);
  }
  if (!Object.hasOwn(TITLES, view)) return void fill(main, empty("There is no such view"));
  document.title = `${TITLES[view]} · agentlake`;
  const page = loading(h(`div.view.${view}`), async () => {
    const content = await (await import(`./views/${view}.js`)).view(params, signal);
    // A changed filter rebuilds its view, which must not cost a keyboard its place.
    if (focused) setTimeout(() => page.querySelector(`[aria-label="${CSS.escape(focused)}"]`)?.focus());
    return content;
  });
  fill(main, page);
}

async function showAge() {
  const label = document.querySelector("#snapshot");
  try {
    const { created_at, sources } = await status();
    const failed = sources.some((source) => source.error);
    fill(label, failed && h("span.badge.bad", "a sync failed"), ` Snapshot: ${ago(created_at)}`);
  } catch (error) {
    fill(label, h("span.badge.bad", { title: error.message }, error.code === "no_store" ? "no snapshot" : "no answer"));
  }
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme ?? "";
  dispatchEvent(new Event("themechange"));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(localStorage.theme);
document.querySelector("#theme").onclick = () => {
  const dark = localStorage.theme ? localStorage.theme === "dark" : prefersDark.matches;
  setTheme((localStorage.theme = dark ? "light" : "dark"));
};

setTheme(localStorage.theme);
addEventListener("hashchange", showView);
showView();
showAge();
setInterval(() => document.hidden || showAge(), 60_000);
