// What came of the work: files, lines, commits and pull requests.

import { href, transcriptHref } from "../address.js";
import { LINES, lines } from "../components/changes.js";
import { ROWS, SESSION, againstBefore, breakdown, dashboard, figure, overTime } from "../components/dashboard.js";
import { KEYS, carriedFilters, finding } from "../components/filters.js";
import { WHEN, count, table } from "../components/table.js";
import { h } from "../dom.js";
import { counted, money, shortened, spent, whole } from "../format.js";

const NOTHING = "Nothing was changed";
const LATEST = { sort: "timestamp", descending: true };
const behind = (what) => ({ href: href("change", { ...carriedFilters(), ...what }) });
const atCall = (row) => ({ href: transcriptHref(row.session_id, { message: row.message_id, call: row.call_id }) });

const totals = {
  ask: ({ about }) => about("changes", ["total"]),
  draw([total], { about, compares }) {
    const rows = (kind) => about("changes", ROWS, { kind });
    const each = (cost) => cost !== null && `${money(cost)} spent for each`;
    const before = compares && againstBefore(total, total.previous_lines_added, (added) => `+${whole(added)}`);
    return [
      figure("Lines", lines(total), before || `in ${counted(total.edits, "edit")}`, rows("edit")),
      figure("Files", whole(total.files), "added, changed or deleted", about("changes", ["file"])),
      figure("Commits", whole(total.commits), each(total.cost_per_commit_usd), rows("commit")),
      figure("Pull requests", whole(total.pull_requests), each(total.cost_per_pull_request_usd), rows("pull_request")),
    ];
  },
};

const files = {
  title: "Most edited files",
  nothing: "No file was edited",
  limit: 10,
  ask: ({ about, params }) => ({
    ...about("changes", ["file"]),
    sort: "edits",
    descending: true,
    ...finding(params, "file"),
  }),
  draw(records) {
    const path = ({ file }) => h("a.plain.path", behind({ file }), h("bdi", file));
    const name = { title: "File", style: ".clipped", cell: path, hint: (row) => row.file };
    return table([name, count("Edits", "edits"), count("Sessions", "sessions", ".roomy"), LINES], records);
  },
};

const commits = {
  title: "Latest commits",
  nothing: "No agent made a commit",
  limit: 10,
  ask: ({ about, params }) => ({
    ...about("changes", ROWS, { kind: "commit" }),
    ...LATEST,
    ...finding(params, "sha", "detail"),
  }),
  draw(records) {
    // A commit that printed no id can only be read where it was made.
    const link = (row, ...label) => h("a.plain", row.sha ? behind({ commit: row.sha }) : atCall(row), label);
    const id = (row) => row.sha && [h("code.accent", row.sha.slice(0, 7)), " "];
    const cell = (row) =>
      link(row, id(row), row.detail ?? h("span.muted", `A commit in “${row.name ?? row.session_id}”`));
    return table([{ title: "Commit", style: ".clipped", cell, hint: (row) => row.detail }, WHEN], records);
  },
};

const requests = {
  title: "Latest pull requests",
  nothing: "No agent opened a pull request",
  ask: ({ about, params }) => ({
    ...about("changes", ROWS, { kind: "pull_request" }),
    ...LATEST,
    ...finding(params, "url", "detail"),
  }),
  draw(records) {
    const cell = ({ url }) =>
      /^https?:\/\//.test(url)
        ? h(
            "a",
            { href: url, target: "_blank", rel: "noopener noreferrer" },
            shortened(url.split("/").slice(3).join("/"), 32),
          )
        : "–";
    return table([SESSION, { title: "Pull request", style: ".name", cell, hint: (row) => row.url }, WHEN], records);
  },
};

const ADDED = {
  ...LINES,
  size: (row) => row.lines_added,
  before: "previous_lines_added",
  format: (added) => `+${whole(added)}`,
};

const changesBy = (key) =>
  breakdown(
    "changes",
    key,
    [ADDED, count("Commits", "commits", ".roomy"), { title: "Cost", style: ".number.muted.roomy", cell: spent }],
    { title: `Changes by ${key.title.toLowerCase()}`, nothing: NOTHING },
  );

const drawing = { part: "user_name", measure: "lines_added", format: whole };

export const create = () =>
  dashboard({
    title: "Changes",
    find: "Find a file or a commit",
    totals: [totals],
    cards: [
      files,
      commits,
      changesBy(KEYS.repo),
      requests,
      changesBy(KEYS.user),
      overTime("Lines added, by person", "changes", "user", drawing),
    ],
  });
