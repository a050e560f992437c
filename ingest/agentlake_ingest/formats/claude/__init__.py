"""Claude Code's transcripts: ``files`` finds the session in a file, and ``messages`` maps its records."""

from agentlake_ingest.formats.claude.files import ClaudeCode

FORMATS = (ClaudeCode(),)
