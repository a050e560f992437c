"""Which files a call changes, and by how many lines, from the shapes that edit and write tools have in common."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from agentlake_ingest.formats.records import Json, Operation
from agentlake_ingest.formats.values import as_list, as_object, as_text

#: Tools by their names in lower case, without ``_`` and ``-``.
_WRITERS = frozenset({"write", "writefile", "writetofile", "create", "createfile"})
_DELETERS = frozenset({"delete", "deletefile"})
_EDITORS = frozenset(
    {
        *("edit", "editfile", "editor", "multiedit", "notebookedit", "editnotebook", "texteditor", "insert"),
        *("replace", "replaceinfile", "replacestringinfile", "multireplacestringinfile", "inserteditintofile"),
        *("strreplace", "strreplacefile", "strreplaceeditor", "strreplacebasededittool", "searchreplace"),
        *("patch", "applypatch", "applydiff"),
    }
)
_PATHS = ("file_path", "filePath", "notebook_path", "path", "target_file", "absolute_path")
_CONTENTS = ("content", "contents", "file_text", "text", "new_text")
_OLD_AND_NEW = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
    ("oldText", "newText"),
    ("old", "new"),
    ("before", "after"),
)
_PATCH_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)(?:\n\*\*\* Move to: (.+))?", re.MULTILINE)
_OPERATIONS: dict[str, Operation] = {"Add": "add", "Update": "update", "Delete": "delete"}
_SEARCH_AND_REPLACE = re.compile(r"^[-<]{3,} SEARCH\n(.*?)^={3,}\n(.*?)^[+>]{3,} REPLACE", re.DOTALL | re.MULTILINE)
_OVERWROTE = re.compile(r"Successfully overwrote|The file \S+ has been updated")


class Edit(NamedTuple):
    """A count that is not known is None."""

    path: str
    op: Operation
    added: int | None = None
    removed: int | None = None


def is_edit_tool(name: str) -> bool:
    plain = _plain(name)
    return plain in _EDITORS or plain in _WRITERS or plain in _DELETERS


def edits_of(tool: str, params: Any, output: str = "") -> list[Edit]:
    """What a successful call did, by its arguments. A write is taken to add its file, unless the output says not."""
    tool, fields = _plain(tool), as_object(params)
    patch = as_text(params) or _first(fields, ("patchText", "patch", "input"))
    if patch and (patched := patch_edits(patch)):
        return patched
    if (path := _first(fields, _PATHS)) is None:
        listed = (each for each in as_list(fields.get("replacements")) if type(each) is dict)
        return [edit for each in listed for edit in edits_of("edit", each)]
    if tool in _DELETERS:
        return [Edit(path, "delete", 0)]
    if fields.get("command") == "view":
        return []
    changes = [line_changes(old, new) for old, new in _replacements(fields)]
    if changes and tool not in _WRITERS:
        return [Edit(path, "update", sum(added for added, _ in changes), sum(removed for _, removed in changes))]
    content = next((fields[name] for name in _CONTENTS if type(fields.get(name)) is str), None)
    lines = None if content is None else line_count(content)
    if "insert_line" in fields or fields.get("mode") == "append":
        inserted = _first(fields, ("insert_text", "new_str"))
        return [Edit(path, "update", line_count(inserted) if inserted else lines, 0)]
    if tool in _WRITERS or fields.get("command") in ("create", "write") or (tool == "editor" and content):
        return [Edit(path, "update", lines) if _OVERWROTE.match(output) else Edit(path, "add", lines, 0)]
    return [Edit(path, "update")]


def patch_edits(patch: str) -> list[Edit]:
    """From the patch format of OpenAI's models, which does not show the lines of a file that it deletes."""
    _, *pieces = _PATCH_HEADER.split(patch.partition("\n*** End Patch")[0])
    return [
        Edit((moved or path).strip(), "move" if moved else _OPERATIONS[verb], added, None if verb == "Delete" else gone)
        for verb, path, moved, body in zip(*[iter(pieces)] * 4, strict=True)
        for added, gone in [signed_lines(body.split("\n"))]
    ]


def signed_lines(lines: Iterable[Any]) -> tuple[int, int]:
    """How many lines of a diff's hunks are added, and how many removed."""
    signs = [line[:1] for line in lines if type(line) is str]
    return signs.count("+"), signs.count("-")


def diff_lines(diff: str) -> tuple[int, int]:
    """The same for one file's unified diff, whose headers start with those signs too."""
    return signed_lines(diff[max(f"\n{diff}".find("\n@@"), 0) :].split("\n"))


def line_count(text: str) -> int:
    return text.count("\n") + (bool(text) and not text.endswith("\n"))


def line_changes(old: str, new: str) -> tuple[int, int]:
    """The lines that a shortest diff adds and removes. difflib's is not the shortest."""
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    places: dict[str, int] = {}
    for position, line in enumerate(before):
        places[line] = places.get(line, 0) | 1 << position
    # The longest common subsequence, a row of its table at a time: a bit is cleared for each line that is kept.
    row = full = (1 << len(before)) - 1
    for line in after:
        if matches := row & places.get(line, 0):
            row = (row + matches | row - matches) & full
    return len(after) - len(before) + row.bit_count(), row.bit_count()


def _replacements(fields: Json) -> Iterator[tuple[str, str]]:
    for each in map(as_object, (fields, *as_list(fields.get("edits")), *as_list(edit := fields.get("edit")), edit)):
        for old, new in _OLD_AND_NEW:
            if type(each.get(old)) is str and type(each.get(new, "")) is str:
                yield each[old], each.get(new, "")
    yield from _SEARCH_AND_REPLACE.findall(as_text(fields.get("diff")) or "")


def _first(fields: Json, names: Iterable[str]) -> str | None:
    return next(filter(as_text, map(fields.get, names)), None)


def _plain(name: str) -> str:
    return name.rpartition("developer__")[2].lower().replace("_", "").replace("-", "")
