"""Factory's Droid: ``files`` takes its transcripts apart, and ``messages`` maps and counts them."""

from agentlake_ingest.formats.droid.files import Droid

FORMATS = (Droid(),)
