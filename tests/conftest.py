import os

import pytest
from hypothesis import HealthCheck, settings

from agentlake_ingest.formats.registry import installed_formats

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def scratch_home(tmp_path_factory, pytestconfig):
    """No test, and no process that one starts, sees the real home folder or the user's settings."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        places = (place for each in installed_formats().values() for place in each.places)
        agents = {name.partition("/")[0] for place in places for name in place.moved_by} | {"APPDATA", "LOCALAPPDATA"}
        for name in list(os.environ):
            if name in agents or name.startswith(("AGENTLAKE_", "DB_QUERY_", "AWS_")):
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        for name in ("CONFIG", "DATA", "CACHE", "STATE"):
            patch.setenv(f"XDG_{name}_HOME", str(home / name.lower()))
        patch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
        patch.setenv("CODEX_HOME", str(home / ".codex"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # The rules for secrets take seconds to compile, so one run leaves them for the next.
        patch.setenv("KF_RULE_CACHE_DIR", str(pytestconfig.rootpath / ".pytest_cache" / "rules"))
        yield home
