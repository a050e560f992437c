"""Goose's database: ``database`` takes its sessions apart, and ``messages`` maps and counts their rows."""

from agentlake_ingest.formats.goose.database import Goose

FORMATS = (Goose(),)
