"""Reads shell commands and their output: which program ran, and what git and gh say that they did."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from agentlake_engine.search.terminal import without_escapes

#: What a command line is, as far as it is read here: quoted text, a substitution or an escape is part of a word.
_WORD = r"""(?:[^\s;&|()<>'"\\`$]++|'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|\$\((?:[^()]|\([^()]*+\))*+\)|`[^`]*+`|\$)++"""
_PROGRAM = re.compile(
    rf"""(?:
        [\s({{!] | \\\n | \#[^\n]*+
        | (?:\S*/)?(?:ba|z|da)?sh\s+-l?c\s+['"]?
        | (?:cd|source|\.)\s(?:{_WORD}|[ \t<>]|&(?=\d))*+(?:&&|;|\n)(?=\s*\S)
        | [A-Za-z_]\w*+=(?:{_WORD})?[ \t]*+(?:&&|;)?
        | (?:\S*/)?(?:env|sudo|time)(?:\s+(?:-[ugC]\s+\S+|-\S+))*+\s(?=\s*[^\s|;&>])
    )*+({_WORD})""",
    re.VERBOSE | re.DOTALL,
)
_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*\\?(['"]?)(\w+)\1([^\n]*)\n.*?(?:^\s*?\2\b|\Z)""", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|(?<!\S)#[^\n]*""", re.DOTALL)
_GIT = rf"\bgit(?:\s+(?:-[Cc]\s+{_WORD}|--[\w-]+(?:={_WORD})?))*+\s+"
_COMMITS = re.compile(rf"{_GIT}(?:commit|cherry-pick|revert)(?![\w-])")
_COMMITS_QUIETLY = re.compile(
    rf"(?:^|[;&|(\n]|\b(?:then|do)\s)\s*(?:\w+=\S*\s+)*{_GIT}commit(?![^;&|\n]*--dry-run)"
    r"(?=\s)[^;&|\n]*?\s(?:--quiet|-[asnv]*q[a-zA-Z]*)(?![\w-])"
)
_PUSHES = re.compile(rf"{_GIT}push(?![\w-])(?![^;&|\n]*\s(?:--dry-run|-n)\b)")
_OPENS_REQUEST = re.compile(r"\bgh\s+(?:(?:-R|--repo)[\s=]\S+\s+)?pr\s+create\b")
_HEAD = re.compile(r"""\s(?:--head[\s=]|-H\s)\s*['"]?(?:[\w-]+:)?([\w./-]+)""")

_COMMITTED = re.compile(r"^\[(detached HEAD|\S+)(?: \(root-commit\))? ([0-9a-f]{7,64})\] ?(.*)", re.MULTILINE)
_NOT_COMMITTED = re.compile(r"^(?:nothing (?:added )?to commit|no changes added to commit|fatal: )", re.MULTILINE)
_PUSHED_TO = re.compile(r"^To (\S+) *((?:\n(?: |remote:).*)*)", re.MULTILINE)
_PUSHED = re.compile(
    r"^ +(?:[0-9a-f]+\.\.[0-9a-f]+|\+ [0-9a-f]+\.\.\.[0-9a-f]+|\* \[new (?:branch|tag)\]) +\S+ +-> (\S+)", re.MULTILINE
)
_REQUEST = re.compile(r"^[ \t]*(https://\S+/pull/\d+)[ \t]*$", re.MULTILINE)
_REMOTE = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:\\]{2,}):(?!//))/*([^?#]+)")


class GitAction(NamedTuple):
    kind: Literal["commit", "push", "pull_request"]
    #: Tells it from the others of its kind that one call made.
    name: str
    branch: str | None = None
    sha: str | None = None
    url: str | None = None
    detail: str | None = None


def program_of(command: str) -> str | None:
    """The first word that is more than preparation: ``cd app && CI=1 npm test`` runs ``npm``."""
    found = _PROGRAM.match(command)
    return found[1].strip("'\"`\\").rpartition("/")[2] or None if found else None


def may_use_git(command: str) -> bool:
    return ("git" in command and bool(_COMMITS.search(command) or _PUSHES.search(command))) or (
        "create" in command and bool(_OPENS_REQUEST.search(command))
    )


def git_actions(command: str, output: str, *, succeeded: bool) -> Iterator[GitAction]:
    """What the command asks for and its output shows. A script that the command only writes asks for nothing."""
    command = _HERE_DOCUMENT.sub(r"\3", command) if "<<" in command else command
    output = without_escapes(output).replace("\r\n", "\n").replace("\r", "\n")
    if _COMMITS.search(command):
        for branch, sha, subject in _COMMITTED.findall(output):
            yield GitAction("commit", sha[:7], None if " " in branch else branch, sha, detail=subject.strip() or None)
        if succeeded and not _NOT_COMMITTED.search(output):
            quiet = _COMMITS_QUIETLY.findall(_QUOTED.sub("_", command))
            yield from (GitAction("commit", str(number)) for number in range(len(quiet)))
    if _PUSHES.search(command):
        for address, lines in _PUSHED_TO.findall(output):
            if remote := remote_name(address):
                for branch in _PUSHED.findall(lines):
                    yield GitAction("push", f"{remote} {branch}", branch, detail=remote)
    if (opening := _OPENS_REQUEST.search(command)) and "already exists" not in output:
        head = _HEAD.search(command, opening.end())
        for url in _REQUEST.findall(output):
            yield GitAction("pull_request", url, head[1] if head else None, url=url)


def remote_name(address: str) -> str | None:
    """``host/owner/name``, the same over ssh and https, and without a password. None for a local path."""
    found = _REMOTE.match(address.strip())
    return f"{found[1] or found[2]}/{found[3].rstrip('/').removesuffix('.git')}".lower() if found else None
