"""A tool's call and its output. A call is known by the shape of its arguments, so a new agent's tools read well too."""

import re
from typing import Any

from agentlake.read.rendering import Element, Node, text_of, wrapped
from agentlake.read.rendering.diffs import Change, counts, diff, patched, replacements
from agentlake.read.rendering.texts import code, highlighted, lexer_for, lexer_named, markdown, terminal
from agentlake.read.rendering.values import spelled
from agentlake_engine.limits import Limits
from agentlake_ingest.formats.codex.outputs import read_output
from agentlake_ingest.formats.tally import command_of

# The names of arguments, in lower case and without underscores.
_PATHS = ("filepath", "notebookpath", "absolutepath", "targetfile", "path")
_OLD = ("oldstring", "oldstr", "oldtext")
_NEW = ("newstring", "newstr", "newtext")
_CONTENTS = ("content", "contents", "filetext", "newsource")
_PROSE = ("prompt", "plan", "message")
_TASKS = ("todos", "plan")
_SUBJECTS = ("pattern", "query", "url", "description", "subject", "skill", "name", "question", *_PROSE)

_NUMBERED = re.compile(r" *(\d+)(?:→|\t|: ?|\| ?)")
_MASK = re.compile(r"<(?:path|url|id|n)>")
_STATES = {"completed": "done", "in_progress": "doing"}


class Call:
    """Sorts a call's arguments into those that have a way to be shown, and the rest."""

    def __init__(self, name: str, params: Any, project: str) -> None:
        self._project = project.rstrip("/") + "/"
        self.rest = dict(params) if isinstance(params, dict) else {} if params is None else {"input": params}
        self.subject = next(filter(None, map(self._text, _SUBJECTS)), "")
        self.command = command_of(self.rest) or ""
        self.path = next(filter(None, map(self._text, _PATHS)), "")
        self.changes = self._changes(name)
        if self.command:
            self._take(("command", "cmd"), (str, list))
        self.script = self._take(("script",), str) or ""
        self.tasks = self._tasks()
        self.prose = self._take(_PROSE, str) or ""

    def line(self) -> list[Node]:
        """What it does, in a few words."""
        if self.changes:
            paths = dict.fromkeys(self._short(change.path) for change in self.changes)
            return [Element("code", [", ".join(paths)]), *counts(self.changes)]
        if self.tasks:
            doing = next((text for state, text in self.tasks if state == "doing"), "")
            done = sum(state == "done" for state, _ in self.tasks)
            return [Element("span", [brief(f"{done} of {len(self.tasks)} done{doing and ' · '}{doing}")])]
        target = f"{self.command or self.script} {self._short(self.path)}".strip()
        if not (self.subject or target):
            target = spelled(self.rest) if self.rest else ""
        return [Element(tag, [brief(text)]) for tag, text in (("span", self.subject), ("code", target)) if text]

    def arguments(self) -> list[Node]:
        tasks: list[Node] = [Element(f"li.{state}", [text]) for state, text in self.tasks]
        rest = [
            Element("div", [Element("dt", [key]), Element("dd", [spelled(value)])]) for key, value in self.rest.items()
        ]
        shown = (
            self.command and code(self.command, lexer_named("bash")),
            self.script and code(self.script, lexer_named("javascript")),
            *map(diff, self.changes),
            tasks and Element("ul.tasks", tasks),
            self.prose and markdown(self.prose),
            rest and Element("dl", [*rest]),
        )
        return [each for each in shown if isinstance(each, Element)]

    def output(self, text: str, failed: bool) -> Element:
        if failed or "\x1b" in text:
            return terminal(text)
        if self.prose and not text.startswith("{"):
            return markdown(text)
        if text.startswith("diff --git "):
            return code(text, lexer_named("diff"))
        return (self.path and not self.subject and _listing(text, self.path)) or terminal(text)

    def _changes(self, name: str) -> list[Change]:
        for key, value in self.rest.items():
            text = value[-1] if isinstance(value, list) and value else value
            changes, around = patched(text if isinstance(text, str) else "")
            # A file that is being written may itself hold a patch.
            if changes and not self.path:
                del self.rest[key]
                self.command = around
                return changes
        edits = self.rest.get("edits")
        pairs = [_pair(edit) for edit in (edits if isinstance(edits, list) else [self.rest])]
        if pairs and None not in pairs:
            for names in (("edits",), _OLD, _NEW, _PATHS):
                self._take(names, (str, list))
            return [replacements(self.path, [pair for pair in pairs if pair])]
        if self.path and re.search("write|create|edit", name, re.IGNORECASE) and (new := self._take(_CONTENTS, str)):
            self._take(_PATHS, str)
            return [replacements(self.path, [("", new)])]
        return []

    def _tasks(self) -> list[tuple[str, str]]:
        items = self.rest.get(key := _key(self.rest, _TASKS, list) or "", [])
        texts = [isinstance(item, dict) and (item.get("content") or item.get("step")) for item in items]
        if not (texts and all(isinstance(text, str) for text in texts)):
            return []
        del self.rest[key]
        return [
            (_STATES.get(str(item.get("status")), "waiting"), str(text))
            for item, text in zip(items, texts, strict=True)
        ]

    def _text(self, name: str) -> str:
        return str(self.rest[key]) if (key := _key(self.rest, (name,), str)) else ""

    def _take(self, names: tuple[str, ...], kind: type | tuple[type, ...]) -> Any:
        return self.rest.pop(key) if (key := _key(self.rest, names, kind)) else None

    def _short(self, path: str) -> str:
        return path.removeprefix(self._project)


def brief(text: str) -> str:
    return " ".join(text[:1000].split())[:240]


def output_of(result: Any) -> str:
    """What the tool printed, without the envelope that Codex puts around it."""
    if isinstance(result, list):
        blocks = (block["text"] if isinstance(block, dict) and "text" in block else block for block in result)
        result = "\n".join(map(spelled, blocks))
    elif isinstance(result, dict):
        return spelled(result)
    return re.sub(r"\A<(tool_use_error)>(.*)</\1>\Z", r"\2", read_output(result, Limits()).text, flags=re.DOTALL)


def with_cause(nodes: list[Node], signature: str) -> list[Node]:
    """Marks the line that an error's signature was cut from, or else the last one."""
    pieces = [piece.strip() for piece in _MASK.split(signature) if piece.strip()]
    lines = list(re.finditer(r"\S.*", text_of(nodes)))
    telling = (line for line in lines if pieces and all(piece in " ".join(line[0].split()) for piece in pieces))
    return wrapped(nodes, [next(telling, lines[-1]).span()], ["span.cause"]) if lines else nodes


def _key(fields: dict[str, Any], names: tuple[str, ...], kind: type | tuple[type, ...]) -> str | None:
    keys = {key.lower().replace("_", ""): key for key, value in fields.items() if isinstance(value, kind)}
    return next((keys[name] for name in names if name in keys), None)


def _pair(edit: Any) -> tuple[str, str] | None:
    old, new = (_key(edit, names, str) if isinstance(edit, dict) else None for names in (_OLD, _NEW))
    return (edit[old], edit[new]) if old and new else None


def _listing(text: str, path: str) -> Element | None:
    """A file that a tool has read out with its lines' numbers."""
    lines = text.removesuffix("\n").split("\n")
    numbered = [_NUMBERED.match(line) for line in lines]
    if 2 * sum(map(bool, numbered)) <= len(lines):
        return None
    source = iter(highlighted([found.string[found.end() :] for found in numbered if found], lexer_for(path)))
    rows: list[Node] = [
        Element("div.line", next(source), {"data-number": found[1]}) if found else Element("div.line.comment", [line])
        for line, found in zip(lines, numbered, strict=True)
    ]
    return Element("pre.code.lines.numbered", rows)
