import json
import math
import random
import shutil
from itertools import product

import pytest

import agentlake
from agentlake_engine.schema.core import MESSAGES, PARTS
from agentlake_engine.search import ranking
from agentlake_engine.search.fields import stems_of
from tests.support.stores import source_table, write_store
from tests.support.syncing import execute

TEXTS = {
    "retry": "The build retries after a timeout",
    "budget": "Retry budget exceeded, so the retry stops",
    "swapped": "a budget for each retry",
    "accent": "Un café à Zürich",
    "combining": "cafe\u0301 noir",
    "japanese": "今日は検索テストです",
    "scrambled": "索を検める",
    "walrus": "walruses sleep",
    "hash": "commit " + "0123456789abcdef" * 4,
    "long": "q" * 70_000,
}
PAYLOAD = "iVBORw0KGgo/walrus/A9" * 40
VARIANTS = {
    "call": {"name": "Bash", "params": {"command": "make test\nError: walrus"}},
    "result": {"name": "Bash", "result": [{"text": "x\0needle"}, {"data": PAYLOAD}]},
    "said": {"text": "walrus"},
}
NOTES = source_table("app", "notes", ("title", "body"), id="BIGINT", title="VARCHAR", body="VARCHAR")


def messages(texts):
    return [{"session_id": "s", "message_id": key, "search_text": text} for key, text in texts]


@pytest.fixture
def root(tmp_path):
    rows = messages(TEXTS.items())
    parts = [{"session_id": "s", "id": key, "variant_data": json.dumps(value)} for key, value in VARIANTS.items()]
    notes = [{"id": 1, "title": "alpha", "body": "beta"}, {"id": 2, "title": "beta", "body": None}]
    plain = source_table("app", "plain", n="BIGINT")
    contents = [(MESSAGES, [rows[:2], rows[2:]]), (PARTS, [parts]), (NOTES, [notes]), (plain, [[{"n": 1}]])]
    return write_store(tmp_path / "lake", contents)


def keys(root, source, *params, key="message_id"):
    return {found for (found,) in agentlake.open(root).sql(f"SELECT {key} FROM {source}", params).fetchall()}


def match(terms, **options):
    return {"match": {"terms": terms, **options}}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("retrying", {"retry", "budget", "swapped"}),
        ("timeout walrus", {"retry", "walrus"}),
        ('"retries budget"', {"budget"}),
        ('retry -"retry budget" -timeout', {"swapped"}),
        ("cafe", {"accent", "combining"}),
        ("ZURICH", {"accent"}),
        ("検索", {"japanese"}),
        ("0123456789abcdef" * 4, {"hash"}),
        ("q" * 70_000, {"long"}),
        ("", set()),
        (match("retry budget", operator="AND", column="search_text"), {"budget", "swapped"}),
        (match(""), set()),
        (match("buget"), set()),
        (match("buget", fuzziness=1), {"budget", "swapped"}),
        (match("walrsu", fuzziness="auto"), {"walrus"}),
        (match("sleap", fuzziness=1, prefix_length=3), {"walrus"}),
        (match("sleap", fuzziness=1, prefix_length=4), set()),
        ({"phrase": {"terms": "budget retry"}}, set()),
        ({"phrase": {"terms": "build after", "slop": 1}}, {"retry"}),
        ({"boolean": {"must": [match("retry")], "must_not": [match("budget")]}}, {"retry"}),
        ({"boolean": {"must": [match("walrus")], "should": [match("retry")]}}, {"walrus"}),
        ({"multi_match": {"match_queries": [{"terms": "noir"}, {"terms": "sleep"}]}}, {"combining", "walrus"}),
    ],
    ids=lambda value: str(value)[:40] if not isinstance(value, set) else "",
)
def test_fts_finds(root, query, expected):
    assert keys(root, "fts('messages', ?)", query if isinstance(query, str) else json.dumps(query)) == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("fts('messages', '{\"fuzzy\": {}}')", "unknown field `fuzzy`"),
        ("fts('messages', '{\"match\": ')", "not valid"),
        ("fts('messages', '{}')", "exactly one of the keys"),
        ("fts('messages', '-retry')", "exclusions alone"),
        ("""fts('messages', '{"match": {"terms": "a", "column": "role"}}')""", "not indexed"),
        ("""fts('messages', '{"match": {"terms": "a", "fuzziness": 3}}')""", "at most 2"),
        ("fts('messages')", "takes two strings"),
        ("fts('app.plain', 'a')", "no indexed column"),
        ("messages WHERE fts('messages', 'a')", "contains_tokens"),
    ],
)
def test_a_bad_search_names_its_cause(root, source, cause):
    with pytest.raises(agentlake.Error, match=cause):
        keys(root, source)


@pytest.mark.parametrize("function", ["fts", "contains_tokens"])
def test_on_parts_the_decoded_bodies_are_searched(root, function):
    def found(words):
        return keys(root, f"{function}('parts', ?)", words, key="id")

    assert (found("error"), found("walrus"), found("needle")) == ({"call"}, {"call"}, {"result"})
    assert found("nerror") == found("command") == found("bash") == set()


def test_a_predicate_on_parts_sees_the_literal_text(root):
    where = "parts WHERE contains_tokens(variant_data, ?)"
    assert keys(root, where, "nerror command", key="id") == {"call"}
    assert keys(root, where, "error", key="id") == set()
    assert keys(root, where, "walrus", key="id") == set(VARIANTS)


def test_the_words_may_be_in_different_indexed_columns(root):
    assert keys(root, "contains_tokens('app.notes', 'beta alpha')", key="id") == {1}
    assert keys(root, "fts('notes', 'beta')", key="id") == {1, 2}
    assert keys(root, "fts('notes', ?)", json.dumps(match("beta", column="title")), key="id") == {2}


def test_contains_tokens_in_from_does_not_stem_or_split_runs(root):
    assert keys(root, "contains_tokens('messages', 'RETRY')") == {"budget", "swapped"}
    assert keys(root, "contains_tokens('messages', '検')") == set()
    assert keys(root, "contains_tokens('messages', '')") == set(TEXTS)


def test_a_demoted_row_loses_a_share_of_its_negative_score(root):
    def scores(query):
        return dict(agentlake.open(root).sql("SELECT message_id, _score FROM fts('messages', ?)", [json.dumps(query)]))

    retry, budget = scores(match("retry")), scores(match("budget"))
    expected = {key: score - 0.5 * budget.get(key, 0) for key, score in retry.items()}
    assert scores({"boost": {"positive": match("retry"), "negative": match("budget")}}) == pytest.approx(expected)


@pytest.mark.parametrize("harm", ["removed", "emptied", "swapped"])
def test_a_damaged_index_costs_no_rows(root, harm):
    searches = ["fts('messages', 'retry')", "contains_tokens('messages', 'retry')"]
    searches += ["messages WHERE contains_tokens(search_text, 'retry')", "messages WHERE search_text LIKE '%etri%'"]
    before = [keys(root, search) for search in searches]
    folders = sorted((root / "index").iterdir())
    for folder in folders[: len(folders) if harm != "swapped" else 0]:
        shutil.rmtree(folder) if harm == "removed" else [path.write_bytes(b"") for path in folder.iterdir()]
    if harm == "swapped":
        for folder, place in zip(folders, [root / "spare", *folders], strict=False):
            folder.rename(place)
    assert [keys(root, search) for search in searches] == before
    assert all(before)


def bm25(documents, phrases):
    """The textbook formula, on lists of stems."""
    average = sum(map(len, documents.values())) / len(documents)
    scores = {}
    for phrase in phrases:
        holders = [sum(stem in stems for stems in documents.values()) for stem in phrase]
        rarity = sum(math.log(1 + (len(documents) - count + 0.5) / (count + 0.5)) for count in holders)
        for key, stems in documents.items():
            if count := sum(stems[start : start + len(phrase)] == phrase for start in range(len(stems))):
                damping = 1.2 * (0.25 + 0.75 * len(stems) / average)
                scores[key] = scores.get(key, 0) + rarity * 2.2 * count / (count + damping)
    return scores


@pytest.mark.parametrize("segments", [1, 5])
def test_scores_are_bm25_of_the_whole_snapshot_however_it_is_cut(tmp_path, monkeypatch, segments):
    monkeypatch.setattr(ranking, "_COST_OF_ONE", 0.1)
    rng = random.Random(1)
    words = ["test", "tests", "testing", "fail", "failed", "build", "the", "of", "rare"]
    lengths = [rng.choice([1, 3, 20, 45, 300, 2000]) for _ in range(300)]
    texts = {f"m{n}": rng.choices(words, [5, 3, 1, 3, 2, 5, 30, 30, 0.1], k=k) for n, k in enumerate(lengths)}
    rows = sorted(messages((key, " ".join(text)) for key, text in texts.items()), key=lambda r: len(r["search_text"]))
    size = len(rows) // segments
    lake = agentlake.open(write_store(tmp_path, [(MESSAGES, [rows[n : n + size] for n in range(0, len(rows), size)])]))
    documents = {key: stems_of(text) for key, text in texts.items()}
    for query, phrases in [("tested rare", [["test"], ["rare"]]), ('"tests fail"', [["test", "fail"]])]:
        expected = bm25(documents, phrases)
        ranked = "SELECT message_id, _score FROM fts('messages', ?)"
        found = lake.sql(ranked, [query]).fetchall()
        assert dict(found) == pytest.approx(expected, rel=1e-5)
        assert [score for _, score in found] == sorted(dict(found).values(), reverse=True)
        for limit in (1, 7, 60):
            best = lake.sql(f"{ranked} ORDER BY _score DESC, message_id LIMIT {limit} OFFSET 2", [query]).fetchall()
            assert best == sorted(found, key=lambda row: (-row[1], row[0]))[2 : 2 + limit]


def test_the_best_rows_are_found_without_scoring_all(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "_COST_OF_ONE", 0.1)
    rng = random.Random(2)
    words, weights = ["test", "tests", "fail", "failed", "build", "the", "rare"], [5, 3, 3, 2, 5, 60, 0.3]

    def text(longest):
        return " ".join(rng.choices(words, weights, k=rng.randint(0, longest)))

    cuts = [
        [{"id": 200 * cut + n, "title": text(4), "body": text(longest)} for n in range(200)]
        for cut, longest in enumerate([6, 60, 900])
    ]
    lake = agentlake.open(write_store(tmp_path, [(NOTES, cuts)]))
    nested = {"boolean": {"must": [match("fail", boost=3)], "should": [match("bild", fuzziness=1)]}}
    queries = ["test", "rare build", '"the tests" fail -rare', json.dumps(nested)]
    ranked = "SELECT id, _score FROM fts('notes', ?)"
    whole = {query: sorted(lake.sql(ranked, [query]), key=lambda row: (-row[1], row[0])) for query in queries}
    monkeypatch.delattr(ranking.Ranking, "scores")
    for query, limit in product(queries, (1, 3, 10)):
        assert lake.sql(f"{ranked} ORDER BY _score DESC, id LIMIT {limit}", [query]).fetchall() == whole[query][:limit]


COLOURED = "\x1b[1;31mThe\x1b[0m assign\x1b[Kment \x1b[32mfailed\x1b[0m"


def test_coloured_text_is_searched_as_it_reads_and_matched_as_it_is_written(tmp_path):
    part = {"session_id": "s", "id": "p", "variant_data": json.dumps({"result": [{"text": COLOURED}]})}
    root = write_store(tmp_path, [(MESSAGES, [messages([("m", COLOURED)])]), (PARTS, [[part]])])
    for table, column, key in [("messages", "search_text", "message_id"), ("parts", "variant_data", "id")]:
        assert keys(root, f"fts('{table}', ?)", '"the assignment fails"', key=key)
        assert keys(root, f"contains_tokens('{table}', 'failed assignment')", key=key)
        assert keys(root, f"{table} WHERE contains_tokens({column}, '32mfailed kment')", key=key)
        assert keys(root, f"{table} WHERE {column} LIKE '%[0m assign%'", key=key)
        assert not keys(root, f"fts('{table}', '32mfailed')", key=key)
        assert not keys(root, f"{table} WHERE contains_tokens({column}, 'failed')", key=key)
        assert not keys(root, f"{table} WHERE {column} LIKE '%assignment%'", key=key)


def test_a_row_that_changes_beside_its_indexed_text_is_read_as_it_is_now(tmp_path):
    script = """CREATE TABLE notes (id INTEGER PRIMARY KEY, state TEXT, body TEXT);
        WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3000)
        INSERT INTO notes SELECT n, 'open', 'note ' || n FROM r"""
    for change, state in [(script, "open"), ("UPDATE notes SET state = 'shut' WHERE id = 7", "shut")]:
        agentlake.sync([execute(tmp_path / "app.db", change)], tmp_path / "lake", index=["notes.body"])
        assert keys(tmp_path / "lake", "notes WHERE contains_tokens(body, '7')", key="state") == {state}
