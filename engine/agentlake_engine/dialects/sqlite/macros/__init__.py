"""The macros that translations call, kept as SQL beside this file."""

import re
from importlib.resources import files


def load_macros() -> dict[str, str]:
    """Each macro's name, and the text that follows it in CREATE MACRO."""
    scripts = (file.read_text("utf-8") for file in files(__name__).iterdir() if file.name.endswith(".sql"))
    script = re.sub(r"(?m)^\s*--.*$", "", "\n".join(scripts))
    return dict(re.findall(r"(?ms)^CREATE MACRO (\w+)(.*?);$", script))
