-- The nine-table platform's known columns. A name, a title, a role and the like are the demo's own.
CREATE TABLE agents (id INTEGER PRIMARY KEY, name VARCHAR, enabled_tools VARCHAR);
CREATE TABLE messages (id INTEGER PRIMARY KEY, agent_id INTEGER, role VARCHAR, content TEXT, created_at DATETIME);
CREATE TABLE agent_runs (id INTEGER PRIMARY KEY, agent_id INTEGER, status VARCHAR, error_message TEXT);
CREATE TABLE tasks (id INTEGER PRIMARY KEY, agent_id INTEGER, title VARCHAR, due_date VARCHAR);
CREATE TABLE tool_calls (
  id INTEGER PRIMARY KEY, agent_id INTEGER, agent_run_id INTEGER, tool_name VARCHAR, success VARCHAR, error_message TEXT,
  estimated_cost VARCHAR, created_at DATETIME
);
CREATE TABLE documents (id INTEGER PRIMARY KEY, agent_id INTEGER, title VARCHAR, chunks_count INTEGER);
CREATE TABLE document_chunks (
  id INTEGER PRIMARY KEY, document_id INTEGER, agent_id INTEGER, chunk_index INTEGER, vector_id VARCHAR
);
CREATE TABLE workflow_runs (
  id INTEGER PRIMARY KEY, agent_id INTEGER, workflow_name VARCHAR, status VARCHAR, quality_score VARCHAR,
  final_output TEXT, created_at DATETIME
);
CREATE TABLE workflow_steps (id INTEGER PRIMARY KEY, workflow_run_id INTEGER, name VARCHAR);

INSERT INTO agents VALUES
  (1, 'researcher', 'web_search,search,summarize'), (2, 'analyst', 'calculator, web_search'), (3, 'planner', 'calendar');
INSERT INTO tasks VALUES
  (1, 1, 'Compare the two vendors', 'next Friday'), (2, 2, 'Close the books', 'end of month'), (3, 3, 'Book a room', '3/4');
INSERT INTO documents VALUES (1, 1, 'Vendor contract', 4), (2, 1, 'Market survey', 6), (3, 2, 'Annual report', 5);
