"""Reduces a failure's output to its telling line, masked so that failures of one kind are equal."""

import re

_MAX_LENGTH = 160
#: Only this much of each end of an output is searched, and of each line.
_END_CHARS = 8000
_LINE_CHARS = 400

_DECORATION = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|</?(?:tool_use_)?error>|[\x00-\x08\x0b\x0c\x0e-\x1f\u2500-\u259f]")
#: Lines that no error is known by: a harness's header, a runner's banner, a warning.
_NOISE = re.compile(
    r"(?:exit code|process exited|wall time|chunk id|original token count|total output lines|output:$|script failed$"
    r"|traceback \(most|npm warn|warn|hint:|> |at \S.*:\d+\)?$)",
    re.IGNORECASE,
)
#: Kinds of line, the most telling first. Each has a word that a line must hold, which spares most lines the pattern.
_TELLING = (
    re.compile(r"^(?:E +)?(?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception)(?::|$| \[)"),
    re.compile(r"(?i:^(?:fatal|panic|error)\b[^:]{0,20}:)|\berror(?: TS\d+|\[\w+\])?: "),
    re.compile(
        r"command not found|no such file|permission denied|not permitted|timed out|cannot find|undefined:",
        re.IGNORECASE,
    ),
    re.compile(r"^(?:--- )?FAIL|^E  |^[×✖✗❌●]"),
    re.compile(
        r"(?<![\w/.-])(?<!\b0 )(?:errors?|fail(?:ed|ure|s)?|cannot|can't|could not|unable|invalid|denied|not found)(?![\w/-])",
        re.IGNORECASE,
    ),
)
_MASKS = (
    (re.compile(r"\b[a-z][a-z0-9+]*://[^\s'\"`)>]+"), "<url>"),
    (re.compile(r"(?:\b[A-Za-z]:)?[\w.~@$*+-]*(?:[/\\][\w.~@$*+\[\]-]+)+/?|\b[\w.-]+/(?!\w)"), "<path>"),
    (
        re.compile(
            r"(?<![\w.-])[\w.-]+\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|[ch]|cpp|md|jsonl?|ya?ml|toml|txt|html|css|sh|sql|lock|log)\b"
        ),
        "<path>",
    ),
    (re.compile(r"<path>(?:::\S+|(?::\d+)+|\(\d+,\d+\))"), "<path>"),
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+\b", re.IGNORECASE), "<id>"),
    (re.compile(r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}\b|\b(?=\w*\d)(?:[a-z]+_)?[A-Za-z0-9]{16,}\b"), "<id>"),
    (re.compile(r"(?<![A-Za-z\d])\d+(?:[.:,]\d+)*|(?<=\dT)[\d:.]+"), "<n>"),
    (re.compile(r"\s+"), " "),
)


def error_signature(output: str, exit_code: int | None = None) -> str:
    if len(output) > 2 * _END_CHARS:
        output = f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}"
    stripped = (line.strip(" \t=")[:_LINE_CHARS] for line in _DECORATION.sub("", output).splitlines())
    lines = [line for line in stripped if any(map(str.isalpha, line)) and not _NOISE.match(line)]
    # A tool's own error opens with its cause. A command's output may have it anywhere, or nowhere.
    if lines and exit_code is None and output.startswith("<tool_use_error>"):
        return _masked(lines[0])
    for pattern in _TELLING:
        if telling := [line for line in lines if pattern.search(line)]:
            # The last exception of a chain is the one that ended the program.
            return _masked(telling[-1 if pattern is _TELLING[0] else 0].removeprefix("E "))
    if exit_code is not None:
        return "non-zero exit with no error message"
    return _masked(lines[0]) if lines else "no error message"


def _masked(line: str) -> str:
    for pattern, mask in _MASKS:
        line = pattern.sub(mask, line)
    return line.strip()[:_MAX_LENGTH]
