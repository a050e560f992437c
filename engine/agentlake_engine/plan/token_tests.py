"""``contains_tokens`` and ``contains_shown`` as a scan: the meaning that the index must agree with."""

from collections.abc import Mapping
from typing import Any

from agentlake_engine.errors import QueryError
from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.conditions import Conditions
from agentlake_engine.plan.plans import switch
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.schema.core import holds_tool_bodies
from agentlake_engine.search.terminal import ESCAPES, MOVES
from agentlake_engine.search.tokens import LONG_WORD, WORD_CHARACTERS, words_of, words_with_case
from agentlake_engine.search.vectors import is_embedded
from agentlake_engine.sql import tree
from agentlake_engine.sql.references import RANKING_FUNCTIONS, SEARCH_FUNCTIONS, Reference
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import Table

#: With more words than this, splitting the text once is cheaper than searching it for each.
_MAX_SEARCHED_WORDS = 8
_BORDER = f"[^{WORD_CHARACTERS}]"
_WITHOUT_ESCAPES = f"regexp_replace(regexp_replace(text, '{MOVES}', ' ', 'g'), '{ESCAPES}', '', 'g')"


def token_macros(*, case_sensitive: bool) -> dict[str, str]:
    def words(text: str) -> str:
        return f"regexp_extract_all({text if case_sensitive else f'lower({text})'}, '[{WORD_CHARACTERS}]+')"

    text = "text" if case_sensitive else "lower(text)"
    return {
        "contains_tokens": f"(text, words) AS list_has_all({words('text')}, {words('words')})",
        "contains_one_token": f"(text, word) AS CASE WHEN NOT contains({text}, word) THEN false"
        f" ELSE regexp_matches({text}, '(?:^|{_BORDER})' || word || '(?:$|{_BORDER})') END",
        "contains_shown": "(text, part) AS contains(lower(text), lower(part)) OR CASE WHEN contains(text, chr(27))"
        f" THEN contains(lower({_WITHOUT_ESCAPES}), lower(part)) ELSE false END",
        # The stored JSON's own text rules out most rows, without parsing them.
        "body_contains_shown": r"""(data, part) AS CASE
            WHEN contains(lower(data), lower((to_json(part)::VARCHAR)[2:-2])) OR contains(lower(data), '\u001b')
            THEN len(list_filter(
                list_concat(json_extract(data, ['$.params', '$.result']),
                    json_extract(data, '$.params..*'), json_extract(data, '$.result..*')),
                lambda item: json_type(item) = 'VARCHAR' AND contains_shown(item ->> '$', part))) > 0
            ELSE false END""",
    }


def searched_words(node: Node, params: Mapping[str, Any], *, case_sensitive: bool = False) -> list[str] | None:
    """The words of a ``contains_tokens`` call, if they are known before the query runs."""
    name, arguments = tree.call(node)
    if name != "contains_tokens" or len(arguments) != 2:
        return None
    text = tree.constant_text(arguments[1], params)
    return None if text is None else list(dict.fromkeys(words_with_case(text) if case_sensitive else words_of(text)))


def searched_table(reference: Reference, catalog: Catalog, params: Mapping[str, Any]) -> Table:
    table = catalog.resolve_text(search_argument(reference, 0, params))
    require_index(table, reference.function_name)
    return table


def require_index(table: Table, name: str) -> None:
    if name == "semantic":
        if not is_embedded(table):
            raise QueryError(
                f"semantic() cannot search {table.qualified_name}, which has no vectors",
                hint="It searches messages by their search_text, and session_stats by their title.",
            )
    elif not table.indexed and table.rows:
        raise QueryError(
            f"{table.qualified_name} has no indexed column, so {name}() cannot search it",
            hint="WHERE contains_tokens(column, 'words') works on any text. `agentlake sync --index` adds an index.",
        )


def search_argument(reference: Reference, position: int, params: Mapping[str, Any]) -> str:
    """Of a search function in FROM: the table's name, and then what to look for."""
    arguments = tree.call(reference.node["function"])[1]
    plain = len(arguments) == 2 and reference.node.get("with_ordinality") != "WITH_ORDINALITY"
    if not plain or (text := tree.constant_text(arguments[position], params)) is None:
        name = reference.function_name
        raise QueryError(
            f"in FROM, {name}() takes two strings or parameters: a table's name, and what to look for",
            hint=f"For example: SELECT * FROM {name}('messages', 'retry budget').",
        )
    return text


def mark_answerable(statement: Compilation) -> None:
    """Puts switches around each ``contains_tokens`` that an index may answer alone, so that its text is not read."""
    # The index ignores case, so it can only propose rows to a dialect that does not.
    if statement.dialect.case_sensitive_tokens or "contains_tokens" not in tree.functions(statement.nodes):
        return
    changes = []
    for number, reference in enumerate(statement.references):
        scan = statement.scans.get(id(reference.node))
        if scan is None or reference.is_search or holds_tool_bodies(scan.table):
            continue
        conditions = Conditions(reference, scan.table, statement.dialect, statement.params)
        for position, condition in enumerate(conditions.where if conditions.never_padded else ()):
            words = searched_words(condition, statement.params)
            if words and conditions.column(tree.call(condition)[1][0]) in scan.table.indexed:
                statement.answerable.setdefault(id(reference.node), []).append(position)
                mark = switch(number, position)
                changes.append(
                    (condition, tree.conjunction([tree.column(mark), {**condition}, tree.column(mark)], "OR"))
                )
    statement.rewrite(changes)


def speed_up_token_tests(statement: Compilation) -> None:
    """Searches the text for each known word, which is many times quicker than splitting it."""
    if not statement.answerable and tree.functions(statement.nodes).isdisjoint(SEARCH_FUNCTIONS):
        return
    params, case_sensitive = statement.params, statement.dialect.case_sensitive_tokens
    in_from = {id(reference.node.get("function")) for reference in statement.references}
    calls = [node for node in tree.walk(statement.root) if tree.call(node)[0] in SEARCH_FUNCTIONS]
    statement.keep_names(calls)
    for node in reversed([node for node in calls if id(node) not in in_from]):
        name, arguments = tree.call(node)
        if name in RANKING_FUNCTIONS:
            raise QueryError(
                f"{name}() is a table function, and belongs in FROM",
                hint=f"Write FROM {name}('messages', 'words') to rank, or WHERE contains_tokens(search_text, 'words').",
            )
        words = searched_words(node, params, case_sensitive=case_sensitive)
        if not words or len(words) > _MAX_SEARCHED_WORDS or max(map(len, words)) > LONG_WORD:
            continue
        # Repeating a call that holds another would multiply the statement's size at each level.
        if not any(tree.call(inner)[0].startswith("contains_") for inner in tree.walk(arguments[0])):
            longest_first = sorted(words, key=len, reverse=True)
            tests = [tree.function("contains_one_token", arguments[0], tree.constant(word)) for word in longest_first]
            tree.overwrite(node, tree.conjunction(tests))
