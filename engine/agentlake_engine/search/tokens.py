"""The one definition of a word, shared by the index and by scans.

A word is a run of letters and digits, in lower case. Python, tantivy and DuckDB each have their own Unicode
tables, so DuckDB's are the ones used: a scan cannot then find a word that the index lacks.
"""

import re
import threading
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb

#: In DuckDB's regular expressions.
WORD_CHARACTERS = r"\pL\pN"
#: A word this long is indexed by its hash.
LONG_WORD = 256

_ASCII_FOLD = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ") for byte in range(256)
)
_ASCII = bytes(range(128))
_ASCII_ONLY_FOLD = _ASCII_FOLD[:128] + b" " * 128
_FEW_CHARACTERS = 80
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: a run of these letters holds several words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff]+"
)
_ASKING = threading.Lock()
_BLOCK = 2048
_SURROGATES = range(0xD800, 0xE000)


@cache
def _fold_block(block: int) -> str:
    if block * _BLOCK in _SURROGATES:
        return " " * _BLOCK
    characters = "".join(map(chr, range(block * _BLOCK, (block + 1) * _BLOCK)))
    query = f"SELECT regexp_replace(lower($1), '[^{WORD_CHARACTERS}]', ' ', 'g')"
    with _ASKING:
        folded: str = _duckdb().execute(query, [characters]).fetchall()[0][0]
    return folded


@cache
def _duckdb() -> "duckdb.DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"threads": 1})


class _FoldTable(dict[int, str]):
    def __missing__(self, code: int) -> str:
        block, position = divmod(code, _BLOCK)
        self[code] = _fold_block(block)[position]
        return self[code]


_FOLD_TABLE = _FoldTable()


def fold(text: str) -> str:
    """Lower case, with a space for each character that is no part of a word. Positions do not move."""
    folded = text.encode(errors="replace").translate(_ASCII_FOLD).decode()
    return folded if folded.isascii() else _NOT_ASCII.sub(lambda run: run[0].translate(_FOLD_TABLE), folded)


def fold_bytes(data: bytes) -> bytes | None:
    """The words of UTF-8 text as :func:`fold` gives them, several times sooner, though not in their positions.

    None if the text has characters whose tokens for ranking may differ from its words.
    """
    if data.isascii():
        return data.translate(_ASCII_FOLD)
    others = set(data.translate(None, _ASCII).decode())
    if len(others) > _FEW_CHARACTERS or not all(map(_is_simple, others)):
        return None
    folded = {character: _FOLD_TABLE[ord(character)] for character in others}
    if set(folded.values()) == {" "}:
        return data.translate(_ASCII_ONLY_FOLD)
    data = data.translate(_ASCII_FOLD)
    for character, replacement in folded.items():
        data = data.replace(character.encode(), replacement.encode())
    return data


@cache
def _is_simple(character: str) -> bool:
    """Whether it stays as it is under NFC, whatever comes before it, and is a token only as part of a word."""
    composes = unicodedata.category(character).startswith("M") and not "\ufe00" <= character <= "\ufe0f"
    is_jamo = "\u1100" <= character <= "\u11ff"
    return not (composes or is_jamo or _UNSPACED.match(character)) and unicodedata.is_normalized("NFC", character)


def words_of(text: str) -> list[str]:
    return fold(text).split()


def words_with_case(text: str) -> list[str]:
    return [text[word.start() : word.end()] for word in re.finditer("[^ ]+", fold(text))]


def term_of(word: str) -> str:
    """What stands for a word in the index."""
    if len(word) < LONG_WORD:
        return word
    import xxhash

    return f"#{xxhash.xxh3_128_hexdigest(word.encode())}"


def hash_long_words(folded: str) -> str:
    words = folded.split()
    may_have_long = len(folded) >= LONG_WORD and max(map(len, words), default=0) >= LONG_WORD
    return " ".join(map(term_of, words) if may_have_long else words)


def fold_for_ranking(text: str) -> str:
    """Like :func:`fold`, but a letter and its combining accent stay in their word."""
    return fold(unicodedata.normalize("NFC", text))


def split_unspaced(folded: str) -> str:
    """Makes a token of each character in scripts written without spaces, so that a phrase finds a word in them."""
    return folded if folded.isascii() else _UNSPACED.sub(lambda run: f" {'  '.join(run[0])} ", folded)
