"""Claude Code's transcripts: ``files`` finds the session in a file, and ``messages`` maps its records."""
