import pytest

from agentlake_ingest.mirror import pages, rows, spans
from tests.support.mirrors import Mirror


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path / "app.db", tmp_path / "store")


@pytest.fixture
def small_segments(monkeypatch):
    """A few dozen rows fill a segment."""
    monkeypatch.setattr(spans, "SEGMENT_BYTES", 2000)
    monkeypatch.setattr(spans, "SMALL_BYTES", 100)
    monkeypatch.setattr(rows, "BATCH_ROWS", 4)


@pytest.fixture
def followed(monkeypatch):
    """The smallest database is followed by its pages."""
    monkeypatch.setattr(pages, "SMALLEST_BYTES", 0)
