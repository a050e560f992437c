"""Cline 3's sessions: ``files`` takes them apart, and ``messages`` maps and counts them."""

from agentlake_ingest.formats.cline.files import Cline

FORMATS = (Cline(),)
