"""Finds secrets and puts placeholders in their place: in transcripts, source tables and exports alike."""

from agentlake_ingest.redact.redactor import Redactor

__all__ = ["Redactor"]
