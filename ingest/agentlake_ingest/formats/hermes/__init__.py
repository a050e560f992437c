"""Hermes Agent's database: ``database`` takes its sessions apart, ``messages`` maps their rows and ``tally`` counts."""

from agentlake_ingest.formats.hermes.database import Hermes

FORMATS = (Hermes(),)
