// Shows the screen that the address names, and keeps it and the header on the newest snapshot.

import { followAddress, here, href } from "./address.js";
import { ask, catalog, checkSnapshot, imported, request } from "./api.js";
import { carriedFilters } from "./components/filters.js";
import { empty, failure, fill, focusKey, h, refocus } from "./dom.js";
import { ago } from "./format.js";
import { SCREENS } from "./screens.js";

const CHECK_EVERY_MS = 3000;
const main = document.querySelector("main");
const views = {};
/** The params with which each screen was left, to which its tab leads back. */
const left = {};
const tabs = Object.keys(SCREENS)
  .filter((name) => !SCREENS[name].under)
  .map((name) => h("a", { screen: name }, SCREENS[name].title));
let current = { leaving: new AbortController() };

async function showScreen({ place, run }) {
  const { view: name, params } = here();
  current.leaving.abort();
  const visit = (current = { leaving: new AbortController() });
  const { signal } = visit.leaving;
  left[name] = params;
  showTabs();
  if (!Object.hasOwn(SCREENS, name)) return void fill(main, empty("There is no such view"));
  try {
    views[name] ??= imported(`./views/${name}.js`).then(({ create }) => create());
    const view = await views[name];
    signal.throwIfAborted();
    if (!view.element.isConnected) {
      document.title = `${SCREENS[name].title} · agentlake`;
      fill(main, view.element);
      if (document.activeElement === document.body) main.focus({ preventScroll: true });
      scrollTo(0, place?.scroll ?? 0);
    }
    await view.show(params, { signal, place, run });
    signal.throwIfAborted();
    if (place && !view.state) {
      scrollTo(0, place.scroll);
      refocus(main, place.focus);
    }
    visit.view = view;
    showTabs();
    if (visit.stale) refresh();
  } catch (error) {
    if (signal.aborted) return;
    views[name].catch(() => delete views[name]);
    fill(
      main,
      failure(error, () => showScreen({ place })),
    );
  }
}

function state() {
  if (!current.view) return null;
  const kept = current.view.state?.() ?? { place: { scroll: scrollY, focus: focusKey(main) } };
  left[here().view] = kept.params ?? here().params;
  return kept;
}

/** One at a time, so that syncs which follow each other closely cannot keep a screen from ever finishing. */
async function refresh() {
  const visit = current;
  visit.stale = true;
  if (main.querySelector(":scope > .failure")) return showScreen({});
  if (!visit.view || visit.refreshing) return;
  visit.refreshing = true;
  while (visit.stale && visit === current) {
    visit.stale = false;
    const { signal } = visit.leaving;
    const params = state().params ?? here().params;
    await visit.view
      .show(params, { signal, refresh: true })
      .catch((error) => signal.aborted || fill(main, failure(error)));
  }
  visit.refreshing = false;
}

function showTabs() {
  const { view } = here();
  for (const tab of tabs) {
    const { screen } = tab;
    tab.ariaCurrent = screen === (SCREENS[view]?.under ?? view) ? "page" : null;
    // The editor keeps its own state, which is newer than any address.
    tab.href = href(screen, SCREENS[screen].filtered ? { ...left[screen], ...carriedFilters() } : {});
  }
}

const label = document.querySelector("#snapshot");
let status = null;

async function watch() {
  try {
    const { store } = await checkSnapshot();
    if (store !== "ok")
      return void fill(label, h("span.badge.bad", store === "no_store" ? "no snapshot" : "store error"));
    const { created_at, sources } = await (status ??= ask("status", {}));
    const failed = sources.some((source) => source.error);
    fill(label, failed && h("span.badge.bad", "a sync failed"), h("span.roomy", " Snapshot: "), ago(created_at));
  } catch (error) {
    status = null;
    fill(label, h("span.badge.bad", { title: error.message }, "no answer"));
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

const signOut = document.querySelector("#sign-out");
signOut.onclick = () => fetch("logout", { method: "POST" }).then(() => location.reload());
request("GET", "api/workbench/access").then(({ token }) => (signOut.hidden = !token));

fill(document.querySelector(".top nav"), tabs);
addEventListener("filterschange", showTabs);
addEventListener("snapshot", () => {
  status = null;
  watch();
  refresh();
});
// Most screens begin with it, and need not wait for their module first. Each shows a failure itself.
catalog().catch(() => {});
followAddress(showScreen, state);
watch();
setInterval(() => document.hidden || watch(), CHECK_EVERY_MS);
document.addEventListener("visibilitychange", () => document.hidden || watch());
