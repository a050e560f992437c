"""Finds secrets and puts placeholders in their place: in transcripts, source tables and exports alike."""

from typing import TYPE_CHECKING

__all__ = ["Redactor"]

if TYPE_CHECKING:
    from agentlake_ingest.redact.redactor import Redactor
else:

    def __getattr__(name):
        """Every sync needs the name rules, and only some need the rest."""
        if name != "Redactor":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from agentlake_ingest.redact.redactor import Redactor

        return Redactor
