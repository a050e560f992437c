// Every request to the server. The token travels as the cookie that the server's sign-in page sets.

// One fewer than the server's default cap, so that a dashboard does not lock out other clients.
const LANES = 2;
const BUSY_RETRIES = 12;
const waiting = [];
let running = 0;
let known = {};

async function send(method, path, body, signal) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
  for (let refusals = 1; ; refusals++) {
    const response = await fetch(path, options);
    if (response.ok) return response;
    if (response.status !== 429 || refusals > BUSY_RETRIES) throw await errorOf(response);
    await new Promise((resume) => setTimeout(resume, 100 * refusals));
  }
}

async function errorOf(response) {
  const { error = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  const hint = response.status === 401 ? "Reload the page to enter the server's token." : error.hint;
  // The settings' routes have agent-swarm's shape, in which the error is its message.
  return Object.assign(new Error(error.message ?? error), { code: error.code, hint });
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

/** The user's own statement, which the signal stops in the server too. */
export const runQuery = (query, signal) => request("POST", "api/workbench/query", query, signal);

/** A report, with its rows as objects. Each value is text, or null. */
export async function report(question, limit, signal) {
  const { columns, rows, total } = await ask("report", { ...question, limit }, signal);
  return { total, records: rows.map((row) => Object.fromEntries(columns.map((name, n) => [name, row[n]]))) };
}

/** The tables, projects and agents, which are kept until the snapshot changes. */
export function catalog() {
  return (known.catalog ??= ask("catalog", {}).catch((error) => {
    delete known.catalog;
    throw error;
  }));
}

export async function status() {
  const state = await ask("status", {});
  if (known.snapshot && known.snapshot !== state.snapshot) known = {};
  known.snapshot = state.snapshot;
  return state;
}

/** The file is saved only once all of it has come, so a broken download leaves none. */
export async function download(query, format, signal) {
  const file = await send("POST", "api/sql", { ...query, format }, signal)
    .then((response) => response.blob())
    .catch(unreachable);
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(file),
    download: `result.${format}`,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
