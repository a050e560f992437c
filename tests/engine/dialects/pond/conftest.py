import pytest

from tests.engine.dialects.pond.engines import Engines


@pytest.fixture(scope="session")
def engines(tmp_path_factory):
    with Engines.open(tmp_path_factory.mktemp("pond")) as both:
        yield both
