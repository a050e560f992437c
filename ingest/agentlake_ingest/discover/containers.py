"""Unpacks an archive, or transcripts that were joined end to end, into a folder in the store's scratch space."""

import os
import re
import secrets
import shutil
import stat
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import orjson

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import make_folder
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.feeds import cause_of
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.packing import is_packed, open_plain
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Json, Record
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.formats.values import UnreadableError, in_one_line, parse_object, path_text

_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MAGIC = slice(257, 262)
#: How much of its end is looked at to see whether something was appended to an agent's own file.
_TAIL_BYTES = 64 << 10


class _Member(NamedTuple):
    name: str
    size: int
    modified: float
    #: None for a folder or anything else that is no plain file.
    content: IO[bytes] | None
    #: For a link: the name of the member that it stands for.
    link: str | None = None


def is_archive(file: Input) -> bool:
    with open_plain(file.path, file.limits) as stream:
        start = stream.read(_TAR_MAGIC.stop)
    return start.startswith(_ZIP_MAGICS) or start[_TAR_MAGIC] == b"ustar"


def is_joined(file: Input, own: Format, session_id: str) -> bool:
    """A file that its agent named is taken for one transcript, unless it ends in another's lines."""
    try:
        if session_id.rpartition("/")[2][:8] in path_text(Path(*file.path.parts[-4:])):
            first = next(filter(None, (own.home_of(record, {}) for record in file.opening)), None)
            last = next(filter(None, (own.home_of(record, {}) for record in _last_records(file))), None)
            if last is None or last == first or PurePosixPath(last).stem == file.stem:
                return False
        homes = set()
        for home, _ in _homes(file):
            homes.add(home)
            if len(homes - {None}) > 1:
                return True
    except SourceError:
        pass  # Reading it will say what is wrong.
    return False


def unpack(file: Input, scratch: Path) -> tuple[Path, list[Notice]]:
    """The folder has the name that the transcripts' own may have had, since readers take a project's from it."""
    notices: list[Notice] = []
    archive = is_archive(file)
    name = file.path.name.partition(".")[0] if archive else file.path.parent.name
    folder = scratch / secrets.token_hex(8) / (name or "archive")
    make_folder(folder)
    try:
        (_extract if archive else _split)(file, folder, notices)
    except Exception as error:
        shutil.rmtree(folder)
        raise SourceError(cause_of(error)) from error
    return folder, notices


def _extract(file: Input, folder: Path, notices: list[Notice]) -> None:
    """Makes only plain files, so that nothing can be written through a link."""
    size, links = 0, []
    for count, member in enumerate(_members(file), 1):
        _check_size(file.limits, count, size := size + member.size)
        if member.content is None and member.link is None:
            continue
        if (target := _inside(folder, member.name)) is None:
            notices.append(Notice(place="", message=f"skipped: its member {member.name!r} leads out of it"))
        elif member.content is None:
            links.append((target, member))
        else:
            make_folder(target.parent)
            with target.open("wb") as stream:
                shutil.copyfileobj(member.content, stream)
            with suppress(OverflowError):
                os.utime(target, (member.modified, member.modified))
    for target, member in links:
        original = _inside(folder, os.path.normpath(member.link or ""))
        if original and original.is_file() and original != target:
            _check_size(file.limits, 0, size := size + original.stat().st_size)
            make_folder(target.parent)
            shutil.copy2(original, target)
        elif not (original and original.is_dir()):
            notices.append(Notice(place="", message=f"skipped: its member {member.name!r} is a link to no member"))


def _inside(folder: Path, name: str) -> Path | None:
    """As tar does, it drops a leading slash or drive."""
    parts = [part for part in re.split(r"[/\\]", re.sub(r"^[A-Za-z]:", "", name)) if part not in ("", ".")]
    unsafe = not parts or ".." in parts or "\0" in name or (os.name == "nt" and any(":" in part for part in parts))
    return None if unsafe else folder.joinpath(*parts)


def _check_size(limits: Limits, members: int, size: int) -> None:
    if members > limits.max_archive_members:
        raise SourceError(in_one_line(limits.exceeded("max_archive_members", "the number of its members")))
    if size > limits.max_archive_bytes:
        raise SourceError(in_one_line(limits.exceeded("max_archive_bytes", "its unpacked size")))


def _members(file: Input) -> Iterator[_Member]:
    return _zip_members(file) if file.head.startswith(_ZIP_MAGICS) else _tar_members(file)


def _zip_members(file: Input) -> Iterator[_Member]:
    import zipfile

    if is_packed(file.path):
        raise SourceError("it is a zip that was compressed once more, and must be unpacked first")
    with zipfile.ZipFile(file.path) as archive:
        entries = archive.infolist()
        _check_size(file.limits, len(entries), sum(entry.file_size for entry in entries))
        for entry in entries:
            if entry.flag_bits & 1:
                raise SourceError("it is encrypted")
            member = partial(_Member, entry.filename, entry.file_size, time.mktime((*entry.date_time, 0, 0, -1)))
            if entry.is_dir() or entry.filename.endswith("\\"):
                yield member(None)
            elif stat.S_ISLNK(entry.external_attr >> 16):
                with archive.open(entry) as content:
                    yield member(None, str(PurePosixPath(entry.filename).parent / os.fsdecode(content.read(4096))))
            else:
                with archive.open(entry) as content:
                    yield member(content)


def _tar_members(file: Input) -> Iterator[_Member]:
    import tarfile

    with open_plain(file.path, file.limits) as stream, tarfile.open(None, "r|", stream) as archive:
        for entry in archive:
            beside = str(PurePosixPath(entry.name).parent / entry.linkname)
            link = beside if entry.issym() else entry.linkname if entry.islnk() else None
            yield _Member(
                entry.name, entry.size, entry.mtime, archive.extractfile(entry) if entry.isreg() else None, link
            )
        # The library takes a header that is damaged or missing for the end, which is a run of zeros.
        assert archive.fileobj
        rest = [any(block) for block in iter(partial(archive.fileobj.read, 1 << 20), b"")]
        if not rest or any(rest):
            raise SourceError("it is damaged or cut short, or has more after its end")


def _split(file: Input, folder: Path, notices: list[Notice]) -> None:
    homes: set[str] = set()
    current, waiting = None, []
    with ExitStack() as stack:
        for home, line in _homes(file):
            if isinstance(line, Notice):
                notices.append(line)
                continue
            waiting.append(orjson.dumps(line.data, option=orjson.OPT_APPEND_NEWLINE))
            if home is not None and home != current:
                homes.add(current := home)
                _check_size(file.limits, len(homes), 0)
                target = _inside(folder, home) or folder / f"{secrets.token_hex(8)}.jsonl"
                make_folder(target.parent)
                stack.close()
                stream = stack.enter_context(target.open("ab"))
            if home is not None:
                stream.writelines(waiting)
                waiting.clear()
        if current:
            stream.writelines(waiting)


def _homes(file: Input) -> Iterator[tuple[str | None, Record | Notice]]:
    """Each line, with the file that it came from. None stands for that of the next line which has one."""
    formats = deque(each for each in installed_formats().values() if type(each).home_of is not Format.home_of)
    current: str | None = None
    before: Json = {}
    for line in file.lines():
        if isinstance(line, Record):
            for _ in range(len(formats)):
                if (home := formats[0].home_of(line.data, before)) is not None:
                    current = home or None
                    break
                formats.rotate(-1)
            before = line.data
        yield current, line


def _last_records(file: Input) -> Iterator[Json]:
    """From the last one backwards."""
    if is_packed(file.path):
        return
    with file.path.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        lines = stream.read().splitlines()
    for line in reversed(lines):
        with suppress(UnreadableError):
            yield parse_object(line, file.limits)
