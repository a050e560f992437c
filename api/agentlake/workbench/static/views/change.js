// The sessions and edits behind the `file` or the `commit` that the address names.

import { href, transcriptHref } from "../address.js";
import { LINES, lines } from "../components/changes.js";
import { ROWS, SESSION, dashboard, figure } from "../components/dashboard.js";
import { carriedFilters } from "../components/filters.js";
import { WHEN, count, table } from "../components/table.js";
import { h } from "../dom.js";
import { counted, spent, whole } from "../format.js";

const NOTHING = "Nothing within these filters";

const asked = ({ about, params: { file = "", commit } }, by) => about("changes", by, commit ? { commit } : { file });

const totals = {
  ask: (scope) => asked(scope, ["total"]),
  draw([total], scope) {
    const [rows, sessions] = [asked(scope, ROWS), asked(scope, ["session"])];
    return [
      figure("Lines", lines(total), `in ${counted(total.edits, "edit")}`, rows),
      figure("Sessions", whole(total.sessions), "subagents included", sessions),
      scope.params.commit && figure("Files", whole(total.files), "edited with a tool", asked(scope, ["file"])),
      scope.params.commit && figure("Estimated cost", spent(total), "since the commit before", sessions),
    ];
  },
};

const sessions = {
  title: "Sessions behind it",
  nothing: NOTHING,
  limit: 50,
  ask: (scope) => asked(scope, ["session"]),
  draw: (records, { params }) =>
    table(
      [
        SESSION,
        count("Edits", "edits", ".roomy"),
        LINES,
        ...(params.commit ? [{ title: "Cost", style: ".number", cell: spent }] : []),
      ],
      records,
    ),
};

const edits = {
  title: "Each change",
  nothing: NOTHING,
  limit: 50,
  ask: (scope) => asked(scope, ROWS),
  draw(records, { params }) {
    const cell = ({ session_id, message_id, call_id, file, detail }) => {
      const link = { href: transcriptHref(session_id, { message: message_id, call: call_id }) };
      return file ? h("a.plain.path", link, h("bdi", file)) : h("a", link, `Commit: ${detail ?? params.commit}`);
    };
    const what = params.commit ? { title: "File", style: ".clipped", cell, hint: (row) => row.file } : SESSION;
    return table([what, LINES, WHEN], records);
  },
};

export const create = () =>
  dashboard({
    title: ({ params: { file, commit } }) => [
      h("a.muted", { href: href("changes", carriedFilters()) }, "Changes"),
      " › ",
      commit ? `Commit ${commit}` : file,
    ],
    lead: ({ params }) =>
      params.commit && "This is the work since the previous commit of the same session, with its subagents and forks.",
    totals: [totals],
    cards: [sessions, edits],
  });
