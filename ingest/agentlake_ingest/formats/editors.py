"""What VS Code and the editors that are built on it have in common."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.values import as_text, dig

WORKSPACE_FILE = "workspace.json"
_DRIVE = re.compile(r"/[A-Za-z]:")


def path_of(uri: Any) -> str | None:
    """From a URI as text or as an object. That of a remote folder gives its path on its own machine."""
    try:
        path = unquote(urlsplit(uri).path) if type(uri) is str else as_text(dig(uri, "path"))
    except ValueError:
        return None
    path = (path or "").rstrip("/")
    return f"{path[1].upper()}{path[2:]}".replace("/", "\\") if _DRIVE.match(path) else path or None


def workspace_folder(storage: Path, limits: Limits) -> str | None:
    """What a folder in ``workspaceStorage`` belongs to. A workspace of several folders goes by its own file."""
    described, _ = Input(storage / WORKSPACE_FILE, limits).companion(WORKSPACE_FILE)
    return path_of(described.get("folder") or described.get("workspace"))
