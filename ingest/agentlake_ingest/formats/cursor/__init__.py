"""Cursor's agent transcripts, and the editor's database."""

from agentlake_ingest.formats.cursor.database import CursorDatabase
from agentlake_ingest.formats.cursor.transcripts import CursorTranscripts

FORMATS = (
    CursorTranscripts(),
    CursorDatabase(),
)
