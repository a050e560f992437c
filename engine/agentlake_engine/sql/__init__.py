"""From a statement in DuckDB's SQL to the one that runs: parsed, guarded, and pointed at the snapshot's files."""
