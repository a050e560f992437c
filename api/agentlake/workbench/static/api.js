// Every request to the server. The token travels as the cookie that signing in sets.

import { signIn } from "./components/sign-in.js";

// One fewer than the server's default cap, so that a dashboard does not lock out other clients.
const LANES = 2;
const BUSY_RETRIES = 12;
const waiting = [];
const begun = new Set();
let running = 0;
let snapshot;
let known = {};

/** How many times the snapshot has changed since the page was opened. */
export let generation = 0;

/** Only a request that was refused before it ran is ever sent again. */
async function send(method, path, body, signal) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
  for (let refusals = 1; ; refusals++) {
    const response = await fetch(path, options);
    const read = response.headers.get("x-agentlake-snapshot");
    if (read && snapshot === undefined) snapshot = read;
    if (read && read !== snapshot) await checkSnapshot();
    if (response.ok) return response;
    if (response.status === 401) await signIn();
    else if (response.status !== 429 || refusals > BUSY_RETRIES) throw await errorOf(response);
    else await new Promise((resume) => setTimeout(resume, 100 * refusals));
  }
}

async function errorOf(response) {
  const { error = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  // The settings' routes have agent-swarm's shape, in which the error is its message.
  return Object.assign(new Error(error.message ?? error), { code: error.code, hint: error.hint });
}

function unreachable(error) {
  if (!(error instanceof TypeError)) throw error;
  throw Object.assign(new Error("The server did not answer."), { hint: "Is `agentlake serve` still running?" });
}

export const request = (method, path, body, signal) =>
  send(method, path, body, signal)
    .then((response) => response.json())
    .catch(unreachable);

/** Waits for a lane. The signal only gives up the wait: breaking off a request would cost the server a worker. */
export async function ask(task, body, signal) {
  if (running < LANES) running++;
  else await new Promise((resume) => waiting.push(resume));
  try {
    signal?.throwIfAborted();
    return await request("POST", `api/workbench/${task}`, body);
  } finally {
    if (waiting.length) waiting.shift()();
    else running--;
  }
}

/** Needs no worker. If there is a new snapshot, the window gets the event `snapshot`. */
export async function checkSnapshot() {
  const health = await request("GET", "health");
  if (snapshot !== undefined && snapshot !== health.snapshot) {
    [known, generation] = [{}, generation + 1];
    setTimeout(() => dispatchEvent(new Event("snapshot")));
  }
  snapshot = health.snapshot;
  return health;
}

export const isNewest = (id) => id === snapshot;

/** The tables, and the values of the filters, which are kept until the snapshot changes. */
export function catalog() {
  const mine = known;
  return (mine.catalog ??= ask("catalog", {}).catch((error) => {
    delete mine.catalog;
    throw error;
  }));
}

/** A browser never tries a failed module again, so this first makes sure that the token still holds. */
export async function imported(path) {
  if (!begun.has(path)) await request("GET", "api/workbench/access");
  begun.add(path);
  return import(path);
}

/** The user's own statement, which the signal stops in the server too. */
export const runQuery = (query, signal) => request("POST", "api/workbench/query", query, signal);

/** A report, with its rows as objects. Each value is text, or null. A row with a session has its `name`. */
export async function report(question, limit, signal) {
  const { columns, rows, total, names } = await ask("report", { ...question, limit }, signal);
  const records = rows.map((row) => Object.fromEntries(columns.map((name, n) => [name, row[n]])));
  return { total, records: names ? records.map((each) => ({ ...each, name: names[each.session_id] })) : records };
}

/** The file is saved only once all of it has come, so a broken download leaves none. */
export async function saveFile(task, body, name, signal) {
  const file = await send("POST", `api/workbench/${task}`, body, signal)
    // With a type of its own, a browser would add that type's suffix to the name.
    .then(async (response) => new Blob([await response.blob()], { type: "application/octet-stream" }))
    .catch(unreachable);
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const download = (query, signal) => saveFile("download", query, `result.${query.format}`, signal);
