"""What another package needs to add a transcript format or a derived table."""

from agentlake_engine.schema.core import CONTEXT_COLUMNS, SESSION_ID
from agentlake_engine.schema.declaring import BIGINT, BOOLEAN, DOUBLE, JSON, TEXT, TIME, column, derived_table
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats import locations
from agentlake_ingest.formats.activity import Activity, Call
from agentlake_ingest.formats.edits import Edit
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import call_part, file_part, message_of, reasoning_part, result_part, text_part
from agentlake_ingest.formats.protocol import Format, Reader
from agentlake_ingest.formats.records import Message, Part, Record, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import Tally, raw_record
from agentlake_ingest.formats.values import parse_time

__all__ = [
    "BIGINT",
    "BOOLEAN",
    "CONTEXT_COLUMNS",
    "DOUBLE",
    "JSON",
    "SESSION_ID",
    "TEXT",
    "TIME",
    "Activity",
    "Call",
    "Edit",
    "Format",
    "Input",
    "Message",
    "Notice",
    "Part",
    "Place",
    "Reader",
    "Record",
    "Session",
    "Tally",
    "ToolUse",
    "Usage",
    "call_part",
    "column",
    "derived_table",
    "file_part",
    "locations",
    "message_of",
    "parse_time",
    "raw_record",
    "reasoning_part",
    "result_part",
    "text_part",
]
