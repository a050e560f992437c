"""Runs the tutorial's commands on the demo, and gives the page with their real output."""

import io
import re
import shlex
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from agentlake.cli import main

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
#: A command goes on until its quotes are closed.
_BLOCK = re.compile(r'(```console\n\$ agentlake ((?:[^"\n]|"[^"]*")+)\n).*?(```)', re.S)
#: The demo's dates end at the present.
_VARIES = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?|in [\d,.]+ m?s\b")


def with_output(text, store):
    def run(block):
        output = io.StringIO()
        with redirect_stdout(output), redirect_stderr(output):
            assert main(shlex.split(block[2])) == 0, output.getvalue()
        return f"{block[1]}{output.getvalue()}{block[3]}"

    with patch.dict("os.environ", AGENTLAKE_STORE=str(store), AGENTLAKE_TZ="", COLUMNS="120"), chdir(store.parent):
        return _BLOCK.sub(run, text)


def lasting(text):
    """Its words, without what differs from run to run. A longer timing can wrap a line elsewhere."""
    return _VARIES.sub("*", text).split()
