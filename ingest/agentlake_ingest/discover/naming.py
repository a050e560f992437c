"""Decides which source each argument of a sync means, and what it is called."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.errors import NotFoundError, SourceError, UsageError
from agentlake_engine.store.manifest import CORE, Source
from agentlake_engine.store.objects import is_remote, plain_url
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.ledger import valid_text
from agentlake_ingest.discover.agents import unread_locations
from agentlake_ingest.discover.databases import has_source_tables
from agentlake_ingest.mirror import is_database

#: A source's name is a SQL schema, and these are taken in DuckDB or SQLite.
RESERVED = {CORE, "information_schema", "main", "memory", "pg_catalog", "public", "system", "temp"}
MAX_NAME_LENGTH = 63
_IDENTIFIER = re.compile(rf"[a-z_][a-z0-9_]{{0,{MAX_NAME_LENGTH - 1}}}")


@dataclass(frozen=True)
class Request:
    """One argument of a sync."""

    #: As it was given, which may also be the name of a remembered source.
    text: str
    name: str | None = None

    @property
    def path(self) -> Path:
        """Links stay as they are, so that each sync follows them anew."""
        return Path(os.path.abspath(os.path.expanduser(self.text)))  # noqa: PTH100, PTH111


def parse_request(argument: str | os.PathLike[str]) -> Request:
    """``NAME=PATH``, unless the whole is a path: one that exists, or has a folder before the ``=``."""
    text = os.fspath(argument)
    if "\0" in text or text != valid_text(text):
        raise UsageError(f"the path {valid_text(text)!r} is not valid text", hint="Sync a link to it instead.")
    name, equals, path = text.partition("=")
    if not isinstance(argument, str) or not equals or "/" in name or os.sep in name or os.path.lexists(text):
        name, equals, path = "", "", text
    if not path:
        raise UsageError(f"{text!r} names no path", hint="A source is PATH or NAME=PATH.")
    if is_remote(path):
        path = plain_url(path)
    if equals and not _IDENTIFIER.fullmatch(name.lower()):
        raise UsageError(
            f"{name!r} cannot be the name of a source",
            hint=f"Use up to {MAX_NAME_LENGTH} letters, digits and underscores, and no digit first.",
        )
    if name.lower() in RESERVED:
        raise UsageError(f"the name {name} is reserved", hint=f"Choose another, such as {name}_db={path}.")
    return Request(path, name.lower() or None)


def default_requests(sources: Collection[Source]) -> list[Request]:
    """The places where agents keep their history on this machine, those that exist and that these do not take in."""
    requests: list[Request] = []
    for agent, path in unread_locations(source.path for source in sources):
        taken = {each.name for each in sources} | {each.name for each in requests}
        requests.append(Request(str(path), _free_name(_identifier(agent.name), taken)))
    return requests


def resolve(draft: Draft, requests: Iterable[Request]) -> list[Source]:
    """The sources to scan. A remembered one that is given a new name is renamed in the draft."""
    chosen: dict[str, Source] = {}
    # Stated names go first and then databases, which need theirs; a folder can do with a numbered one.
    for request in sorted(dict.fromkeys(requests), key=lambda each: (each.name is None, each.path.is_dir())):
        source = _resolve(draft, request, chosen)
        if source.name in chosen and not _same_place(chosen[source.name].path, source.path):
            raise UsageError(f"two sources are called {source.name}", hint="Give each its own NAME=.")
        chosen[source.name] = source
    return list(chosen.values())


def _resolve(draft: Draft, request: Request, chosen: dict[str, Source]) -> Source:
    path, known = request.text if is_remote(request.text) else str(request.path), draft.sources | chosen
    if request.name in known:
        return replace(known[request.name], path=path)
    if request.name:
        others = (source for source in draft.sources.values() if source.name not in chosen)
        same = next((source for source in others if _same_place(source.path, path)), None)
        return _rename(draft, same, request.name) if same else Source(name=request.name, path=path)
    if same := next((source for source in known.values() if _same_place(source.path, path)), None):
        return same
    if request.text in known and not request.path.exists():
        return known[request.text]
    name = default_name(request.path)
    if name in known and _needs_its_name(request.path):
        raise UsageError(
            f"{path} and {known[name].path} would both be called {name}",
            hint=f"Give it a name of its own, as in {_free_name(name, known)}={request.text}.",
        )
    return Source(name=_free_name(name, known), path=path)


def find_source(draft: Draft, name_or_path: str) -> Source:
    by_path = (source for source in draft.sources.values() if _same_place(source.path, str(Request(name_or_path).path)))
    if source := draft.sources.get(name_or_path.lower()) or next(by_path, None):
        return source
    known = f"The sources are {', '.join(draft.sources)}." if draft.sources else None
    raise NotFoundError(f"there is no source {name_or_path}", hint=known)


def default_name(path: Path) -> str:
    return _identifier(path.name if path.is_dir() else path.stem)


def _needs_its_name(path: Path) -> bool:
    try:
        return is_database(path) and has_source_tables(path)
    except SourceError:
        return False


def _rename(draft: Draft, source: Source, name: str) -> Source:
    draft.set_source_tables(source.name, [replace(table, schema=name) for table in draft.source_tables(source.name)])
    if source.name in draft.ledger.sources:
        draft.ledger.sources[name] = draft.ledger.sources.pop(source.name)
    draft.sources[name] = replace(draft.sources.pop(source.name), name=name)
    return draft.sources[name]


def _same_place(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _identifier(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    name = re.sub("[^a-z0-9]+", "_", plain).strip("_")[: MAX_NAME_LENGTH - 8] or "source"
    return f"_{name}" if name[0].isdigit() else f"{name}_db" if name in RESERVED else name


def _free_name(name: str, taken: Collection[str | None]) -> str:
    return next(each for number in count(1) if (each := f"{name}_{number}" if number > 1 else name) not in taken)
