"""Codex's rollouts: ``files`` finds the session, ``messages`` maps its records, ``outputs`` judges tool results."""

from agentlake_ingest.formats.codex.files import Codex

FORMATS = (Codex(),)
