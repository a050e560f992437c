"""Every transcript format. To add one, write its module and list it here."""

from agentlake_ingest.sources.base import DatabaseFormat, FileFormat
from agentlake_ingest.sources.claude.files import ClaudeCode

FILE_FORMATS: tuple[FileFormat, ...] = (ClaudeCode(),)
DATABASE_FORMATS: tuple[DatabaseFormat, ...] = ()
