"""Whole conversations as files, for people to read and for other tools to evaluate or train on."""

import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple, Unpack

from agentlake.read import Reader
from agentlake.read.exports import atif, markdown, messages, page
from agentlake.read.exports.cleaning import Cleaner
from agentlake.read.exports.conversation import Conversation, Job
from agentlake.read.filters import Filters, conditions, unmatched, valid_text, zone_named
from agentlake.read.options import About
from agentlake.read.sessions import find_session, has_column, is_subagent
from agentlake_engine.errors import NotFoundError, UsageError
from agentlake_engine.run.staging import staged, staged_folder
from agentlake_engine.settings import user_path
from agentlake_engine.store.folder import Store


class Format(NamedTuple):
    write: Callable[[Iterable[Conversation]], Iterator[str]]
    suffix: str
    #: Whether a session's subagents are inside it. Otherwise each is a conversation of its own.
    nests: bool


FORMATS = {
    "markdown": Format(markdown.write, ".md", nests=True),
    "html": Format(page.write, ".html", nests=True),
    "openai": Format(messages.write_openai, ".jsonl", nests=False),
    "anthropic": Format(messages.write_anthropic, ".jsonl", nests=False),
    "atif": Format(atif.write, ".json", nests=True),
}
_IMPLIED = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html", ".json": "atif"}
_EMPTY = "sessions in which nothing of their own was said"

_SESSIONS = About("A session's id, or the start of one. By default, all that the filters choose", "SESSION")
_FORMAT = About("By default what the file's suffix says, or else markdown", choices=tuple(FORMATS))
_WHERE = About("A condition in SQL on the columns of session_stats", "SQL")
_TZ = About("The time zone of dates, and of the times in Markdown and HTML, such as Europe/Oslo or local", "ZONE")


@dataclass(frozen=True)
class Exported:
    #: How many were written, subagents included.
    sessions: int
    #: Empty for a stream.
    files: list[Path]
    #: Filters that match nothing, and what the format has no place for.
    warnings: tuple[str, ...]


def export_sessions(
    lake: Reader,
    sessions: Annotated[str | Sequence[str] | None, _SESSIONS] = None,
    *,
    output: str | os.PathLike[str] | BinaryIO,
    format: Annotated[str | None, _FORMAT] = None,
    where: Annotated[str | None, _WHERE] = None,
    redact: Annotated[bool, About("Leave secrets as they are stored")] = True,
    anonymise: Annotated[bool, About("Also replace e-mail addresses and the names of home folders")] = False,
    tz: Annotated[str | None, _TZ] = None,
    **filters: Unpack[Filters],
) -> Exported:
    """Writes conversations to a file or a binary stream, or each to a file in a folder. It is all or nothing.

    A folder is one that exists, or a path that ends in a slash.
    """
    lake, zone = lake.pinned(), zone_named(tz)
    path = user_path(output) if isinstance(output, str | os.PathLike) else None
    is_folder = path is not None and (path.is_dir() or str(output).endswith(("/", os.sep)))
    suffix = path.suffix.lower() if path and not is_folder else ""
    chosen_format = _format_named(format, suffix)
    named = [sessions] if isinstance(sessions, str) else sessions or []
    chosen = _chosen(lake, named, where, conditions(filters, zone=zone), nests=chosen_format.nests)
    job = Job(lake, Cleaner(lake, redact=redact, anonymise=anonymise), zone, Counter())
    if named and not chosen_format.nests:
        job.left_out["subagents that were not named"] += len(set(job.subagents_of(chosen)).difference(chosen))
    conversations = _with_something_said(job, chosen, nests=chosen_format.nests)
    if suffix == ".json" and chosen_format is FORMATS["atif"]:
        conversations = _only_one(conversations)

    def write(stream: BinaryIO, some: Iterable[Conversation]) -> None:
        stream.writelines(piece.encode() for piece in chosen_format.write(some))

    store, files = Store(lake.location), []
    if path and is_folder:
        with staged_folder(path, store) as folder:
            for each in conversations:
                files.append(path / f"{_file_stem(each.session.session_id)}{chosen_format.suffix}")
                with (folder / files[-1].name).open("xb") as stream:
                    write(stream, [each])
    elif isinstance(output, str | os.PathLike):
        files.append(user_path(output))
        with staged(files[0], store, Path(tempfile.gettempdir())) as staging, staging.open("wb") as stream:
            write(stream, conversations)
    else:
        with tempfile.TemporaryFile() as spool:
            write(spool, conversations)
            spool.seek(0)
            shutil.copyfileobj(spool, output)
    warnings = () if chosen else unmatched(lake, filters, zone=zone) or ("no session matches",)
    warnings += tuple(f"left out {what}: {count:,}" for what, count in job.left_out.items() if count)
    return Exported(job.written, files, warnings)


def _format_named(name: str | None, suffix: str) -> Format:
    if name is None and suffix not in (*_IMPLIED, "", ".txt"):
        raise UsageError(f"cannot tell the format of a {suffix} file", hint=f"Name one of {', '.join(FORMATS)}.")
    if (found := FORMATS.get(name or _IMPLIED.get(suffix, "markdown"))) is None:
        raise UsageError(f"there is no format {name!r}", hint=f"Name one of {', '.join(FORMATS)}.")
    return found


def _chosen(lake: Reader, named: Sequence[str], where: str | None, tests: list[str], *, nests: bool) -> list[str]:
    """The ids, as they were named or else the earliest first, without those that will be inside another."""
    ids = []
    for name in named:
        if not name or (header := find_session(lake, name)) is None:
            raise NotFoundError(f"no such session: {name}", hint="`agentlake report sessions` lists them.")
        ids.append(header.session_id)
    own = ["NOT is_copy"] * has_column(lake.manifest, "messages", "is_copy")
    narrowing = [
        *["session_id IN (SELECT unnest($ids::VARCHAR[]))"] * bool(ids),
        *[f"session_id IN (SELECT session_id FROM core.messages WHERE {' AND '.join(tests + own)})"] * bool(tests),
    ]
    if where:
        narrowing.append(f"session_id IN (SELECT session_id FROM core.session_stats WHERE\n{valid_text(where)}\n)")
    listing = f"SELECT session_id FROM core.sessions WHERE {' AND '.join(narrowing) or 'true'} ORDER BY created_at, 1"
    matching = dict.fromkeys(key for (key,) in lake.sql(listing, {"ids": ids} if ids else None).fetchall())
    family = f"SELECT session_id, parent_session_id FROM core.sessions WHERE {is_subagent(lake.manifest)}"
    parents = dict(lake.sql(family).fetchall()) if nests else {}

    def is_inside_another(key: str) -> bool:
        above = []
        while key in parents and key not in above:
            above.append(key)
            key = parents[key]
        # Sessions that name each other as parents have no outermost one.
        return key not in above and any(each in matching for each in [*above, key][1:])

    return [key for key in dict.fromkeys(ids) or matching if key in matching and not is_inside_another(key)]


def _with_something_said(job: Job, ids: list[str], *, nests: bool) -> Iterator[Conversation]:
    for session_id in ids:
        conversation = Conversation(job, session_id)
        if conversation.is_empty(nests=nests):
            job.left_out[_EMPTY] += 1
        else:
            yield conversation


def _only_one(conversations: Iterator[Conversation]) -> Iterator[Conversation]:
    first = next(conversations, None)
    if first is None or next(conversations, None):
        raise UsageError(
            f"a .json file holds one trajectory, and {'several sessions match' if first else 'there is none to write'}",
            hint="Write a file for each with -o FOLDER/, or a line for each with -o FILE.jsonl.",
        )
    yield first


def _file_stem(session_id: str) -> str:
    """The id, if every file system can tell it from others. Otherwise what is safe of it, with its digest."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{4,120}", session_id):
        return session_id
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", session_id)[:120].strip("-") or "session"
    return f"{safe}-{sha256(session_id.encode()).hexdigest()[:8]}"
