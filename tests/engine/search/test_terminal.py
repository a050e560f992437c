import pytest

from agentlake_engine.search.terminal import as_shown, without_escapes


@pytest.mark.parametrize(
    ("printed", "searched", "shown"),
    [
        ("\x1b[1;31merror\x1b[0m: bad", "error: bad", "error: bad"),
        ("con\x1b[01;31m\x1b[Kcat\x1b[m\x1b[Kenate", "concatenate", "concatenate"),
        ("\x1b[38:2::9:9:9mdeep\x1b(B\x1b[m", "deep", "deep"),
        ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07 \x1b[?25lend", "link end", "link end"),
        ("one\x1b[1Ctwo", "one two", "one two"),
        ("10%\r100%\r\nnext", "10%\r100%\r\nnext", "100%\nnext"),
        ("loading\rdone", "loading\rdone", "doneing"),
        ("loading\r\x1b[Kdone", "loading\rdone", "done"),
        ("loading\x1b[2K\x1b[1Gdone", "loading done", "done"),
        ("kept\x1b[K\r\n", "kept\r\n", "kept\n"),
        ("N\bNO\bO", "N\bNO\bO", "NO"),
        ("cut off\x1b", "cut off", "cut off"),
        ("\x1b]0;never ended\nnext", "0;never ended\nnext", "0;never ended\nnext"),
    ],
)
def test_printed_text_is_read_as_on_a_terminal(printed, searched, shown):
    assert (without_escapes(printed), as_shown(printed)) == (searched, shown)
