"""GitHub Copilot, on the command line and in VS Code."""

from agentlake_ingest.formats.copilot.cli import CopilotCli
from agentlake_ingest.formats.copilot.vscode import VsCodeChat

FORMATS = (
    CopilotCli(),
    VsCodeChat(),
)
