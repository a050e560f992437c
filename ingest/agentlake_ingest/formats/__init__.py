"""Every transcript format. To add one, write its module and list it here."""

from agentlake_ingest.formats.base import DatabaseFormat, FileFormat
from agentlake_ingest.formats.claude.files import ClaudeCode
from agentlake_ingest.formats.codex.files import Codex
from agentlake_ingest.formats.copies.pond import PondCopy
from agentlake_ingest.formats.copies.sqlite import CoreSqlite
from agentlake_ingest.formats.opencode.database import Opencode

FILE_FORMATS: tuple[FileFormat, ...] = (ClaudeCode(), Codex(), PondCopy())
DATABASE_FORMATS: tuple[DatabaseFormat, ...] = (Opencode(), CoreSqlite())
