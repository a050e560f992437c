"""Points a guarded statement at the snapshot's files, and narrows what it reads."""
