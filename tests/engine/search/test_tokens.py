import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agentlake
from agentlake_engine.search.documents import text_document
from agentlake_engine.search.terminal import without_escapes
from agentlake_engine.search.tokens import fold, fold_for_ranking, split_unspaced
from tests.support.stores import write_store


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with agentlake.open(write_store(tmp_path_factory.mktemp("lake"), [])) as lake:
        yield lake


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("OCC retry", "retry occ", True),
        ("snake_case", "snake", True),
        ("forty-two", "two forty", True),
        ("retries", "retry", False),
        ("café", "cafe", False),
        ("x²", "x", False),
        ("今日は検索テスト", "検索", False),
        ("İstanbul", "istanbul", True),
        ("anything", "!!!", True),
        ("", "", True),
        (None, "a", None),
        (None, "", None),
        ("a", None, None),
        ("a b c d e f g h i j", "j i h g f e d c b a", True),
    ],
)
def test_contains_tokens_means_the_same_for_constant_and_computed_words(lake, text, words, expected):
    sql = (
        "SELECT contains_tokens(text, $2), contains_tokens(text, words) FROM (SELECT $1::TEXT, $2::TEXT) t(text, words)"
    )
    assert lake.sql(sql, [text, words]).fetchall() == [(expected, expected)]


def test_lowering_keeps_every_character_a_letter_or_not():
    """The index is folded. It can propose rows for a case-sensitive test only while this holds."""
    changed = duckdb.connect().execute(
        r"""SELECT count(*)
            FROM (SELECT chr(n::INT) AS c FROM range(1, 1114112) t(n) WHERE n NOT BETWEEN 55296 AND 57343)
            WHERE regexp_matches(c, '[\pL\pN]') <> regexp_matches(lower(c), '[\pL\pN]')
               OR length(lower(c)) <> 1 OR lower(lower(c)) <> lower(c)"""
    )
    assert changed.fetchall() == [(0,)]


@given(
    st.text(st.characters(codec="utf-8", max_codepoint=0x3100) | st.sampled_from("aB 9_éÉ→\u0301\ufe0f"), max_size=12)
)
def test_the_quick_way_to_index_a_text_agrees_with_the_definition(text):
    document = text_document(text)
    text = without_escapes(text)
    tokens = split_unspaced(fold_for_ranking(text)).split()
    assert (document.tokens.split(), document.length) == (tokens, len(tokens))
    assert (document.tokens if document.words is None else document.words).split() == fold(text).split()
