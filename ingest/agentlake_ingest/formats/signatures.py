"""Reads a call's output: whether tests failed, and its telling line, masked so that failures of one kind are equal."""

import re
from http import HTTPStatus

NO_MESSAGE = "failed with no error message"

_MAX_LENGTH = 160
#: An output of up to this many lines is taken for an error message, whatever its words.
_BRIEF_LINES = 2
#: Only this much of each end of an output is searched, and of each line.
_END_CHARS = 8000
_LINE_CHARS = 400

_DECORATION = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|</?(?:tool_use_)?error>|[\x00-\x08\x0b\x0c\x0e-\x1f\u2500-\u259f]")
_OWN_ERROR = re.compile(r"<tool_use_error>|(?:Error: )?apply_patch |String to replace |Found \d+ matches ")
#: Lines that no error is known by: a harness's header, a runner's banner, a warning.
_NOISE = re.compile(
    r"(?:exit code|process exited|wall time|chunk id|original token count|total output lines|output:$|script failed$"
    r"|failed in sandbox:$|\(bash completed with no output|traceback \(most|npm warn|warn|hint:|> |at \S.*:\d+\)?$)",
    re.IGNORECASE,
)
#: Kinds of line, the most telling first.
_EXCEPTION = re.compile(r"^(?:E +)?(?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception)(?::|$| \[)")
_TELLING = (
    _EXCEPTION,
    re.compile(r"(?i:^(?:fatal|panic|error)\b[^:]{0,20}:)|\berror(?: TS\d+|\[[\w-]+\])?: "),
    re.compile(r"(?i)command not found|no such file|permission denied|not permitted|timed out|cannot find|undefined:"),
    re.compile(r"^(?:--- )?FAIL(?:ED)?\b|^E  |^[×✖✗❌●]"),
    re.compile(
        r"(?i)(?<![\w/.-])(?<!\b0 )(?:errors?|fail(?:ed|ure|s)?|cannot|can't|could not|unable|invalid|denied|refused"
        r"|not found|killed|segmentation fault|conflict)(?![\w/-]|\.\w)"
    ),
)
#: Advice and circumstances follow the first sentence.
_AFTER_FIRST_SENTENCE = re.compile(r"(?<=.{12}[^.]\.) [A-Z].*")
_MASKS = (
    (
        re.compile(
            r"(?i)(?<= )[^\s']+(?='?: no such file)|(?<=cannot access ')[^']+|(?<=no such file or directory: )\S+"
        ),
        "<path>",
    ),
    (re.compile(r"\b[a-z][a-z0-9+]*://[^\s'\"`)>]+"), "<url>"),
    (
        re.compile(
            r"(?:\b[A-Za-z]:)?(?<![\w.~@$*+<-])[\w.~@$*+-]*(?:[/\\][\w.~@$*+\[\]-]+)+(?<!\.)/?|\b[\w.-]+/(?!\w)"
        ),
        "<path>",
    ),
    (
        re.compile(
            r"(?<![\w.-])[\w.-]+\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|[ch]|cpp|md|jsonl?|ya?ml|toml|txt|html|css|sh|sql|lock|log)\b"
        ),
        "<path>",
    ),
    (re.compile(r"<path>(?:::\S+|(?::\d+)+|\(\d+,\d+\))"), "<path>"),
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+\b", re.IGNORECASE), "<id>"),
    (re.compile(r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}\b|\b(?=\w*\d)(?:[a-z]+_)?[A-Za-z0-9]{16,}\b"), "<id>"),
)
_NUMBER = re.compile(r"(?<![A-Za-z\d])\d+(?:[.:,]\d+)*|(?<=\dT)[\d:.]+")
#: An HTTP status is the kind of a failure, and so is not masked.
_STATUS = re.compile(
    r"(?i)(?<!exit )\b(?:status(?:[ _]?code)?|http(?:/[\d.]+)?|error(?: code)?|response(?: code)?|returned"
    r"|responded with)\W{1,3}([3-5]\d\d)(?!\w|[.:,]\d)|\b([3-5]\d\d)\W{1,3}(?:(?:client|server) error|"
    + "|".join(status.phrase for status in HTTPStatus if status >= 400)
    + ")"
)
_TEST_COMMAND = re.compile(r"\b(?:test|pytest|unittest|vitest|jest|mocha|nextest|tox)\b")
#: The verdicts of Go, Jest, pytest, Vitest, Cargo, unittest and Mocha.
_FAILED_TESTS = re.compile(
    r"^ *(?:--- FAIL: |FAIL\s|FAILED \S+::|=+ .*\b[1-9]\d* failed|(?:Tests:|Test Files) +[1-9]\d* failed"
    r"|test result: FAILED|[1-9]\d* failed\b.* in [\d.]+s|FAILED \((?:failures|errors)=|[1-9]\d* failing$)",
    re.MULTILINE,
)


def tests_failed(command: str, output: str) -> bool:
    return bool(_TEST_COMMAND.search(command) and _FAILED_TESTS.search(_DECORATION.sub("", output)))


def error_signature(output: str, *, from_command: bool) -> str:
    if len(output) > 2 * _END_CHARS:
        output = f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}"
    stripped = (line.strip(" \t=")[:_LINE_CHARS] for line in _DECORATION.sub("", output).splitlines())
    lines = [line for line in stripped if any(map(str.isalpha, line)) and not _NOISE.match(line)]
    # A tool's own error opens with its cause, and may go on to quote code. A command's output has it anywhere.
    if lines and _OWN_ERROR.match(output):
        return _masked(lines[0])
    for pattern in _TELLING:
        # The last exception of a chain is the one that ended the program.
        if line := next(filter(pattern.search, reversed(lines) if pattern is _EXCEPTION else lines), None):
            return _masked(line.removeprefix("E "))
    return _masked(lines[0]) if lines and (len(lines) <= _BRIEF_LINES or not from_command) else NO_MESSAGE


def _masked(line: str) -> str:
    line = _AFTER_FIRST_SENTENCE.sub("", line)
    for pattern, mask in _MASKS:
        line = pattern.sub(mask, line)
    statuses = {found.start(found.lastindex or 0) for found in _STATUS.finditer(line)}
    line = _NUMBER.sub(lambda number: number[0] if number.start() in statuses else "<n>", line)
    return " ".join(line.split())[:_MAX_LENGTH]
