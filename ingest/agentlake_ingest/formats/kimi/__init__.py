"""Kimi Code."""

from agentlake_ingest.formats.kimi.files import KimiCode

FORMATS = (KimiCode(),)
