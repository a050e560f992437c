"""Every transcript format. To add one, write its module and list it here."""

from agentlake_ingest.sources.base import DatabaseFormat, FileFormat
from agentlake_ingest.sources.claude.files import ClaudeCode
from agentlake_ingest.sources.codex.files import Codex
from agentlake_ingest.sources.copies.pond import PondCopy
from agentlake_ingest.sources.copies.sqlite import CoreSqlite
from agentlake_ingest.sources.opencode.database import Opencode

FILE_FORMATS: tuple[FileFormat, ...] = (ClaudeCode(), Codex(), PondCopy())
DATABASE_FORMATS: tuple[DatabaseFormat, ...] = (Opencode(), CoreSqlite())
