-- agent-swarm's four large tables with their own indexes, and the columns of agent_tasks that a join needs.

CREATE TABLE agent_tasks (
  id TEXT PRIMARY KEY, agentId TEXT, task TEXT NOT NULL, status TEXT NOT NULL, createdAt TEXT NOT NULL, finishedAt TEXT
);
CREATE TABLE session_logs (
  id TEXT PRIMARY KEY, taskId TEXT, sessionId TEXT NOT NULL, iteration INTEGER NOT NULL, cli TEXT NOT NULL,
  content TEXT NOT NULL, lineNumber INTEGER NOT NULL, createdAt TEXT NOT NULL
);
CREATE TABLE agent_log (
  id TEXT PRIMARY KEY, eventType TEXT NOT NULL, agentId TEXT, taskId TEXT, oldValue TEXT, newValue TEXT, metadata TEXT,
  createdAt TEXT NOT NULL
);
CREATE TABLE events (
  id TEXT PRIMARY KEY, category TEXT NOT NULL, event TEXT NOT NULL, status TEXT NOT NULL, source TEXT NOT NULL,
  agentId TEXT, taskId TEXT, sessionId TEXT, parentEventId TEXT, numericValue REAL, durationMs INTEGER, data TEXT,
  createdAt TEXT NOT NULL
);
CREATE TABLE task_context_snapshots (
  id TEXT PRIMARY KEY, taskId TEXT NOT NULL, agentId TEXT NOT NULL, sessionId TEXT NOT NULL, contextUsedTokens INTEGER,
  contextTotalTokens INTEGER, contextPercent REAL, eventType TEXT NOT NULL, cumulativeInputTokens INTEGER NOT NULL,
  cumulativeOutputTokens INTEGER NOT NULL, createdAt TEXT NOT NULL
);
