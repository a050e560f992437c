import pytest

from agentlake_ingest.formats.signatures import NO_MESSAGE, error_signature


@pytest.mark.parametrize(
    ("outputs", "signature"),
    [
        (
            ["<tool_use_error>File does not exist. Did you mean a.py?</tool_use_error>", "File does not exist."],
            "File does not exist.",
        ),
        (
            ["String to replace not found in file.\nString: raise\nValueError: x"],
            "String to replace not found in file.",
        ),
        (
            [
                "Exit code 2\nls: cannot access 'a': No such file or directory",
                "ls: cannot access '/b/c d': No such file or directory",
            ],
            "ls: cannot access '<path>': No such file or directory",
        ),
        (
            ["Traceback (most recent call last):\nKeyError: 1\n\nDuring handling\nOSError: port 80"],
            "OSError: port <n>",
        ),
        (
            [
                "npm warn an error: x\nsrc/a.ts(3,9): error TS2304: no name",
                "\x1b[31mC:\\app\\b.ts:1:2: error TS2304: no name\x1b[0m",
            ],
            "<path>: error TS2304: no name",
        ),
        (
            ["fatal: bad object 3f2a9c1d", "fatal: bad object 0199bb2a-4c23-76b1-bfb0-2d78295c0f29"],
            "fatal: bad object <id>",
        ),
        (["error: https://example.com/a?b=1 timed out after 1.5s"], "error: <url> timed out after <n>s"),
        (["Exit code 1", "Exit code 1\napp\nerrors.py\n0 failed\nlib", "===\n" * 100_000], NO_MESSAGE),
    ],
)
def test_failures_of_one_kind_have_one_signature(outputs, signature):
    assert {error_signature(output, from_command=True) for output in outputs} == {signature}


def test_a_signature_is_short():
    assert len(error_signature("error: " + "word " * 100_000, from_command=False)) <= 160


@pytest.mark.parametrize("line", ["Request failed with status code {}", "HTTP {}", "curl: The URL returned error: {}"])
def test_an_http_status_is_not_masked(line):
    assert [error_signature(line.format(code), from_command=False) for code in (403, 504, 12)] == [
        line.format(shown) for shown in (403, 504, "<n>")
    ]
