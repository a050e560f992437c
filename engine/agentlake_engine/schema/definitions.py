"""Reads a store's ``views.sql``: the user's own views and macros, in DuckDB's SQL.

Only the head of each statement is read here. Its body is parsed, guarded and bound when a query uses it, so a fault in
one definition harms no other.
"""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from agentlake_engine.errors import Error, ParseError, RefusedError
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.folder import VIEWS
from agentlake_engine.store.manifest import Table

_CREATE = r"CREATE\s+(?P<replace>OR\s+REPLACE\s+)?(?:TEMP(?:ORARY)?\s+)?(?P<kind>VIEW|MACRO|FUNCTION)\b"
_STARTS = _CREATE.replace("?P<replace>", "?:").replace("?P<kind>", "?:")
# Nothing quoted runs on into the next definition, so that one quote left open does not swallow the rest of the file.
_INSIDE = rf"(?!\n{_STARTS})"
# These are compiled when first used, since most stores have no such file.
_TOKEN = rf"""(?isx)(?P<comment>--[^\n]*|/\*.*?\*/)
    |\bE'(?:{_INSIDE}(?:[^'\\]|\\.|''))*+' | '(?:{_INSIDE}[^'])*+' | "(?:{_INSIDE}[^"])*+"
    |\$(?P<tag>[^\W\d]\w*|)\$(?:{_INSIDE}.)*?\$(?P=tag)\$
    |(?P<starts>(?<![^\n]){_STARTS}) | \w+ | \s+ | ."""
_NAME = r'(?:"(?:[^"]|"")+"|[^\W\d]\w*)'
_HEAD = rf"(?is){_CREATE}\s*(?P<unless>IF\s+NOT\s+EXISTS\s+)?(?:main\s*\.\s*)?(?P<name>{_NAME})\s*(?P<rest>.*)"
_BODY = r"(?is)\s*AS\b(?P<table>\s*TABLE\b)?(?P<body>.*)"
_PARAMETER = rf"(?s)\s*(?P<name>{_NAME})\s*(?P<type>[^:]*?)\s*(?::=(?P<default>.+))?"
_UNREADABLE = "[\0\udc80-\udcff]"
_FORMS = (
    "Write CREATE VIEW name AS SELECT ..., CREATE MACRO name(a, b) AS ..., or CREATE MACRO name(a) AS TABLE SELECT ..."
)

Kind = Literal["view", "macro", "table macro"]


class Parameter(NamedTuple):
    name: str
    #: SQL, or empty.
    type: str
    default: str


class Definition(NamedTuple):
    name: str
    kind: Kind
    line: int
    #: A query, or for a macro an expression. Line feeds before it make its lines count as the file's do.
    body: str = ""
    #: A macro's parameters, or the names that a view gives its columns.
    parameters: tuple[Parameter, ...] = ()
    #: The comment just above it.
    description: str = ""
    #: What is wrong with its head.
    fault: Error | None = None

    @property
    def signature(self) -> str:
        written = (
            f"{each.name} {each.type}".strip() + f" := {each.default}" * bool(each.default) for each in self.parameters
        )
        return f"{self.name}({', '.join(written)})"

    def blamed(self, error: Error) -> Error:
        """The error, with the place of this definition. One that names a place already is of a definition inside."""
        if error.message.startswith(VIEWS):
            return error
        what = f"in the {self.kind} {self.name}, " if self.name else ""
        return type(error)(f"{VIEWS}, line {self.line}: {what}{error.message}", error.hint)


class Checked(NamedTuple):
    """A definition on one snapshot. A statement that defines nothing is one without a name."""

    definition: Definition
    #: A sound view's.
    table: Table | None = None
    fault: Error | None = None


class Definitions(NamedTuple):
    data: bytes = b""
    #: By folded name. A view and a macro may share a name, as a table and a function may.
    views: Mapping[str, Definition] = {}
    macros: Mapping[str, Definition] = {}
    #: Of statements that define nothing.
    faults: tuple[Error, ...] = ()

    def may_serve(self, sql: str) -> bool:
        """Whether a statement may use one of them, or list them."""
        text, names = sql.lower(), (name.partition('"')[0] for name in (*self.views, *self.macros))
        return any(word.lower() in text for word in (*names, "information_schema", "show"))


def read_definitions(data: bytes) -> Definitions:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="surrogateescape").read()
    views: dict[str, Definition] = {}
    macros: dict[str, Definition] = {}
    faults = []
    for line, description, statement in _statements(text):
        head = re.fullmatch(_HEAD, statement)
        found = _definition(head, line, description) if head else Definition("", "view", line)
        if re.search(_UNREADABLE, statement):
            found = found._replace(fault=ParseError("the text is not UTF-8", f"Save {VIEWS} as UTF-8."))
        if head is None:
            faults.append(
                found.blamed(found.fault or RefusedError("only views and macros can be defined here", _FORMS))
            )
            continue
        known, key = views if found.kind == "view" else macros, folded_name(found.name)
        if key not in known or head["replace"]:
            known[key] = found
        elif not head["unless"]:
            twice = ParseError(f"the name is defined on line {known[key].line} too", "Rename one, or write OR REPLACE.")
            known[key] = found._replace(fault=twice)
    return Definitions(data, views, macros, tuple(faults))


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """The line of each, the comment above it, and its text, in which comments are blank. A semicolon may be missing."""
    line, first, above, pieces = 1, 1, list[str](), list[str]()
    for token in re.finditer(_TOKEN, f"{text}\n;"):
        piece = token[0]
        if piece == ";" or (token["starts"] and pieces):
            if pieces:
                yield first, " ".join(above).encode(errors="replace").decode(), "".join(pieces).rstrip()
            above, pieces = [], []
        if pieces:
            pieces.append(re.sub(r"[^\n]", " ", piece) if token["comment"] else piece)
        elif token["comment"]:
            on_its_own = not text[text.rfind("\n", 0, token.start()) + 1 : token.start()].strip()
            above += piece.strip("-/* \n").split() if on_its_own else []
        elif piece.isspace():
            above = above if piece.count("\n") < 2 else []
        elif piece != ";":
            first, pieces = line, [piece]
        line += piece.count("\n")


def _definition(head: re.Match[str], line: int, description: str) -> Definition:
    is_view = head["kind"].upper() == "VIEW"
    listed, rest = _listed(head["rest"])
    parameters, tail = [re.fullmatch(_PARAMETER, each) for each in listed or ()], re.fullmatch(_BODY, rest)
    kind: Kind = "view" if is_view else "table macro" if tail and tail["table"] else "macro"
    found = Definition(_unquoted(head["name"]), kind, line, description=description)
    if tail is None or None in parameters or (bool(tail["table"]) if is_view else listed is None):
        return found._replace(fault=ParseError("the statement is not understood", _FORMS))
    before = line - 1 + head[0].count("\n") - tail["body"].count("\n")
    return found._replace(
        body="\n" * before + tail["body"],
        parameters=tuple(
            Parameter(_unquoted(each["name"]), each["type"], (each["default"] or "").strip())
            for each in parameters
            if each
        ),
    )


def _listed(text: str) -> tuple[list[str] | None, str]:
    """The items in the parentheses with which the text begins, and what follows them."""
    items, depth = [""], 0
    for token in re.finditer(_TOKEN, text) if text.startswith("(") else ():
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth == 0:
            return items if any(map(str.strip, items)) else [], text[token.end() :]
        if depth == 1 and token[0] == ",":
            items.append("")
        elif token.start():
            items[-1] += token[0]
    return None, text


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
