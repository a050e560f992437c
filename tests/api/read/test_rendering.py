import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentlake.read.rendering import Element, text_of, wrapped
from agentlake.read.rendering.calls import Call, output_of, with_cause
from agentlake.read.rendering.texts import code, lexer_named, markdown, terminal, typed
from agentlake.read.rendering.values import images_in, picture
from agentlake_engine.search.terminal import as_shown

PATCH = "*** Begin Patch\n*** Update File: /p/a.py\n@@\n keep\n-old\n+new\n*** End Patch\n"


def elements(nodes):
    for node in nodes:
        if isinstance(node, Element):
            yield node
            yield from elements(node.children)


def texts(nodes, selector):
    return [text_of(each.children) for each in elements(nodes) if each.selector == selector]


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("Edit", {"file_path": "/p/a.py", "old_string": "keep\nold", "new_string": "keep\nnew"}),
        ("MultiEdit", {"file_path": "/p/a.py", "edits": [{"old_string": "old", "new_string": "new"}]}),
        ("edit", {"filePath": "/p/a.py", "oldString": "old\n", "newString": "new\n"}),
        ("str_replace_editor", {"command": "str_replace", "path": "/p/a.py", "old_str": "old", "new_str": "new"}),
        ("edit_file", {"path": "/p/a.py", "edits": [{"oldText": "old", "newText": "new"}]}),
        ("apply_patch", PATCH),
        ("apply_patch", {"patchText": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}EOF"]}),
    ],
)
def test_every_form_of_an_edit_is_a_diff(name, params):
    call = Call(name, params, "/p")
    assert text_of(call.line()) == "a.py+1−1"
    assert [texts(call.arguments(), f"div.line.{kind}") for kind in ("removed", "added")] == [["old"], ["new"]]


@pytest.mark.parametrize(
    ("name", "params", "line"),
    [
        ("Write", {"file_path": "/p/notes.md", "content": PATCH}, "notes.md+7"),
        ("shell", {"command": ["bash", "-lc", "ls  -l"], "workdir": "/p"}, "ls -l"),
        ("Read", {"file_path": "/elsewhere/a.py"}, "/elsewhere/a.py"),
        (
            "update_plan",
            {"plan": [{"step": "a", "status": "completed"}, {"step": "b", "status": "in_progress"}]},
            "1 of 2 done · b",
        ),
        ("frobnicate", {"level": 3, "edits": [1], "todos": [None]}, "level: 3 edits: - 1 todos: - null"),
        ("odd", None, ""),
    ],
)
def test_a_call_folds_to_what_it_did(name, params, line):
    assert text_of(Call(name, params, "/p").line()) == line


NAMES = st.sampled_from(
    [
        "command",
        "path",
        "edits",
        "old_string",
        "new_string",
        "content",
        "todos",
        "plan",
        "step",
        "status",
        "prompt",
        "data",
        "mime",
    ]
)
SCALARS = (
    st.none() | st.integers(0, 2) | st.sampled_from(["", "a\n", "1: x", "{", PATCH, PATCH[:24], "*** Begin Patch\n"])
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner), max_leaves=8)


@given(st.dictionaries(NAMES, VALUES) | VALUES, VALUES)
def test_any_call_can_be_shown(params, result):
    call = Call("Write", params, "/p")
    tree = [
        *call.line(),
        *call.arguments(),
        call.output(output_of(result), failed=False),
        *map(picture, images_in(params, result)),
    ]
    assert all(isinstance(child, str | Element) for each in elements(tree) for child in each.children)


def test_only_the_web_is_linked_and_only_inline_images_are_shown():
    source = "<b>x</b> [a](javascript:alert(1)) [b](/etc/passwd) ![c](https://far.test/c.png) https://far.test/d"
    tree = [markdown(source)]
    assert text_of(tree).strip() == "<b>x</b> a b Image: c https://far.test/d"
    assert {each.attributes["href"] for each in elements(tree) if each.selector == "a"} == {
        "https://far.test/c.png",
        "https://far.test/d",
    }
    offered = ["data:image/svg+xml;base64,AAAA", "https://far.test/c.png", {"mimeType": "image/png", "data": "AAAA"}]
    assert images_in(offered) == ["data:image/png;base64,AAAA"]


@pytest.mark.parametrize(
    "source", ["> " * 200 + "needle", "[needle]: https://far.test", "x\n\n" * 50_000 + "needle"], ids=len
)
def test_markdown_drops_no_text(source):
    assert "needle" in text_of([markdown(source)])


def test_a_pasted_log_keeps_its_spacing():
    log = "it broke:\n    at __init__\n> npm test"
    assert typed(log).children == [log]


PRINTED = [
    "a",
    "bc ",
    "\n",
    "\r",
    "\b",
    "\x1b[31m",
    "\x1b[0m",
    "\x1b[38;5;200m",
    "\x1b[48;2;1;2m",
    "\x1b[2K",
    "\x1b[1G",
    "\x1b",
    "\x0b",
]


@given(st.lists(st.sampled_from(PRINTED)).map("".join))
def test_colours_change_no_character_of_what_a_terminal_shows(printed):
    assert text_of(terminal(printed).children) == as_shown(printed)


def test_a_colour_lasts_over_lines_and_redrawings():
    assert texts([terminal("\x1b[32mone\n10%\r99%\x1b[0m plain\nold\x1b[2K\x1b[32mnew")], "span.ink-2") == [
        "one",
        "99%",
        "new",
    ]


@given(st.text("ab\"'#`\\\n\r\t é"), st.sampled_from(["python", "bash", "go", "markdown", "console", "unknown"]))
def test_highlighting_changes_no_character(source, language):
    assert text_of(code(source, lexer_named(language)).children) == source


def test_a_span_is_wrapped_across_elements():
    tree = wrapped([Element("p", ["ab", Element("em", ["cd"])]), "ef"], [(1, 3), (5, 6)], ["mark", "mark"])
    assert (texts(tree, "mark"), texts(tree, "mark.rest"), text_of(tree)) == (["b", "e"], ["c"], "abcd\nef")


def test_the_cause_is_the_line_of_the_signature():
    output = output_of(
        "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 1\nOutput:\nok\nno a.py:  line 3\nbye"
    )
    assert texts(with_cause([terminal(output)], "no <path>: line <n>"), "span.cause") == ["no a.py:  line 3"]
