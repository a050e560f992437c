"""Amp's threads: ``files`` takes them apart, and ``messages`` maps and counts them."""

from agentlake_ingest.formats.amp.files import Amp

FORMATS = (Amp(),)
