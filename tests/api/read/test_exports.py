import io
import json
import random
import re
import string
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import agentlake
from agentlake.cli import main
from agentlake.read.exports import FORMATS, conversation
from tests.support import transcripts as t
from tests.support.conversations import CODEX, OPENCODE, PIXEL, write_conversations

MAIN, SUBAGENT = "main-session", "main-session/agent-a1"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    agentlake.sync(write_conversations(folder), store=folder / "store")
    with agentlake.open(folder / "store") as lake:
        yield lake


def lake_of(folder, records, **how):
    agentlake.sync([t.write_claude(folder / "projects", "one-session", records, **how)], store=folder / "store")
    return agentlake.open(folder / "store")


def exported(lake, format, *sessions, **options):
    lake.export_sessions(sessions, output=(stream := io.BytesIO()), format=format, **options)
    return stream.getvalue().decode()


def lines(lake, format, *sessions, **options):
    return [json.loads(line) for line in exported(lake, format, *sessions, **options).splitlines()]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_response_is_one_message_and_its_results_follow_it(lake):
    [line] = lines(lake, "openai", "main")
    messages = line["messages"]
    assert [each["role"][0] for each in messages] == list("uattatauattu")
    assert messages[0]["content"][1]["image_url"]["url"].endswith(PIXEL)
    assert messages[1]["content"] == "Let me see."
    assert [json.loads(call["function"]["arguments"]) for call in messages[1]["tool_calls"]] == [
        {"command": "make test"},
        {"file_path": "/srv/my-app/shot.png"},
    ]
    assert [each["content"] for each in messages[2:4]] == ["Exit code 2\n\x1b[31m1 failed\x1b[0m", "A picture\n[image]"]
    assert messages[-2]["content"] == conversation.NO_RESULT
    assert messages[-1]["content"].endswith("of no call")


def test_calls_with_one_id_each_get_their_own_result(lake):
    [line] = lines(lake, "openai", OPENCODE)
    assert [each["content"] for each in line["messages"]] == ["Twice", None, "read a", None, "read b"]


def test_openai_s_rules_on_pairing_hold(lake):
    found = lines(lake, "openai")
    assert len(found) == 6
    for line in found:
        waiting, seen = [], set()
        for message in line["messages"]:
            if message["role"] == "tool":
                assert message["tool_call_id"] == waiting.pop(0)
                continue
            assert not waiting
            assert message["content"] or message["tool_calls"]
            for call in message.get("tool_calls", ()):
                assert call["id"] not in seen and len(call["id"]) <= 40
                assert re.fullmatch(r"[\w-]+", call["function"]["name"])
                waiting.append(call["id"])
                seen.add(call["id"])
        assert not waiting


def test_anthropic_s_rules_on_pairing_hold(lake):
    found = {line["metadata"]["session_id"]: line for line in lines(lake, "anthropic")}
    assert found[CODEX]["system"] == "Be brief."
    assert found[MAIN]["messages"][1]["content"][0] == {
        "type": "thinking",
        "thinking": "Look first.",
        "signature": "c2lnbmVk",
    }
    for line in found.values():
        waiting, seen = [], []
        for number, message in enumerate(line["messages"]):
            blocks = message["content"]
            assert message["role"] == ("user", "assistant")[number % 2]
            assert [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting
            assert sum(block["type"] == "tool_result" for block in blocks) == len(waiting)
            assert all(block["text"].strip() for block in blocks if block["type"] == "text")
            assert all(block["content"] for block in blocks if block.get("is_error"))
            assert blocks[-1]["type"] != "thinking"
            seen += (waiting := [block["id"] for block in blocks if block["type"] == "tool_use"])
        assert not waiting
        assert len(set(seen)) == len(seen) and all(re.fullmatch(r"[\w-]+", each) for each in seen)


def test_a_trajectory_has_each_response_s_usage_and_its_subagents(lake):
    [main_session, codex] = lines(lake, "atif", MAIN, SUBAGENT, CODEX)
    metrics = main_session["steps"][1]["metrics"]
    assert (metrics["prompt_tokens"], metrics["cached_tokens"], metrics["completion_tokens"]) == (60, 50, 9)
    assert main_session["steps"][2]["observation"]["results"][-1]["subagent_trajectory_ref"] == [
        {"trajectory_id": SUBAGENT}
    ]
    assert [each["trajectory_id"] for each in main_session["subagent_trajectories"]] == [SUBAGENT]
    assert [(step["source"], len(step.get("tool_calls", ())), "metrics" in step) for step in codex["steps"]] == [
        ("system", 0, False),
        ("user", 0, False),
        ("agent", 2, True),
        ("agent", 0, True),
    ]


def test_trajectories_sync_back_with_the_same_calls_and_tokens(lake, tmp_path):
    lake.export_sessions(output=tmp_path, format="atif")
    agentlake.sync(tmp_path, tmp_path.with_name("synced-back"))
    with agentlake.open(tmp_path.with_name("synced-back")) as back:
        for sql in (
            # The store counts opencode's two calls with one id once, and the export gives each an id.
            "SELECT session_id, tool_name, command, outcome, exit_code FROM tool_uses"
            f" WHERE session_id <> '{OPENCODE}' ORDER BY ALL",
            "SELECT session_id, model, COLUMNS('_tokens'), cost_usd FROM token_usage ORDER BY ALL",
        ):
            assert back.sql(sql).fetchall() == lake.sql(sql).fetchall()


@pytest.mark.parametrize("format", FORMATS)
def test_copied_history_is_left_out_and_the_size_of_a_page_changes_nothing(lake, format, monkeypatch):
    whole = exported(lake, format, MAIN, "other-fork")
    assert whole.count("Let me see.") == 1
    assert whole.index("Let me see.") < whole.index("make test") < whole.index("Mend it") < whole.index("Here is one.")
    monkeypatch.setattr(conversation, "PAGE_ENTRIES", 5)
    assert exported(lake, format, MAIN, "other-fork") == whole


def test_markdown_has_turns_diffs_outcomes_and_subagents(lake):
    written = exported(lake, "markdown", MAIN, tz="Asia/Tokyo")
    headings = re.findall("^#+ (.*)", written, re.MULTILINE)
    assert headings[1:6] == [
        "Turn 1: User",
        "Assistant",
        "Turn 2: User",
        "Assistant",
        "Subagent Explore: Find the cause",
    ]
    for expected in ("-utc = 1\n+utc = 0", "(failed: exit 2)", "\n1 failed\n", "(unfinished)", "18:00 JST"):
        assert expected in written


def test_stored_text_stays_text(tmp_path):
    markup = "<script>alert(1)</script></pre></details><img src=x onerror=alert(1)>"
    texts = [markup, "![a](https://example.com/a.png)", "![b][c]\n\n[c]: https://example.com/b.png", "```\nopen", "- a"]
    texts += [f"    {markup}", "[run](javascript:alert(1))", f'[a](https://example.com/"{markup})', "<!-- hide"]
    records = [t.claude_user("u", markup), *(t.claude_assistant(f"a{n}", text) for n, text in enumerate(texts))]
    records.append(t.claude_assistant("call", [t.tool_use("c", markup, **{markup: markup})]))
    records += [t.claude_user("r", [t.tool_result("c", f"````\n{markup}")]), t.claude_assistant("end", "**The end**")]
    with lake_of(tmp_path, records, cwd=markup) as lake:
        pages = exported(lake, "html"), MarkdownIt("commonmark").render(exported(lake, "markdown"))
    for html in pages:
        page = Page(html)
        assert "<strong>The end</strong>" in html and page.text.count(markup) >= 7
        assert not {"script", "img", "link"} & {tag for tag, _ in page.tags}
        assert all(re.match("#|https://", each.get("href", "#")) and "onerror" not in each for _, each in page.tags)


def test_a_page_holds_its_images_and_its_subagents(lake):
    html = exported(lake, "html", MAIN)
    tags = Page(html).tags
    assert [each["src"] for tag, each in tags if tag == "img"] == [f"data:image/png;base64,{PIXEL}"] * 2
    assert html.index("Subagent Explore") < html.index("is wrong.")
    assert {each["href"][1:] for tag, each in tags if tag == "a"} == {"turn-1", "turn-2"}


def test_secrets_are_in_no_format_even_where_text_is_cut_or_styled(tmp_path):
    secret = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
    key = f"{'gh'}p_{secret}"
    records = [
        t.claude_user("u", f"{'word ' * 24}{key}"),
        t.claude_assistant("a", [{"type": "thinking", "thinking": key, "signature": "c2ln"}, t.text(f"`{key}`")]),
        t.claude_assistant("b", [t.tool_use("c", command=f"{'x' * 215} T={key}")]),
        t.claude_user("r", [t.tool_result("c", json.dumps({"out": f"\n{key}"}), error=True)]),
        {"type": "system", "subtype": "api_error", "uuid": "e", "timestamp": t.iso(), "error": {"header": key}},
        {"type": "custom-title", "customTitle": key},
    ]
    with lake_of(tmp_path, records) as lake:
        for format in FORMATS:
            assert secret in exported(lake, format, redact=False)
            written = exported(lake, format)
            assert secret[:8] not in written and "redacted:" in written and "c2ln" not in written


def test_anonymising_replaces_addresses_and_home_folders(tmp_path):
    named = [
        "Ada@corp.example and ada@corp.example, not bob.b+x@mail.corp.example.",
        r'/home/ada/app /Users/ada C:\Users\Ada King\app "C:\\Users\\ada\\x" file:///home/ada /mnt/c/Users/ada/x',
        "\x1b[1m/home/ada\x1b[0m -I/home/ada/include projects/-Users-ada-app/ \\n/home/ada \\nada@corp.example",
    ]
    kept = "git@github.com:a/b.git pkg@1.2.3 icon@2x.png src/home/index.ts https://example.com/home/page my-home-page"
    with lake_of(tmp_path, [t.claude_user("u", "\n".join([*named, kept]))], cwd="/home/ada/app") as lake:
        [line] = lines(lake, "openai", anonymise=True)
        for format in FORMATS:
            assert not re.search(r"(?i)\b(n?ada|king|bob)\b", exported(lake, format, anonymise=True))
    said = line["messages"][0]["content"]
    assert said.startswith("person1@example.com and person1@example.com, not person2@example.com.\n/home/user/app")
    assert said.endswith(f"\\nperson1@example.com\n{kept}")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"agent": "opencode"}, [OPENCODE]),
        ({"where": "failures > 1 OR kind = 'subagent' -- a comment"}, [MAIN, SUBAGENT]),
        ({"since": t.iso(30), "until": t.iso(45)}, ["other-fork"]),
        ({"until": t.iso(1)}, [MAIN]),
    ],
)
def test_filters_choose_whole_sessions(lake, options, expected):
    assert [line["metadata"]["session_id"] for line in lines(lake, "openai", **options)] == expected


def test_what_is_left_out_is_said(lake):
    warnings = lake.export_sessions(MAIN, output=io.BytesIO(), format="openai").warnings
    assert [re.sub(r"left out (\w+).*:", r"\1", each) for each in warnings] == ["subagents 1", "thoughts 2", "images 1"]
    assert "no agent matches" in lake.export_sessions(output=io.BytesIO(), agent="nobody").warnings[0]


@pytest.mark.parametrize("target", ["old.md", "new.md", "new/folder/", "."])
def test_a_failure_leaves_nothing_behind(lake, tmp_path, monkeypatch, target):
    def failing(lake, session, wanted, rows=conversation.stored_rows):
        if session == CODEX:
            raise OSError(28, "No space left on device")
        return rows(lake, session, wanted)

    (tmp_path / "old.md").write_text("before")
    monkeypatch.setattr(conversation, "stored_rows", failing)
    with pytest.raises(agentlake.ExportError, match="No space"):
        lake.export_sessions([MAIN, CODEX], output=f"{tmp_path}/{target}")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.md", "before")]


def test_the_command(lake, tmp_path, capsys):
    def run(*arguments):
        return main(["export", "--store", lake.location, *map(str, arguments)]), *capsys.readouterr()

    assert run("other", "--no-redact")[1].startswith("# Another way\n")
    assert run("other", "-o", tmp_path / "a.html")[0] == 0
    assert (tmp_path / "a.html").read_text().startswith("<!doctype html>")
    assert "Wrote 6 sessions" in run("--format", "atif", "-o", f"{tmp_path}/all/")[2]
    assert len([json.loads(path.read_text()) for path in (tmp_path / "all").iterdir()]) == 5
    for arguments, words in (
        (["-o", tmp_path / "b.json"], "holds one trajectory"),
        (["-o", tmp_path / "b.jsonl"], "cannot tell the format"),
        (["--where", "nothing > 1"], "nothing"),
        (["other", "missing"], "no such session: missing"),
        (["-o", f"{lake.location}/data/"], "belongs to the store"),
    ):
        code, out, error = run(*arguments)
        assert (code > 0, out, words in error) == (True, "", True), error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", "all"]
