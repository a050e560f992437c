"""pi, and the two agents that write its entries: oh-my-pi and OpenClaw."""

from agentlake_ingest.formats.pi.files import OhMyPi, OpenClaw, Pi
from agentlake_ingest.formats.pi.openclaw_database import OpenClawDatabase

FORMATS = (
    Pi(),
    OhMyPi(),
    OpenClaw(),
    OpenClawDatabase(),
)
