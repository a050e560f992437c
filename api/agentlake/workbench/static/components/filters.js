// The filters that stay from screen to screen: the period, and those that the server's catalog lists.

import { change } from "../address.js";
import { catalog } from "../api.js";
import { button, choose, empty, fill, h, select } from "../dom.js";
import { ZONE, day, shortPath, shortened } from "../format.js";

const PERIODS = [
  ["", "All time"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
  ["dates", "Between dates"],
];
const DATE = /^\d{4}-\d\d-\d\d$/;
const TYPING_MS = 400;

/** The filters that a report can also be grouped by, as `breakdown` takes them. */
export const KEYS = {
  user: { filter: "user", column: "user_name", title: "Person" },
  repo: { filter: "repo", column: "repo", title: "Repository", shorten: shortPath },
  branch: { filter: "branch", column: "branch", title: "Branch" },
  model: { filter: "model", column: "model", title: "Model" },
};

/** Every filter as it was last shown, by its name in the address. */
export const carriedFilters = () => JSON.parse(sessionStorage.filters ?? "{}");

/**
 * The controls. `show(params)` sets them, and gives the filters as the server takes them, or null for a period that
 * runs backwards. `onchange` gets what is to change in the address.
 */
export function filterBar(onchange = change) {
  const selects = {};
  const period = select("Period", PERIODS, (span) =>
    onchange({ since: span === "dates" ? day(new Date(Date.now() - 30 * 86_400_000)) : span, until: "" }),
  );
  const days = { since: dateField("First day"), until: dateField("Last day") };
  const dates = h("span.bar.dates", days.since, "–", days.until);
  const unfold = button(
    "More filters",
    () => (unfold.ariaExpanded = element.classList.toggle("unfolded")),
    ".cramped.expands",
  );
  const nothing = () => Object.fromEntries(["since", "until", ...Object.keys(selects)].map((name) => [name, ""]));
  const clear = button("Clear filters", () => (period.focus(), onchange(nothing())), ".quiet");
  const element = h("div.bar.filters");
  unfold.ariaExpanded = false;
  let typing;

  function dateField(ariaLabel) {
    // Each digit counts as a change, and a year passes through 0002 and 0202 on its way to 2026.
    const oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => {
        typing = null;
        const complete = Object.values(days).every((field) => field.validity.valid);
        if (complete && element.isConnected)
          onchange({ since: days.since.value, until: days.until.value }, { replace: true });
      }, TYPING_MS);
    };
    return h("input", { type: "date", ariaLabel, min: "1970-01-01", max: "9999-12-31", oninput });
  }

  async function show(params) {
    const { filters } = await catalog();
    const { since = "", until = "" } = params;
    const editing = dates.contains(document.activeElement);
    dates.hidden = !editing && !until && PERIODS.some(([span]) => span === since);
    choose(period, dates.hidden ? since : "dates");
    for (const [name, field] of Object.entries(days))
      if (!editing || (!typing && field.validity.valid && field.value !== (params[name] ?? "")))
        field.value = DATE.test(params[name]) ? params[name] : "";
    for (const { name, label, every, values } of filters) {
      selects[name] ??= select(label, [], (value) => onchange({ [name]: value }));
      choose(selects[name], params[name] ?? "", [["", every], ...values.map((value) => [value, shortened(value, 60)])]);
      selects[name].title = params[name] ?? "";
      selects[name].hidden = !values.length && !params[name];
      selects[name].className = params[name] ? "chosen" : "folded";
    }
    const carried = Object.fromEntries(Object.keys(nothing()).map((name) => [name, params[name] || null]));
    period.className = since || until ? "chosen" : "";
    fill(element, period, dates, Object.values(selects), unfold, Object.values(carried).some(Boolean) && clear);
    sessionStorage.filters = JSON.stringify(carried);
    dispatchEvent(new Event("filterschange"));
    const backwards = DATE.test(since) && DATE.test(until) && since > until;
    days.until.ariaInvalid = backwards;
    const chosen = Object.entries({ ...carried, since: midnight(since, 0), until: midnight(until, 1) });
    return backwards ? null : Object.fromEntries(chosen.filter(([, value]) => value));
  }

  return { element, show };
}

/** A box for the param `q`, which narrows a list as the user types. */
export function findBox(label) {
  let typing;
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      typing = null;
      if (element.isConnected) change({ q: element.value, rows: "" }, { replace: true });
    }, TYPING_MS);
  };
  const element = h("input.find", { type: "search", ariaLabel: label, placeholder: label, oninput });
  const show = ({ q = "" }) => void (typing || element.value === q || (element.value = q));
  return { element, show };
}

/** What a question needs in order to keep only the rows that have the box's text in one of the columns. */
export const finding = ({ q = "" }, ...columns) => q.trim() && { having: { text: q.trim(), columns } };

export const backwardsPeriod = () =>
  Object.assign(empty("The first day is after the last day", "Change one of the two dates."), { role: "alert" });

/** A day begins where the browser is. */
function midnight(text, daysLater) {
  if (!DATE.test(text)) return text;
  const moment = new Date(`${text}T00:00`);
  moment.setDate(moment.getDate() + daysLater);
  return moment.getUTCFullYear() < 10_000 ? moment.toJSON() : text;
}

/** A question to a report, within the filters. `group` narrows it further. */
export const question = (filters, report, by, group) => ({ report, by, group, tz: ZONE, ...filters });
