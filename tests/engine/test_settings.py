import pickle
import re
from pathlib import Path

import pytest

from agentlake_engine.errors import UsageError
from agentlake_engine.limits import Limits
from agentlake_engine.settings import SETTINGS, Number

ROOT = Path(__file__).parents[2]
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for folder in ("api", "engine", "ingest")
    for path in (ROOT / folder).rglob("*.py")
}


@pytest.mark.parametrize("text", ["-1", "1.5", "1e3", "10 MB", "٣", "9" * 30])
@pytest.mark.parametrize("key", [key for key, each in SETTINGS.items() if isinstance(each, Number)])
def test_a_bad_number_is_an_error_unless_the_setting_is_agent_swarms(monkeypatch, key, text):
    monkeypatch.setenv(key, text)
    if key.startswith("DB_QUERY_"):
        assert SETTINGS[key].read() == SETTINGS[key].default
    else:
        with pytest.raises(UsageError, match=f"^{key} must be a whole number"):
            SETTINGS[key].read()


def test_limits_come_from_the_environment_and_reach_another_process(monkeypatch):
    monkeypatch.setenv("AGENTLAKE_MAX_LINE_BYTES", " 1000 ")
    monkeypatch.setenv("AGENTLAKE_MAX_SQL_BYTES", "")
    assert pickle.loads(pickle.dumps(Limits.from_environment())) == Limits(max_line_bytes=1000)


def test_every_variable_of_ours_is_declared():
    named = {name for text in SOURCES.values() for name in re.findall(r"\b(?:AGENTLAKE|DB_QUERY)_[A-Z_]*[A-Z]\b", text)}
    assert named <= SETTINGS.keys()


def test_only_the_registry_and_the_agents_formats_look_up_a_variable():
    readers = {
        path for path, text in SOURCES.items() if re.search(r"environ\.get\(|getenv\(|environ\[[^]]*\](?! =)", text)
    }
    # Spark's errors are cleared of the credentials that libraries read, and botocore passes over AWS_REGION.
    expected = {f"engine/agentlake_engine/{name}.py" for name in ("settings", "spark/remote", "store/bucket")}
    assert {path for path in readers if "/formats/" not in path} == expected
