// The keys, tokens and passwords that were seen. In the address, `secret` is the id of one whose sightings are listed.

import { hereWith, transcriptHref } from "../address.js";
import { ROWS, SESSION, dashboard } from "../components/dashboard.js";
import { WHEN, count, table } from "../components/table.js";
import { h } from "../dom.js";
import { minute } from "../format.js";

const state = (isExposed) => h(`span.badge.${isExposed ? "bad" : "good"}`, isExposed ? "exposed" : "redacted");

const secrets = {
  title: "Secrets found",
  nothing: "No secret was found",
  waiting: "Looking through everything that is stored…",
  limit: 200,
  style: ".full",
  when: ({ params }) => !params.secret,
  ask: ({ about }) => about("secrets", ["kind", "secret"]),
  draw(records) {
    const kind = (row) => h("a", { href: hereWith({ secret: row.secret_id }) }, row.kind);
    const latest = ({ last_seen, example_session, example_message }) =>
      example_session &&
      h("a", { href: transcriptHref(example_session, { message: example_message }) }, minute(last_seen));
    const columns = [
      { title: "Kind", style: ".name", cell: kind, hint: (row) => row.kind },
      { title: "Id", style: ".muted.roomy", cell: (row) => h("code", row.secret_id) },
      { title: "Stored", cell: (row) => state(row.exposed > 0) },
      { title: "Where", style: ".clipped.muted.roomy", cell: (row) => row.places, hint: (row) => row.places },
      count("Sightings", "sightings"),
      count("Sessions", "sessions", ".roomy"),
      { title: "Latest", style: ".number.roomy", cell: latest },
    ];
    return table(columns, records);
  },
};

const sightings = {
  ...secrets,
  title: "Where it was seen",
  nothing: "It was not seen within these filters",
  when: ({ params }) => params.secret,
  ask: ({ about, params }) => about("secrets", ROWS, { secret: params.secret }),
  draw(records) {
    const columns = [
      { ...SESSION, cell: (row) => (row.session_id ? SESSION.cell(row) : "A source table") },
      { title: "Where", style: ".name", cell: (row) => [row.place, row.tool_name && ` (${row.tool_name})`] },
      { title: "Stored", style: ".roomy", cell: (row) => state(row.is_exposed === "true") },
      WHEN,
    ];
    return table(columns, records);
  },
};

export const create = () =>
  dashboard({
    title: ({ params: { secret } }) =>
      secret ? [h("a.muted", { href: hereWith({ secret: "" }) }, "Secrets"), " › ", secret] : "Secrets",
    lead: () => [
      "An exposed secret can be read in its transcript. Revoke it where it was issued, and run ",
      h("code", "agentlake sync --redact"),
      " to take it out of the store.",
    ],
    totals: [],
    cards: [secrets, sightings],
  });
