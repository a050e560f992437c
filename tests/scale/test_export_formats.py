"""Exports before their judges: Harbor's own validator, and the types of OpenAI's and Anthropic's SDKs."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import agentlake
from agentlake.cli import main
from tests.support.conversations import write_conversations

pytestmark = pytest.mark.scale

#: Each makes a sound file faulty deep inside, which shows that the judge looks there.
SPOILED = {
    "atif": ('"source_call_id":"c1"', '"source_call_id":"c0"'),
    "openai": ('"function":{"name"', '"function":{"title"'),
    "anthropic": ('"tool_use_id"', '"call_id"'),
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    agentlake.sync(write_conversations(folder), store=folder / "awkward")
    assert main(["demo", "--store", str(folder / "demo")]) == 0
    return folder / "awkward", folder / "demo"


@pytest.mark.parametrize("format", SPOILED)
def test_every_file_passes(stores, tmp_path, format):
    files = []
    for store in stores:
        with agentlake.open(store) as lake:
            files += lake.export_sessions(output=tmp_path, format=format).files
    (tmp_path / "spoiled").write_text(files[0].read_text().replace(*SPOILED[format]))
    judge = [Path(shutil.which("harbor")).with_name("python"), Path(__file__).with_name("judge_exports.py")]
    faults = json.loads(subprocess.run([*judge, format, tmp_path], capture_output=True, check=True).stdout)
    assert faults.pop("spoiled")
    assert faults == {path.name: [] for path in files}
