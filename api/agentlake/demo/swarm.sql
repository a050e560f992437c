-- A few of agent-swarm's tables, with the columns that its users ask for most.
PRAGMA journal_mode = WAL;

CREATE TABLE agents (
  id TEXT PRIMARY KEY, name TEXT NOT NULL, isLead INTEGER NOT NULL, status TEXT NOT NULL, createdAt TEXT NOT NULL
);
CREATE TABLE agent_tasks (
  id TEXT PRIMARY KEY, agentId TEXT REFERENCES agents (id), parentTaskId TEXT, task TEXT NOT NULL, status TEXT NOT NULL,
  source TEXT NOT NULL, tags TEXT NOT NULL, dependsOn TEXT DEFAULT '[]', providerMeta TEXT, priority INTEGER, model TEXT,
  output TEXT, failureReason TEXT, credentialKeySuffix TEXT, createdAt TEXT NOT NULL, lastUpdatedAt TEXT NOT NULL,
  finishedAt TEXT
);
CREATE INDEX agent_tasks_by_status ON agent_tasks (status);
CREATE TABLE session_costs (
  id TEXT PRIMARY KEY, sessionId TEXT NOT NULL, taskId TEXT REFERENCES agent_tasks (id), agentId TEXT NOT NULL,
  totalCostUsd REAL NOT NULL, inputTokens INTEGER, outputTokens INTEGER, cacheReadTokens INTEGER,
  cacheWriteTokens INTEGER, durationMs INTEGER, numTurns INTEGER, model TEXT, isError INTEGER, createdAt TEXT NOT NULL
);
CREATE TABLE session_logs (
  id TEXT PRIMARY KEY, taskId TEXT, sessionId TEXT NOT NULL, iteration INTEGER NOT NULL, cli TEXT NOT NULL,
  content TEXT NOT NULL, lineNumber INTEGER NOT NULL, createdAt TEXT NOT NULL
);
CREATE INDEX session_logs_by_session ON session_logs (sessionId);
CREATE TABLE agent_log (
  id TEXT PRIMARY KEY, eventType TEXT NOT NULL, agentId TEXT, taskId TEXT, oldValue TEXT, newValue TEXT, metadata TEXT,
  createdAt TEXT NOT NULL
);
CREATE TABLE events (
  id TEXT PRIMARY KEY, category TEXT NOT NULL, event TEXT NOT NULL, status TEXT NOT NULL, agentId TEXT, taskId TEXT,
  sessionId TEXT, durationMs INTEGER, data TEXT, createdAt TEXT NOT NULL
);
CREATE TABLE task_context_snapshots (
  id TEXT PRIMARY KEY, taskId TEXT NOT NULL, agentId TEXT, sessionId TEXT NOT NULL, contextUsedTokens INTEGER,
  contextPercent REAL, createdAt TEXT NOT NULL
);
CREATE TABLE scripts (
  id TEXT PRIMARY KEY, name TEXT NOT NULL, description TEXT, isScratch INTEGER NOT NULL, createdByAgentId TEXT,
  createdAt TEXT NOT NULL
);
CREATE TABLE script_runs (
  id TEXT PRIMARY KEY, agentId TEXT, scriptName TEXT, kind TEXT NOT NULL, status TEXT NOT NULL, error TEXT,
  startedAt TEXT NOT NULL, finishedAt TEXT
);
CREATE TABLE workflows (id TEXT PRIMARY KEY, name TEXT NOT NULL, enabled INTEGER NOT NULL, triggers TEXT NOT NULL);
CREATE TABLE kv_entries (
  namespace TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, updated_at INTEGER NOT NULL,
  PRIMARY KEY (namespace, key)
) WITHOUT ROWID;
CREATE TABLE swarm_config (
  id TEXT PRIMARY KEY, scope TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, isSecret INTEGER NOT NULL,
  encrypted INTEGER NOT NULL
);
CREATE TABLE oauth_authorizations (id TEXT PRIMARY KEY, accessToken TEXT NOT NULL, refreshToken TEXT);
CREATE TABLE pages (id TEXT PRIMARY KEY, title TEXT NOT NULL, passwordHash TEXT);

INSERT INTO workflows VALUES
  ('workflow-1', 'nightly-triage', 1, '[{"type":"schedule","scheduleId":"nightly"}]'),
  ('workflow-2', 'review-on-push', 1, '[{"type":"webhook","hmacSecret":"FAKE-SECRET-webhook"}]');
INSERT INTO swarm_config VALUES
  ('config-1', 'global', 'DB_QUERY_HTTP_MAX_ROWS', '1000', 0, 0),
  ('config-2', 'global', 'SLACK_BOT_TOKEN', 'FAKE-SECRET-slack', 1, 1);
INSERT INTO oauth_authorizations VALUES ('grant-1', 'FAKE-SECRET-access', 'FAKE-SECRET-refresh');
INSERT INTO pages VALUES ('page-1', 'Weekly costs', 'FAKE-SECRET-page'), ('page-2', 'Open tasks', NULL);
