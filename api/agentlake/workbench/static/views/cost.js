// Who spent what, and where, against the period before.

import { hereWith, toReport } from "../address.js";
import { ROWS, SESSION, againstBefore, breakdown, dashboard, figure, overTime } from "../components/dashboard.js";
import { KEYS } from "../components/filters.js";
import { count, table } from "../components/table.js";
import { h } from "../dom.js";
import { compact, dollarTick, money, spent, whole } from "../format.js";

const NOTHING = "No tokens were used";
const TOKENS = count("Tokens", "total_tokens", ".muted.roomy", compact);

const totals = {
  ask: ({ about }) => about("cost", ["total"]),
  draw([total], { about, compares }) {
    const { cost_usd, previous_cost_usd, total_tokens, unpriced_tokens, cache_hit_pct, sessions } = total;
    const unpriced = unpriced_tokens > 0 && h("span.warn", `${compact(unpriced_tokens)} have no price`);
    const cost = total_tokens > 0 ? spent(total) : money(0);
    const note =
      compares && cost_usd !== null ? againstBefore(total, previous_cost_usd, money) : "at list prices or your own";
    const each = cost_usd > 0 ? `${money(cost_usd / sessions)} each on average` : "that used tokens";
    const byModel = about("cost", ["model"]);
    return [
      figure("Estimated cost", cost, note, byModel),
      figure("Tokens", compact(total_tokens), unpriced || "all have a price", byModel),
      figure(
        "Cache hits",
        cache_hit_pct === null ? "–" : `${Math.round(cache_hit_pct)}%`,
        "of all input tokens",
        byModel,
      ),
      figure("Sessions", whole(sessions), each, about("cost", ROWS)),
    ];
  },
};

const COST = { title: "Cost", cell: spent, size: (row) => row.cost_usd, before: "previous_cost_usd", format: money };

const costBy = (key) =>
  breakdown("cost", key, [COST, TOKENS], { title: `Cost by ${key.title.toLowerCase()}`, nothing: NOTHING });

const costliest = {
  title: "Costliest sessions",
  nothing: NOTHING,
  ask: ({ about }) => about("cost", ROWS),
  draw(records, { about }) {
    const cost = (row) => h("a.plain", toReport(about("cost", ["model"], { session: row.session_id })), spent(row));
    return table([SESSION, { title: "Cost", style: ".number", cell: cost }, TOKENS], records);
  },
};

const drawing = { part: "user_name", measure: "cost_usd", format: money, tick: dollarTick };

export const create = () =>
  dashboard({
    title: "Cost",
    lead: ({ compares }) =>
      !compares && [
        "Choose a period, such as ",
        h("a", { href: hereWith({ since: "30d", until: "" }) }, "the last 30 days"),
        ", to compare each cost with the period before it.",
      ],
    totals: [totals],
    cards: [
      costBy(KEYS.user),
      overTime("Cost over time, by person", "cost", "user", drawing),
      costBy(KEYS.repo),
      costBy(KEYS.branch),
      costBy(KEYS.model),
      costliest,
    ],
  });
