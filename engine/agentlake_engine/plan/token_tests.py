"""``contains_tokens(text, words)`` as a scan: the meaning that the index must agree with."""

from collections.abc import Mapping
from typing import Any

from agentlake_engine.errors import QueryError
from agentlake_engine.search.tokens import LONG_WORD, WORD_CHARACTERS, words_of, words_with_case
from agentlake_engine.sql import tree
from agentlake_engine.sql.tree import Node

#: With more words than this, splitting the text once is cheaper than searching it for each.
_MAX_SEARCHED_WORDS = 8
_BORDER = f"[^{WORD_CHARACTERS}]"


def token_macros(*, case_sensitive: bool) -> dict[str, str]:
    def words(text: str) -> str:
        return f"regexp_extract_all({text if case_sensitive else f'lower({text})'}, '[{WORD_CHARACTERS}]+')"

    text = "text" if case_sensitive else "lower(text)"
    return {
        "contains_tokens": f"(text, words) AS list_has_all({words('text')}, {words('words')})",
        "contains_one_token": f"(text, word) AS CASE WHEN NOT contains({text}, word) THEN false"
        f" ELSE regexp_matches({text}, '(?:^|{_BORDER})' || word || '(?:$|{_BORDER})') END",
    }


def searched_words(node: Node, params: Mapping[str, Any], *, case_sensitive: bool = False) -> list[str] | None:
    """The words of a ``contains_tokens`` call, if they are known before the query runs."""
    name, arguments = tree.call(node)
    if name != "contains_tokens" or len(arguments) != 2:
        return None
    text = tree.constant_text(arguments[1], params)
    return None if text is None else list(dict.fromkeys(words_with_case(text) if case_sensitive else words_of(text)))


def speed_up_token_tests(root: Node, params: Mapping[str, Any], *, case_sensitive: bool) -> None:
    """Searches the text for each known word, which is many times quicker than splitting it."""
    for node in reversed(tree.walk(root)):
        name, arguments = tree.call(node)
        if name == "fts":
            raise QueryError(
                "fts() is a table function, and belongs in FROM",
                hint="Write FROM fts('messages', 'words') to rank, or WHERE contains_tokens(search_text, 'words').",
            )
        words = searched_words(node, params, case_sensitive=case_sensitive)
        if not words or len(words) > _MAX_SEARCHED_WORDS or max(map(len, words)) > LONG_WORD:
            continue
        # Repeating a call that holds another would multiply the statement's size at each level.
        if not any(tree.call(inner)[0].startswith("contains_") for inner in tree.walk(arguments[0])):
            longest_first = sorted(words, key=len, reverse=True)
            tests = [tree.function("contains_one_token", arguments[0], tree.constant(word)) for word in longest_first]
            tree.overwrite(node, tree.conjunction(tests))
