"""What the page's routes promise, without a browser."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentlake.workbench.saved import ConflictError, ReadOnlyError, SavedQueries, SavedQuery
from agentlake_engine.errors import StoreError


def test_a_page_of_long_rows_ends_early_with_whole_values(server):
    page = server.http.post("/api/workbench/query", json={"sql": "SELECT repeat('x', 3000000) FROM range(5)"}).json()
    assert ([len(text) for (text,) in page["rows"]], page["total"]) == ([3_000_000] * 2, 5)


@pytest.mark.parametrize(
    ("task", "body", "status"),
    [
        ("entries", {"session": "rich", "wanted": [{"entry": 1}]}, 400),
        ("outline", {"session": "absent"}, 404),
        ("report", {"report": "sessions", "limit": 1, "sort": 'cost_usd" DESC --'}, 400),
        ("saved", {"name": "", "sql": "SELECT 1"}, 400),
    ],
)
def test_a_bad_request_is_refused(server, task, body, status):
    assert server.http.post(f"/api/workbench/{task}", json=body).status_code == status


def test_two_writers_lose_no_query(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: SavedQueries(tmp_path).put(SavedQuery(f"q{n}", "SELECT 1"), None), range(20)))
    assert len(SavedQueries(tmp_path).read()) == 20


def test_a_change_must_name_the_revision_that_it_replaces(tmp_path):
    mine, theirs = SavedQueries(tmp_path), SavedQueries(tmp_path)
    mine.put(SavedQuery("q", "SELECT 1"), None)
    [seen] = mine.read()
    theirs.put(SavedQuery("q", "SELECT 2"), seen.revision)
    for revision in (None, seen.revision):
        with pytest.raises(ConflictError):
            mine.put(SavedQuery("q", "SELECT 3"), revision)
    assert [query.sql for query in mine.read()] == ["SELECT 2"]


def test_a_browsers_query_is_added_once_and_beside_one_of_its_name(tmp_path):
    saved = SavedQueries(tmp_path)
    for sql in ("SELECT 1", "SELECT 2", "SELECT 1", "SELECT 2"):
        saved.add(SavedQuery("q", sql))
    assert [(query.name, query.sql) for query in saved.read()] == [("q", "SELECT 1"), ("q (2)", "SELECT 2")]


def test_a_file_written_by_hand_is_read_and_a_damaged_one_is_left_alone(tmp_path):
    file, saved = tmp_path / "queries.json", SavedQueries(tmp_path)
    file.write_text('[{"name": "é", "sql": "SELECT 1"}]\r\n', "utf-8-sig")
    assert [query.name for query in saved.read()] == ["é"]
    file.write_text("[{")
    with pytest.raises(StoreError, match="cannot read the saved queries"):
        saved.add(SavedQuery("q", "SELECT 1"))
    assert file.read_text() == "[{"


def test_a_folder_that_cannot_be_written_is_told_apart(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ReadOnlyError):
        SavedQueries(tmp_path / "file").add(SavedQuery("q", "SELECT 1"))
